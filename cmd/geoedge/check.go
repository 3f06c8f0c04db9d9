package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/geoedge/geoedge/cmd/geoedge/internal/check"
	"github.com/geoedge/geoedge/cmd/geoedge/internal/fleetfile"
	"github.com/geoedge/geoedge/cmd/geoedge/internal/secrets"
)

// errFaults only sets the exit code: the faults have been printed.
var errFaults = errors.New("the fleet has faults")

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "check [NAME]", Short: "Looks at a running fleet from outside, and exits with 1 on any fault", Args: cobra.MaximumNArgs(1),
		Long: "Looks at a running fleet from outside, prints each finding with its remedy, and exits with 1 on any fault.\n\n" +
			"With a NAME it reads no file: it finds the servers through DNS, and does what needs no secret.",
	}
	path, asJSON := fileFlag(cmd), cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 && cmd.Flags().Changed("file") {
			return errors.New("give either -f or a NAME, not both")
		}
		target, err := findTarget(*path, args)
		if err != nil {
			return err
		}
		result, err := check.Run(target)
		if err != nil {
			return err
		}
		if *asJSON {
			encoder := json.NewEncoder(cmd.OutOrStdout())
			encoder.SetIndent("", "  ")
			err = encoder.Encode(result)
		} else {
			_, err = io.WriteString(cmd.OutOrStdout(), result.String())
		}
		if err == nil && !result.OK {
			return errFaults
		}
		return err
	}
	return cmd
}

func findTarget(path string, args []string) (check.Target, error) {
	if len(args) > 0 {
		if strings.HasSuffix(args[0], ".yaml") || strings.HasSuffix(args[0], ".yml") {
			return check.Target{}, fmt.Errorf("%q looks like a file; put -f before it", args[0])
		}
		name, err := fleetfile.ParseHost(args[0])
		return check.Target{Name: name}, err
	}
	fleet, err := fleetfile.Load(path)
	if err != nil {
		return check.Target{}, err
	}
	folder := secrets.Folder(path)
	if _, err := os.Stat(folder); err != nil {
		return check.Target{}, fmt.Errorf("%w; `geoedge deploy` makes that folder, and `geoedge check %s` does without it", err, fleet.Name)
	}
	kept, err := secrets.Read(folder, fleet.SignedZones()...)
	return check.Target{Name: fleet.Name, Fleet: fleet, Secrets: kept}, err
}

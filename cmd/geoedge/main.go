// Command geoedge deploys a whole fleet from one file, and checks it from outside.
package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/geoedge/geoedge/cmd/geoedge/internal/fleetfile"
	"github.com/geoedge/geoedge/cmd/geoedge/internal/render"
	"github.com/geoedge/geoedge/cmd/geoedge/internal/secrets"
)

const defaultFile = "fleet.yaml"

// version is set by build/geoedge.sh.
var version string

func main() {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		version = info.Main.Version
	}
	if err := newCommand().Execute(); err != nil {
		if code, ok := errors.AsType[exitCode](err); ok {
			os.Exit(int(code))
		}
		if !errors.Is(err, errFaults) {
			fmt.Fprintln(os.Stderr, "geoedge:", err)
		}
		os.Exit(1)
	}
}

func newCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use: "geoedge", Short: "Sets up a CDN from one file, and checks it", Version: version,
		SilenceErrors: true, SilenceUsage: true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	root.AddCommand(initCommand(), deployCommand(), publishCommand(), purgeCommand(), checkCommand(), renderCommand())
	return root
}

func fileFlag(cmd *cobra.Command) *string {
	return cmd.Flags().StringP("file", "f", defaultFile, "the fleet's file")
}

func noArguments(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%s takes no argument; if %q is the fleet's file, put -f before it", cmd.Name(), args[0])
	}
	return nil
}

func initCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "init", Short: "Writes a fleet.yaml to start from", Args: noArguments}
	path := fileFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		file, err := os.OpenFile(*path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("%s already exists, and is left as it is", *path)
		} else if err != nil {
			return err
		}
		_, err = file.WriteString(fleetfile.Starter)
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
		if err := errors.Join(os.MkdirAll(secrets.Folder(*path), 0o700), render.IgnoreSecrets(*path)); err != nil {
			return err
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s. Put in your own names and addresses, then run `geoedge deploy`.\n", *path)
		return err
	}
	return cmd
}

func renderCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "render", Short: "Writes each server's files, for Ansible or Nix to copy", Args: noArguments,
		Long: "Writes each server's files, and says what is left to do. It connects to nothing.\n\n" +
			"Keys and secrets are made once, in secrets/ beside the fleet's file.",
	}
	path, out := fileFlag(cmd), cmd.Flags().StringP("out", "o", "out", "the folder that gets a folder for each server")
	all := cmd.Flags().Bool("all", false, "print the steps for every server, not only for those whose files changed")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		result, err := render.Run(*path, *out, *all)
		if err == nil {
			_, err = fmt.Fprint(cmd.OutOrStdout(), result)
		}
		return err
	}
	return cmd
}

package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/geoedge/geoedge/cmd/geoedge/internal/deploy"
)

// exitCode is the error of a command that has printed all there is to say.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprint("exit code ", int(c)) }

func skipFlag(cmd *cobra.Command) *[]string {
	return cmd.Flags().StringSlice("skip", nil, "the `ID` of a server to leave out, such as one that cannot be reached")
}

func lower(ids []string) (lowered []string) {
	for _, id := range ids {
		lowered = append(lowered, strings.ToLower(strings.TrimSpace(id)))
	}
	return lowered
}

func deployCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "deploy [ID...]", Short: "Makes the servers match the fleet's file, one at a time",
		Long: "Makes the servers match the fleet's file, one at a time, through your own ssh. With IDs, it changes only those.\n\n" +
			"It looks at all servers before it changes any. One that does not come back goes back to its former files and\n" +
			"programs. It can be interrupted at any point, and run again.",
	}
	path, skip := fileFlag(cmd), skipFlag(cmd)
	dryRun := cmd.Flags().Bool("dry-run", false, "show the difference from what is live, and change nothing")
	cmd.RunE = func(cmd *cobra.Command, ids []string) error {
		err := deploy.Run(deploy.Options{File: *path, Only: lower(ids), Skip: lower(*skip), DryRun: *dryRun, Out: cmd.OutOrStdout()})
		if errors.Is(err, deploy.ErrFaults) {
			return errFaults
		}
		return err
	}
	return cmd
}

func publishCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "publish [SITE...]", Short: "Copies folder sites to every edge",
		Long: "Copies folder sites to every edge. It sends only what changed, and switches the edges once all have it.",
	}
	path, skip := fileFlag(cmd), skipFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, sites []string) error {
		return deploy.Publish(deploy.Options{File: *path, Skip: lower(*skip), Out: cmd.OutOrStdout()}, sites)
	}
	return cmd
}

func purgeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "purge URL...", Short: "Removes objects from every edge's cache", Args: cobra.MinimumNArgs(1),
		Long: "Removes objects from every edge's cache. A URL that ends in * purges that prefix; quote it for the shell.\n\n" +
			"It exits with 2 if some URL failed, and with 3 if a purge is queued for an edge that is down.",
	}
	path := fileFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, urls []string) error {
		code, err := deploy.Purge(deploy.Options{File: *path, Out: cmd.OutOrStdout()}, urls)
		if err == nil && code != 0 {
			return exitCode(code)
		}
		return err
	}
	return cmd
}

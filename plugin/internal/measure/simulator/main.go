// Command simulator shows what `measure steer` gains. It runs the real measure and steer packages
// through weeks of a seeded world, and compares each visit with what distance alone would have given.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/geoedge/geoedge/plugin/internal/steer"
)

// referenceEdges are where the edges stand. A fleet of n has the first n.
var referenceEdges = []steer.Edge{
	{ID: "nue", Lat: 49.45, Lon: 11.08},
	{ID: "ash", Lat: 39.02, Lon: -77.47},
	{ID: "sin", Lat: 1.35, Lon: 103.82},
	{ID: "sjc", Lat: 37.34, Lon: -121.89},
	{ID: "sao", Lat: -23.55, Lon: -46.63},
	{ID: "syd", Lat: -33.87, Lon: 151.21},
	{ID: "par", Lat: 48.86, Lon: 2.35},
}

// scenario is one run.
type scenario struct {
	users, edges, days int
	seed               uint64
	hostile            bool
	pings              *pings // nil for the default world
}

func main() {
	if err := run(os.Args[1:], os.Stdout); err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "simulator:", err)
		os.Exit(1)
	}
}

func run(args []string, out io.Writer) error {
	s, fleets, err := parseFlags(args)
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(out, "%d users, %d days, seed %d. Pairs are by distance alone, then measured.\n", s.users, s.days, s.seed)
	fmt.Fprintln(table, "edges\tvisits\tover 20 ms off\tmean excess\ttrials\tmade worse\tanswers that found their connection")
	for _, s.edges = range fleets {
		w, err := newWorld(s)
		if err != nil {
			return err
		}
		if w.note != "" {
			fmt.Fprintln(out, w.note)
		}
		fmt.Fprintf(table, "%d\t%v\n", s.edges, simulate(s, w))
	}
	return table.Flush()
}

func parseFlags(args []string) (s scenario, fleets []int, err error) {
	flags := flag.NewFlagSet("simulator", flag.ContinueOnError)
	flags.IntVar(&s.users, "users", 2000, "viewers")
	flags.IntVar(&s.days, "days", 60, "days to run, all of which count")
	flags.Uint64Var(&s.seed, "seed", 1, "seed of the world and its visits")
	flags.BoolVar(&s.hostile, "hostile", false, "add a network that forges queries and feigns round trips")
	edges := flags.String("edges", "3,7", "`sizes` of the fleets to run")
	file := flags.String("rtt", "", "CSV `file` of measured round trips, in rows of lat,lon,lat,lon,ms")
	if err := flags.Parse(args); err != nil {
		return s, nil, err
	}
	switch {
	case flags.NArg() > 0:
		return s, nil, fmt.Errorf("unexpected argument %q; a file of round trips follows -rtt", flags.Arg(0))
	case s.users < 1 || s.users > maxUsers:
		return s, nil, fmt.Errorf("-users is %d; it must be from 1 to %d", s.users, maxUsers)
	case s.days < 1 || s.days > 1000:
		return s, nil, fmt.Errorf("-days is %d; it must be from 1 to 1000", s.days)
	}
	for size := range strings.SplitSeq(*edges, ",") {
		n, err := strconv.Atoi(strings.TrimSpace(size))
		if err != nil || n < 2 || n > len(referenceEdges) {
			return s, nil, fmt.Errorf("-edges has %q; a fleet has from 2 to %d edges", size, len(referenceEdges))
		}
		fleets = append(fleets, n)
	}
	if *file != "" {
		s.pings, err = loadPings(*file)
	}
	return s, slices.Compact(fleets), err
}

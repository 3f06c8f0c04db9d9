// Package deploy makes running servers match a fleet's file, and publishes and purges on them.
//
// A deployment is a list of phases. Each plans its steps from what is live at that moment, so a
// dry run prints the plans, and a run that was cut short goes on where it ended.
package deploy

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/geoedge/geoedge/cmd/geoedge/internal/check"
	"github.com/geoedge/geoedge/cmd/geoedge/internal/fleetfile"
	"github.com/geoedge/geoedge/cmd/geoedge/internal/secrets"
)

// Options is what the operator asked for.
type Options struct {
	File   string
	Only   []string // the servers to change; all if empty
	Skip   []string // the servers not to reach
	DryRun bool
	Out    io.Writer
}

// ErrFaults is the end of a run whose check has printed faults.
var ErrFaults = errors.New("the fleet has faults")

// run is one use of a command.
type run struct {
	Options
	fleet    *fleetfile.Fleet
	machines []*machine // those of the file, and then those that have left it
	record   record
	secrets  *secrets.Secrets
	known    []string // the secrets that output must not show
	programs programs
	outside  outside

	changed  bool
	edgeCame time.Time // when one last began to pass its probes
	watched  bool      // whether an edge has shown that the file's origins work
	todo     []string  // what a person must do elsewhere
	printing sync.Mutex
}

// outside is the fleet as the operator's machine sees it, without ssh.
type outside interface {
	edge(addr netip.Addr, site string) standing
	nameserver(addr netip.Addr, zone string) error
	challenged(host string) bool
	delegated(zones []fleetfile.Zone) ([]netip.Addr, time.Duration, error)
}

type phase struct {
	name string
	plan func() []step
}

type step struct {
	what   string
	detail string // for a dry run
	do     func() error
}

// phases has this order so that an edge finds name servers that take its ACME challenge, has
// its folders before it starts, and has purges and certificates before it gets viewers.
func (r *run) phases() []phase {
	return []phase{
		{"Starting name servers", func() []step { return r.planService(coredns, false) }},
		{"Preparing name servers", r.planChallenges},
		{"Copying folders", r.planFolders},
		{"Updating edges", func() []step { return r.planService(caddy, true) }},
		{"Starting edges", func() []step { return r.planService(caddy, false) }},
		{"Getting certificates for names in use", func() []step { return r.planCertificates(r.namesInUse(), r.delegatedHere) }},
		{"Updating name servers", func() []step { return r.planService(coredns, true) }},
		{"Getting certificates", func() []step { return r.planCertificates(r.fleet.Names(), r.outside.challenged) }},
		{"Retiring", r.planRetirements},
	}
}

func begin(options Options) (*run, error) {
	fleet, err := fleetfile.Load(options.File)
	if err != nil {
		return nil, err
	}
	return &run{Options: options, fleet: fleet, outside: internet{fleet}}, nil
}

// Run deploys.
func Run(options Options) error {
	r, err := begin(options)
	if err != nil {
		return err
	}
	defer r.close()
	if err := r.look(); err != nil {
		return err
	}
	if err := r.saveRecord(); err != nil {
		return err
	}
	for _, p := range r.phases() {
		if err := r.take(p); err != nil {
			return fmt.Errorf("%w\nThe run stopped there. The next `geoedge deploy` goes on from what is live", r.masked(err))
		}
	}
	if !r.changed {
		r.say("Nothing to change.")
	}
	if r.DryRun {
		r.say("This was a dry run, so no server was changed.")
		return nil
	}
	r.close()
	return r.conclude()
}

func (r *run) take(p phase) error {
	steps := p.plan()
	if len(steps) > 0 {
		r.say("%s", p.name)
	}
	for _, s := range steps {
		r.say("  %s", s.what)
		r.changed = true
		if r.DryRun {
			r.sayIndented(s.detail)
		} else if err := s.do(); err != nil {
			return err
		}
	}
	return nil
}

// conclude checks the fleet. After a change, peers and probes take a while to notice it.
func (r *run) conclude() error {
	r.say("Checking")
	r.awaitProbes()
	patience := time.Duration(0)
	if r.changed && len(r.Only)+len(r.Skip) == 0 {
		patience = time.Minute
	}
	var result check.Result
	var err error
	within(patience, 3*time.Second, func() bool {
		result, err = check.Run(check.Target{Name: r.fleet.Name, Fleet: r.fleet, Secrets: r.secrets})
		return err != nil || !result.Broken()
	})
	if err != nil {
		return err
	}
	r.say("%s", strings.TrimSpace(result.String()))
	for _, todo := range r.todo {
		r.say("\n%s", todo)
	}
	if result.Broken() {
		return ErrFaults
	}
	return nil
}

func (r *run) say(format string, args ...any) {
	r.printing.Lock()
	defer r.printing.Unlock()
	fmt.Fprintln(r.Out, r.mask(fmt.Sprintf(format, args...)))
}

func (r *run) sayIndented(text string) {
	if text != "" {
		r.say("%s", indent(text))
	}
}

func indent(text string) string {
	return "    " + strings.ReplaceAll(strings.TrimRight(text, "\n"), "\n", "\n    ")
}

// within asks until the answer is yes or the time is up, and at least once.
func within(patience, interval time.Duration, reached func() bool) bool {
	for deadline := time.Now().Add(patience); !reached(); time.Sleep(interval) {
		if !time.Now().Before(deadline) {
			return false
		}
	}
	return true
}

// onEach works on all machines at once, and names each one at fault.
func onEach(machines []*machine, work func(*machine) error) error {
	errs := make([]error, len(machines))
	var group sync.WaitGroup
	for i, m := range machines {
		group.Go(func() { errs[i] = m.blame(work(m)) })
	}
	group.Wait()
	return errors.Join(errs...)
}

// untouched is the error of a run that ends before its first change.
func (r *run) untouched(faults ...error) error {
	if cmp.Or(faults...) == nil {
		return nil
	}
	return r.masked(fmt.Errorf("no server was changed, because of this:\n%s", indent(errors.Join(faults...).Error())))
}

package deploy

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/user"
	"slices"
	"strings"
	"time"

	"github.com/geoedge/geoedge/cmd/geoedge/internal/fleetfile"
	"github.com/geoedge/geoedge/cmd/geoedge/internal/remote"
)

// machine is a server, and what is known of it.
type machine struct {
	fleetfile.Server          // as the file has it; without any role if it has left the file
	leaving          []*place // what it keeps doing until resolvers have forgotten it

	session *remote.Session
	live    *live // nil unless it was reached
	chosen  bool  // whether this run may change it
}

func (m *machine) blame(err error) error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var errs []error
		for _, each := range joined.Unwrap() {
			errs = append(errs, m.blame(each))
		}
		return errors.Join(errs...)
	}
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", m.ID, err)
}

func (m *machine) call(verb, argument string, input []byte) (string, error) {
	output, err := m.session.Call(verb, argument, input)
	return string(output), err
}

// address is where the operator's machine finds it: by IPv4, if it has that.
func (m *machine) address() netip.Addr {
	return m.Addresses[max(0, slices.IndexFunc(m.Addresses, netip.Addr.Is4))]
}

func (m *machine) runs(s service) bool { return m.live != nil && m.live.units[s].active }

func (r *run) where(keep func(*machine) bool) []*machine {
	return slices.DeleteFunc(slices.Clone(r.machines), func(m *machine) bool { return !keep(m) })
}

func (r *run) reached() []*machine { return r.where(func(m *machine) bool { return m.live != nil }) }

func (r *run) chosen() []*machine { return r.where(func(m *machine) bool { return m.chosen }) }

func (r *run) close() {
	_ = onEach(r.machines, func(m *machine) error {
		if m.session != nil {
			m.session.Close()
		}
		return nil
	})
}

// reach logs in to one server after the other, since ssh may ask the operator something, and so
// that of two operators the second stops at the first lock.
func (r *run) reach() error {
	if err := r.checkIDs(); err != nil {
		return err
	}
	var faults []error
	for _, s := range r.fleet.Servers {
		m := &machine{Server: s}
		r.machines = append(r.machines, m)
		if slices.Contains(r.Skip, s.ID) {
			continue
		}
		r.say("  %s: %s", s.ID, s.Destination())
		wanted := len(r.Only) == 0 || slices.Contains(r.Only, s.ID)
		err := r.enter(m)
		if _, locked := errors.AsType[lockError](err); locked {
			return errors.Join(append(faults, m.blame(err))...)
		}
		if m.chosen = wanted && err == nil; wanted {
			faults = append(faults, m.blame(err))
		}
	}
	faults = append(faults, r.loadRecord())
	r.assignLeavers(r.reachFormer)
	return errors.Join(faults...)
}

func (r *run) checkIDs() error {
	var ids []string
	for _, s := range r.fleet.Servers {
		ids = append(ids, s.ID)
	}
	for _, id := range slices.Concat(r.Only, r.Skip) {
		if !slices.Contains(ids, id) {
			return fmt.Errorf("%s has no server %q; its servers are %s", r.File, id, strings.Join(ids, ", "))
		}
		if slices.Contains(r.Only, id) && slices.Contains(r.Skip, id) {
			return fmt.Errorf("%s is both named and skipped", id)
		}
	}
	if !slices.ContainsFunc(ids, func(id string) bool { return !slices.Contains(r.Skip, id) }) {
		return errors.New("every server is skipped")
	}
	return nil
}

type lockError struct{ holder string }

func (e lockError) Error() string {
	return fmt.Sprintf("it is locked by %s. The lock ends with that run, or two minutes after its connection is lost", e.holder)
}

const statusLocked = 75

// enter locks a machine and reads what is live there.
func (r *run) enter(m *machine) (err error) {
	if m.session, err = remote.Open(m.Destination()); err != nil {
		return fmt.Errorf("cannot log in as %s: %s. Mend that or its `ssh` key, or leave it out with --skip %s",
			m.Destination(), strings.TrimSuffix(err.Error(), "."), m.ID)
	}
	_, err = m.call("lock", "", fmt.Appendf(nil, "%s, as the server %s, since %s", operator(), m.ID, clockTime(time.Now())))
	if failure, ok := errors.AsType[*remote.Failure](err); ok && failure.Status == statusLocked {
		return lockError{failure.Error()}
	} else if err != nil {
		return err
	}
	if err := r.settle(m); err != nil {
		return err
	}
	m.live, err = survey(m)
	return err
}

func operator() string {
	host, _ := os.Hostname()
	name := os.Getenv("USER")
	if current, err := user.Current(); err == nil {
		name = cmp.Or(name, current.Username)
	}
	return name + "@" + host
}

func clockTime(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") }

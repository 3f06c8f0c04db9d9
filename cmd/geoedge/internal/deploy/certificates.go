package deploy

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/geoedge/geoedge/internal/diagnose"
)

// planCertificates reloads an edge that lacks a certificate which it can get by now: after its
// failures before the name was delegated, Caddy would wait for up to hours.
func (r *run) planCertificates(wanted []string, possible func(name string) bool) (steps []step) {
	for _, m := range r.where(func(m *machine) bool { return m.chosen && m.Edge && m.runs(caddy) }) {
		names := slices.DeleteFunc(r.uncertified(m, wanted), func(name string) bool { return !possible(name) })
		if len(names) > 0 {
			steps = append(steps, step{what: m.ID + ": " + diagnose.List(names), do: func() error { return m.blame(r.certify(m, names)) }})
		}
	}
	return steps
}

func (r *run) uncertified(m *machine, names []string) []string {
	standings := r.ask(m, names)
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return standings[name].level >= certified })
}

func (r *run) certify(m *machine, names []string) error {
	done := func() bool {
		names = r.uncertified(m, names)
		return len(names) == 0
	}
	defer func() { r.edgeCame = time.Now() }()
	if done() {
		return nil
	}
	if _, err := m.call("reload", string(caddy), nil); err != nil {
		return fmt.Errorf("the edge did not reload: %w", err)
	}
	if within(healthTime, time.Second, done) {
		return nil
	}
	log, _ := m.call("log", string(caddy), nil)
	var last string
	for line := range strings.Lines(log) {
		if strings.Contains(line, `"level":"error"`) && strings.Contains(line, names[0]) {
			last = "\n" + indent(line)
		}
	}
	return fmt.Errorf("the edge got no certificate for %s, and keeps trying%s", diagnose.List(names), last)
}

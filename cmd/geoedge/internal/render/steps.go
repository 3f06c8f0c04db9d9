package render

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/geoedge/geoedge/internal/diagnose"
)

// step is something for the operator to do, with a line for each server or record.
type step struct {
	what  string
	lines []string
}

// String tells the operator what was done, and what is left to do in which order.
func (r *Result) String() string {
	var text strings.Builder
	for _, s := range r.fleet.Servers {
		if s.At != nil {
			fmt.Fprintf(&text, "%s: %v\n", s.ID, s.At)
		}
	}
	fmt.Fprintf(&text, "\n%s\n", strings.Join(append(r.summary(), r.warnings()...), "\n"))
	steps := []step{r.copyStep(), r.nameserverStep(), r.delegationStep(), r.dsStep(), r.edgeStep()}
	for i, s := range slices.DeleteFunc(steps, func(s step) bool { return len(s.lines) == 0 }) {
		fmt.Fprintf(&text, "\n%d. %s\n\n    %s\n", i+1, s.what, strings.Join(s.lines, "\n    "))
	}
	for _, advice := range append(TrustAdvice(r.fleet), MastodonAdvice(r.fleet, r.secrets)...) {
		fmt.Fprintf(&text, "\n%s\n", advice)
	}
	return text.String()
}

func (r *Result) summary() []string {
	var lines, changed []string
	if len(r.madeSecrets) > 0 {
		made := "the keys and secrets"
		if len(r.madeSecrets) <= 4 {
			made = diagnose.List(r.madeSecrets)
		}
		lines = append(lines, fmt.Sprintf("Made %s in %s/. Back that folder up, and keep it and %s/ private.", made, r.secrets.Folder, r.out))
	}
	for _, s := range r.fleet.Servers {
		if r.changes[s.ID].any() {
			changed = append(changed, s.ID)
		}
	}
	if len(changed) == 0 {
		lines = append(lines, "No server's files changed.")
	} else {
		lines = append(lines, fmt.Sprintf("Wrote the files of %s in %s/.", diagnose.List(changed), r.out))
	}
	if !r.wroteAll {
		lines = append(lines, "If you have not taken the steps of the last run, render again with --all.")
	}
	for _, id := range r.gone {
		lines = append(lines, fmt.Sprintf("Removed the files of %s. Stop that server once resolvers have forgotten it: "+
			"an edge 5 minutes after the steps below, and a name server when the TTL of its NS records has passed.", id))
		if _, err := os.Stat(string(r.folder(id))); err == nil {
			lines = append(lines, fmt.Sprintf("%s stays, since it holds files of your own.", r.folder(id)))
		}
	}
	return lines
}

func (r *Result) warnings() []string {
	lines := r.fleet.Notes()
	if len(r.fleet.Nameservers()) == 1 {
		lines = append(lines, "With one name server, every edge is out of reach while it is down. Give a second server a nameserver.")
	}
	return lines
}

func (r *Result) copyStep() step {
	s := step{what: "Copy these folders to their servers' /etc, and give /" + keys + " to the user geoedge-coredns. `geoedge deploy` does this and the next steps by itself:"}
	for _, server := range r.fleet.Servers {
		if r.changes[server.ID].any() {
			s.lines = append(s.lines, server.ID+": "+r.folder(server.ID).path("etc"))
		}
		for _, path := range r.changes[server.ID].removed {
			s.lines = append(s.lines, server.ID+": remove /"+path)
		}
	}
	return s
}

func (r *Result) nameserverStep() step {
	s := step{what: "One name server at a time, with port 53 open for UDP and TCP. With each new one, start geoedge-dbip.service and its timer:"}
	for _, server := range r.fleet.Servers {
		if verb := r.changes[server.ID].verb(corefile); verb != "" {
			s.lines = append(s.lines, server.ID+": "+verb+" geoedge-coredns")
		}
	}
	return s
}

// edgeStep has the new edges last, so that they get purges before they get viewers.
func (r *Result) edgeStep() step {
	s := step{what: "Once the name resolves, one edge at a time, with TCP ports 80 and 443 open. On each new one, first apply /" + sysctlFile + ":"}
	for _, fresh := range []bool{false, true} {
		for _, server := range r.fleet.Servers {
			if verb := r.changes[server.ID].verb(caddyfile); verb != "" && (verb == "start") == fresh {
				s.lines = append(s.lines, server.ID+": "+verb+" geoedge-caddy")
			}
		}
	}
	return s
}

// verb says what systemctl must do with the service that has this configuration, if anything.
func (c change) verb(configuration string) string {
	its := func(path string) bool {
		return (path == caddyfile || path == caddyEnv || path == sysctlFile) == (configuration == caddyfile)
	}
	switch {
	case slices.Contains(c.removed, configuration):
		return "stop"
	case !slices.ContainsFunc(c.written, its):
		return ""
	case !slices.Contains(c.before, configuration):
		return "start"
	case configuration == caddyfile && slices.Contains(c.written, caddyEnv): // It is read only at start.
		return "restart"
	}
	return "reload"
}

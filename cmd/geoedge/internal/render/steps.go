package render

import (
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/geoedge/geoedge/cmd/geoedge/internal/fleetfile"
	"github.com/geoedge/geoedge/cmd/geoedge/internal/secrets"
	"github.com/geoedge/geoedge/internal/diagnose"
)

// weeklyCertificates is how many Let's Encrypt issues for one exact set of names.
const weeklyCertificates = 5

// step is something for the operator to do, with the lines to paste.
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
	steps := []step{r.trustStep(), r.copyStep(), r.nameserverStep(), r.delegationStep(), r.dsStep(), r.edgeStep(), r.checkStep(), r.mastodonStep()}
	for i, s := range slices.DeleteFunc(steps, func(s step) bool { return len(s.lines) == 0 }) {
		fmt.Fprintf(&text, "\n%d. %s\n\n    %s\n", i+1, s.what, strings.Join(s.lines, "\n    "))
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
		lines = append(lines, fmt.Sprintf("Removed the files of %s. Stop that server an hour after the steps below, when resolvers have forgotten it.", id))
		if _, err := os.Stat(string(r.folder(id))); err == nil {
			lines = append(lines, fmt.Sprintf("%s stays, since it holds files of your own.", r.folder(id)))
		}
	}
	return lines
}

func (r *Result) warnings() []string {
	lines := r.fleet.Notes()
	if edges := len(r.fleet.Edges()); edges > weeklyCertificates && r.usesLetsEncrypt() {
		lines = append(lines, fmt.Sprintf("Each of the %d edges orders its own certificate, and Let's Encrypt's limit is %d a week for one name. "+
			"Start no more than %[2]d new edges now and then one every 34 hours, or name another CA in acme_ca. Renewals do not count.", edges, weeklyCertificates))
	}
	if len(r.fleet.Nameservers()) == 1 {
		lines = append(lines, "With one name server, every edge is out of reach while it is down. Give a second server a nameserver.")
	}
	return lines
}

func (r *Result) usesLetsEncrypt() bool {
	ca, err := url.Parse(r.fleet.ACMECA)
	return r.fleet.ACMECA == "" || err == nil && ca.Hostname() == "acme-v02.api.letsencrypt.org"
}

func (r *Result) copyStep() step {
	s := step{what: "Copy the files. A name server needs the package geoedge-coredns, and an edge geoedge-caddy:"}
	for _, server := range r.fleet.Servers {
		if !r.changes[server.ID].any() {
			continue
		}
		source := filepath.ToSlash(r.folder(server.ID).path("etc"))
		if !filepath.IsAbs(source) && strings.ContainsAny(source, "-:") { // rsync would see an option or a host
			source = "./" + source
		}
		s.lines = append(s.lines, "rsync -rc "+quote(source)+" "+quote("root@"+urlHost(sshAddress(server))+":/"))
	}
	return s
}

// The commands below are right both for a new server and for a running one, since a run cannot
// know whether the steps of the last were taken.

func (r *Result) nameserverStep() step {
	const unit, timer = "geoedge-coredns", "geoedge-dbip.timer"
	s := step{what: "Start or reload the name servers, with port 53 open for UDP and TCP:"}
	for _, server := range r.fleet.Servers {
		if c := r.changes[server.ID]; slices.Contains(c.removed, corefile) {
			s.lines = append(s.lines, ssh(server, "systemctl disable --now "+unit+" "+timer, removal(c)))
		} else if slices.ContainsFunc(c.written, func(path string) bool { return !isEdges(path) }) {
			// If the download fails, the built-in database serves.
			s.lines = append(s.lines, ssh(server, "systemctl start geoedge-dbip; chown -R "+unit+" /"+keys,
				"systemctl enable --now "+timer, "systemctl enable "+unit, "systemctl reload-or-restart "+unit))
		}
	}
	return s
}

func isEdges(path string) bool { return path == caddyfile || path == caddyEnv || path == sysctlFile }

// edgeStep has the new edges last, so that they get purges before they get viewers.
func (r *Result) edgeStep() step {
	const unit = "geoedge-caddy"
	var running, fresh []string
	for _, server := range r.fleet.Servers {
		c, apply := r.changes[server.ID], "reload-or-restart"
		if slices.Contains(c.written, caddyEnv) { // It is read only at start.
			apply = "restart"
		}
		line := ssh(server, "sysctl -q -p /"+sysctlFile+"; systemctl enable "+unit, "systemctl "+apply+" "+unit)
		switch {
		case slices.Contains(c.removed, caddyfile):
			running = append(running, ssh(server, "systemctl disable --now "+unit, removal(c)))
		case !slices.ContainsFunc(c.written, isEdges):
		case slices.Contains(c.before, caddyfile):
			running = append(running, line)
		default:
			fresh = append(fresh, line)
		}
	}
	return step{"Once the name resolves, start or reload the edges, with TCP port 443 open:", append(running, fresh...)}
}

// removal takes the files of a role that a server has lost off it, its secrets among them.
func removal(c change) string {
	var paths []string
	for _, path := range c.removed {
		paths = append(paths, quote("/"+path))
	}
	return "rm -f " + strings.Join(paths, " ")
}

func (r *Result) checkStep() step {
	return step{"Give the edges a minute to get their certificates, and check it all:", []string{"geoedge check -f " + quote(r.file)}}
}

func (r *Result) mastodonStep() step {
	bucket := slices.IndexFunc(r.fleet.Sites, fleetfile.Site.IsBucket)
	if bucket < 0 {
		return step{}
	}
	return step{"For Mastodon, put this in .env.production, and restart it:", []string{
		"S3_PROTOCOL=https",
		"S3_ALIAS_HOST=" + r.fleet.Sites[bucket].Name,
		"CACHE_BUSTER_ENABLED=true",
		"CACHE_BUSTER_SECRET_HEADER=Authorization",
		"CACHE_BUSTER_SECRET=<the first line of " + r.secrets.Path(secrets.PurgeFile) + ">",
	}}
}

// sshAddress prefers IPv4, which the operator's own network is sure to have.
func sshAddress(s fleetfile.Server) netip.Addr {
	return s.Addresses[max(0, slices.IndexFunc(s.Addresses, netip.Addr.Is4))]
}

// ssh has -n so that it does not swallow the commands that are pasted after it.
func ssh(s fleetfile.Server, commands ...string) string {
	return fmt.Sprintf("ssh -n root@%s %s", sshAddress(s), quote(strings.Join(commands, " && ")))
}

var plainWord = regexp.MustCompile(`^[\w@:./-]+$`)

// quote makes text one word for a shell.
func quote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

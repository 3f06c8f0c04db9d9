package deploy

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/geoedge/geoedge/cmd/geoedge/internal/fleetfile"
	"github.com/geoedge/geoedge/cmd/geoedge/internal/remote"
	"github.com/geoedge/geoedge/cmd/geoedge/internal/render"
)

//go:embed try.sh
var tryScript string

const (
	clockTolerance = 30 * time.Second // as in the check
	spareSpace     = 16 << 20
	statusTimeout  = 124 // of timeout(1)
)

// look finds all that can be found before the first change. It leaves the new programs on the servers, for this session.
func (r *run) look() error {
	r.say("Looking at the servers")
	unreached := r.reach()
	if _, locked := errors.AsType[lockError](unreached); locked || len(r.reached()) == 0 {
		return r.untouched(unreached)
	}
	unfit := onEach(r.chosen(), func(m *machine) error {
		err := r.inspect(m)
		m.chosen = err == nil
		return err
	})
	if err := r.loadSecrets(cmp.Or(unreached, unfit) == nil); err != nil {
		return r.untouched(unreached, unfit, err)
	}
	if err := r.findPrograms(); err != nil {
		return r.untouched(unreached, unfit, err)
	}
	refused := onEach(r.chosen(), r.rehearse)
	if err := r.untouched(unreached, unfit, refused, r.checkFolders(), r.guardZones()); err != nil {
		return err
	}
	r.explainZones()
	r.advise()
	return nil
}

// explainZones says what is left out of the zones' files, whenever those are about to change.
func (r *run) explainZones() {
	if slices.ContainsFunc(r.changes(), func(c *change) bool {
		return slices.ContainsFunc(r.fleet.Zones, func(zone fleetfile.Zone) bool { return c.alters(zonePath(zone)) })
	}) {
		for _, note := range r.fleet.Notes() {
			r.say("%s", note)
		}
	}
}

// advise says what applications must be told of a new fleet, or of new edges or sites.
func (r *run) advise() {
	edges := r.where(func(m *machine) bool { return m.runs(caddy) })
	if len(edges) == 0 {
		r.todo = append(r.todo, render.MastodonAdvice(r.fleet, r.secrets)...)
	}
	newEdge := slices.ContainsFunc(r.chosen(), func(m *machine) bool { return m.Edge && !r.record.knows(placeOf(m.Server, caddy)) })
	newProxy := len(edges) > 0 && slices.ContainsFunc(r.fleet.Sites, func(site fleetfile.Site) bool {
		return site.Proxy != "" && !strings.Contains(edges[0].live.text(caddy.configuration()), site.Proxy)
	})
	if newEdge || newProxy {
		r.todo = append(r.todo, render.TrustAdvice(r.fleet)...)
	}
}

// inspect finds what makes a machine unfit, whatever its files.
func (r *run) inspect(m *machine) error {
	var faults []error
	fault := func(format string, args ...any) { faults = append(faults, fmt.Errorf(format, args...)) }
	l, server := m.live, m.serving()
	if !l.systemd {
		return errors.New("it does not run systemd, which deploy needs; `geoedge render` writes the files for any other way")
	}
	if architectures[l.processor] == "" {
		fault("its processor is %s, but there are programs only for x86_64 and aarch64", l.processor)
	}
	for _, tool := range l.lacks {
		if tool != "curl" {
			fault("it lacks the program %s; install that", tool)
		} else if coredns.on(m.Server) && !m.runs(coredns) {
			r.say("  %s has no curl. Install that, so that it can fetch newer location databases than the built-in one.", m.ID)
		}
	}
	if l.lead.Abs() > clockTolerance {
		fault("its clock is %v %s this machine's, which breaks signatures; turn on time synchronization, as with `timedatectl set-ntp true`",
			l.lead.Abs().Round(time.Second), map[bool]string{true: "ahead of", false: "behind"}[l.lead > 0])
	}
	for _, addr := range m.Bind {
		if !slices.Contains(l.addresses, addr) && !addr.IsUnspecified() {
			fault("it does not have the address %s; if it is behind NAT, put its own address in `bind`", addr)
		}
	}
	for _, s := range services {
		if s.on(server) && l.has(s.configuration()) && !render.Wrote(l.text(s.configuration())) {
			fault("/%s was written by hand; move it away to have it replaced", s.configuration())
		}
	}
	return errors.Join(faults...)
}

// rehearse reads the rest of a machine's files, and tries each change's program on its new ones.
func (r *run) rehearse(m *machine) error {
	var paths []string
	for _, file := range slices.Concat(r.files(m, coredns), r.files(m, caddy)) {
		paths = append(paths, file.Path)
	}
	if err := m.live.fetch(m, paths...); err != nil {
		return err
	}
	var changes []*change
	var faults []error
	for _, s := range services {
		if c := r.plan(m, s); c != nil && c.action != stop {
			changes, faults = append(changes, c), append(faults, r.takenPorts(c)...)
		}
	}
	if err := roomFor(m, changes); err != nil {
		return errors.Join(append(faults, err)...)
	}
	for _, c := range changes {
		faults = append(faults, r.try(c))
	}
	return errors.Join(faults...)
}

var loopbackLine = regexp.MustCompile(`(?m)^\s*(?:prometheus|status) (\S+)$`)

func (r *run) takenPorts(c *change) (faults []error) {
	var needed []socket
	need := func(protocol string, port uint16) {
		for _, addr := range c.machine.Bind {
			needed = append(needed, socket{protocol: protocol, at: netip.AddrPortFrom(addr, port)})
		}
	}
	if c.service == coredns {
		need("UDP", 53)
		need("TCP", 53)
	} else {
		need("TCP", 443)
		need("TCP", 80)
		needed = append(needed, socket{protocol: "TCP", at: netip.MustParseAddrPort("127.0.0.1:9180")}) // for metrics
	}
	if c.service == caddy && r.fleet.HTTP3 {
		need("UDP", 443)
	}
	configuration, _ := c.file(c.service.configuration())
	for _, line := range loopbackLine.FindAllStringSubmatch(configuration.Content, -1) {
		at, _ := netip.ParseAddrPort(line[1])
		needed = append(needed, socket{protocol: "TCP", at: at})
	}
	for _, s := range c.machine.live.sockets {
		if s.user != c.machine.live.units[c.service].user && slices.ContainsFunc(needed, s.clashes) {
			faults = append(faults, fmt.Errorf("the %s needs %s port %d, but another program listens on %s; `ss -lnp` there names it",
				c.service.role(), s.protocol, s.at.Port(), s.at))
		}
	}
	return faults
}

func (s socket) clashes(needed socket) bool {
	ours, theirs := needed.at.Addr(), s.at.Addr()
	return s.protocol == needed.protocol && s.at.Port() == needed.at.Port() &&
		(ours == theirs || ours.IsUnspecified() || theirs.IsUnspecified() && (theirs.Is6() || ours.Is4()))
}

// roomFor counts a program twice, since it is copied into place, and all folders as one disk.
func roomFor(m *machine, changes []*change) error {
	if len(changes) == 0 {
		return nil
	}
	var programs int64
	for _, c := range changes {
		if c.program != nil {
			programs += 2 * c.program.size
		}
	}
	return cmp.Or(m.live.room("/var/lib", programs), m.live.room("/usr/local", programs), m.live.room("/etc", 0))
}

func (l *live) room(folder string, size int64) error {
	if free, needed := l.space[folder], size+spareSpace; free < needed {
		return fmt.Errorf("the disk of %s has %s free, but needs %s", folder, humanize.Bytes(uint64(free)), humanize.Bytes(uint64(needed)))
	}
	return nil
}

func (r *run) try(c *change) error {
	if c.program != nil {
		r.say("  %s: sending %s", c.machine.ID, c.service)
		if err := c.program.send(c.machine, c.service); err != nil {
			return err
		}
	}
	files := r.files(c.machine, c.service)
	_, err := c.machine.call("try", string(c.service), archive(append(files, render.File{Path: "try.sh", Content: tryScript})))
	failure, refused := errors.AsType[*remote.Failure](err)
	if !refused {
		return err
	}
	if failure.Status == statusTimeout {
		return fmt.Errorf("%s did not get through a trial of its new files in 3 minutes; is the server overloaded?", c.service)
	}
	lines := strings.Split(failure.Error(), "\n")
	last := cmp.Or(lines[len(lines)-1], fmt.Sprint("it ended with status ", failure.Status))
	var entry struct{ Msg string } // Caddy's is a line of its log.
	if json.Unmarshal([]byte(last), &entry) == nil {
		last = cmp.Or(entry.Msg, last)
	}
	return fmt.Errorf("%s refuses its new files%s:\n%s", c.service, r.culprit(last, files[0].Content), indent(hideTyped(last)))
}

var lineNumber = regexp.MustCompile(`(?:Corefile|Caddyfile):(\d+)`)

// culprit finds the line of the fleet's file that a host's error is about.
func (r *run) culprit(complaint, configuration string) string {
	source, _ := os.ReadFile(r.File)
	rendered := strings.Split(configuration, "\n")
	for _, match := range lineNumber.FindAllStringSubmatch(complaint, -1) {
		text := strings.TrimSpace(rendered[min(max(number(match[1]), 1), int64(len(rendered)))-1])
		for i, line := range strings.Split(string(source), "\n") {
			if len(text) > 1 && strings.HasSuffix(strings.TrimSpace(line), text) {
				return fmt.Sprintf(", at `%s` on line %d of %s", hideTyped(text), i+1, r.File)
			}
		}
	}
	return ""
}

func (p *program) send(m *machine, s service) error {
	err := m.session.Upload(func(to io.Writer) error {
		packed, err := p.packed()
		if err == nil {
			_, err = to.Write(packed)
		}
		return err
	})
	if err == nil {
		_, err = m.call("program", string(s), nil)
	}
	return err
}

func (l *live) allFiles() []render.File { return slices.Collect(maps.Values(l.files)) }

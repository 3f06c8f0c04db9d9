package deploy

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/geoedge/geoedge/cmd/geoedge/internal/render"
	"github.com/geoedge/geoedge/internal/diagnose"
)

// action is what makes a service take up its new files.
type action string

const (
	start   action = "start"
	reload  action = "reload"
	restart action = "restart"
	stop    action = "stop"
)

// change is what one service of one machine needs.
type change struct {
	machine *machine
	service service
	action  action
	program *program // nil if it stays
	files   []render.File
	removed []string
}

func publicFile(path, content string) render.File {
	return render.File{Path: path, Content: content, Mode: 0o644, Owner: "root"}
}

// plan returns nil if the service is as it should be.
func (r *run) plan(m *machine, s service) *change {
	c := &change{machine: m, service: s}
	wanted := r.files(m, s)
	if !s.on(m.serving()) {
		if !render.Wrote(m.live.text(s.configuration())) {
			return nil
		}
		c.action, c.removed = stop, append(m.live.leftOver(s, wanted), s.program())
		for _, file := range wanted {
			c.removed = append(c.removed, file.Path)
		}
		return c
	}
	if !s.on(m.Server) && !m.runs(s) { // What is leaving is not brought back.
		return nil
	}
	if p := r.programs.found(m.live.processor, s); p != nil && p.digest != m.live.programs[s] {
		c.program = p
	}
	c.files = slices.DeleteFunc(slices.Clone(wanted), func(file render.File) bool {
		old := m.live.files[file.Path]
		return old.Content == file.Content && old.Mode == file.Mode && old.Owner == file.Owner
	})
	c.removed = m.live.leftOver(s, wanted)
	switch {
	case !m.runs(s):
		c.action = start
	case c.program != nil || c.alters(unitFolder+string(s)+".service") || c.alters(caddyEnv):
		c.action = restart
	case len(c.files)+len(c.removed) > 0 || !m.live.units[s].enabled:
		c.action = reload
	default:
		return nil
	}
	return c
}

// leftOver returns the name server's files that the fleet no longer needs, such as those of a former zone.
func (l *live) leftOver(s service, wanted []render.File) (paths []string) {
	keys := l.signedZones()
	for _, name := range slices.Sorted(maps.Keys(l.files)) {
		ours := name == notifyFile || path.Ext(name) == ".zone" && render.Wrote(l.text(name)) || keys[name] != "" || keys[strings.TrimSuffix(name, ".private")+".key"] != ""
		if s == coredns && ours && !slices.ContainsFunc(wanted, func(file render.File) bool { return file.Path == name }) {
			paths = append(paths, name)
		}
	}
	return paths
}

func (c *change) file(path string) (render.File, bool) {
	i := slices.IndexFunc(c.files, func(file render.File) bool { return file.Path == path })
	if i < 0 {
		return render.File{}, false
	}
	return c.files[i], true
}

func (c *change) alters(path string) bool {
	file, written := c.file(path)
	return written && file.Content != c.machine.live.text(path)
}

// altersLines reports whether the lines of the Caddyfile that match will differ.
func (c *change) altersLines(pattern *regexp.Regexp) bool {
	file, written := c.file(caddy.configuration())
	return written && !slices.Equal(pattern.FindAllString(file.Content, -1), pattern.FindAllString(c.machine.live.text(file.Path), -1))
}

var (
	caLine     = regexp.MustCompile(`(?m)^\s*acme_ca .*`)
	originLine = regexp.MustCompile(`(?m)^\s*(media_cache|media_edge|health_object|s3) .*`)
)

func (c *change) String() string {
	what := fmt.Sprintf("%s: %s the %s", c.machine.ID, c.action, c.service.role())
	if c.action == start || c.action == stop {
		return what
	}
	var causes []string
	if c.program != nil {
		causes = append(causes, "a new program")
	}
	for _, file := range c.files {
		causes = append(causes, path.Base(file.Path))
	}
	for _, name := range c.removed {
		causes = append(causes, path.Base(name))
	}
	if len(causes) == 0 {
		return what + ", and have it start at boot"
	}
	return what + ", for " + diagnose.List(causes)
}

// changes returns all that the chosen machines need.
func (r *run) changes() (all []*change) {
	for _, s := range services {
		for _, m := range r.chosen() {
			if c := r.plan(m, s); c != nil {
				all = append(all, c)
			}
		}
	}
	return all
}

// planService plans the changes to those of a service's machines that run it, or to the others.
func (r *run) planService(s service, running bool) (steps []step) {
	for _, c := range r.changes() {
		if c.service == s && c.machine.runs(s) == running {
			steps = append(steps, step{c.String(), c.difference(), func() error { return r.apply(c) }})
		}
	}
	return steps
}

// difference is the change as a dry run shows it.
func (c *change) difference() string {
	var text strings.Builder
	if c.program != nil {
		fmt.Fprintf(&text, "/%s: from %s\n", c.service.program(), c.program.path)
	}
	for _, file := range c.files {
		text.WriteString(describeFile(c.machine.live.files[file.Path], file))
	}
	for _, name := range c.removed {
		fmt.Fprintf(&text, "/%s: removed\n", name)
	}
	return text.String()
}

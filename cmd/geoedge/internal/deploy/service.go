package deploy

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/geoedge/geoedge/build/packaging"
	"github.com/geoedge/geoedge/cmd/geoedge/internal/fleetfile"
	"github.com/geoedge/geoedge/cmd/geoedge/internal/render"
)

// service is the name of a host's unit, user and program.
type service string

const (
	caddy   service = "geoedge-caddy"
	coredns service = "geoedge-coredns"
)

var services = []service{coredns, caddy}

// Paths on a server, without the first slash. Programs and units lie where they outrank a package's, and leave it whole.
const (
	programFolder = "usr/local/bin/"
	unitFolder    = "etc/systemd/system/"
	keysFolder    = "etc/geoedge/keys/"
	notifyFile    = keysFolder + "notify.url"
	tsigFile      = keysFolder + "acme.tsig"
	caddyEnv      = "etc/geoedge/caddy.env"
	recordPath    = "var/lib/geoedge-deploy/record.json"
)

func (s service) host() string { return strings.TrimPrefix(string(s), "geoedge-") }

func (s service) role() string {
	if s == caddy {
		return "edge"
	}
	return "name server"
}

func (s service) configuration() string {
	if s == caddy {
		return "etc/geoedge/Caddyfile"
	}
	return "etc/geoedge/Corefile"
}

func (s service) program() string { return programFolder + string(s) }

func (s service) on(server fleetfile.Server) bool {
	return s == caddy && server.Edge || s == coredns && server.Nameserver != ""
}

// packaged returns the units and scripts that come with the service's program.
func (s service) packaged() (files []render.File) {
	read := func(name string) string {
		content, _ := packaging.Files.ReadFile(name) // They are compiled in.
		return strings.ReplaceAll(string(content), "=/usr/bin/geoedge-", "=/"+programFolder+"geoedge-")
	}
	names, _ := fs.Glob(packaging.Files, s.host()+"/*")
	for _, name := range names {
		file := render.File{Path: unitFolder + path.Base(name), Content: read(name), Mode: 0o644, Owner: "root"}
		switch path.Ext(name) {
		case ".service":
			file.Content += read("sandbox.conf")
		case "":
			file.Path, file.Mode = programFolder+path.Base(name), 0o755
		}
		files = append(files, file)
	}
	return files
}

// files returns all that a machine has for a service but the program, whether or not it is to run it.
func (r *run) files(m *machine, s service) []render.File {
	fleet, server := *r.fleet, m.serving()
	if s == caddy {
		fleet.Servers, server.Edge, server.Nameserver = r.serving(), true, ""
	} else {
		fleet.Servers, server.Edge, server.Nameserver = r.announced(), false, "-"
	}
	files := render.Files(&fleet, server, r.secrets)
	if i := slices.IndexFunc(files, func(file render.File) bool { return file.Path == caddyEnv }); i >= 0 && m.live != nil {
		files[i].Content += ownVariables(m.live.text(caddyEnv))
	}
	return append(files, s.packaged()...)
}

var renderedVariable = regexp.MustCompile(`^(((OTHER_)?PURGE|TSIG|REPORT|CERTIFICATE)_SECRET|ACME_CA)=`)

// ownVariables returns the lines that the operator has added to an edge's environment, such as a bucket's keys.
func ownVariables(environment string) (lines string) {
	for line := range strings.Lines(environment) {
		if !renderedVariable.MatchString(line) {
			lines += line
		}
	}
	return lines
}

// serving returns the servers as edges know them: those that are leaving still get purges and ACME challenges.
func (r *run) serving() (servers []fleetfile.Server) {
	for _, m := range r.machines {
		servers = append(servers, m.serving())
	}
	return servers
}

// announced returns the servers as DNS gives them out. A new one that this run leaves out is not among them.
func (r *run) announced() (servers []fleetfile.Server) {
	for _, m := range r.machines[:len(r.fleet.Servers)] {
		serves := func(s service) bool { return m.chosen || m.runs(s) || r.record.knows(placeOf(m.Server, s)) }
		server := m.Server
		server.Edge = server.Edge && serves(caddy)
		if !serves(coredns) {
			server.Nameserver = ""
		}
		if slices.ContainsFunc(services, func(s service) bool { return s.on(server) }) {
			servers = append(servers, server)
		}
	}
	if !slices.ContainsFunc(servers, caddy.on) || !slices.ContainsFunc(servers, coredns.on) {
		return r.fleet.Servers
	}
	return servers
}

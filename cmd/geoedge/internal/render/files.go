// Package render turns a fleet into each server's files, and says what is left to do with them.
package render

import (
	"embed"
	"fmt"
	"io/fs"
	"net/netip"
	"slices"
	"strings"
	"text/template"

	"github.com/geoedge/geoedge/cmd/geoedge/internal/fleetfile"
	"github.com/geoedge/geoedge/cmd/geoedge/internal/secrets"
)

// headerMark begins a comment in each configuration. Later runs know their own folders by it.
const headerMark = "Written by geoedge render"

// Paths within a server's folder, and so on the server.
const (
	etc        = "etc/geoedge/"
	keys       = etc + "keys/"
	corefile   = etc + "Corefile"
	caddyfile  = etc + "Caddyfile"
	caddyEnv   = etc + "caddy.env"
	sysctlFile = "etc/sysctl.d/60-geoedge.conf"
)

//go:embed templates
var templateFiles embed.FS

var templates = template.Must(template.New("").Funcs(template.FuncMap{
	"header": func() string { return headerMark + ". Edit fleet.yaml, not this file." },
	"words":  func(addrs []netip.Addr) string { return strings.Trim(fmt.Sprint(addrs), "[]") },
	"lacks":  lacks,
}).Funcs(dnsFuncs).ParseFS(templateFiles, "templates/*"))

// lacks reports whether the operator's own lines leave an option to us.
func lacks(lines []string, option string) bool {
	return !slices.ContainsFunc(lines, func(line string) bool { return sets(line, option) })
}

func sets(line, option string) bool { return strings.EqualFold(strings.Fields(line)[0], option) }

// File is one file of a server.
type File struct {
	Path    string // from the server's root, without the first slash
	Content string
	Mode    fs.FileMode
	Owner   string
	Secret  bool
}

func publicFile(path, content string) File {
	return File{Path: path, Content: content, Mode: 0o644, Owner: "root"}
}

func secretFile(path, content, owner string) File {
	return File{Path: path, Content: content, Mode: 0o600, Owner: owner, Secret: true}
}

// Files returns what a server needs, and no other secret. A configuration comes first, so
// that even a folder that was left half-written is known as ours.
func Files(fleet *fleetfile.Fleet, server fleetfile.Server, kept *secrets.Secrets) (files []File) {
	v := view{fleet, server, kept}
	if server.Nameserver != "" {
		files = v.nameserverFiles()
	}
	if server.Edge {
		files = append(files, v.edgeFiles()...)
	}
	return files
}

// view is the fleet as one server's templates see it.
type view struct {
	*fleetfile.Fleet
	Server  fleetfile.Server
	Secrets *secrets.Secrets
}

func (v view) text(name string) string { return execute(name, v) }

func execute[View view | zoneView](name string, v View) string {
	var text strings.Builder
	if err := templates.ExecuteTemplate(&text, name, v); err != nil {
		panic(err) // The templates are compiled in, and the fleet has been checked.
	}
	return text.String()
}

// AddressOf returns where this server reaches one of the fleet's: by IPv4 if both have that.
func (v view) AddressOf(other fleetfile.Server) netip.Addr {
	addrs := other.Addresses
	if other.ID == v.Server.ID { // Behind NAT, a server may not reach its own public address.
		addrs = other.Bind
	}
	for _, family := range []func(netip.Addr) bool{netip.Addr.Is4, netip.Addr.Is6} {
		if i := slices.IndexFunc(addrs, family); i >= 0 && slices.ContainsFunc(v.Server.Addresses, family) {
			return addrs[i]
		}
	}
	return addrs[0]
}

func urlHost(addr netip.Addr) string {
	if addr.Is6() {
		return "[" + addr.String() + "]"
	}
	return addr.String()
}

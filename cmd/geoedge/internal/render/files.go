// Package render turns a fleet into each server's files, and says what is left to do with them.
package render

import (
	"cmp"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/netip"
	"slices"
	"strconv"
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

const (
	public  fs.FileMode = 0o644
	private fs.FileMode = 0o600
)

//go:embed templates
var templateFiles embed.FS

var templates = template.Must(template.New("").Funcs(template.FuncMap{
	"header":      func() string { return headerMark + ". Edit fleet.yaml, not this file." },
	"words":       func(addrs []netip.Addr) string { return strings.Trim(fmt.Sprint(addrs), "[]") },
	"degrees":     func(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) },
	"lacks":       lacks,
	"addressType": addressType,
	"ds":          dsData,
}).ParseFS(templateFiles, "templates/*"))

// lacks reports whether the operator's own lines leave an option to us.
func lacks(lines []string, option string) bool {
	return !slices.ContainsFunc(lines, func(line string) bool { return sets(line, option) })
}

func sets(line, option string) bool { return strings.EqualFold(strings.Fields(line)[0], option) }

func addressType(addr netip.Addr) string {
	if addr.Is4() {
		return "A"
	}
	return "AAAA"
}

func dsData(key secrets.ZoneKey) string {
	ds := key.DS()
	return fmt.Sprint(ds.KeyTag, " ", ds.Algorithm, " ", ds.DigestType, " ", strings.ToUpper(ds.Digest))
}

type file struct {
	path    string
	content string
	mode    fs.FileMode
}

// view is the fleet as one server's templates see it.
type view struct {
	*fleetfile.Fleet
	Server  fleetfile.Server
	Secrets *secrets.Secrets
}

// files returns what the server needs, and no other secret. A configuration comes first, so
// that even a folder that was left half-written is known as ours.
func (v view) files() []file {
	var files []file
	if v.Server.Nameserver != "" {
		files = append(files,
			file{corefile, v.text("Corefile"), public},
			file{etc + v.Name + ".zone", v.text("zone"), public},
			file{etc + v.ACMEZone() + ".zone", v.text("acme.zone"), public},
			file{keys + "acme.tsig", v.text("acme.tsig"), private},
			file{keys + secrets.ReportFile, v.Secrets.Report + "\n", private})
		for _, zone := range []string{v.Name, v.ACMEZone()} {
			key := v.Secrets.Keys[zone]
			files = append(files, file{keys + zone + ".key", key.Public, private}, file{keys + zone + ".private", key.Private, private})
		}
	}
	if v.Server.Edge {
		files = append(files,
			file{caddyfile, v.text("Caddyfile"), public},
			file{caddyEnv, v.text("caddy.env"), private},
			file{sysctlFile, v.text("sysctl.conf"), public})
	}
	return files
}

func (v view) text(name string) string {
	var text strings.Builder
	if err := templates.ExecuteTemplate(&text, name, v); err != nil {
		panic(err) // The templates are compiled in, and the fleet has been checked.
	}
	return text.String()
}

// ACMEDigest changes with the ACME zone's file.
func (v view) ACMEDigest() string {
	seed := v.Name
	for _, s := range v.Nameservers() {
		seed += " " + s.Nameserver
	}
	return fmt.Sprintf("%.4x", sha256.Sum256([]byte(seed)))
}

// ProbesByHTTP is false if the operator's own health line leaves no way to fetch reports.
func (v view) ProbesByHTTP() bool {
	return !slices.ContainsFunc(v.Geoedge, func(line string) bool { return sets(line, "health") && strings.Contains(line, "tcp://") })
}

// RenderedEdges leaves out an edge for which the operator has written a line.
func (v view) RenderedEdges() []fleetfile.Server {
	return slices.DeleteFunc(v.Edges(), func(edge fleetfile.Server) bool {
		return slices.ContainsFunc(v.Geoedge, func(line string) bool {
			words := strings.Fields(line)
			return sets(line, "edge") && len(words) > 1 && strings.EqualFold(words[1], edge.ID)
		})
	})
}

// GeoedgeLines returns the operator's lines, with an https line that names only what the edges serve.
func (v view) GeoedgeLines() []string {
	lines := slices.Clone(v.Geoedge)
	for i, line := range lines {
		if sets(line, "https") {
			lines[i] = httpsLine(line)
		}
	}
	return lines
}

func httpsLine(line string) string {
	line, _, _ = strings.Cut(strings.ToLower(line), "#")
	protocols := strings.Fields(strings.NewReplacer(",", " ", `"`, " ").Replace(line))[1:]
	protocols = slices.DeleteFunc(protocols, func(id string) bool { return strings.HasPrefix(id, "h3") })
	return "https " + cmp.Or(strings.Join(protocols, " "), "h2")
}

// CacheOptions returns the lines of the media_cache block. A server's own key outranks the lines
// for all servers, and those outrank what is written unasked.
func (v view) CacheOptions() []string {
	var options []string
	further := slices.Clone(v.MediaCache)
	own := func(option, value string) {
		if value != "" {
			options = append(options, option+" "+value)
			further = slices.DeleteFunc(further, func(line string) bool { return sets(line, option) })
		}
	}
	unasked := func(option, value string) {
		if lacks(further, option) {
			own(option, value)
		}
	}
	if v.Site && lacks(further, "site") {
		options = append(options, "site")
	}
	own("max_size", v.Server.MaxSize)
	own("traffic_limit", v.Server.TrafficLimit)
	unasked("health_object", v.HealthObject)
	unasked("served_by", v.Server.ID)
	unasked("report_secret", "{env.REPORT_SECRET}")
	unasked("purge_secret", strings.Join([]string{"{env.PURGE_SECRET}", "{env.OTHER_PURGE_SECRET}"}[:len(v.Secrets.Purge)], " "))
	var peers []string
	for _, edge := range v.Edges() {
		url := "https://" + urlHost(v.AddressOf(edge))
		if peers = append(peers, url); edge.Shield {
			unasked("shield", url)
		}
	}
	unasked("peers", strings.Join(peers, " "))
	return append(options, further...)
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

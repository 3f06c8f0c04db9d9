package render

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/geoedge/geoedge/cmd/geoedge/internal/fleetfile"
	"github.com/geoedge/geoedge/cmd/geoedge/internal/secrets"
)

const nameserverUser = "geoedge-coredns"

var dnsFuncs = template.FuncMap{
	"degrees":     func(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) },
	"addressType": addressType,
	"ds":          dsData,
}

func (v view) nameserverFiles() []File {
	files := []File{
		publicFile(corefile, v.text("Corefile")),
		publicFile(etc+v.Name+".zone", v.text("zone")),
		publicFile(etc+v.ACMEZone()+".zone", v.text("acme.zone")),
		secretFile(keys+"acme.tsig", v.text("acme.tsig"), nameserverUser),
		secretFile(keys+secrets.ReportFile, v.Secrets.Report+"\n", nameserverUser),
	}
	for _, zone := range []string{v.Name, v.ACMEZone()} {
		key := v.Secrets.Keys[zone]
		files = append(files, secretFile(keys+zone+".key", key.Public, nameserverUser), secretFile(keys+zone+".private", key.Private, nameserverUser))
	}
	return files
}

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
	if v.HTTP3 && lacks(lines, "https") {
		lines = append(lines, "https")
	}
	for i, line := range lines {
		if sets(line, "https") {
			lines[i] = v.httpsLine(line)
		}
	}
	return lines
}

func (v view) httpsLine(line string) string {
	line, _, _ = strings.Cut(strings.ToLower(line), "#")
	protocols := strings.Fields(strings.NewReplacer(",", " ", `"`, " ").Replace(line))[1:]
	if v.HTTP3 {
		return "https " + cmp.Or(strings.Join(protocols, " "), "h3 h2")
	}
	protocols = slices.DeleteFunc(protocols, func(id string) bool { return strings.HasPrefix(id, "h3") })
	return "https " + cmp.Or(strings.Join(protocols, " "), "h2")
}

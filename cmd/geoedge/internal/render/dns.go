package render

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"regexp"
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
	"join":        strings.Join,
}

func (v view) nameserverFiles() []File {
	files := []File{publicFile(corefile, v.text("Corefile"))}
	for _, z := range v.ZoneViews() {
		files = append(files, publicFile(etc+z.Zone.Name+".zone", z.text("zone")), publicFile(etc+z.Zone.ACMEZone()+".zone", z.text("acme.zone")))
	}
	files = append(files,
		secretFile(keys+"acme.tsig", v.text("acme.tsig"), nameserverUser),
		secretFile(keys+secrets.ReportFile, v.Secrets.Report+"\n", nameserverUser))
	if v.Notify != "" {
		files = append(files, secretFile(keys+"notify.url", v.Notify+"\n", nameserverUser))
	}
	for _, zone := range v.SignedZones() {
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

// zoneView is one zone as a server's templates see it.
type zoneView struct {
	view
	Zone fleetfile.Zone
}

// ZoneViews returns a view of each zone.
func (v view) ZoneViews() (views []zoneView) {
	for _, z := range v.Zones {
		views = append(views, zoneView{v, z})
	}
	return views
}

func (z zoneView) text(name string) string { return execute(name, z) }

// DS returns the values of a zone's DS record.
func (z zoneView) DS(zone string) string { return z.Secrets.Keys[zone].DSData() }

// ACMEDigest changes with the ACME zone's file.
func (z zoneView) ACMEDigest() string {
	seed := z.Zone.Name
	for _, s := range z.Nameservers() {
		seed += " " + s.Nameserver
	}
	return fmt.Sprintf("%.4x", sha256.Sum256([]byte(seed)))
}

// block is the geoedge block for those of one site's names that lie in a zone. Each site has its own
// probes, so that an origin that fails takes no other site's edges out of the answers.
type block struct {
	zoneView
	Site    fleetfile.Site
	Steered []string
}

// Blocks returns one for each site that has a name in the zone.
func (z zoneView) Blocks() (blocks []block) {
	for _, site := range z.Sites {
		if names := slices.DeleteFunc(site.Names(), func(name string) bool { return !slices.Contains(z.Zone.Steered, name) }); len(names) > 0 {
			blocks = append(blocks, block{z, site, names})
		}
	}
	return blocks
}

// HasWhoami is false if the operator has another use for that name.
func (b block) HasWhoami() bool {
	return lacks(b.Geoedge, "whoami") && !b.Zone.Has("whoami."+b.Steered[0])
}

// MeasureFile gives each block but the first site's a file of its own, since two cannot share one.
func (b block) MeasureFile(path string) string {
	if b.Steered[0] == b.Sites[0].Name {
		return path
	}
	return strings.TrimSuffix(path, ".json") + "-" + b.Steered[0] + ".json"
}

var measureLine = regexp.MustCompile(`(?i)^(\s*measure\s+\w+\s+)("[^"]*"|[^\s#]+)`)

// Lines returns the operator's lines, as this block takes them.
func (b block) Lines() []string {
	lines := b.GeoedgeLines()
	for i, line := range lines {
		if match := measureLine.FindStringSubmatch(line); match != nil {
			path := strings.Trim(match[2], `"`)
			lines[i] = match[1] + strings.Replace(match[2], path, b.MeasureFile(path), 1)
		}
	}
	return lines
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

package deploy

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/geoedge/geoedge/cmd/geoedge/internal/fleetfile"
	"github.com/geoedge/geoedge/internal/atlas"
)

const recordVersion = 1

// record is what the fleet's file cannot tell: where resolvers may still send someone. Every
// server has a copy, and the one with the highest serial counts.
type record struct {
	Version    int       `json:"version"`
	Serial     int       `json:"serial"`
	AnswersEnd time.Time `json:"answers_end,omitzero"` // of those that name servers gave before their last change
	Places     []*place  `json:"places"`
}

// place is one service on one server.
type place struct {
	Service      service      `json:"service"`
	ID           string       `json:"id"`
	SSH          string       `json:"ssh,omitempty"`
	Addresses    []netip.Addr `json:"addresses"`
	Bind         []netip.Addr `json:"bind"`
	Nameserver   string       `json:"nameserver,omitempty"`
	MaxSize      string       `json:"max_size,omitempty"`
	TrafficLimit string       `json:"traffic_limit,omitempty"`
	OriginLimit  string       `json:"origin_limit,omitempty"`
	ClientLimit  string       `json:"client_limit,omitempty"`
	Until        time.Time    `json:"until,omitzero"` // set once no one is sent there any more
}

func placeOf(server fleetfile.Server, s service) *place {
	p := &place{Service: s, ID: server.ID, SSH: server.SSH, Addresses: server.Addresses, Bind: server.Bind}
	if s == caddy {
		p.MaxSize, p.TrafficLimit, p.OriginLimit, p.ClientLimit = server.MaxSize, server.TrafficLimit, server.OriginLimit, server.ClientLimit
	} else {
		p.Nameserver = server.Nameserver
	}
	return p
}

// server is the place's machine, without a role.
func (p *place) server() fleetfile.Server {
	return fleetfile.Server{ID: p.ID, SSH: p.SSH, Addresses: p.Addresses, Bind: p.Bind}
}

// knows reports whether each of a place's addresses has that service in the record.
func (rec record) knows(p *place) bool {
	return !slices.ContainsFunc(p.Addresses, func(addr netip.Addr) bool {
		return !slices.ContainsFunc(rec.Places, func(q *place) bool { return q.Service == p.Service && slices.Contains(q.Addresses, addr) })
	})
}

func placesOf(servers []fleetfile.Server) (places []*place) {
	for _, server := range servers {
		for _, s := range services {
			if s.on(server) {
				places = append(places, placeOf(server, s))
			}
		}
	}
	return places
}

// plainWords is all that a record's texts can be. They come from one server, and go into others' files.
var plainWords = regexp.MustCompile(`^([\w:\[][\w .:@/\[\]%+-]*)?$`)

func parseRecord(text string) (rec record, err error) {
	if err := json.Unmarshal([]byte(text), &rec); err != nil {
		return rec, fmt.Errorf("/%s is damaged (%w); remove it, and another server's copy is used", recordPath, err)
	}
	if rec.Version != recordVersion {
		return rec, fmt.Errorf("/%s has version %d, but this geoedge knows only %d; use the release that wrote it", recordPath, rec.Version, recordVersion)
	}
	if slices.ContainsFunc(rec.Places, func(p *place) bool {
		return p == nil || len(p.Addresses) == 0 || !slices.Contains(services, p.Service) ||
			slices.ContainsFunc([]string{p.ID, p.Nameserver, p.MaxSize, p.TrafficLimit, p.OriginLimit, p.ClientLimit, p.SSH}, func(text string) bool { return !plainWords.MatchString(text) })
	}) {
		return rec, fmt.Errorf("/%s is damaged; remove it, and another server's copy is used", recordPath)
	}
	return rec, nil
}

var edgeLine = regexp.MustCompile(`(?m)^\t\tedge ([\w-]+) \S+ \S+ ([\da-f.: ]+)$`)

// recordOfCorefile stands in for the record of a fleet that was set up from the files of `geoedge render`.
func recordOfCorefile(text string) (rec record) {
	for _, match := range edgeLine.FindAllStringSubmatch(text, -1) {
		p := &place{Service: caddy, ID: match[1]}
		for word := range strings.FieldsSeq(match[2]) {
			if addr, err := netip.ParseAddr(word); err == nil {
				p.Addresses, p.Bind = append(p.Addresses, addr), append(p.Bind, addr)
			}
		}
		if !rec.knows(p) {
			rec.Places = append(rec.Places, p)
		}
	}
	return rec
}

func (r *run) loadRecord() error {
	for _, m := range r.reached() {
		rec := recordOfCorefile(m.live.text(coredns.configuration()))
		if m.live.has(recordPath) {
			var err error
			if rec, err = parseRecord(m.live.text(recordPath)); err != nil {
				return m.blame(err)
			}
		}
		if rec.Serial > r.record.Serial || len(r.record.Places) == 0 {
			r.record = rec
		}
	}
	return nil
}

// saveRecord gives every server the record, unless each has it. It comes before the changes that it speaks of.
func (r *run) saveRecord() error {
	rec := record{Version: recordVersion, Serial: r.record.Serial, AnswersEnd: r.record.AnswersEnd, Places: placesOf(r.announced())}
	for _, m := range r.machines {
		rec.Places = append(rec.Places, m.leaving...)
	}
	keepers := r.where(func(m *machine) bool { return m.live != nil && (m.chosen || m.live.has(recordPath)) && !m.retired() })
	if r.DryRun || !slices.ContainsFunc(keepers, func(m *machine) bool { return m.live.text(recordPath) != rec.String() }) {
		return nil
	}
	rec.Serial++
	r.record = rec
	return onEach(keepers, func(m *machine) error {
		m.live.files[recordPath] = publicFile(recordPath, rec.String())
		_, err := m.call("record", "", []byte(rec.String()))
		return err
	})
}

func (rec record) String() string {
	text, _ := json.MarshalIndent(rec, "", "\t") // All its types have a form.
	return string(text) + "\n"
}

// serving returns the server with all that it does for now: what the file says, and what it is leaving.
func (m *machine) serving() fleetfile.Server {
	s := m.Server
	s.Bind = slices.Clone(s.Bind)
	for _, p := range m.leaving {
		if p.Service == caddy && !s.Edge {
			s.Edge, s.At = true, new(atlas.Position)
			s.MaxSize, s.TrafficLimit, s.OriginLimit, s.ClientLimit = p.MaxSize, p.TrafficLimit, p.OriginLimit, p.ClientLimit
		}
		if s.Nameserver == "" {
			s.Nameserver = p.Nameserver
		}
		for _, addr := range p.Bind {
			if !slices.Contains(s.Bind, addr) && (m.live == nil || slices.Contains(m.live.addresses, addr)) {
				s.Bind = append(s.Bind, addr)
			}
		}
	}
	return s
}

func (m *machine) retired() bool { return !m.Edge && m.Nameserver == "" && len(m.leaving) == 0 }

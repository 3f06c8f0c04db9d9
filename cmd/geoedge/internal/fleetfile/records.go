package fleetfile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/cmd/geoedge/internal/zonefile"
	"github.com/geoedge/geoedge/internal/diagnose"
)

// ChallengePrefix begins the name at which a CA looks for the proof of a host.
const ChallengePrefix = "_acme-challenge."

// SteeredTypes are those that the edges' addresses replace at a site's name.
var SteeredTypes = []uint16{dns.TypeA, dns.TypeAAAA, dns.TypeCNAME, dns.TypeHTTPS}

// bindSigningState is the type in which BIND notes how far it has signed a zone.
const bindSigningState = 65534

var signingTypes = []uint16{
	dns.TypeRRSIG, dns.TypeNSEC, dns.TypeNSEC3, dns.TypeNSEC3PARAM, dns.TypeDNSKEY, dns.TypeCDS, dns.TypeCDNSKEY, dns.TypeZONEMD, bindSigningState,
}

// recordsError lies in a zone's file, not in the fleet's.
type recordsError struct{ error }

// readRecords keeps those of a zone's file that can be served beside the fleet's own, and notes why the others are not.
func (f *Fleet) readRecords(z *Zone) error {
	if z.File == "" {
		return nil
	}
	records, err := zonefile.Read(z.File, z.Name)
	if _, unread := errors.AsType[*fs.PathError](err); unread {
		return errorAt(z.line, "records: %w; it is the zone file that your DNS host exports", err)
	} else if err != nil {
		return recordsError{err}
	}
	var reasons []string
	lines := map[string][]string{}
	for _, r := range records {
		reason := f.whyLeftOut(*z, r)
		if reason == "" {
			z.Records = append(z.Records, r)
			continue
		}
		if lines[reason] == nil {
			reasons = append(reasons, reason)
		}
		lines[reason] = append(lines[reason], strconv.Itoa(r.Line))
	}
	for _, reason := range reasons {
		z.Notes = append(z.Notes, fmt.Sprintf("%s:%s: left out %s.", z.File, diagnose.List(lines[reason]), reason))
	}
	var faults []error
	for _, r := range z.Records {
		if err := f.checkRecord(*z, r); err != nil {
			faults = append(faults, fmt.Errorf("%s:%d: %w", z.File, r.Line, err))
		}
		if note := f.changedMeaning(r); note != "" {
			z.Notes = append(z.Notes, fmt.Sprintf("%s:%d: %s.", z.File, r.Line, note))
		}
	}
	if len(faults) > 0 {
		const enough = 10
		return recordsError{errors.Join(faults[:min(len(faults), enough)]...)}
	}
	return nil
}

// whyLeftOut names a record that the fleet replaces, with the reason. It is empty for any other.
func (f *Fleet) whyLeftOut(z Zone, r zonefile.Record) string {
	name, delegates := r.Name(), r.Type() == dns.TypeNS || r.Type() == dns.TypeDS
	proved, isChallenge := strings.CutPrefix(name, ChallengePrefix)
	switch {
	case r.Type() == dns.TypeSOA || delegates && name == z.Name:
		return "the SOA and NS records, since the zone gets those of your name servers"
	case slices.Contains(signingTypes, r.Type()):
		return "keys and signatures, since your name servers sign the zone with its key in secrets/"
	case slices.Contains(z.Steered, name) && slices.Contains(SteeredTypes, r.Type()):
		return "the addresses of " + name + ", since viewers get those of the nearest edges"
	case isChallenge && slices.Contains(f.Names(), proved):
		return name + ", since the edges get their certificates through that name"
	case delegates && name == f.ZoneOf(name).ACMEZone() && (r.Type() == dns.TypeDS || f.nameserver(r.Target()).ID != ""),
		delegates && f.ZoneOf(name).Name == name,
		slices.Contains(f.nameserver(name).Addresses, addressOf(r)),
		name == "_fleet."+z.Name, name == "_edges."+z.Name:
		return "records that are written from the fleet's file"
	}
	return ""
}

// nameserver returns the server that has a host name, or the zero value.
func (f *Fleet) nameserver(host string) Server {
	if i := slices.IndexFunc(f.Servers, func(s Server) bool { return s.Nameserver == host }); i >= 0 && host != "" {
		return f.Servers[i]
	}
	return Server{}
}

// addressOf is the zero value for a record other than A and AAAA.
func addressOf(r zonefile.Record) (addr netip.Addr) {
	switch rr := r.RR.(type) {
	case *dns.A:
		addr, _ = netip.AddrFromSlice(rr.A.To4())
	case *dns.AAAA:
		addr, _ = netip.AddrFromSlice(rr.AAAA)
	}
	return addr
}

// checkRecord refuses a record that would not be served, or would no longer do what it did.
func (f *Fleet) checkRecord(z Zone, r zonefile.Record) error {
	name, inner := r.Name(), f.ZoneOf(r.Name())
	hidden := slices.IndexFunc(z.Steered, func(steered string) bool { return Within(steered, name) })
	switch {
	case r.HostsOwn:
		return fmt.Errorf("only your present DNS host can work out the addresses of %s; write A and AAAA records or a CNAME, or make it a site's name or alias", name)
	case strings.Contains(r.Comment, "AWS routing="):
		return fmt.Errorf("only Route 53 can choose among the records of %s; keep those that everyone should get, and remove their comments", name)
	case inner.Name != z.Name:
		return fmt.Errorf("%s lies in the zone %s; move the line to the records of that zone's entry in zones", name, inner.Name)
	case Within(name, z.ACMEZone()):
		return fmt.Errorf("the edges' certificates need the name %s and all below it; give this record another name", z.ACMEZone())
	case r.Type() == dns.TypeNS && hidden >= 0:
		return fmt.Errorf("this delegates %s, and with it the site %s; add `{name: %[1]s}` to zones, and the delegation will lead to your name servers", name, z.Steered[hidden])
	case f.nameserver(name).ID != "" && (addressOf(r).IsValid() || r.Type() == dns.TypeCNAME):
		return fmt.Errorf("%s is the nameserver of %s, which has other addresses; remove the line, or give that server another nameserver", name, f.nameserver(name).ID)
	case r.Type() == dns.TypeCNAME:
		return f.checkCNAME(z, r)
	}
	if site := f.LeadsToEdges(r.Target()); site != "" && !servedByEdges(r) {
		return fmt.Errorf("this %s record leads to %s, whose addresses become those of the edges, and they take no mail or other service. "+
			"Give that server a name with an A record of its own, such as mail.%s, and name it here and at your present DNS host", dns.Type(r.Type()), site, z.Name)
	}
	return nil
}

func servedByEdges(r zonefile.Record) bool {
	srv, ok := r.RR.(*dns.SRV)
	return ok && (srv.Port == 80 || srv.Port == 443)
}

func (f *Fleet) checkCNAME(z Zone, r zonefile.Record) error {
	name := r.Name()
	other := slices.IndexFunc(z.Records, func(o zonefile.Record) bool { return o.Name() == name && o.Line != r.Line })
	upstreams := f.Upstreams()
	looping := slices.IndexFunc(upstreams, func(host string) bool {
		return !slices.Contains(z.Steered, host) && z.cname(host).Line == r.Line && f.LeadsToEdges(host) != ""
	})
	switch {
	case name == z.Name:
		return fmt.Errorf("only your present DNS host can give %s itself a CNAME; write A and AAAA records, or make it a site's name or alias", name)
	case other >= 0:
		return fmt.Errorf("%s has a CNAME, so it can have no other record, but it has one on line %d; remove one of them", name, z.Records[other].Line)
	case looping >= 0:
		host := upstreams[looping]
		return fmt.Errorf("%s leads to %s, so the edges would ask themselves; give it the server's own A record", host, f.LeadsToEdges(host))
	}
	return nil
}

// spfAddress is the term of an SPF policy that lets the addresses of a name send mail, by default those of its own.
var spfAddress = regexp.MustCompile(`^\+?a(?::([^/]+?)\.?)?(?:/.*)?$`)

// namesEdgesAsSenders reports whether a record is an SPF policy whose `a` will mean the edges.
func (f *Fleet) namesEdgesAsSenders(r zonefile.Record) bool {
	txt, isTXT := r.RR.(*dns.TXT)
	if !isTXT {
		return false
	}
	terms, isSPF := strings.CutPrefix(strings.ToLower(strings.Join(txt.Txt, "")), "v=spf1 ")
	return isSPF && slices.ContainsFunc(strings.Fields(terms), func(term string) bool {
		match := spfAddress.FindStringSubmatch(term)
		return match != nil && f.LeadsToEdges(cmp.Or(match[1], r.Name())) != ""
	})
}

// changedMeaning says what a record will do differently once the fleet serves it.
func (f *Fleet) changedMeaning(r zonefile.Record) string {
	if f.namesEdgesAsSenders(r) {
		return "the `a` of this SPF record will mean the edges. If your former web server sends mail, write ip4: and its address in its place"
	}
	if site := f.LeadsToEdges(r.Target()); site != "" && r.Type() == dns.TypeCNAME {
		return fmt.Sprintf("%s leads to the edges, which serve only the sites' own names. Make it an alias of %s, or give it an A record", r.Name(), f.SiteOf(site).Name)
	}
	if strings.Contains(r.Comment, "cf-proxied:true") {
		return r.Name() + " will no longer pass through Cloudflare, so its server must answer viewers itself, with a public certificate. Or make it a site"
	}
	return ""
}

// LeadsToEdges follows the zones' CNAMEs from a host, and returns the site's name or alias that they reach, or "".
func (f *Fleet) LeadsToEdges(host string) string {
	const longestChain = 8 // CoreDNS follows no more.
	for range longestChain {
		z := f.ZoneOf(host)
		if slices.Contains(z.Steered, host) {
			return host
		}
		if z.Name == "" || f.nameserver(host).ID != "" {
			break
		}
		host = z.cname(host).Target()
	}
	return ""
}

// cname returns a name's CNAME, its own or a wildcard's, or the zero value.
func (z Zone) cname(name string) zonefile.Record {
	owner := name
	for above := name; z.Holds(above) && !z.Has(above); {
		_, above, _ = strings.Cut(above, ".")
		owner = "*." + above
	}
	if i := slices.IndexFunc(z.Records, func(r zonefile.Record) bool { return r.Name() == owner && r.Type() == dns.TypeCNAME }); i >= 0 {
		return z.Records[i]
	}
	return zonefile.Record{}
}

// Has reports whether a name, or one below it, is a site's or has a record.
func (z Zone) Has(name string) bool {
	return slices.ContainsFunc(z.Steered, func(steered string) bool { return Within(steered, name) }) ||
		slices.ContainsFunc(z.Records, func(r zonefile.Record) bool { return Within(r.Name(), name) })
}

// Package zonefile reads a zone's records as DNS hosts export them.
package zonefile

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/miekg/dns"
	"golang.org/x/net/publicsuffix"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	defaultTTL = 3600
	// Cloudflare writes its "automatic" TTL, which is 300 seconds, as 1.
	automaticTTL, automaticSeconds = 1, 300
)

// Record is a record of a file. Its owner is in lower case.
type Record struct {
	dns.RR
	Line    int
	Comment string // in which some DNS hosts keep their own settings
	// HostsOwn marks an address that only the DNS host can work out, such as an ALIAS. RR is then an A record without meaning.
	HostsOwn bool

	dottedOwner, dottedTarget bool // written with a final dot, and so beyond doubt
	undoubled                 bool // the owner is not what a name server would have read
}

// Name returns the owner, without a final dot.
func (r Record) Name() string { return strings.TrimSuffix(r.Header().Name, ".") }

// Type returns the record's type.
func (r Record) Type() uint16 { return r.Header().Rrtype }

// Target returns the host that a record leads to, in lower case and without a final dot, or "".
func (r Record) Target() string {
	if target := targetOf(r.RR); target != nil {
		return strings.TrimSuffix(strings.ToLower(*target), ".")
	}
	return ""
}

func targetOf(rr dns.RR) *string {
	switch rr := rr.(type) {
	case *dns.CNAME:
		return &rr.Target
	case *dns.MX:
		return &rr.Mx
	case *dns.NS:
		return &rr.Ns
	case *dns.SRV:
		return &rr.Target
	}
	return nil
}

type lineError struct {
	line int
	err  error
}

// Read returns the records of a zone, each once. An error names the file and the line.
func Read(path, zone string) ([]Record, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(content))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if strings.TrimSpace(text) == "" {
		return nil, fmt.Errorf("%s is empty, as after an export that failed; for a zone that has no records of its own, leave out `records`", path)
	}
	records, broken := parse(text, zone+".")
	if broken != nil {
		return nil, fmt.Errorf("%s:%d: %w", path, broken.line, broken.err)
	}
	return records, nil
}

func parse(text, zone string) ([]Record, *lineError) {
	entries, broken := split(text)
	if broken != nil {
		return nil, broken
	}
	var records []Record
	var standard strings.Builder
	owner := ""
	for _, e := range entries {
		line, hostsOwn, err := e.standard()
		if err != nil {
			return nil, &lineError{e.line, err}
		}
		standard.WriteString(line + "\n")
		if e.isDirective() {
			continue
		}
		if !e.indented {
			owner = e.words[0]
		}
		records = append(records, Record{
			Line: e.line, Comment: e.comment, HostsOwn: hostsOwn, dottedOwner: dns.IsFqdn(owner), dottedTarget: dns.IsFqdn(e.words[len(e.words)-1]),
		})
	}
	parser := dns.NewZoneParser(strings.NewReader(standard.String()), zone, "")
	parser.SetDefaultTTL(defaultTTL)
	for i := range records {
		rr, ok := parser.Next()
		if !ok {
			return nil, parserError(parser.Err(), entries, records[i].Line)
		}
		if err := records[i].settle(rr, zone); err != nil {
			return nil, &lineError{records[i].Line, err}
		}
	}
	records = merged(records)
	return records, cmp.Or(undottedOwner(records), undottedTarget(records, zone))
}

var parserText = regexp.MustCompile(`^dns: (.*) at line: (\d+):\d+$`)

// parserError puts the file's line in place of the parser's, which counts entries. The parser may have
// read past the record at hand.
func parserError(err error, entries []entry, line int) *lineError {
	cause, number := "the record is not whole", 0
	if match := parserText.FindStringSubmatch(fmt.Sprint(err)); match != nil {
		cause = match[1]
		_, _ = fmt.Sscan(match[2], &number) // The pattern has only digits there.
	}
	if number >= 1 && number <= len(entries) {
		line = min(line, entries[number-1].line)
	}
	return &lineError{line, fmt.Errorf("%.200s; write a record as in `www 3600 IN A 192.0.2.1` or `@ MX 10 mail.example.net.`", cause)}
}

// settle gives a record the one form that it has on the wire, and the names that its writer meant.
func (r *Record) settle(rr dns.RR, zone string) error {
	if rr.Header().Name == "" {
		return errors.New("the first record has no name; remove the space at the start of its line, or write @ for the domain itself")
	}
	wire := make([]byte, dns.Len(rr)+1)
	length, err := dns.PackRR(rr, wire, 0, nil, false)
	if err == nil {
		rr, _, err = dns.UnpackRR(wire[:length], 0)
	}
	if err == nil { // Name servers get it as text.
		_, err = dns.NewRR(rr.String())
	}
	if err != nil {
		return fmt.Errorf("this record cannot be served: %.200s", err.Error())
	}
	header := rr.Header()
	r.RR = rr
	header.Name, r.undoubled = meantName(header.Name, zone, r.dottedOwner)
	if target := targetOf(rr); target != nil {
		*target, _ = meantName(*target, zone, r.dottedTarget)
	}
	if header.Ttl == automaticTTL {
		header.Ttl = automaticSeconds
	}
	if !dns.IsSubDomain(zone, header.Name) || header.Rrtype == dns.TypeSOA && header.Name != zone {
		return fmt.Errorf("%s %s does not belong to the zone %s; see that this is the right file, and the name's spelling",
			header.Name, dns.Type(header.Rrtype), strings.TrimSuffix(zone, "."))
	}
	return nil
}

// meantName reads a whole name that lacks its final dot as it was meant: www.example.org, not www.example.org.example.org.
func meantName(name, zone string, dotted bool) (meant string, undoubled bool) {
	name = strings.ToLower(name)
	if !dotted && strings.HasSuffix("."+name, "."+zone+zone) {
		return strings.TrimSuffix(name, zone), true
	}
	return name, false
}

// merged drops repeated records, and gives those of one name and type their lowest TTL, as a signature needs.
func merged(records []Record) []Record {
	type set struct {
		name   string
		rrtype uint16
	}
	ttls := map[set]uint32{}
	for _, r := range records {
		if ttl, seen := ttls[set{r.Name(), r.Type()}]; !seen || r.Header().Ttl < ttl {
			ttls[set{r.Name(), r.Type()}] = r.Header().Ttl
		}
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(records, func(r Record) bool {
		r.Header().Ttl = ttls[set{r.Name(), r.Type()}]
		repeated := seen[r.String()]
		seen[r.String()] = true
		return repeated
	})
}

// undottedOwner finds a name without its final dot that would add to the name's proper records. In an export,
// that is a slip which never had any effect, and a second SPF or DMARC record would void the first.
func undottedOwner(records []Record) *lineError {
	for _, r := range records {
		if !r.undoubled {
			continue
		}
		if i := slices.IndexFunc(records, func(o Record) bool { return !o.undoubled && o.Type() == r.Type() && o.Name() == r.Name() }); i >= 0 {
			return &lineError{r.Line, fmt.Errorf("%s has no final dot, so a DNS host does not serve this beside the %s record on line %d; write `%[1]s.`, or remove the line",
				r.Name(), dns.Type(r.Type()), records[i].Line)}
		}
	}
	return nil
}

// undottedTarget finds a host of another domain that lacks its final dot, and so leads nowhere in this zone.
func undottedTarget(records []Record, zone string) *lineError {
	owners := map[string]bool{}
	for _, r := range records {
		owners[r.Name()] = true
	}
	for _, r := range records {
		written, inside := strings.CutSuffix(r.Target()+".", "."+zone)
		_, underRealTLD := publicsuffix.PublicSuffix(written[strings.LastIndex(written, ".")+1:])
		replaced := r.Type() == dns.TypeNS && r.Header().Name == zone
		if inside && !r.dottedTarget && strings.Contains(written, ".") && underRealTLD && !owners[r.Target()] && !replaced {
			return &lineError{r.Line, fmt.Errorf("%s has no final dot, so it means %s, which has no record; write `%[1]s.`, or `%[2]s.` if you mean that", written, r.Target())}
		}
	}
	return nil
}

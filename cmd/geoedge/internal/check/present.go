package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/cmd/geoedge/internal/fleetfile"
)

// presentZone is what a zone's present DNS host serves, before the fleet takes over.
type presentZone struct {
	hasViewers bool // a site's name has an address
	signed     bool
	nsTTL      time.Duration // of its own NS records
	answerTTL  time.Duration // of its keys, and of the records that lead viewers to the former servers
	// wildcarded are the records of sites' names that a wildcard may supply. It stops doing so once a name below them exists.
	wildcarded []string
}

// presentServer returns the address of a server that answers for the zone now, or "" if they all disown it.
func (z *zoneCheck) presentServer() (address string, failure error) {
	servers := z.parent.servers
	if len(z.parent.hosts) > 0 {
		servers = onPort53(z.parent.addresses())
	}
	for _, published := range z.parent.published {
		failure = cmp.Or(failure, published.err)
	}
	replies := each(servers, func(address string) answer {
		reply, err := ask("udp", address, plainQuestion(z.Name, dns.TypeSOA))
		return answer{reply, err}
	})
	disowned := false
	for i, reply := range replies {
		switch {
		case reply.err != nil:
			failure = reply.err
		case reply.Rcode == dns.RcodeServerFailure:
			failure = lameError{reply.Rcode}
		case reply.Authoritative:
			return servers[i], nil
		default:
			disowned = true
		}
	}
	if disowned {
		return "", nil
	}
	return "", failure
}

// compareWithPresentZone finds what the move would lose.
func (z *zoneCheck) compareWithPresentZone() {
	const remedy = "Try again. If they are gone for good, see for yourself that the zone's records are whole, and take the steps that `geoedge render` prints"
	address, err := z.presentServer()
	if address == "" {
		if err != nil {
			z.Fault(kindRecords, "", remedy, "the present name servers of %s do not answer, so its records could not be compared: %s", z.Name, cause(err))
		}
		return
	}
	topics := z.recordTopics()
	present := askAll(slices.Concat(topics, z.viewerTopics(), z.parentWildcards()), func(query *dns.Msg) (*dns.Msg, error) { return askAny([]string{address}, query) })
	for t, a := range present {
		if a.err != nil {
			z.Fault(kindRecords, "", remedy, "the present name server of %s does not answer for %v: %v", z.Name, t, a.err)
			return
		}
	}
	records := func(name string, qtype uint16) []dns.RR {
		return present[topic{name: name, qtype: qtype}].records(name, qtype)
	}
	z.present = z.describePresent(records)
	for _, t := range topics {
		theirs := values(records(t.name, t.qtype))
		// A name that is not delegated yet gets the parent's wildcard, which was not meant for it.
		if len(z.parent.hosts) == 0 && slices.Equal(theirs, values(records("*."+z.parent.zone, t.qtype))) {
			theirs = nil
		}
		z.compareRecords(t, theirs)
	}
	for _, name := range []string{"www." + z.Name, "mail." + z.Name} {
		if site := z.Fleet.LeadsToEdges(name); site != "" && site != name && (z.Has(name) || name == "www."+z.Name) {
			z.Fault(kindRecords, "", fmt.Sprintf("Make it an alias of %s, or give it its present address in %s", z.Fleet.SiteOf(site).Name, z.File),
				"%s would lead to the edges, which do not serve that name", name)
		}
	}
}

func wildcardOver(name string) string { return "*" + name[strings.Index(name, "."):] }

// viewerTopics are what describePresent needs.
func (z *zoneCheck) viewerTopics() []topic {
	topics := []topic{{name: z.Name, qtype: dns.TypeNS}, {name: z.Name, qtype: dns.TypeDNSKEY}}
	for _, name := range z.Steered {
		for _, qtype := range fleetfile.SteeredTypes {
			topics = append(topics, topic{name: name, qtype: qtype})
			if z.mayHaveWildcard(name) {
				topics = append(topics, topic{name: wildcardOver(name), qtype: qtype})
			}
		}
	}
	return topics
}

func (z *zoneCheck) mayHaveWildcard(name string) bool {
	return name != z.Name || len(z.parent.hosts) == 0
}

func (z *zoneCheck) parentWildcards() (topics []topic) {
	if len(z.parent.hosts) == 0 {
		for _, qtype := range usualTypes {
			topics = append(topics, topic{name: "*." + z.parent.zone, qtype: qtype})
		}
	}
	return topics
}

func (z *zoneCheck) describePresent(records func(name string, qtype uint16) []dns.RR) presentZone {
	keys := records(z.Name, dns.TypeDNSKEY)
	present := presentZone{signed: len(keys) > 0, nsTTL: longestTTL(records(z.Name, dns.TypeNS)), answerTTL: longestTTL(keys)}
	for _, name := range z.Steered {
		for _, qtype := range fleetfile.SteeredTypes {
			own := values(records(name, qtype))
			present.hasViewers = present.hasViewers || len(own) > 0
			present.answerTTL = max(present.answerTTL, longestTTL(records(name, qtype)))
			if !slices.Equal(own, values(records(wildcardOver(name), qtype))) {
				continue
			}
			for _, value := range own {
				present.wildcarded = append(present.wildcarded, recordLine(name, qtype, value))
			}
		}
	}
	return present
}

// compareRecords takes a record that only the fleet has for a new one.
func (z *zoneCheck) compareRecords(t topic, theirs []string) {
	if len(z.views) == 0 || z.views[0].answers[t].err != nil {
		return
	}
	ours := values(z.views[0].answers[t].records(t.name, t.qtype))
	add := "Add it to " + z.File
	if z.File == "" {
		add = fmt.Sprintf("Write it in a zone file, and name that in zones as `{name: %s, records: %[1]s.zone}`", z.Name)
	}
	if lost := without(theirs, ours); len(lost) > 0 {
		z.Fault(kindRecords, "", add+", or remove it at your present DNS host",
			"your present DNS host has `%v %.300s`, which the move would lose", t, strings.Join(lost, "` and `"))
	} else if added := without(ours, theirs); len(added) > 0 {
		z.Advise(kindRecords, "", "Unless you want it, remove it from "+z.File,
			"the move adds `%v %.300s`, which your present DNS host lacks", t, strings.Join(added, "` and `"))
	}
}

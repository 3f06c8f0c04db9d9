package check

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/internal/diagnose"
)

// view is what one address of a name server says.
type view struct {
	endpoint
	udpErr, tcpErr error
	answers        map[topic]answer
	keys           []*dns.DNSKEY
	digest         string
}

func (v view) ask(query *dns.Msg) (*dns.Msg, error) {
	if v.udpErr != nil {
		return ask("tcp", port53(v.addr), query)
	}
	return ask("udp", port53(v.addr), query)
}

func (v view) records(name string, qtype uint16) []dns.RR {
	reply, err := v.ask(plainQuestion(name, qtype))
	return answer{reply, err}.records(name, qtype)
}

// says is the same for two replies that mean the same, and empty if there was none.
func (v view) says(t topic) string {
	a := v.answers[t]
	if a.err != nil {
		return ""
	}
	return cmp.Or(strings.Join(values(a.records(t.name, t.qtype)), ", "), "no record ("+dns.RcodeToString[a.Rcode]+")")
}

// lameError is a reply from a server that does not have the zone.
type lameError struct{ rcode int }

func (e lameError) Error() string {
	return "it says " + dns.RcodeToString[e.rcode] + ", and not as the zone's server"
}

func (z *zoneCheck) look(e endpoint) view {
	failures := each([]string{"udp", "tcp"}, func(network string) error {
		reply, err := exchange(network, port53(e.addr), plainQuestion(z.Name, dns.TypeSOA))
		if err == nil && !reply.Truncated && (!reply.Authoritative || reply.Rcode != dns.RcodeSuccess) {
			return lameError{reply.Rcode}
		}
		return err
	})
	v := view{endpoint: e, udpErr: failures[0], tcpErr: failures[1]}
	if v.udpErr != nil && v.tcpErr != nil {
		return v
	}
	v.answers = askAll(z.topics, v.ask)
	v.keys = ofType[*dns.DNSKEY](v.records(z.Name, dns.TypeDNSKEY))
	if z.Fleet != nil {
		for _, txt := range ofType[*dns.TXT](v.records("_fleet."+z.Name, dns.TypeTXT)) {
			v.digest = strings.Join(txt.Txt, "")
		}
	}
	return v
}

func askAll(topics []topic, ask func(*dns.Msg) (*dns.Msg, error)) map[topic]answer {
	answers := map[topic]answer{}
	for i, a := range each(topics, func(t topic) answer {
		reply, err := ask(question(t.name, t.qtype, t.subnet))
		return answer{reply, err}
	}) {
		answers[topics[i]] = a
	}
	return answers
}

func (z *zoneCheck) checkNameservers() {
	z.topics = append(z.fleetTopics(), z.recordTopics()...)
	for _, v := range each(endpoints(z.nameservers), z.look) {
		const open = "Open port 53 for both UDP and TCP"
		_, lame := errors.AsType[lameError](v.udpErr)
		switch {
		case z.skips(v.addr, v.udpErr):
		case lame:
			z.Fault(kindNameserver, v.name, "See that this address is the name server's. "+redeploy,
				"%v does not answer for %s: %v", v.endpoint, z.Name, v.udpErr)
		case v.udpErr != nil && v.tcpErr != nil:
			z.Fault(kindNameserver, v.name, "Start geoedge-coredns there and read its log. "+open,
				"%v does not answer on UDP or TCP: %s", v.endpoint, cause(v.udpErr))
		case v.udpErr != nil:
			z.Fault(kindNameserver, v.name, open, "%v is silent on UDP: %s", v.endpoint, cause(v.udpErr))
		case v.tcpErr != nil:
			z.Fault(kindNameserver, v.name, open, "%v is silent on TCP, which certificates and large answers need: %s", v.endpoint, cause(v.tcpErr))
		}
		if v.answers != nil {
			z.views = append(z.views, v)
		}
	}
	if len(z.views) == 0 && z.Faults() == 0 {
		z.Fault(kindNameserver, "", "Run the check on a machine that has IPv6", "no name server of %s can be reached from here", z.Name)
	}
	z.compareWithFile()
	z.compareViews()
}

// perServer keeps one view of each server, for what does not depend on the address.
func perServer(views []view) []view {
	return slices.CompactFunc(slices.Clone(views), func(a, b view) bool { return a.name == b.name })
}

func (z *zoneCheck) compareWithFile() {
	if z.Fleet == nil {
		return
	}
	ds, digest, written := []*dns.DS{z.Secrets.Keys[z.Name].DS()}, z.Fleet.Digest(), map[topic][]dns.RR{}
	for _, r := range z.Records {
		t := topic{name: r.Name(), qtype: r.Type()}
		written[t] = append(written[t], r.RR)
	}
	wanted := func(t topic) string { return strings.Join(values(written[t]), ", ") }
	for _, v := range perServer(z.views) {
		wrong := slices.IndexFunc(z.topics, func(t topic) bool { return written[t] != nil && v.says(t) != "" && v.says(t) != wanted(t) })
		switch {
		case v.digest != "" && v.digest != digest: // A hand-written zone has none.
			z.Fault(kindAnswers, v.name, redeploy, "%s runs files that differ from what the fleet's file says now", v.name)
		case wrong >= 0:
			t := z.topics[wrong]
			z.Fault(kindAnswers, v.name, redeploy, "%s gives %.120s for %v, but %s has %.120s", v.name, v.says(t), t, z.File, wanted(t))
		}
		if !matches(ds, v.keys) {
			z.Fault(kindDS, v.name, redeploy, "%s does not sign with the key of %s in %s", v.name, z.Name, z.Secrets.Folder)
		}
	}
}

// compareViews names, once, each server that departs from the commonest answer to some topic.
func (z *zoneCheck) compareViews() {
	named := map[string]bool{}
	for _, t := range z.topics {
		usual, sayers := z.commonestAnswer(t)
		for _, v := range z.views {
			if said := v.says(t); said != "" && said != usual && !named[v.name] {
				named[v.name] = true
				z.Fault(kindAnswers, v.name, "Give them the same files and database, and see that each can reach every edge",
					"name servers answer differently: for %v, %v gives %.120s, against %.120s from %s", t, v.endpoint, said, usual, diagnose.List(sayers))
			}
		}
	}
}

func (z *zoneCheck) commonestAnswer(t topic) (usual string, servers []string) {
	sayers := map[string][]string{}
	for _, v := range z.views {
		said := v.says(t)
		if said != "" && !slices.Contains(sayers[said], v.name) {
			sayers[said] = append(sayers[said], v.name)
		}
		if len(sayers[said]) > len(sayers[usual]) {
			usual = said
		}
	}
	return usual, sayers[usual]
}

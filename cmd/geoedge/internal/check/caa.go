package check

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/cmd/geoedge/internal/fleetfile"
)

const letsEncrypt = "letsencrypt.org"

// checkCAA finds a record that keeps the CA from issuing, now or once the zone's own records are served.
func (z *zoneCheck) checkCAA() {
	if z.Fleet == nil || z.parent.err != nil { // A name alone does not tell the CA, and without a resolver each lookup would wait.
		return
	}
	identities := sync.OnceValues(func() ([]string, error) { return caIdentities(z.Fleet.ACMECA) })
	for _, name := range z.Steered {
		for _, records := range [][]dns.RR{relevantCAA(name, z.liveCAA), relevantCAA(name, z.writtenCAA)} {
			if len(records) == 0 {
				continue
			}
			if ca, err := identities(); err != nil {
				z.Advise(kindUnchecked, "", "See for yourself that it names your CA",
					"%s has a CAA record, and acme_ca did not give the CA's name: %s", hostName(records[0].Header().Name), cause(err))
			} else {
				z.judgeCAA(name, records, ca)
			}
		}
	}
}

func (z *zoneCheck) judgeCAA(name string, records []dns.RR, ca []string) {
	owner := hostName(records[0].Header().Name)
	remedy := fmt.Sprintf("Add `%s. CAA 0 issue \"%s\"` wherever those records are", owner, ca[0])
	if !fleetfile.Within(name, owner) {
		remedy = fmt.Sprintf("They are reached through the CNAME of %s; replace that with its addresses at your present DNS host", name)
	}
	switch permission(ofType[*dns.CAA](records), ca) {
	case forbidden:
		z.Fault(kindCAA, "", remedy, "the CAA records of %s (%.200s) forbid %s to issue the edges' certificates", owner, strings.Join(values(records), ", "), ca[0])
	case someAccounts:
		z.Advise(kindCAA, "", "Remove its accounturi, unless that is the edges' account", "the CAA record of %s allows only some accounts at %s", owner, ca[0])
	case allowed:
	}
}

// relevantCAA returns the records of the nearest name, at or above one, that has any (RFC 8659, 3).
func relevantCAA(name string, recordsAt func(string) []dns.RR) []dns.RR {
	for more := true; more; _, name, more = strings.Cut(name, ".") {
		if records := recordsAt(name); len(records) > 0 {
			return records
		}
	}
	return nil
}

func isCAA(rr dns.RR) bool { return rr.Header().Rrtype == dns.TypeCAA }

// liveCAA follows a CNAME, as the CA does.
func (z *zoneCheck) liveCAA(name string) []dns.RR {
	reply, err := z.resolver.lookUp(name, dns.TypeCAA)
	if err != nil {
		return nil
	}
	return slices.DeleteFunc(reply.Answer, func(rr dns.RR) bool { return !isCAA(rr) })
}

func (z *zoneCheck) writtenCAA(name string) (records []dns.RR) {
	zone := z.Fleet.ZoneOf(name)
	if zone.Name == "" {
		return z.liveCAA(name)
	}
	for _, r := range zone.Records {
		if r.Name() == name && isCAA(r.RR) {
			records = append(records, r.RR)
		}
	}
	return records
}

type verdict int

const (
	forbidden verdict = iota
	someAccounts
	allowed
)

// knownTags are those that a CA understands, and so may be marked as critical.
var knownTags = []string{"issue", "issuewild", "iodef", "issuemail", "issuevmc", "contactemail", "contactphone"}

// permission says whether a CA may issue for a name that is no wildcard, after a DNS challenge (RFC 8659 and 8657).
func permission(records []*dns.CAA, ca []string) verdict {
	const critical = 128
	var verdicts []verdict
	for _, r := range records {
		switch tag := strings.ToLower(r.Tag); {
		case r.Flag&critical != 0 && !slices.Contains(knownTags, tag):
			return forbidden
		case tag == "issue":
			verdicts = append(verdicts, issuePermission(r.Value, ca))
		}
	}
	if len(verdicts) == 0 {
		return allowed
	}
	return slices.Max(verdicts)
}

func issuePermission(value string, ca []string) verdict {
	parts := strings.Split(strings.ToLower(strings.Join(strings.Fields(value), "")), ";")
	if !slices.ContainsFunc(ca, func(identity string) bool { return strings.EqualFold(identity, parts[0]) }) {
		return forbidden
	}
	result := allowed
	for _, parameter := range parts[1:] {
		switch key, value, _ := strings.Cut(parameter, "="); {
		case key == "validationmethods" && !slices.Contains(strings.Split(value, ","), "dns-01"):
			return forbidden
		case key == "accounturi":
			result = someAccounts
		}
	}
	return result
}

// caIdentities returns the names by which CAA records allow a CA. Its directory lists them (RFC 8555, 7.1.1).
func caIdentities(directory string) ([]string, error) {
	if u, err := url.Parse(directory); directory == "" || err == nil && fleetfile.Within(u.Hostname(), letsEncrypt) {
		return []string{letsEncrypt}, nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, directory, nil)
	if err != nil {
		return nil, err
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	var parsed struct {
		Meta struct{ CAAIdentities []string }
	}
	const largestDirectory = 64 << 10
	if json.NewDecoder(io.LimitReader(reply.Body, largestDirectory)).Decode(&parsed) != nil || len(parsed.Meta.CAAIdentities) == 0 {
		return nil, errors.New("its directory has no caaIdentities")
	}
	return parsed.Meta.CAAIdentities, nil
}

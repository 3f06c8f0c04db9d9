package dns_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/test/rig"
)

func databases(t *testing.T, kinds ...string) string {
	option := "database"
	for _, kind := range kinds {
		option += fmt.Sprintf(" %q", rig.MaxMindTestData(t, kind+"-Test.mmdb"))
	}
	return option + "\n"
}

func TestMaxMindFiles(t *testing.T) {
	for name, c := range map[string]struct {
		options string
		want    map[string]string // by subnet, part of what whoami says
	}{
		"City": {databases(t, "GeoIP2-City") + "route region US-WA to sin\nroute region GB-WBK to ash", map[string]string{
			"81.2.69.142/32":   "country=GB region=GB-ENG position=51.625,-0.125 A=fra",
			"2.125.160.216/32": "route=region GB-WBK A=ash",
			"216.160.83.56/32": "route=region US-WA A=sin",
			"2001:218::/56":    "country=JP position=35.625,139.875 A=sin",
		}},
		"Country": {databases(t, "GeoLite2-Country") + "route continent AS to ash", map[string]string{
			"81.2.69.142/32":   "A=fra ttl=30 reason=subnet",
			"216.160.83.56/32": "A=ash ttl=30 reason=subnet",
			"2001:218::/56":    "route=continent AS A=ash",
		}},
		"City and ASN": {databases(t, "GeoLite2-City", "GeoLite2-ASN") + "route asn AS29518 1221 to sin", map[string]string{
			"89.160.20.112/32": "country=SE region=SE-E asn=29518 position=58.375,15.625 route=asn 29518 A=sin",
			"1.128.0.0/24":     "located_by=subnet asn=1221 route=asn 1221 A=sin",
			"12.81.92.0/24":    "located_by=nothing", // an AS number alone places nobody
		}},
	} {
		t.Run(name, func(t *testing.T) {
			server := rig.StartCoreDNS(t, corefile(c.options+"\nwhoami", ""))
			for subnet, want := range c.want {
				got := strings.Join(server.Ask("whoami."+media, dns.TypeTXT, subnet).Answer[0].(*dns.TXT).Txt, " ")
				if !strings.Contains(got, want) {
					t.Errorf("%s: got %q, want %q in it", subnet, got, want)
				}
			}
		})
	}
}

func TestMaxMindASNFileAloneIsRefused(t *testing.T) {
	if printed := rig.NewCoreDNS(t).Refusal(corefile(databases(t, "GeoLite2-ASN"), "")); !strings.Contains(printed, `(type "GeoLite2-ASN"): only ASN data`) {
		t.Errorf("it says:\n%s", printed)
	}
}

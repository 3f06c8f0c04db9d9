package check

import (
	"strings"
	"testing"

	"github.com/miekg/dns"
)

func TestCAAPermission(t *testing.T) {
	for text, want := range map[string]verdict{
		`0 issue "letsencrypt.org"`:                                     allowed,
		`0 ISSUE " LetsEncrypt.org ; validationmethods=http-01,dns-01"`: allowed,
		`0 issue "ca.example.net"|0 issue "letsencrypt.org"`:            allowed,
		`0 issuewild ";"|128 iodef "mailto:a@example.org"|0 future "x"`: allowed,
		`0 issue "ca.example.net"|0 issuewild "letsencrypt.org"`:        forbidden,
		`0 issue ";"`: forbidden,
		`0 issue "letsencrypt.org; validationmethods=http-01"`:          forbidden,
		`0 issue "letsencrypt.org"|128 future "x"`:                      forbidden,
		`0 issue "letsencrypt.org; accounturi=https://ca.example/a/12"`: someAccounts,
	} {
		var records []*dns.CAA
		for data := range strings.SplitSeq(text, "|") {
			rr, err := dns.NewRR("example.org. CAA " + data)
			if err != nil {
				t.Fatal(err)
			}
			records = append(records, ofType[*dns.CAA]([]dns.RR{rr})...)
		}
		if got := permission(records, []string{letsEncrypt}); got != want {
			t.Errorf("%s: got %d, want %d", text, got, want)
		}
	}
}

func TestTheNearestCAARecordsCount(t *testing.T) {
	zone := map[string][]dns.RR{"org": txt("top"), "example.org": txt("domain"), "b.example.org": txt("near")}
	for name, want := range map[string]string{"a.b.example.org": `"near"`, "a.example.org": `"domain"`, "other.org": `"top"`, "example.net": ""} {
		if got := strings.Join(values(relevantCAA(name, func(at string) []dns.RR { return zone[at] })), ""); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

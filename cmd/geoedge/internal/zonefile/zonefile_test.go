package zonefile

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"golang.org/x/text/encoding/unicode"
)

func read(t *testing.T, text string) ([]Record, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "z")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Read(path, "example.org")
}

const clean = `$TTL 300
@ MX 10 mail.example.org.
@ TXT "v=spf1 mx -all"
mail A 192.0.2.25
_dmarc TXT "v=DMARC1; p=reject"
*.dev CNAME pages.example.net.
_imaps._tcp SRV 0 1 993 mail
`

var meant = []string{
	"*.dev.example.org. 300 IN CNAME pages.example.net.",
	`_dmarc.example.org. 300 IN TXT "v=DMARC1; p=reject"`,
	"_imaps._tcp.example.org. 300 IN SRV 0 1 993 mail.example.org.",
	"example.org. 300 IN MX 10 mail.example.org.",
	`example.org. 300 IN TXT "v=spf1 mx -all"`,
	"mail.example.org. 300 IN A 192.0.2.25",
}

func TestExportsMeanTheSame(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for form, text := range map[string]string{
		"clean":                clean,
		"Notepad":              "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"PowerShell":           utf16,
		"no final newline":     strings.TrimSpace(clean),
		"twice":                clean + clean,
		"a comment in Latin-1": "; M\xfcnchen (\"\n" + clean,
		"automatic TTLs, tags, and a SOA without its dot": `;;
;; Domain:     example.org.
example.org	3600	IN	SOA	a.ns.example.net. dns.example.net. 2049 10000 2400 604800 3600
mail.example.org.	1	IN	A	192.0.2.25 ; cf_tags=cf-proxied:false
*.dev.example.org.	1	IN	CNAME	pages.example.net.
example.org.	1	IN	MX	10 mail.example.org.
_imaps._tcp.example.org.	1	IN	SRV	0 1 993 mail.example.org.
_dmarc.example.org.	1	IN	TXT	"v=DMARC1; p=reject"
example.org.	1	IN	TXT	"v=spf1 mx -all"
`,
		"parentheses, inherited names, escapes and capitals": `$ORIGIN Example.ORG
$TTL 5m
@ IN SOA ns1.example.net. hostmaster.example.net. (
		2026010100 ; serial
		1h 10m 2w 60 )
	IN 600 mx 10 MAIL.example.org
	IN 300 MX 10 mail
	TXT ( "v=spf1 mx -all" )
MAIL.example.org a 192.0.2.25
_dmarc TXT "v=DMARC1\; p=reject";old
\052.dev CNAME Pages.Example.NET.
_imaps._tcp.@ SRV 0 1 993 mail
`,
	} {
		records, err := read(t, text)
		var got []string
		for _, r := range records {
			if r.Type() != dns.TypeSOA {
				got = append(got, strings.ReplaceAll(r.String(), "\t", " "))
			}
		}
		if slices.Sort(got); err != nil || !slices.Equal(got, meant) {
			t.Errorf("%s: got %q, %v", form, got, err)
		}
	}
}

func TestARecordIsServedAsWritten(t *testing.T) {
	for _, line := range []string{
		`example.org. 300 IN HTTPS 1 . alpn="h3,h2" ipv4hint="192.0.2.1"`,
		`_dns.example.org. 300 IN SVCB 1 dns.example.net. alpn="dot"`,
		"example.org.example.org. 300 IN MX 10 mail.example.org.example.org.",
		"example.org. 300 IN MX 10 mx.email.example.org.",
		`example.org. 300 IN TXT "a \"b\" (c); d" "e"`,
	} {
		if records, err := read(t, line); err != nil || len(records) != 1 || strings.ReplaceAll(records[0].String(), "\t", " ") != line {
			t.Errorf("%s: got %v, %v", line, records, err)
		}
	}
}

func TestAHostsOwnAddressesAreMarked(t *testing.T) {
	records, err := read(t, "@ 300 IN ALIAS app.example.net.\n\nwww AWS ALIAS A d1.example.net. Z2FD false\nshop 600 IN A WebsiteBuilder Site\nmail A 192.0.2.1")
	if err != nil || len(records) != 4 {
		t.Fatal(records, err)
	}
	for i, r := range records {
		if r.HostsOwn != (i < 3) || r.Line != []int{1, 3, 4, 5}[i] {
			t.Errorf("%+v", r)
		}
	}
}

func TestABrokenLineIsNamed(t *testing.T) {
	for line, want := range map[string]string{
		"www A 192.0.2.300":                          "192.0.2.300",
		"www A":                                      "no whole record",
		"@ MX mail":                                  "bad MX Pref",
		"@ MX 10":                                    "MX",
		"@ SRV 0 1":                                  "SRV",
		"www A 192.0.2.1 192.0.2.2":                  "192.0.2.2",
		"www URL https://example.net":                `"URL" is no standard type`,
		"Records of example.org":                     `"of" is no standard type`,
		" www A 192.0.2.1":                           "at the start of the line",
		"@ TXT v=spf1 mx -all":                       `put "quotes"`,
		"_dmarc TXT v=DMARC1;p=reject":               `put "quotes"`,
		`@ TXT ""v=spf1 mx -all""`:                   `put "quotes"`,
		`_dmarc TXT ""v=DMARC1;p=reject""`:           `put "quotes"`,
		`@ TXT "v=spf1 mx" include:example.net -all`: `put "quotes"`,
		"last.example.org A 192.0.2.2":               "beside the A record on line 5",
		`@ TXT "v=spf1 mx`:                           "left open",
		"@ TXT \u201cv=spf1\u201d":                   "straight quotes",
		"www\u00a0A 192.0.2.1":                       "plain spaces",
		`@ TXT ( "a"`:                                "not closed",
		`@ TXT "a" )`:                                "has no (",
		"$INCLUDE other.zone":                        "only directives",
		"$TTL 5x":                                    "only directives",
		"@ MX 1 aspmx.example.com":                   "write `aspmx.example.com.`",
		"mail.exmaple.org. A 192.0.2.1":              "does not belong to the zone example.org",
		"example.net SOA ns hostmaster 1 2 3 4 5":    "does not belong to the zone example.org",
		"@ SSHFP 1 1 xyz":                            "cannot be served",
	} {
		_, err := read(t, "; first\n@ SOA ns hostmaster (\n1 2 3 4 5 )\n"+line+"\nlast A 192.0.2.1\n")
		if err == nil || !strings.Contains(err.Error(), "z:4: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want line 4 and %q", line, err, want)
		}
	}
}

func TestAFailedExportIsRefused(t *testing.T) {
	if _, err := read(t, "\r\n"); err == nil || !strings.Contains(err.Error(), "is empty") {
		t.Errorf("got %v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(clean)
	f.Fuzz(func(t *testing.T, text string) {
		records, broken := parse(text, "example.org.")
		for _, r := range records {
			if _, err := dns.NewRR(r.String()); broken == nil && (err != nil || !dns.IsSubDomain("example.org.", r.Header().Name)) {
				t.Errorf("accepted %v: %v", r, err)
			}
		}
	})
}

package fleetfile

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const sample = `name: media.example.org
origin: https://s3.example.net/my-bucket
health_object: /health.txt
servers:
  - id: fra
    at: Frankfurt
    addresses: [192.0.2.1, "2001:db8:1::1"]
    nameserver: ns1.example.org
    shield: true
  - {id: ash, at: "39.02, -77.47", addresses: [198.51.100.1], nameserver: ns2.example.org}
  - {id: sin, at: Singapore, addresses: [203.0.113.1], max_size: 30GB, traffic_limit: 2TB}
geoedge: |
  route country IN to sin
`

func edited(t *testing.T, old, replacement string) []byte {
	t.Helper()
	if !strings.Contains(sample, old) {
		t.Fatalf("the sample has no %q", old)
	}
	return []byte(strings.Replace(sample, old, replacement, 1))
}

func mustParse(t *testing.T, content []byte) *Fleet {
	t.Helper()
	f, err := parse(content, "cdn")
	if err != nil {
		t.Fatalf("%v, in:\n%s", err, content)
	}
	for i := range f.Servers {
		f.Servers[i].line = 0
	}
	for i := range f.Sites {
		f.Sites[i].line = 0
	}
	return f
}

func TestSample(t *testing.T) {
	f := mustParse(t, []byte(sample))
	const want = "[{fra Frankfurt am Main, DE [192.0.2.1 2001:db8:1::1] [192.0.2.1 2001:db8:1::1] ns1.example.org true true      0} " +
		"{ash 40 km from Washington, US [198.51.100.1] [198.51.100.1] ns2.example.org true false      0} " +
		"{sin Singapore, SG [203.0.113.1] [203.0.113.1]  true false 30GB 2TB    0}]"
	if got := fmt.Sprint(f.Servers); got != want {
		t.Errorf("got %s", got)
	}
	// Running name servers have this value from an earlier release.
	if got := f.Digest(); got != "a1c8ed9c4dc7e658" {
		t.Errorf("the digest is %s", got)
	}
}

func TestOtherSpellingsMeanTheSame(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(edited(t, "|\n  route", "route"))
	if err != nil {
		t.Fatal(err)
	}
	want := mustParse(t, []byte(sample))
	for _, content := range [][]byte{
		utf16,
		[]byte("\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n")),
		[]byte("---\n" + sample + "---\n"),
		edited(t, "media.example.org", "Media.Example.ORG."),
		edited(t, "/health.txt", "health.txt\nemail:"),
		edited(t, "id: fra", "id: FRA"),
		edited(t, "shield: true", "<<: {shield: yes}"),
		edited(t, `[192.0.2.1, "2001:db8:1::1"]`, "192.0.2.1, 2001:DB8:1:0::1"),
		edited(t, `"39.02, -77.47"`, "[39.02, -77.47]"),
		edited(t, "30GB", "30 GB"),
		edited(t, "|\n  route", "\n  - route"),
		edited(t, "|\n  route", "\n  route"),
		edited(t, "|\n  route country IN to sin", `["route\x20country IN to sin", '']`),
	} {
		if got := mustParse(t, content); !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v from:\n%s", got, content)
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range [][3]string{
		{sample, "# nothing\n", "is empty"},
		{sample, sample + "---\n" + sample, "15: a second document"},
		{sample, "name:media.example.org", "1: expected `key: value`"},
		{"    at:", "\tat:", "rather than tabs"},
		{"name: media.example.org", "", "name is missing"},
		{"name: ", "name: https://", `1: name: "https://media.example.org" is not a whole host name`},
		{"origin: https://", "origin: ", `2: origin: "s3.example.net/my-bucket" is not a URL`},
		{"https://s3", "https://key:hunter2@s3", "2: origin: the URL must not hold"},
		{"my-bucket", "{$HOME}", "2: origin:"},
		{"s3.example.net", "media.example.org", "ask themselves"},
		{"/health.txt", `"/a\nb"`, "3: health_object:"},
		{"/health.txt", "https://s3.example.net/my-bucket/health.txt", "3: health_object:"},
		{"health_object", "healthobject", `3: unknown key "healthobject"; the keys here are acme_ca,`},
		{"health_object: /health.txt", "name: b.example.org", `line 3: mapping key "name" already defined`},
		{"id: fra", "id: ../fra", `5: id: "../fra" cannot be an ID`},
		{"id: sin", "id: FRA", "11: fra has the id fra, as fra on line 5 does"},
		{"Frankfurt", "San Jose", `6: at: "San Jose" could be several cities`},
		{"    at: Frankfurt\n", "", "5: fra has no place"},
		{`"39.02, -77.47"`, "39.02, -77.47", `10: "-77.47" stands alone`},
		{"192.0.2.1,", "192.0.2.1/24,", `7: addresses: "192.0.2.1/24" is not`},
		{"203.0.113.1", "192.0.2.1", "11: sin has the address 192.0.2.1"},
		{"[203.0.113.1]", "[]", "11: sin needs from 1 to 32 addresses"},
		{"ns2.", "ns1.", "10: ash has the nameserver ns1.example.org"},
		{"ns2.example.org", "198.51.100.1", "10: nameserver:"},
		{"ns2.", "acme.media.", "another use"},
		{"shield: true", "shield: fra", `9: shield: "fra" is neither true nor false`},
		{"max_size: 30GB", "shield: true", "11: sin has `shield: true`, as fra"},
		{"max_size: 30GB", "edge: false", "would do nothing"},
		{"shield: true", "shield: true\n    edge: false", "takes no shield"},
		{"30GB", "30", `11: max_size: "30" is not a size`},
		{"2TB", `"1,5TB"`, "11: traffic_limit:"},
		{"2TB", "2TB stop 15", "11: traffic_limit:"},
		{"2TB", "2TB, client_limit: 10kB", "11: client_limit:"},
		{"2TB", "2TB, origin_limit: 50", "11: origin_limit:"},
		{"2TB", "2TB 32", "11: traffic_limit:"},
		{"geoedge: |", "geoedge: >", "12: geoedge: expected |"},
		{"geoedge: |", "geoedge:\n  nearest 1", "12: geoedge: expected |"},
		{"geoedge: |", "geoedge: nearest 1", "12: geoedge: expected |"},
		{"geoedge: |", "geoedge:\n- nearest 1", "12: geoedge: expected |"},
		{"geoedge: |", "geoedge:\n  nearest 1 # one", "a | before further lines"},
		{"geoedge:", "media_cache:\n  replicate\n  query v\ngeoedge:", "12: media_cache: expected |"},
		{"geoedge:", "media_cache: \"replicate\r\n  query v\"\ngeoedge:", "12: media_cache: expected |"},
		{"geoedge:", "media_cache: 'served_by ''a''\n  query v'\ngeoedge:", "12: media_cache: expected |"},
		{"to sin", "to sin\n  }", "closes a block"},
		{"to sin", "to sin {", "is not closed"},
		{"to sin", `to "sin`, "quote that does not end"},
	} {
		if _, err := parse(edited(t, c[0], c[1]), "cdn"); err == nil || !strings.Contains(err.Error(), c[2]) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("with %q: %v; want an error with %q", c[1], err, c[2])
		}
	}
}

func TestStarterMakesEveryServerANameServer(t *testing.T) {
	if f := mustParse(t, []byte(Starter)); len(f.Nameservers()) != len(f.Servers) {
		t.Errorf("got %+v", f.Servers)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(sample))
	f.Add([]byte(Starter))
	f.Add([]byte("&a {servers: [*a, {<<: *a}]}"))
	f.Fuzz(func(t *testing.T, content []byte) {
		fleet, err := parse(content, "cdn")
		if err != nil {
			return
		}
		words := append([]string{fleet.Email, fleet.ACMECA, fleet.Digest()}, fleet.Names()...)
		for _, s := range fleet.Sites {
			words = slices.Concat(words, s.Origins, s.Cache, []string{s.HealthObject, s.Proxy})
		}
		for _, s := range fleet.Servers {
			words = append(words, s.ID, s.Nameserver, s.MaxSize, s.SSH)
		}
		if text := strings.Join(words, ""); strings.ContainsAny(text, " #") || strings.ContainsFunc(text, isSyntax) {
			t.Errorf("a configuration would misread one of %q", words)
		}
	})
}

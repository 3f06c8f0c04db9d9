package caddymodule

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/libdns/libdns"

	"github.com/geoedge/geoedge/caddymodule/internal/dnsupdate"
)

const tsigSecret = "c2VjcmV0IGZvciB0aGUgdGVzdHM="

// loadDNSProvider parses and provisions a block whose first option is on line 2.
func loadDNSProvider(t *testing.T, options string) (*DNSProvider, error) {
	t.Helper()
	provider := new(DNSProvider)
	if err := provider.UnmarshalCaddyfile(caddyfile.NewTestDispenser("geoedge {\n" + options + "\n}")); err != nil {
		return nil, err
	}
	ctx, cancel := caddy.NewContext(caddy.Context{Context: t.Context()})
	t.Cleanup(cancel)
	return provider, provider.Provision(ctx)
}

func TestDNSProviderJSONKeepsPlaceholdersAndProvisionReplacesThem(t *testing.T) {
	t.Setenv("TSIG_SECRET", tsigSecret)
	t.Setenv("NS2", "ns2.example.org")
	provider, err := loadDNSProvider(t, "servers 192.0.2.53 192.0.2.53:53\r\nservers {env.NS2}\r\nkey acme.example.org {env.TSIG_SECRET} hmac-sha512")
	if err != nil {
		t.Fatal(err)
	}
	const want = `{"servers":["192.0.2.53","192.0.2.53:53","{env.NS2}"],` +
		`"key":{"name":"acme.example.org","secret":"{env.TSIG_SECRET}","algorithm":"hmac-sha512"}}`
	if got, err := json.Marshal(provider); string(got) != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
	if got := provider.challenges.Client.Servers; !slices.Equal(got, []string{"192.0.2.53:53", "ns2.example.org:53"}) {
		t.Errorf("it dials %q", got)
	}
}

func TestDNSProviderReadsASecretFileWithItsLineEnds(t *testing.T) {
	path := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(path, []byte(tsigSecret+" \r\n\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	provider, err := loadDNSProvider(t, "servers 192.0.2.53\nkey ACME.example.org. {file."+path+"}")
	if err != nil {
		t.Fatal(err)
	}
	if want, _ := dnsupdate.NewKey("acme.example.org", tsigSecret, "hmac-sha256"); provider.challenges.Client.Key != want {
		t.Errorf("got key %v, want %v", provider.challenges.Client.Key, want)
	}
}

func TestDNSProviderNamesMistakesWithoutTheSecret(t *testing.T) {
	t.Setenv("EMPTY", "")
	t.Setenv("DAMAGED", tsigSecret+"!")
	const servers, key = "servers 192.0.2.53\n", "key acme.example.org " + tsigSecret
	for options, want := range map[string][]string{
		key:                     {"`servers` is missing"},
		servers:                 {"`key` is missing"},
		"servers\n" + key:       {"servers: list every name server", "Testfile:2"},
		"servers 192.0.2.533":   {`"192.0.2.533" is not a name server`, "Testfile:2"},
		"server 192.0.2.53":     {`unknown option "server"`, "Testfile:2"},
		key + "\n" + key:        {"key: given twice", "Testfile:3"},
		"key " + tsigSecret:     {"takes 2 or 3 arguments, not 1"},
		key + " hmac-md5":       {`unknown algorithm "hmac-md5"`, "hmac-sha256", "Testfile:2"},
		"key a:b " + tsigSecret: {"the name is not"},

		"key " + tsigSecret + " acme.example.org":             {"the secret is not base64"},
		"key " + tsigSecret + " acme":                         {"the name is not"},
		"key acme.example.org hmac-sha256 " + tsigSecret:      {"the secret is not base64"},
		servers + "key acme.example.org {env.EMPTY}":          {"{env.EMPTY} is empty"},
		servers + "key acme.example.org {env.DAMAGED}":        {"the secret is not base64"},
		servers + "key acme.example.org {file./no/such/file}": {"{file./no/such/file}"},
		servers + "key acme.example.org {TSIG_SECRET}":        {"looks like a variable"},
		servers + "key acme.example.org \"\"":                 {"the secret is empty"},
		"servers {env.EMPTY}\n" + key:                         {"servers: ", "{env.EMPTY} is empty"},
	} {
		_, err := loadDNSProvider(t, options)
		for _, part := range want {
			if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), tsigSecret) {
				t.Errorf("%q: got %v, want an error with %q and no secret", options, err, part)
			}
		}
	}
}

func TestDNSProviderTouchesOnlySingleTXTValues(t *testing.T) {
	provider := new(DNSProvider)
	for _, record := range []libdns.RR{{Name: "@", Type: "A", Data: "192.0.2.1"}, {Name: "_acme-challenge", Type: "TXT"}, {Name: "@"}} {
		_, addErr := provider.AppendRecords(t.Context(), "example.org.", []libdns.Record{record})
		_, deleteErr := provider.DeleteRecords(t.Context(), "example.org.", []libdns.Record{record})
		for _, err := range []error{addErr, deleteErr} {
			if err == nil || !strings.Contains(err.Error(), "only single TXT values") {
				t.Errorf("%+v: got %v", record, err)
			}
		}
	}
}

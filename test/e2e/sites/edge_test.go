// Package sites runs the Caddyfiles that `geoedge render` writes for each kind of site, on loopback.
package sites

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/geoedge/geoedge/test/rig"
)

var certificateBlock = regexp.MustCompile(`(?s)\(certificate\) \{.*?\n\}`)

// edge is the one server of a fleet. It has a certificate from the test's CA, and its own /srv.
type edge struct {
	*rig.Edge
	metrics string // their address
	t       *testing.T
	ca      *rig.CA
	client  *http.Client
	secrets string
}

// startEdge takes a fleet.yaml that lacks its servers, and further keys for the server.
func startEdge(t *testing.T, ca *rig.CA, fleet, serverKeys string) *edge {
	e := &edge{Edge: rig.NewEdge(t, "127.0.2.1", rig.Port(t)), t: t, ca: ca}
	e.client, e.secrets = rig.Client(t, e.IP, ca.Roots), filepath.Join(e.Dir, "secrets")
	fleet += fmt.Sprintf("servers:\n  - {id: fra, at: Frankfurt, addresses: [%s], nameserver: ns1.example.org, %s}\n", e.IP, serverKeys)
	rig.MustRun(t, exec.Command(rig.Binary(t, "geoedge"), "render", "-f", rig.WriteFile(t, filepath.Join(e.Dir, "fleet.yaml"), fleet), "-o", e.Dir))

	e.Env = append(strings.Fields(rig.ReadFile(t, filepath.Join(e.Dir, "fra/etc/geoedge/caddy.env"))), "SSL_CERT_FILE="+ca.File)
	certificate, key := ca.Issue("*.example.org", "*.example.net")
	config := certificateBlock.ReplaceAllLiteralString(rig.ReadFile(t, filepath.Join(e.Dir, "fra/etc/geoedge/Caddyfile")),
		fmt.Sprintf("(certificate) {\n\ttls %s %s\n}", certificate, key))
	config = regexp.MustCompile(`\tdefault_bind .*\n`).ReplaceAllLiteralString(config, e.LoopbackOptions()+"\tauto_https disable_certs\n")
	port := rig.Port(t)
	e.metrics, config = rig.Addr("127.0.0.1", port), strings.Replace(config, "http://:9180 ", fmt.Sprintf("http://:%d ", port), 1)
	e.StartFile("Caddyfile", strings.NewReplacer("/srv/geoedge", filepath.Join(e.Dir, "srv"), "https://"+e.IP, "https://"+e.Addr()).Replace(config))
	return e
}

func (e *edge) url(name, path string) string {
	return fmt.Sprintf("https://%s:%d%s", name, e.Port, path)
}

func (e *edge) get(name, path string, headers ...string) rig.Response {
	e.t.Helper()
	return rig.Get(e.t, e.client, e.url(name, path), headers...)
}

func (e *edge) health(name string) string {
	e.t.Helper()
	return strings.TrimSpace(string(e.get(name, "/_media_cache/health").Body))
}

func (e *edge) secret(file string) string {
	return strings.TrimSpace(rig.ReadFile(e.t, filepath.Join(e.secrets, file)))
}

type counts struct {
	Requests, Hits, Errors int
	ViewerBytes            int `json:"viewer_bytes"`
	OriginBytes            int `json:"origin_bytes"`
}

type report struct {
	State string
	Days  []counts
	Hot   []struct{ Path string }
}

func (e *edge) report(name string) (r report) {
	e.t.Helper()
	rig.Check(e.t, json.Unmarshal(e.get(name, "/_media_cache/v1/report", "Authorization", e.secret("report.secret")).Body, &r))
	return r
}

// wantCounts waits, since a viewer can have a response before its handler has returned.
func (e *edge) wantCounts(name string, want counts) {
	e.t.Helper()
	var got counts
	defer func() { e.t.Logf("%s counted %+v", name, got) }()
	rig.Eventually(e.t, fmt.Sprintf("%s has counted %+v", name, want), func() bool {
		got = counts{}
		for _, day := range e.report(name).Days {
			got = counts{got.Requests + day.Requests, got.Hits + day.Hits, got.Errors + day.Errors, got.ViewerBytes + day.ViewerBytes, got.OriginBytes + day.OriginBytes}
		}
		return got == want
	})
}

// want checks a response's status and body, and headers given as names and values in turn.
func want(t *testing.T, got rig.Response, status int, body string, headers ...string) {
	t.Helper()
	if got.Status != status || string(got.Body) != body {
		t.Errorf("got %d %q, want %d %q", got.Status, got.Body, status, body)
	}
	for i := 0; i < len(headers); i += 2 {
		if value := strings.Join(got.Header.Values(headers[i]), ", "); value != headers[i+1] {
			t.Errorf("%s is %q, want %q", headers[i], value, headers[i+1])
		}
	}
}

func (e *edge) tlsConfig(name string) *tls.Config {
	return &tls.Config{RootCAs: e.ca.Roots, ServerName: name}
}

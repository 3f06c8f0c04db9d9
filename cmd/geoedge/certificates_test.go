package main

import (
	"strings"
	"testing"

	"github.com/geoedge/geoedge/cmd/geoedge/internal/secrets"
)

func TestAChangeOfCARestartsTheEdges(t *testing.T) {
	t.Chdir(t.TempDir())
	rendered(t, fleet+"acme_ca: https://staging.example.net/directory\n")
	wantText(t, rendered(t, fleet), "sin: restart geoedge-caddy", "!reload-or-restart geoedge-caddy")
}

func TestOnlyEdgesGetTheSecretOfCertificates(t *testing.T) {
	t.Chdir(t.TempDir())
	rendered(t, fleet)
	s, err := secrets.Read("secrets")
	if err != nil {
		t.Fatal(err)
	}
	files := tree(t, "out")
	wantText(t, files["out/sin/etc/geoedge/caddy.env"], "CERTIFICATE_SECRET="+s.Certificate()+"\n")
	wantText(t, files["out/sin/etc/geoedge/Caddyfile"], "storage geoedge {\n\t\tpeers 192.0.2.1 ", "share_certificates")
	for path, text := range files {
		if strings.Contains(text, s.Certificate()) && !strings.HasSuffix(path, "/caddy.env") {
			t.Errorf("%s has the secret", path)
		}
	}
}

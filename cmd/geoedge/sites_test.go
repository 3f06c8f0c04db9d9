package main

import (
	"strings"
	"testing"
)

var servers = fleet[strings.Index(fleet, "servers:"):]

func TestAnApplicationIsToldWhomToTrust(t *testing.T) {
	t.Chdir(t.TempDir())
	wantText(t, rendered(t, "name: social.example.org\nproxy: https://origin.example.org\n"+servers),
		"Have social.example.org trust", "TRUSTED_PROXY_IP=127.0.0.1,::1,192.0.2.1,2001:db8::1,203.0.113.1\n", "!S3_ALIAS_HOST")
	wantText(t, tree(t, "out")["out/sin/etc/geoedge/Caddyfile"], "!shield") // Its health would stand for this edge's own path.
}

func TestASitesLinesOutrankThoseForAllSites(t *testing.T) {
	t.Chdir(t.TempDir())
	rendered(t, `sites:
  - {name: a.example.org, origin: https://s3.example.net/a}
  - name: b.example.org
    origin: https://s3.example.net/b
    media_cache: [query w, "transport http {", dial_timeout 2s, "}"]
media_cache: |
  query v
  transport http {
    dial_timeout 1s
  }
  stale 1h
`+servers)
	first, second, _ := strings.Cut(tree(t, "out")["out/sin/etc/geoedge/Caddyfile"], "\nb.example.org {")
	second, _, _ = strings.Cut(second, "\n}\n")
	second += "\n"
	wantText(t, first, "query v", "dial_timeout 1s", "stale 1h", "!query w", "!dial_timeout 2s")
	wantText(t, second, "query w", "dial_timeout 2s", "stale 1h", "!query v", "!dial_timeout 1s")
	if opened, closed := strings.Count(second, " {\n"), strings.Count(second, "\t}\n"); opened != closed {
		t.Errorf("%d blocks begin, and %d end:\n%s", opened, closed, second)
	}
}

func TestAFormerWebhookLeavesTheOutput(t *testing.T) {
	t.Chdir(t.TempDir())
	const copied = "out/fra/etc/geoedge/keys/notify.url"
	rendered(t, fleet+"notify: https://ntfy.example.org/topic\n")
	wantText(t, tree(t, "out")[copied], "/topic")
	rendered(t, fleet)
	wantText(t, tree(t, "out")[copied], "!/topic")
}

package machines

import (
	"context"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/geoedge/geoedge/test/rig"
	"github.com/geoedge/geoedge/test/rig/recipe"
)

// inEmulation names the test's CA, and makes the probes patient.
const inEmulation = "acme_ca: https://ca.example.org/dir\ngeoedge: health_timeout 10s\n"

// TestTutorial saves the page's fleet.yaml, types its commands, and wants the output that it shows.
func TestTutorial(t *testing.T) {
	o := newOperator(t)
	defer o.linger()
	o.bucket.Put("photo.jpg", "image/jpeg", []byte("first"))
	o.bucket.Put("health.txt", "text/plain", []byte("ok"))
	for _, s := range []*server{o.rent("192.0.2.1"), o.rent("198.51.100.1")} {
		s.waitFor(t, "true")
	}
	var printed string
	for _, block := range regexp.MustCompile("(?s)```(yaml|console)\n(.*?)```").FindAllStringSubmatch(recipe.File(t, "docs/tutorial.md"), -1) {
		if block[1] == "yaml" {
			o.write("fleet.yaml", block[2]+inEmulation)
			continue
		}
		for _, step := range strings.Split("\n"+block[2], "\n$ ")[1:] {
			line, shown, _ := strings.Cut(step, "\n")
			printed = o.typeLine(t, line)
			wantShown(t, printed, shown)
			if recordLine.MatchString(printed) {
				o.follow(t, printed)
			}
		}
	}
	if !strings.Contains(printed, deployed) {
		t.Error("the tutorial should end with a check that finds no faults")
	}
}

// typeLine runs a line in a shell at the desk, and wants it to succeed.
func (o *operator) typeLine(t *testing.T, line string) string {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	shell := exec.CommandContext(ctx, "sh", "-c", "exec "+line)
	shell.Dir, shell.Env = o.desk, append(o.environment(), "CURL_CA_BUNDLE="+o.path("roots.pem"))
	printed := rig.MustRun(t, shell)
	t.Logf("$ %s\n%s", line, printed)
	return printed
}

// varying is what differs between runs: numbers, digests, which edge answers, and what the page cuts.
var varying = regexp.MustCompile(`[0-9A-F]{64}|\d+|\b(fra|ash)\b|…`)

// wantShown allows any order, since servers work side by side.
func wantShown(t *testing.T, printed, shown string) {
	for line := range strings.Lines(shown) {
		pattern := varying.ReplaceAllString(regexp.QuoteMeta(strings.TrimSpace(line)), ".*")
		if !regexp.MustCompile(pattern).MatchString(printed) {
			t.Errorf("the page shows %q, which was not printed", line)
		}
	}
}

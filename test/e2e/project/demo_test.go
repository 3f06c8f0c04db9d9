package project

import (
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/geoedge/geoedge/test/rig"
)

func buildDemo(t *testing.T) string {
	demo := filepath.Join(t.TempDir(), "demo")
	rig.MustRun(t, exec.Command("go", "build", "-o", demo, "../../demo"))
	return demo
}

func TestDemoToursThenLeavesNothingRunning(t *testing.T) {
	t.Parallel()
	demo := rig.Start(t, exec.Command(buildDemo(t)))
	demo.WaitLog("Ctrl-C stops everything")

	servers := regexp.MustCompile(`(?m)^  (?:edge|CoreDNS|S3|status) .*?(127\.[\d.]+:\d+)`).FindAllStringSubmatch(demo.Log(), -1)
	if len(servers) != 6 {
		t.Fatalf("the demo names %d servers, want a bucket, three edges, CoreDNS and its status page", len(servers))
	}
	for _, server := range servers {
		if !rig.Listening(server[1]) {
			t.Errorf("after the tour, nothing listens on %s", server[1])
		}
	}

	page := "http://" + servers[5][1] + "/api/v1/status"
	commands := regexp.MustCompile(`(?m)^  (.*) # .*$`).FindAllStringSubmatch(demo.Log(), -1)
	for i, state := range []string{`"down","cause":"draining"`, `"up"`, `"down","addresses"`, `"up"`} {
		rig.MustRun(t, exec.Command("sh", "-c", commands[i][1]))
		rig.Eventually(t, "the page follows "+commands[i][0], func() bool {
			return strings.Contains(string(rig.Get(t, http.DefaultClient, page).Body), `"near":"Singapore","state":`+state)
		})
	}

	demo.Signal(syscall.SIGINT)
	if code := demo.ExitCode(); code != 0 {
		t.Errorf("Ctrl-C gave exit code %d", code)
	}
	for _, server := range servers {
		if rig.Listening(server[1]) {
			t.Errorf("after Ctrl-C, something still listens on %s", server[1])
		}
	}
}

func TestDemoFailsWithTheCause(t *testing.T) {
	t.Parallel()
	printed, code := rig.Run(t, exec.Command(buildDemo(t), "-once", "no-such-file.mmdb"))
	if code != 1 || !strings.Contains(printed, "no-such-file.mmdb") {
		t.Errorf("want exit code 1 and the missing file's name, got %d:\n%s", code, printed)
	}
}

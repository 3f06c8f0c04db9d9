// Package alerts_test checks the shipped Prometheus rules and Grafana dashboard, with promtool and against the real binaries.
package alerts_test

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/geoedge/geoedge/test/rig"
)

func rulesFile(t *testing.T) string {
	return filepath.Join(rig.Root(t), "build", "packaging", "alerts.yml")
}

func TestPromtoolAcceptsTheRulesAndTheirCases(t *testing.T) {
	promtool := rig.Program(t, "promtool", "apt-get install prometheus")
	rig.MustRun(t, exec.Command(promtool, "check", "rules", "--lint-fatal", rulesFile(t)))
	cases := filepath.Join("testdata", "cases.yml")
	rig.MustRun(t, exec.Command(promtool, "test", "rules", cases))

	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(rig.ReadFile(t, rulesFile(t)), -1) {
		if !strings.Contains(rig.ReadFile(t, cases), alert[1]) {
			t.Errorf("%s has no case", alert[1])
		}
	}
}

var (
	metricName = regexp.MustCompile(`\b(?:coredns|caddy)_\w+`)
	matcher    = regexp.MustCompile(`\w+="\w+"`)
	labelUse   = regexp.MustCompile(`\$labels\.(\w+)|\b(?:on|by) \(([^)]*)\)`)
)

func TestTheBinariesExportWhatTheRulesUse(t *testing.T) {
	f := startFleet(t)
	exported := string(rig.Scrape(t, f.nameServerMetrics) + rig.Scrape(t, f.edges[0].Admin))
	for _, rule := range strings.Split(rig.ReadFile(t, rulesFile(t)), "- alert: ")[1:] {
		alert, _, _ := strings.Cut(rule, "\n")
		series := ` job="" instance=""` // which Prometheus adds
		for _, name := range metricName.FindAllString(rule, -1) {
			lines := regexp.MustCompile(`(?m)^`+name+`[{ ].*`).FindAllString(exported, -1)
			if len(lines) == 0 {
				t.Errorf("%s uses %s, which is not exported", alert, name)
			}
			series += strings.Join(lines, "\n")
		}
		wanted := matcher.FindAllString(rule, -1)
		for _, use := range labelUse.FindAllStringSubmatch(rule, -1) {
			for label := range strings.SplitSeq(use[1]+use[2], ", ") {
				wanted = append(wanted, label+"=")
			}
		}
		for _, label := range wanted {
			if !regexp.MustCompile(`\b` + label).MatchString(series) {
				t.Errorf("%s uses the label %s, which its metrics lack", alert, label)
			}
		}
	}
}

func TestRealMistakesRaiseAlerts(t *testing.T) {
	f := startFleet(t)
	p := f.startPrometheus()
	// The test CA's certificates last three months.
	p.await("88 * 86400 < coredns_geoedge_certificate_end_timestamp_seconds - time() < 93 * 86400", 2)

	edge := f.edges[0]
	rig.WriteFile(t, filepath.Join(edge.Dir, "Caddyfile"), edge.Caddyfile(strings.Replace(f.site, secret+"\n", "{env.UNSET}\n", 1)))
	if printed, code := rig.Run(t, edge.Command("reload", "--config", "Caddyfile")); code == 0 || f.nameServer.Reload(f.corefile+"\nnonsense {\nnonsense\n}") {
		t.Fatalf("a broken file was taken: %s", printed)
	}
	p.await(`ALERTS{alertname=~"GeoedgeReloadFailed|MediaCacheReloadFailed"}`, 2)

	f.nameServer.Reload(f.corefile)
	edge.Reload(strings.Replace(f.site, " https://127.0.0.12:{$PORT}", "\nreplicate", 1))
	p.await(`ALERTS{alertname="GeoedgeEdgesDisagree", kind=~"peers|options"}`, 2)

	edge.Reload(f.site)
	p.await(`ALERTS{alertname!="GeoedgeDatabaseOld"}`, 0) // That one depends on today's date.
}

func TestADrainingEdgeFiresNoAlert(t *testing.T) {
	f := startFleet(t)
	p := f.startPrometheus()
	rig.MustRun(t, f.edges[0].Command("media-cache", "drain"))
	// Rules have run on the failing probes by the time that those have been seen for 5 s.
	p.await(`coredns_geoedge_address_up offset 5s == 0`, 1)
	if alerts := p.series(`ALERTS{alertname!="GeoedgeDatabaseOld"}`); len(alerts) > 0 {
		t.Errorf("these are pending: %v", alerts)
	}
	rig.MustRun(t, f.edges[0].Command("media-cache", "undrain"))
	p.await(`coredns_geoedge_address_up == 1`, 2)
	f.edges[0].Stop()
	p.await(`ALERTS{alertname="GeoedgeEdgeDown"}`, 1)
}

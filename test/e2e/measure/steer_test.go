package measure_test

import (
	"os"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/test/rig"
)

const byDistance = "A=ash ttl=30 reason=subnet"

func TestAMisplacedSubnetMovesAlone(t *testing.T) {
	f := newFleet(t)
	f.Start(f.corefile("measure steer"))
	f.move(misplaced)

	for subnet, want := range map[string]struct {
		ip    string
		scope uint8
	}{misplaced: {fra, 20}, "198.18.31.0/24": {fra, 20}, neighbour: {ash, 20}, "198.18.128.0/24": {ash, 17}} {
		reply := f.Ask(media, dns.TypeA, subnet)
		if got, scope := rig.Addresses(reply), rig.Subnet(reply).SourceScope; len(got) != 1 || got[0] != want.ip || scope != want.scope {
			t.Errorf("%s gets %v with the scope %d, want %v", subnet, got, scope, want)
		}
	}
	metrics := rig.Scrape(t, f.metrics)
	if n := metrics.Sum("coredns_geoedge_answers_total", `reason="trial"`, `edge="fra"`); n < 2 || n > 12 {
		t.Errorf("%v answers were trials", n)
	}
	if n := metrics.Sum("coredns_geoedge_answers_total", `reason="measured"`, `edge="fra"`); n < 2 {
		t.Errorf("%v answers were measured", n)
	}

	contains(t, f.get("/api/v1/explain?ip="+misplaced),
		`"reason":"measured"`, `"answer":{"edges":["fra"],"ttl":30},"scope":20`, `"network":"198.18.16.0/20"`,
		`"verdict":"measured","rtt_ms":150`, `"verdict":"chosen","rtt_ms":20`)
	contains(t, f.get("/api/v1/explain?down=fra&ip="+misplaced), `"reason":"subnet"`, `"answer":{"edges":["ash"]`)
	contains(t, f.get("/api/v1/explain?ip=198.18.128.0/24"), `"reason":"subnet"`, `"scope":17`)

	for options, want := range map[string]string{
		"measure steer":                          moved,
		"measure steer\nedge sin 1 103 ::1":      moved,
		"measure steer\ndrain fra":               byDistance,
		"measure steer\nroute country US to ash": "A=ash ttl=30 reason=route",
		"measure observe":                        byDistance,
	} {
		if !f.Reload(f.corefile(options)) {
			t.Fatalf("%q is refused", options)
		}
		f.expect(misplaced, want)
	}
}

func TestObservingOnlyShows(t *testing.T) {
	f := newFleet(t)
	f.Start(f.corefile("measure observe"))
	f.visitUntil("", func() bool { return strings.Contains(f.get("/api/v1/measurements"), `"worst":[{`) })
	contains(t, f.get("/api/v1/measurements"),
		`"mode":"observe"`, `"country":"US","country_name":"United States"`, `"network":"127.0.0.0/24","resolver":true`, `"id":"ash","rtt_ms":150`)
	f.expect("", "A=ash ttl=30 reason=resolver")

	f.Reload(f.corefile("measure steer"))
	f.move("")
	contains(t, f.get("/api/v1/explain?ip=127.0.0.1"), `"reason":"measured"`, `"resolver":true`)
	f.expect(neighbour, byDistance)
}

func TestTheFileOutlivesRestartsAndDamage(t *testing.T) {
	f := newFleet(t)
	corefile, file := f.corefile("measure steer learned.json"), f.path("learned.json")
	f.Start(corefile)
	f.move(misplaced)
	f.Stop()
	if info, err := os.Stat(file); err != nil || info.Mode() != 0o600 {
		t.Fatalf("the file is %v, %v", info, err)
	}
	f.Start(corefile)
	f.expect(misplaced, moved)

	f.move(neighbour)
	rig.Eventually(t, "the file is saved", func() bool { return strings.Count(rig.ReadFile(t, file), `"slow":true`) == 2 })
	f.Kill()
	f.Start(corefile)
	f.expect(neighbour, moved)

	f.Stop()
	damaged := rig.ReadFile(t, file)[:200]
	rig.WriteFile(t, file, damaged)
	f.Start(corefile)
	contains(t, f.Log(), "Ignoring the measurements in learned.json")
	f.expect(misplaced, byDistance)
	if rig.ReadFile(t, file+".damaged") != damaged {
		t.Error("the damaged file was not kept")
	}
}

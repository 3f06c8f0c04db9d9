package deploy

import (
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/geoedge/geoedge/cmd/geoedge/internal/fleetfile"
	"github.com/geoedge/geoedge/cmd/geoedge/internal/render"
)

const fleetFile = `name: media.example.org
origin: https://s3.example.net/bucket
servers:
  - {id: fra, at: Frankfurt, addresses: [192.0.2.1], nameserver: ns1.example.org}
  - {id: ash, at: "39, -77", addresses: [198.51.100.1], nameserver: ns2.example.org}
`

const sinLine = "  - {id: sin, at: Singapore, addresses: [203.0.113.1]}\n"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantText wants each of texts, but none of those that begin with "!".
func wantText(t *testing.T, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if bare, unwanted := strings.CutPrefix(text, "!"); strings.Contains(got, bare) == unwanted {
			t.Errorf("want %q, in:\n%s", text, got)
		}
	}
}

// model is servers that exist only as what a survey would say of them. They take every change.
type model struct {
	t       *testing.T
	file    string
	servers map[string]*live
	record  record
	release string
	down    []netip.Addr // name servers
	lacking string       // a name for which no edge has a certificate
	parent  []netip.Addr // where the delegation leads
}

func (m *model) edge(_ netip.Addr, name string) standing {
	if name == m.lacking {
		return standing{level: listening}
	}
	return standing{level: healthy, trusted: true}
}

func (*model) challenged(string) bool { return true }

func (m *model) delegated([]fleetfile.Zone) ([]netip.Addr, time.Duration, error) {
	return m.parent, 48 * time.Hour, nil
}

func (m *model) nameserver(addr netip.Addr, _ string) error {
	if slices.Contains(m.down, addr) {
		return errors.New("is silent")
	}
	return nil
}

func deployed(t *testing.T, text string) *model {
	m := &model{t: t, file: filepath.Join(t.TempDir(), "fleet.yaml"), servers: map[string]*live{}, release: "first"}
	m.settle(m.run(text))
	return m
}

func (m *model) settle(r *run) {
	for _, c := range r.changes() {
		c.note()
	}
	m.record = record{Places: placesOf(r.announced())}
}

func (m *model) reach(text string, skip ...string) *run {
	must(m.t, os.WriteFile(m.file, []byte(text), 0o644))
	r, err := begin(Options{File: m.file, Out: new(strings.Builder)})
	must(m.t, err)
	r.outside, r.record, r.programs = m, m.record, programs{}
	for _, s := range r.fleet.Servers {
		if m.servers[s.ID] == nil {
			m.servers[s.ID] = parseSurvey("machine x86_64\nsystemd\n")
		}
		m.servers[s.ID].addresses = append(m.servers[s.ID].addresses, s.Bind...)
		r.machines = append(r.machines, &machine{Server: s, live: m.servers[s.ID], chosen: true})
		if slices.Contains(skip, s.ID) {
			r.machines[len(r.machines)-1] = &machine{Server: s}
		}
	}
	r.assignLeavers(func(p *place) *machine { return &machine{Server: p.server(), live: m.servers[p.ID], chosen: true} })
	for _, s := range services {
		r.programs[programKey{"amd64", s}] = &program{digest: m.release}
	}
	return r
}

func (m *model) run(text string, skip ...string) *run {
	r := m.reach(text, skip...)
	must(m.t, r.loadSecrets(true))
	return r
}

func (m *model) secret(name string) string {
	return filepath.Join(filepath.Dir(m.file), "secrets", name)
}

// plans returns the steps of all phases.
func plans(r *run) (steps []string) {
	for _, p := range r.phases() {
		for _, s := range p.plan() {
			steps = append(steps, s.what)
		}
	}
	return steps
}

func wantSteps(t *testing.T, r *run, want ...string) {
	t.Helper()
	if got := plans(r); !slices.EqualFunc(got, want, strings.HasPrefix) {
		t.Errorf("got the steps\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func dryRun(r *run) string {
	r.DryRun = true
	for _, p := range r.phases() {
		_ = r.take(p)
	}
	return r.Out.(*strings.Builder).String()
}

func TestNothingToDo(t *testing.T) { wantSteps(t, deployed(t, fleetFile).run(fleetFile)) }

func TestPublishNoticesAChangeThatNeedsADeployment(t *testing.T) {
	m := deployed(t, fleetFile)
	for added, want := range map[string]bool{"": false, "caddy: redir /old /new\n": true} {
		if r := m.reach(fleetFile + added); r.awaitsDeploy(r.machines[0]) != want {
			t.Errorf("with %q, want %v", added, want)
		}
	}
}

func TestNewEdgeGetsPurgesBeforeViewers(t *testing.T) {
	wantSteps(t, deployed(t, fleetFile).run(fleetFile+strings.Replace(sinLine, "}", ", nameserver: ns3.example.org}", 1)),
		"sin: start the name server", "fra: reload the edge", "ash: reload the edge", "sin: start the edge", "fra: reload the name server", "ash: reload the name server")
}

func TestNameServersTakeANewTSIGSecretBeforeEdgesUseIt(t *testing.T) {
	m := deployed(t, fleetFile)
	must(t, os.Remove(m.secret("tsig.secret")))
	steps := plans(m.run(fleetFile + sinLine))
	if want := []string{"fra: reload the name server, for acme.tsig", "ash: reload the name server, for acme.tsig"}; !slices.Equal(steps[:2], want) {
		t.Errorf("got the steps %q", steps)
	}
}

func TestNameInUseIsSteeredOnlyOnceItHasACertificate(t *testing.T) {
	const shop = "shop.media.example.org"
	for records, added := range map[string]int{
		"shop A 192.0.2.9": 1, "shop CNAME example.com.": 1, "shop A 192.0.2.9\n_acme-challenge.shop TXT spent": 1,
		"* A 192.0.2.9\n* MX 10 mx.example.com.": 3, "shop TXT a": 0,
	} {
		file := filepath.Join(t.TempDir(), "zone")
		must(t, os.WriteFile(file, []byte(records), 0o644))
		text := "zones: [{name: media.example.org, records: " + file + "}]\n" + fleetFile
		m := deployed(t, text)
		wantSteps(t, m.run(text))
		m.lacking, m.parent = shop, m.servers["fra"].addresses
		r := m.run(strings.Replace(text, "name: media.example.org\norigin: https://s3.example.net/bucket",
			"sites: [{name: media.example.org, aliases: ["+shop+"], origin: 'https://s3.example.net/bucket'}]", 1))
		zone, fra := r.fleet.Zones[0], m.servers["fra"]
		prepared := fra.zone(zone).withChallenges()
		if lines := linesOnlyIn(prepared, fra.text(zonePath(zone)), "+"); strings.Count(lines, "\n") != added || strings.Contains(prepared, "spent") {
			t.Fatalf("with %q, the zone first gets:\n%s", records, lines)
		} else if added == 0 {
			continue
		}
		wantSteps(t, r, "fra: reload the name server, for media.example.org.zone", "ash: reload the name server", "fra: reload the edge", "ash: reload the edge",
			"fra: "+shop, "ash: "+shop, "fra: reload the name server, for Corefile", "ash: reload the name server", "fra: "+shop, "ash: "+shop)
		fra.files[zonePath(zone)] = publicFile(zonePath(zone), prepared)
		if z := fra.zone(zone); z.withChallenges() != prepared || len(z.answers(shop)) == 0 {
			t.Errorf("with %q, a run that was cut short would not go on", records)
		}
	}
}

func TestSkippedNewEdgeGetsNoViewers(t *testing.T) {
	wantSteps(t, deployed(t, fleetFile).run(fleetFile+sinLine, "sin"), "fra: reload the edge", "ash: reload the edge")
}

func TestWhatNeedsARestart(t *testing.T) {
	m := deployed(t, fleetFile)
	wantSteps(t, m.run(fleetFile+"email: a@example.org\n"), "fra: reload the edge", "ash: reload the edge")
	r := m.run(fleetFile + "acme_ca: https://ca.example.net/dir\n")
	wantSteps(t, r, "fra: restart the edge", "ash: restart the edge")
	if least, _ := r.drainTimes(r.changes()[0], r.standings(r.changes()[0])); least < defaultTTL {
		t.Errorf("an edge that will lack a certificate drains for only %v", least)
	}
	m.release = "second"
	r = m.run(fleetFile)
	wantSteps(t, r, "fra: restart the edge", "ash: restart the edge", "fra: restart the name server", "ash: restart the name server")
	c := r.plan(r.machines[0], caddy)
	if least, most := r.drainTimes(c, r.standings(c)); least != 0 || most < defaultTTL {
		t.Errorf("an edge whose sockets are held drains for %v to %v", least, most)
	}
	m.servers["fra"].units[caddy] = unit{active: true}
	if least, _ := r.drainTimes(c, r.standings(c)); least < defaultTTL {
		t.Errorf("an edge whose port will close drains for only %v", least)
	}
}

func TestDrainAllowsForSlowProbes(t *testing.T) {
	text := fleetFile + "geoedge: |\n  ttl 10\n  health_interval 20s\n  health_fails 3\n"
	r := deployed(t, text).run(text + "acme_ca: https://ca.example.net/dir\n")
	if least, _ := r.drainTimes(r.changes()[0], r.standings(r.changes()[0])); least != 72*time.Second {
		t.Errorf("the edge drains for %v", least)
	}
}

func TestSecondNameserverIsNeverTakenDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := deployed(t, fleetFile)
		m.down = []netip.Addr{netip.MustParseAddr("198.51.100.1")}
		r := m.run(fleetFile+"geoedge: |\n  nearest 1\n", "ash")
		must(t, r.spareNameserver(r.plan(r.machines[0], coredns)))
		m.release = "second"
		r = m.run(fleetFile, "ash")
		if err := r.spareNameserver(r.plan(r.machines[0], coredns)); err == nil || !strings.Contains(err.Error(), "ash is silent") {
			t.Errorf("got %v", err)
		}
	})
}

func TestRemovedEdgeIsPurgedUntilItsTTLHasPassed(t *testing.T) {
	r := deployed(t, fleetFile+sinLine).run(fleetFile)
	wantSteps(t, r, "fra: reload the name server", "ash: reload the name server", "sin: the edge at 203.0.113.1 stops when")
	if left := time.Until(r.machines[2].leaving[0].Until); left < defaultTTL-time.Minute || left > longestWait {
		t.Errorf("it stops in %v", left)
	}
	r.machines[2].leaving = nil
	c := r.plan(r.machines[2], caddy)
	if c.action != stop || !slices.Contains(c.removed, caddyEnv) || r.plan(r.machines[0], caddy) == nil {
		t.Errorf("afterwards it gets %v, without %q", c, c.removed)
	}
}

func TestLongTTLCountsEvenIfItIsLoweredAtOnce(t *testing.T) {
	r := deployed(t, fleetFile+sinLine+"geoedge: |\n  TTL 2h 30s\n").run(fleetFile + "geoedge: |\n  ttl 10\n")
	wantText(t, dryRun(r), "sin: the edge at 203.0.113.1 serves on until 20")
	wantText(t, strings.Join(r.todo, "\n"), "Run `geoedge deploy` again then")
}

func TestRemovedEdgeWaitsForASkippedNameserver(t *testing.T) {
	wantText(t, dryRun(deployed(t, fleetFile+sinLine).run(fleetFile, "ash")), "serves on until the name server ash has been deployed too")
}

func TestNameserverStaysWhileTheParentNamesIt(t *testing.T) {
	m, without := deployed(t, fleetFile), strings.Replace(fleetFile, ", nameserver: ns2.example.org", "", 1)
	m.parent = []netip.Addr{netip.MustParseAddr("198.51.100.1")}
	wantText(t, dryRun(m.run(without)), "ash: reload the name server", "serves on until the parent zone no longer", "!stop", "!reload the edge")
	m.parent = nil
	r := m.run(without)
	wantText(t, dryRun(r), "serves on until 20", "!stop")
	if left := time.Until(r.machines[1].leaving[0].Until); left < 47*time.Hour {
		t.Errorf("it stops in %v", left)
	}
}

func TestFormerAddressStaysBound(t *testing.T) {
	r := deployed(t, fleetFile+sinLine).run(fleetFile + strings.Replace(sinLine, "113.1", "113.2", 1))
	if bind := r.machines[2].serving().Bind; len(r.machines) != 3 || len(bind) != 2 {
		t.Errorf("there are %d machines, and sin listens on %v", len(r.machines), bind)
	}
}

func TestRenamedServerIsNotRetired(t *testing.T) {
	m := deployed(t, fleetFile)
	m.servers["iad"] = m.servers["ash"]
	wantText(t, dryRun(m.run(strings.Replace(fleetFile, "id: ash", "id: iad", 1))), "iad: reload the edge", "!Retiring")
}

func TestNoLiveKeyIsReplaced(t *testing.T) {
	for want, mistake := range map[string]func(*model) string{
		"is missing or empty": func(m *model) string {
			must(t, os.RemoveAll(m.secret("")))
			return fleetFile
		},
		"it signs media.example.org with a key that": func(m *model) string {
			must(t, errors.Join(os.Remove(m.secret("media.example.org.key")), os.Remove(m.secret("media.example.org.private"))))
			return fleetFile
		},
		"remove /etc/geoedge/keys/Kmedia.key": func(m *model) string { // A server that was set up by hand.
			key := deployed(t, fleetFile).servers["fra"].files[keysFolder+"media.example.org.key"]
			m.servers["fra"].files = map[string]render.File{keysFolder + "Kmedia.key": key}
			return fleetFile
		},
		"it signs acme.media.example.org with a key": func(m *model) string { // Another fleet's file, with these servers.
			text := strings.Replace(fleetFile, "media.", "other.", 1)
			m.file = deployed(t, text).file
			return text
		},
	} {
		m := deployed(t, fleetFile)
		text := mistake(m)
		before, _ := filepath.Glob(m.secret("*"))
		err := m.reach(text).loadSecrets(true)
		if after, _ := filepath.Glob(m.secret("*")); err == nil || !strings.Contains(err.Error(), want) || !slices.Equal(before, after) {
			t.Errorf("got %v and the files %q; want %q", err, after, want)
		}
	}
}

func TestNoKeyIsMadeWhileTheNameserversAreLeftOut(t *testing.T) {
	m := deployed(t, fleetFile)
	must(t, os.RemoveAll(m.secret("")))
	if err := m.reach(fleetFile+sinLine, "fra", "ash").loadSecrets(true); err == nil || !strings.Contains(err.Error(), "fra, which was not reached") {
		t.Errorf("got %v", err)
	}
}

func TestDelegatedZoneIsNotDropped(t *testing.T) {
	m := deployed(t, fleetFile)
	r := m.run(strings.Replace(fleetFile, "media.", "mdeia.", 1))
	must(t, r.guardZones())
	m.parent = r.machines[0].Addresses
	if err := r.guardZones(); err == nil || !strings.HasPrefix(err.Error(), "media.example.org has left") {
		t.Errorf("got %v", err)
	}
	must(t, m.run(fleetFile).guardZones())
}

func TestOperatorsOwnVariablesStay(t *testing.T) {
	m := deployed(t, fleetFile)
	environment := m.servers["fra"].files[caddyEnv]
	environment.Content += "S3_SECRET=mine\n"
	m.servers["fra"].files[caddyEnv] = environment
	wantSteps(t, m.run(fleetFile))
	must(t, os.Remove(m.secret("tsig.secret")))
	m.settle(m.run(fleetFile))
	if got := m.servers["fra"].text(caddyEnv); got == environment.Content || !strings.HasSuffix(got, "\nS3_SECRET=mine\n") {
		t.Errorf("the environment is:\n%s", got)
	}
}

func TestNewPurgeSecretKeepsTheLiveOneUntilItIsRemoved(t *testing.T) {
	m := deployed(t, fleetFile)
	old := m.run(fleetFile).secrets.Purge[0]
	must(t, os.Remove(m.secret("purge.secret")))
	m.settle(m.run(fleetFile))
	r := m.run(fleetFile)
	if wantSteps(t, r); len(r.secrets.Purge) != 2 || r.secrets.Purge[1] != old {
		t.Fatal("the live secret was dropped")
	}
	must(t, os.WriteFile(m.secret("purge.secret"), []byte(r.secrets.Purge[0]), 0o600))
	if r = m.run(fleetFile); len(r.secrets.Purge) != 1 || len(plans(r)) != 2 {
		t.Errorf("the former secret stays, with the steps %q", plans(r))
	}
}

func TestDryRunShowsTheDifferenceAndNoSecret(t *testing.T) {
	m := deployed(t, fleetFile)
	old := m.run(fleetFile).secrets
	for _, name := range []string{"purge.secret", "tsig.secret", "report.secret"} {
		must(t, os.Remove(m.secret(name)))
	}
	r := m.reach(fleetFile + "media_cache: |\n  replicate\n  report_secret typed-into-the-file\n  presigned KEY typed-too\n  s3 {\n    secret_key typed-as-well\n    access_key {env.KEY}\n  }\n")
	r.DryRun = true
	must(t, r.loadSecrets(true))
	printed := dryRun(r)
	wantText(t, printed, "+ replicate", "+ TSIG_SECRET=***", "+ report_secret ***", "{env.KEY}", "!typed")
	for _, secret := range slices.Concat(old.Purge, r.secrets.Purge, []string{old.TSIG, old.Report, r.secrets.TSIG, r.secrets.Report}) {
		wantText(t, printed+r.mask("a server quotes "+secret+"\x1b[2J"), "!"+secret, "!\x1b")
	}
	if _, err := os.Stat(m.secret("tsig.secret")); err == nil {
		t.Error("the dry run made a secret")
	}
}

func TestAURLsPasswordIsHiddenButNotItsPort(t *testing.T) {
	if got := hideTyped("https://ana:word@example.org:8443/ http://:9180"); got != "https://ana:***@example.org:8443/ http://:9180" {
		t.Errorf("got %q", got)
	}
}

func TestFaultsOfAServer(t *testing.T) {
	m := deployed(t, fleetFile)
	m.servers["sin"] = parseSurvey(`machine riscv64
systemd
lacks unshare
unit geoedge-caddy 998 ActiveState=inactive
socket /proc/net/tcp:   0: 017100CB:01BB 00000000:0000 0A 00000000:00000000 00:00000000 00000000   998        0 1
socket /proc/net/tcp:   1: 027100CB:01BB 00000000:0000 0A 00000000:00000000 00:00000000 00000000    33        0 1
socket /proc/net/udp:12345: 00000000:01BB 00000000:0000 07 00000000:00000000 00:00000000 00000000    33        0 1
socket /proc/net/tcp6:   0: 00000000000000000000000000000000:0050 00000000000000000000000000000000:0000 0A 00000000:00000000 00:00000000 00000000 0 0 1
`)
	r := m.run(fleetFile + sinLine)
	sin := r.machines[2]
	sin.live.lead, sin.live.addresses = -time.Minute, nil
	sin.live.files[caddy.configuration()] = render.File{Content: "by hand"}
	wantText(t, r.inspect(sin).Error(), "riscv64", "unshare", "1m0s behind", "does not have the address 203.0.113.1", "written by hand")
	wantText(t, errors.Join(r.takenPorts(r.plan(sin, caddy))...).Error(), "TCP port 80", "!443")
	r.fleet.HTTP3 = true
	wantText(t, errors.Join(r.takenPorts(r.plan(sin, caddy))...).Error(), "UDP port 443")
}

func TestRecordOfVersion1OpensWhole(t *testing.T) {
	text, err := os.ReadFile("testdata/record-v1.json")
	must(t, err)
	rec, err := parseRecord(string(text))
	if err != nil || rec.String() != string(text) {
		t.Errorf("got %v, %v", rec, err)
	}
	for old, damage := range map[string]string{`"version": 1`: `"version": 2`, `"30GB"`: `"1\n}"`, `"ssh://`: `"-ssh://`, `"places"`: `places`} {
		if _, err := parseRecord(strings.Replace(string(text), old, damage, 1)); err == nil {
			t.Errorf("%s was taken", damage)
		}
	}
}

func TestEdgesOfARenderedFleetAreKnownWithoutARecord(t *testing.T) {
	m := deployed(t, fleetFile+sinLine)
	m.record = recordOfCorefile(m.servers["fra"].text(coredns.configuration()))
	wantText(t, dryRun(m.run(fleetFile)), "sin: the edge at 203.0.113.1 stops when")
}

func TestPurgeTakesOnlyTheFleetsURLs(t *testing.T) {
	r := deployed(t, fleetFile).run(fleetFile)
	for _, text := range []string{"https://media.example.org/a%2Fb?c", " HTTP://Media.Example.org.:443/a%2Fb?c\r", "media.example.org/a%2Fb?c", "/a%2Fb?c"} {
		if got, err := r.cachedURL(text); got != "https://media.example.org/a%2Fb?c" {
			t.Errorf("%q gave %q, %v", text, got, err)
		}
	}
	for _, text := range []string{"https://s3.example.net/bucket/a", "a.jpg", "-", "", "/a\n/*"} {
		if got, err := r.cachedURL(text); err == nil {
			t.Errorf("%q gave %q", text, got)
		}
	}
}

func TestFolderThatHoldsTheSecretsIsRefused(t *testing.T) {
	r := deployed(t, fleetFile).run(fleetFile)
	_, err := render.Run(r.File, filepath.Join(filepath.Dir(r.File), "out"), false)
	must(t, err)
	for _, dir := range []string{".", "..", "secrets", "out"} {
		site := r.fleet.Sites[0]
		site.Folder = filepath.Join(filepath.Dir(r.File), dir)
		if _, err := r.readFolder(site); err == nil || !strings.Contains(err.Error(), "must stay private") {
			t.Errorf("%s gave %v", dir, err)
		}
	}
}

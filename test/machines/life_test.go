package machines

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/geoedge/geoedge/test/rig"
	"github.com/geoedge/geoedge/test/rig/netns"
)

const (
	media = "media.example.org"
	blog  = "blog.example.org"
	shop  = "shop.blog.example.org"
)

// The probes are few and patient, since an emulated processor may take seconds for a handshake.
const fleetFile = `acme_ca: https://ca.example.org/dir
sites:
  - name: media.example.org
    origin: https://s3.example.org/media
    health_object: /health.txt
  - name: blog.example.org
    folder: public
geoedge: |
  ttl 10s 5s
  health_timeout 5s
  health_interval 10s
servers:
  - {id: fra, at: Frankfurt, addresses: [192.0.2.1], nameserver: ns1.example.org}
  - {id: ash, at: "39.02, -77.47", addresses: [198.51.100.1], nameserver: ns2.example.org, ssh: admin@198.51.100.1}
`

const sinLine = "  - {id: sin, at: Singapore, addresses: [203.0.113.1], ssh: puffy@203.0.113.1}\n"

// life is a fleet's life, from fresh servers on.
type life struct {
	*operator
	fra, ash, sin *server
	edges         []*server
}

// TestLife has each chapter start from the end of the last. -short keeps those that fit in CI.
func TestLife(t *testing.T) {
	l := &life{operator: newOperator(t)}
	defer l.linger()
	l.fra, l.ash = l.rent("192.0.2.1"), l.rent("198.51.100.1")
	l.edges = []*server{l.fra, l.ash}
	if !testing.Short() {
		l.sin = l.rent("203.0.113.1", "203.0.113.2")
	}
	for _, chapter := range []struct {
		name           string
		short, watched bool
		tell           func(*testing.T)
	}{
		{"faults are found first", false, false, l.faultsAreFoundFirst},
		{"from nothing", true, false, l.fromNothing},
		{"publish and purge", true, true, l.publishAndPurge},
		{"nothing to do", false, true, l.nothingToDo},
		{"broken lines", false, true, l.brokenLines},
		{"fresh clone", false, true, l.freshClone},
		{"add a server", false, true, l.addServer},
		{"a record becomes a site", false, false, l.recordBecomesSite},
		{"move an application in", true, true, l.moveApplication},
		{"upgrade", false, true, l.upgradeAll},
		{"change a secret", true, true, l.changeSecret},
		{"change the purge secret", false, true, l.changePurgeSecret},
		{"release that does not start", true, true, l.brokenRelease},
		{"wrong origin", false, false, l.wrongOrigin},
		{"cut connection", false, true, l.cutConnection},
		{"reboot", false, false, l.reboot},
		{"change the CA", false, true, l.changeCA},
		{"change an address", false, true, l.changeAddress},
		{"retire", false, true, l.retire},
		{"add a name server", false, true, l.addNameserver},
	} {
		if testing.Short() && !chapter.short {
			continue
		}
		cutShort := false
		passed := t.Run(chapter.name, func(t *testing.T) {
			cutShort = true
			if chapter.watched {
				l.watch(t, media+"/photo.jpg", blog+"/")
			}
			chapter.tell(t)
			t.Logf("the CAs have issued %d and %d certificates", l.ca.Issued(), l.otherCA.Issued())
			cutShort = false
		})
		if !passed {
			l.showLogs(t)
		}
		if cutShort {
			return
		}
	}
}

func (l *life) showLogs(t *testing.T) {
	for _, s := range l.edges {
		log, _ := s.command(`journalctl --unit 'geoedge-*' | grep -Ev '"level":"info"|INFO|systemd.1.|requires TLS' | tail -n 20 | cut -c -400`).CombinedOutput()
		t.Logf("%s:\n%s", s.address, log)
	}
}

const deployed = "no faults"

// processes changes when a service of any server restarts.
func (l *life) processes(t *testing.T) (ids []string) {
	for _, s := range l.edges {
		ids = append(ids, s.run(t, "systemctl show --value -p InvocationID -p NRestarts geoedge-caddy geoedge-coredns"))
	}
	return ids
}

// contents changes with any file or program that deploy looks after.
func (s *server) contents(t *testing.T) string {
	return s.run(t, "find /etc/geoedge /etc/systemd/system /etc/sysctl.d /usr/local/bin -type f -printf '%p %u %m ' -exec cksum {} ';' 2>&1 | sort")
}

func (l *life) faultsAreFoundFirst(t *testing.T) {
	for _, s := range []*server{l.fra, l.ash, l.sin} {
		s.waitFor(t, "true")
	}
	l.write("public/index.html", "first")
	l.write("fleet.yaml", strings.Replace(fleetFile, "admin@", "guest@", 1)+sinLine+"  - {id: syd, at: Sydney, addresses: [198.18.0.1]}\n")
	l.fra.run(t, "systemd-run --unit other --socket-property ListenStream=443 true && mount -t tmpfs -o size=20m small /usr/local")
	l.sin.run(t, "date -s '+10 minutes'")
	before := l.fra.contents(t)
	l.run(t, "deploy", 1, "no server was changed", "fra: .*TCP port 443", "fra: the disk of /usr/local has", "ash: .*guest is not root",
		`sin: its clock is (9m|10m).* ahead`, "syd: cannot log in .*--skip syd")
	if after := l.fra.contents(t); after != before || l.fra.run(t, "ls -d /var/lib/geoedge* 2>/dev/null; true") != "" {
		t.Errorf("fra was changed:\n%s", after)
	}
	if _, err := os.Stat(l.file("secrets")); err == nil {
		t.Error("secrets were made")
	}
	l.fra.run(t, "systemctl stop other.socket && umount /usr/local")
	l.sin.run(t, "date -s '-10 minutes'")
	rig.Check(t, os.Remove(l.file("fleet.yaml")))
}

func (l *life) fromNothing(t *testing.T) {
	l.bucket.Put("health.txt", "text/plain", []byte("ok"))
	l.bucket.Put("photo.jpg", "image/jpeg", []byte("first"))
	l.fra.waitFor(t, "true")
	l.ash.waitFor(t, "true")
	began := time.Now()
	l.run(t, "init", 0)
	l.write("fleet.yaml", fleetFile)
	l.write("public/index.html", "first")
	l.write("public/video.mp4", string(rig.Bytes(1, 3<<20)))
	l.write("public/old.html", "old")
	l.follow(t, l.run(t, "deploy", 0, "IN NS ns1.example.org", "IN DS "))
	l.run(t, "deploy", 0, deployed)
	t.Logf("from fresh servers to a checked, signed CDN: %.0f s", time.Since(began).Seconds())
	for _, subnet := range subnets {
		eventually(t, "signed answers", func() bool {
			_, err := resolve(blog, subnet)
			return err == nil
		})
	}
}

func (l *life) wantEverywhere(t *testing.T, url string, status int, body string) {
	t.Helper()
	var etags []string
	for _, s := range l.edges {
		got := s.get(t, url)
		if etags = append(etags, got.Header.Get("ETag")); got.Status != status || status == http.StatusOK && string(got.Body) != body {
			t.Errorf("%s gave %d and %.40q for %s", s.address, got.Status, got.Body, url)
		}
	}
	if len(slices.Compact(etags)) != 1 {
		t.Errorf("%s has the ETags %q", url, etags)
	}
}

func (l *life) publishAndPurge(t *testing.T) {
	l.write("public/index.html", "second")
	l.write("public/-a b/$(reboot)\n'é'.html", "odd")
	l.write("public/.env", "private")
	rig.Check(t, os.Remove(l.file("public/old.html")))
	l.run(t, "publish", 0, `fra: 2 to send \(9 B\), 1 unchanged, 1 removed`, `The new files are live.\n$`)
	l.wantEverywhere(t, blog+"/", 200, "second")
	l.wantEverywhere(t, blog+"/-a%20b/$(reboot)%0A'é'.html", 200, "odd")
	l.wantEverywhere(t, blog+"/video.mp4", 200, string(rig.Bytes(1, 3<<20)))
	l.wantEverywhere(t, blog+"/old.html", 404, "")
	if !testing.Short() {
		l.run(t, "publish "+blog, 0, "Every edge has these 3 files already")
	}

	l.wantEverywhere(t, media+"/photo.jpg", 200, "first")
	l.bucket.Put("photo.jpg", "image/jpeg", []byte("second"))
	l.run(t, "purge https://"+media+"/photo.jpg", 0)
	l.wantEverywhere(t, media+"/photo.jpg", 200, "second")
}

func (l *life) nothingToDo(t *testing.T) {
	before := l.processes(t)
	l.run(t, "deploy", 0, "Nothing to change", deployed)
	l.edit(t, "servers:", "media_cache: |\n  replicate\nservers:")
	contents := l.fra.contents(t)
	l.run(t, "deploy --dry-run", 0, `fra: reload the edge`, `\+ replicate`)
	if l.fra.contents(t) != contents {
		t.Error("the dry run changed files")
	}
	l.run(t, "deploy", 0, "ash: reload the edge", deployed)
	if !slices.Equal(l.processes(t), before) {
		t.Error("a service was restarted")
	}
}

func (l *life) brokenLines(t *testing.T) {
	file, before := rig.ReadFile(t, l.file("fleet.yaml")), l.fra.contents(t)
	l.edit(t, "replicate", "replicat")
	l.edit(t, "  ttl 10s 5s\n", "  ttl 10s 5s\n  route country IN to sing\n")
	l.run(t, "deploy", 1, "no server was changed", "fra: .*`replicat` on line 14 of", "ash: .*`route country IN to sing` on line 10 of")
	if l.fra.contents(t) != before {
		t.Error("files were changed")
	}
	l.write("fleet.yaml", file)
}

func (l *life) freshClone(t *testing.T) {
	before := l.fra.contents(t)
	for _, name := range []string{"fleet.yaml", ".gitignore"} {
		l.write("clone/"+name, rig.ReadFile(t, l.file(name)))
	}
	l.run(t, "deploy -f clone/fleet.yaml", 1, "fra: it has live keys")
	l.run(t, "render -f clone/fleet.yaml -o clone/out", 1, "restore")
	rig.Check(t, os.Mkdir(l.file("clone/secrets"), 0o700))
	l.run(t, "render -f clone/fleet.yaml -o clone/out", 0)
	l.run(t, "deploy -f clone/fleet.yaml", 1, "fra: it signs .* with a key that")
	if l.fra.contents(t) != before {
		t.Error("files were changed")
	}
	rig.Check(t, os.RemoveAll(l.file("clone/secrets")))
	rig.Check(t, os.CopyFS(l.file("clone/secrets"), os.DirFS(l.file("secrets"))))
	l.run(t, "deploy -f clone/fleet.yaml", 0, "Nothing to change", deployed)
}

func (l *life) addServer(t *testing.T) {
	orders := l.ca.Issued()
	l.write("public/index.html", "a draft")
	l.write("fleet.yaml", rig.ReadFile(t, l.file("fleet.yaml"))+sinLine)
	l.run(t, "deploy", 0, "(?s)from fra to sin.*ash: reload the edge.*sin: start the edge.*fra: reload the name server", deployed)
	l.edges = append(l.edges, l.sin)
	l.wantEverywhere(t, blog+"/", 200, "second")
	if got := l.ca.Issued() - orders; got != 0 {
		t.Errorf("the new edge made %d orders", got)
	}
	eventually(t, "viewers at the new edge", func() bool {
		address, _ := resolve(blog, subnets[2])
		return address == l.sin.address
	})
}

func (l *life) recordBecomesSite(t *testing.T) {
	l.write("blog.zone", "* 10 A "+webIP+"\n")
	l.edit(t, "servers:", "zones: [{name: "+blog+", records: blog.zone}]\nservers:")
	l.run(t, "deploy", 0, deployed)
	l.watch(t, shop+"/")
	l.edit(t, "    folder: public\n", "    folder: public\n    aliases: ["+shop+"]\n")
	l.run(t, "deploy", 0, "(?s)Preparing name servers.*Updating edges.*Updating name servers", deployed)
	eventually(t, "the name is steered", func() bool {
		address, _ := resolve(shop, subnets[0])
		return address == l.fra.address
	})
}

// moveApplication takes only the first step, in which the name servers probe a name that has no certificate.
func (l *life) moveApplication(t *testing.T) {
	const site = "  - {name: social.example.net, proxy: 'https://origin.example.net'}\n"
	l.edit(t, "sites:\n", "sites:\n"+site)
	l.run(t, "deploy", 0, "ash: reload the name server", "IN CNAME edges.acme.social.example.net")
	l.edit(t, site, "")
	l.run(t, "deploy", 0, deployed)
}

// upgradeAll has a download under way that would outlast the edge's grace period.
func (l *life) upgradeAll(t *testing.T) {
	film := rig.Bytes(2, 40<<20)
	l.bucket.Put("film.mp4", "video/mp4", film)
	client := l.fra.direct()
	client.Timeout = patience
	download, err := client.Get("https://" + media + "/film.mp4")
	rig.Check(t, err)
	defer download.Body.Close()
	l.upgrade("caddy", "second")
	l.upgrade("coredns", "second")
	before, run := l.processes(t), l.start(t, "deploy")
	var got bytes.Buffer
	eventually(t, "fra drains", func() bool {
		_, err := io.CopyN(&got, download.Body, 64<<10)
		rig.Check(t, err)
		return strings.Contains(run.transcript.String(), "It is drained")
	})
	if _, err := got.ReadFrom(download.Body); err != nil || !bytes.Equal(got.Bytes(), film) {
		t.Errorf("the download ended after %d bytes: %v", got.Len(), err)
	}
	l.finish(t, run, 0, "sin: restart the edge, for a new program", "ash: restart the name server", deployed)
	for i, after := range l.processes(t) {
		if end := l.edges[i].run(t, "tail -c 6 /proc/$(systemctl show --value -p MainPID geoedge-caddy)/exe"); after == before[i] || end != "second" {
			t.Errorf("%s runs the former program", l.edges[i].address)
		}
	}
}

func (l *life) changeSecret(t *testing.T) {
	old := strings.TrimSpace(rig.ReadFile(t, l.file("secrets/tsig.secret")))
	rig.Check(t, os.Remove(l.file("secrets/tsig.secret")))
	if !testing.Short() {
		rig.Check(t, os.Remove(l.file("secrets/report.secret")))
		l.run(t, "deploy --dry-run", 0, `\+ TSIG_SECRET=\*\*\*`, "acme.tsig: another secret")
	}
	l.run(t, "deploy", 0, "ash: restart the edge", "ash: reload the name server", deployed)
	if got := l.fra.run(t, "grep -rlF '"+old+"' /etc/geoedge /var/lib/geoedge-deploy; true"); got != "" {
		t.Errorf("the former secret is still in %s", got)
	}
}

func (l *life) changePurgeSecret(t *testing.T) {
	purge := func(secret string) int {
		response, err := rig.Fetch(l.ash.direct(), "PURGE", "https://"+media+"/none.jpg", "Authorization", secret)
		rig.Check(t, err)
		return response.Status
	}
	old := strings.TrimSpace(rig.ReadFile(t, l.file("secrets/purge.secret")))
	rig.Check(t, os.Remove(l.file("secrets/purge.secret")))
	l.run(t, "deploy", 0, "Give the first line of secrets/purge.secret to Mastodon", deployed)
	fresh := strings.Fields(rig.ReadFile(t, l.file("secrets/purge.secret")))[0]
	if got := []int{purge(old), purge(fresh)}; !slices.Equal(got, []int{200, 200}) {
		t.Errorf("between the runs, the two secrets got %v", got)
	}
	l.write("secrets/purge.secret", fresh+"\n")
	l.run(t, "deploy", 0, deployed)
	if got := []int{purge(old), purge(fresh)}; !slices.Equal(got, []int{403, 200}) {
		t.Errorf("after both runs, the two secrets got %v", got)
	}
}

func (l *life) brokenRelease(t *testing.T) {
	good, before, others := rig.ReadFile(t, l.path("path/geoedge-caddy")), l.fra.contents(t), l.processes(t)[1:]
	rig.MustRun(t, exec.Command("go", "build", "-o", l.path("broken"), filepath.Join(rig.Root(t), "test/machines/testdata/broken/main.go")))
	l.install("caddy", rig.ReadFile(t, l.path("broken")))
	l.run(t, "deploy", 1, "fra: the edge did not restart, so the server went back", "this release is broken")
	l.install("caddy", good)
	if after := l.fra.contents(t); after != before || !slices.Equal(l.processes(t)[1:], others) {
		t.Errorf("another server was restarted, or fra has:\n%s\nin place of:\n%s", after, before)
	}
	l.wantEverywhere(t, media+"/photo.jpg", 200, "second")
}

func (l *life) wrongOrigin(t *testing.T) {
	before := l.fra.contents(t)
	l.edit(t, "example.org/media", "example.org/mdeia")
	printed := l.run(t, "deploy", 1, "fra: the edge is unhealthy for "+media+".*went back")
	if l.fra.contents(t) != before || strings.Contains(printed, "ash: reload") {
		t.Error("the wrong origin is live somewhere")
	}
	l.edit(t, "example.org/mdeia", "example.org/media")
}

// cutConnection loses ssh's packets from the moment when fra is changed, and leaves viewers' alone.
func (l *life) cutConnection(t *testing.T) {
	before := l.fra.contents(t)
	l.edit(t, "  replicate\n", "  replicate 1MiB\n")
	l.fra.run(t, `mkdir /run/systemd/system/geoedge-caddy.service.d && printf '%s\n' [Service] `+
		`"ExecReload=+sh -c 'mkdir /run/cut || exit 0; ip rule add ipproto 6 sport 22 blackhole; `+
		`systemd-run sh -c \"while ! flock -n /run/geoedge-deploy.lock true; do sleep 1; done; ip rule delete ipproto 6 sport 22 blackhole\"'" `+
		`>/run/systemd/system/geoedge-caddy.service.d/cut.conf && systemctl daemon-reload`)
	run := l.start(t, "deploy")
	eventually(t, "the first operator holds the locks", func() bool { return strings.Contains(run.transcript.String(), "sin: puffy") })
	l.run(t, "deploy --skip fra", 1, "ash: it is locked by ana@")
	l.finish(t, run, 1, "fra: the connection was lost.*goes back by itself")
	l.fra.waitFor(t, "grep -qx undone /var/lib/geoedge-deploy/change/stage")
	if after := l.fra.contents(t); after != before {
		t.Errorf("fra has not gone back:\n%s", after)
	}
	l.run(t, "deploy", 0, "has undone a change", "fra: reload the edge", deployed)
}

// reboot comes in the middle of a change, and is no planned one: viewers of that edge fail until DNS drops it.
func (l *life) reboot(t *testing.T) {
	boot := l.ash.run(t, "cat /proc/sys/kernel/random/boot_id")
	l.edit(t, "  replicate 1MiB\n", "  replicate 2MiB\n")
	l.ash.run(t, `mkdir /run/systemd/system/geoedge-caddy.service.d && printf '%s\n' [Service] 'ExecReload=+systemctl reboot --force --force' `+
		`>/run/systemd/system/geoedge-caddy.service.d/reboot.conf && systemctl daemon-reload`)
	l.run(t, "deploy", 1, "ash: the connection was lost")
	l.ash.waitFor(t, "! grep -q "+boot+" /proc/sys/kernel/random/boot_id && systemctl is-active geoedge-caddy && systemctl is-active geoedge-coredns")
	l.run(t, "deploy", 0, "has undone a change", "ash: reload the edge", deployed)
	if got := l.ash.run(t, "cat /proc/sys/net/ipv4/tcp_congestion_control"); got != "bbr" {
		t.Errorf("after a reboot, ash has %s", got)
	}

	netns.IP(t, "link set "+l.sin.Link+" down")
	l.edit(t, "  replicate 2MiB\n", "  replicate\n")
	l.run(t, "deploy", 1, "sin: cannot log in")
	l.run(t, "deploy --skip sin", 1, "ash: reload the edge", "fault: .*sin")
	netns.IP(t, "link set "+l.sin.Link+" up")
	l.run(t, "deploy sin", 0, "sin: reload the edge")
}

func (l *life) changeCA(t *testing.T) {
	l.edit(t, "//ca.example.org", "//ca2.example.org")
	l.run(t, "deploy", 0, "fra: restart the edge", deployed)
	for _, s := range l.edges {
		client := s.direct()
		client.Transport.(*http.Transport).TLSClientConfig.RootCAs = l.otherCA.Roots
		for _, site := range []string{media + "/photo.jpg", blog + "/"} {
			rig.Get(t, client, "https://"+site)
		}
	}
}

func (l *life) changeAddress(t *testing.T) {
	l.edit(t, "addresses: [203.0.113.1]", "addresses: [203.0.113.2]")
	l.run(t, "deploy", 0, "sin: the edge at 203.0.113.1 stops when", deployed)
	if _, err := rig.Fetch(l.sin.direct(), http.MethodGet, "https://"+blog); err == nil || !strings.Contains(err.Error(), "refused") {
		t.Errorf("at the former address, a viewer gets: %v", err)
	}
	l.sin.address = "203.0.113.2"
	l.wantEverywhere(t, blog+"/", 200, "second")
}

func (l *life) retire(t *testing.T) {
	l.edit(t, strings.Replace(sinLine, "[203.0.113.1]", "[203.0.113.2]", 1), "")
	l.run(t, "deploy", 0, "(?s)ash: reload the name server.*sin: stop the edge.*fra: reload the edge", "sin is retired", deployed)
	if got := l.sin.run(t, "find /etc/geoedge /usr/local/bin /var/lib/geoedge-deploy -type f 2>/dev/null; ss -Hltn '( sport = 443 )'"); got != "" {
		t.Errorf("sin still has:\n%s", got)
	}
	l.edges = l.edges[:2]

	l.edit(t, " nameserver: ns2.example.org,", "")
	l.run(t, "deploy --dry-run", 0, "ash: the name server at 198.51.100.1 serves on until the parent zone no longer")
	l.records = slices.DeleteFunc(l.records, func(record string) bool { return strings.Contains(record, "ns2.") })
	l.publishRecords(t)
	l.run(t, "deploy", 0, "ash: the name server .* serves on until 20.*Run `geoedge deploy` again then")
	l.ash.run(t, "systemctl is-active geoedge-coredns")
	for _, s := range l.edges { // This stands in for an hour's wait.
		s.run(t, `sed -i 's/"until": "20../"until": "2001/' /var/lib/geoedge-deploy/record.json`)
	}
	l.run(t, "deploy", 0, "ash: stop the name server", deployed)
	if got := l.ash.run(t, "ls -A /etc/geoedge/keys"); got != "" {
		t.Errorf("ash still has:\n%s", got)
	}
}

func (l *life) addNameserver(t *testing.T) {
	l.edit(t, "[198.51.100.1],", "[198.51.100.1], nameserver: ns3.example.org,")
	l.follow(t, l.run(t, "deploy", 0, "ash: start the name server", media+". IN NS ns3.example.org.", "ns3.example.org. IN A 198.51.100.1"))
	l.run(t, "check", 0, deployed)
}

package fleet

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/geoedge/geoedge/test/rig"
)

const name = "media.example.org"

const fleetFile = `name: media.example.org
origin: https://s3.example.org/media
health_object: /health.txt
email: admin@example.org
acme_ca: https://ca.example.org/dir
servers:
  - id: fra
    at: Frankfurt
    addresses: [192.0.2.1, "2001:db8:1::1"]
    nameserver: ns1.example.org
    shield: true
  - {id: ash, at: "39.02, -77.47", addresses: [198.51.100.1], nameserver: ns2.media.example.org}
  - {id: sin, at: Singapore, addresses: [203.0.113.1], max_size: 30GB, traffic_limit: 2TB}
`

// operator is the person with fleet.yaml, at a machine of their own.
type operator struct {
	*world
	desk    *machine
	dir     string
	servers map[string]*machine
	records string // what render last asked for in the parent zone
}

// setUp goes from a fleet's file to a fleet that passes its check.
func setUp(t *testing.T, w *world, file string) *operator {
	o := &operator{world: w, desk: w.addMachine("192.0.2.200", "2001:db8::200"), dir: t.TempDir(), servers: map[string]*machine{}}
	o.rent("fra", "192.0.2.1", "2001:db8:1::1")
	o.rent("ash", "198.51.100.1")
	o.rent("sin", "203.0.113.1")
	w.bucket.Put("health.txt", "text/plain", []byte("ok"))
	o.write(file)
	o.deploy()
	o.waitUntilSound(t)
	return o
}

func (o *operator) rent(id string, addresses ...string) {
	o.servers[id] = o.addMachine(addresses...)
}

func (o *operator) write(file string) { rig.WriteFile(o.t, filepath.Join(o.dir, "fleet.yaml"), file) }

func (o *operator) run(line string) (printed string, exitCode int) {
	cmd := o.desk.shell(`cd "$DIR" && ` + line)
	cmd.Env = append(cmd.Env, "DIR="+o.dir)
	return rig.Run(o.t, cmd)
}

func (o *operator) mustRun(line string) string {
	o.t.Helper()
	printed, code := o.run(line)
	if code != 0 {
		o.t.Fatalf("%s exited with %d:\n%s", line, code, printed)
	}
	return printed
}

var serverStep = regexp.MustCompile(`^    ([\w-]+): (?:(\w+) )?(\S+)\n`)

// take does one of render's steps for a server, as a tool such as Ansible would.
func (o *operator) take(line string) {
	step := serverStep.FindStringSubmatch(line)
	server, verb, object := o.servers[step[1]], step[2], step[3]
	switch verb {
	case "":
		rig.MustRun(o.t, exec.Command("cp", "-R", filepath.Join(o.dir, object), server.root))
		rig.MustRun(o.t, server.shell("[ ! -d /etc/geoedge/keys ] || chown -R "+coredns+" /etc/geoedge/keys"))
	case "remove":
		rig.Check(o.t, os.Remove(server.path(object)))
	case "start":
		if object == coredns {
			rig.MustRun(o.t, server.command("geoedge-dbip", "ExecStart", "DBIP_URL=https://dbip.example.org"))
		}
		server.restart(object)
	case "restart":
		server.restart(object)
	case "reload":
		server.reload(object)
	case "stop":
		server.stop(object)
	default:
		o.t.Fatalf("the test does not know the step %q", line)
	}
}

// deploy renders, and takes each step that this prints.
func (o *operator) deploy() {
	records := ""
	for line := range strings.Lines(o.mustRun("geoedge render")) {
		switch pasted, indented := strings.CutPrefix(line, "    "); {
		case !indented:
		case serverStep.MatchString(line):
			o.take(line)
		case strings.Contains(pasted, " IN "):
			if records += pasted; strings.Contains(pasted, " DS ") && records != o.records {
				o.records = records
				o.publish(records)
			}
		}
	}
}

type finding struct{ Severity, Kind, Server, Problem, Remedy string }

type result struct {
	OK                 bool
	Nameservers, Edges []string
	Findings           []finding
	Steps              []step
}

func (o *operator) check(t *testing.T, args string) result {
	t.Helper()
	printed, code := o.run("geoedge check --json " + args)
	var r result
	if err := json.Unmarshal([]byte(printed), &r); err != nil || code != map[bool]int{true: 0, false: 1}[r.OK] {
		t.Fatalf("check exited with %d, and printed:\n%s", code, printed)
	}
	return r
}

// waitFor checks until the result is as wanted: certificates, probes and hellos all take their time.
func (o *operator) waitFor(t *testing.T, args, what string, wanted func(result) bool) (last result) {
	t.Helper()
	reached, pace := false, time.NewTicker(300*time.Millisecond) // A check is hundreds of queries.
	defer pace.Stop()
	defer func() {
		if !reached {
			t.Logf("the last check: %+v", last)
		}
	}()
	rig.Eventually(t, what, func() bool {
		<-pace.C
		last = o.check(t, args)
		reached = wanted(last)
		return reached
	})
	return last
}

func (o *operator) waitUntilSound(t *testing.T) result {
	t.Helper()
	return o.waitFor(t, "", "the check passes", func(r result) bool { return r.OK })
}

func (o *operator) secret(file string) string {
	return strings.TrimSpace(rig.ReadFile(o.t, filepath.Join(o.dir, "secrets", file)))
}

// curl asks one edge for a path, and returns the status and the body.
func (o *operator) curl(address, path, options string) string {
	return o.mustRun(fmt.Sprintf("curl -sS --resolve %s:443:%s -w '%%{http_code}' %s https://%[1]s%[4]s", name, address, options, path))
}

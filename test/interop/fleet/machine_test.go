package fleet

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/geoedge/geoedge/test/rig"
	"github.com/geoedge/geoedge/test/rig/netns"
	"github.com/geoedge/geoedge/test/rig/recipe"
)

const (
	coredns = "geoedge-coredns"
	caddy   = "geoedge-caddy"
)

var userIDs = map[string]int{coredns: 901, caddy: 902}

// machine is a host with its own /etc, /var/lib and /run, and the packages' programs. The test
// stands in for systemd, and runs the commands of the units. test/machines has the real one.
type machine struct {
	*netns.Host
	t       *testing.T
	root    string
	running map[string]*rig.Process
}

func (w *world) addMachine(addresses ...string) *machine {
	m := &machine{Host: w.network.AddHost(addresses...), t: w.t, root: w.t.TempDir(), running: map[string]*rig.Process{}}
	accounts := "root:x:0:0::/:/bin/sh\n"
	for user, id := range userIDs {
		accounts += fmt.Sprintf("%s:x:%d:%[2]d::/:/bin/false\n", user, id)
	}
	m.write("/etc/passwd", accounts)
	m.write("/etc/resolv.conf", "nameserver "+resolverIP+"\n")
	m.write("/etc/ssl/certs/ca-certificates.crt", w.roots)
	m.write("/run/.keep", "")
	m.write("/var/lib/.keep", "")
	m.script("geoedge-dbip-refresh", recipe.File(w.t, "build/packaging/coredns/geoedge-dbip-refresh"))
	programs := map[string]string{"geoedge": "geoedge", coredns: "coredns", caddy: "caddy"}
	for name := range programs {
		m.script(name, "")
	}
	m.Mount(m.path("/usr/local/bin"), "/usr/local/bin")
	for name, built := range programs {
		m.Mount(rig.Binary(w.t, built), "/usr/local/bin/"+name)
	}
	for _, dir := range []string{"/var/lib", "/run", "/etc"} {
		m.Mount(m.path(dir), dir)
	}
	return m
}

// path is where the test sees one of the machine's files.
func (m *machine) path(name string) string { return filepath.Join(m.root, name) }

func (m *machine) read(name string) string { return rig.ReadFile(m.t, m.path(name)) }

func (m *machine) write(name, text string) { rig.WriteFile(m.t, m.path(name), text) }

func (m *machine) script(name, text string) {
	m.write("/usr/local/bin/"+name, "#!/bin/sh\n"+text+"\n")
	rig.Check(m.t, os.Chmod(m.path("/usr/local/bin/"+name), 0o755))
}

func (m *machine) shell(line string) *exec.Cmd {
	cmd := m.Command("/bin/sh", "-c", line)
	cmd.Env = []string{"PATH=/usr/local/bin:/usr/bin:/usr/sbin:/bin:/sbin"}
	return cmd
}

func (m *machine) stop(unit string) {
	if p := m.running[unit]; p != nil {
		p.Stop()
		delete(m.running, unit)
	}
}

func (m *machine) restart(unit string) {
	m.stop(unit)
	m.running[unit] = rig.Start(m.t, m.command(unit, "ExecStart"))
	m.running[unit].WaitLog(map[string]string{coredns: "CoreDNS-", caddy: "serving initial configuration"}[unit])
}

func (m *machine) reload(unit string) {
	switch p := m.running[unit]; {
	case p == nil:
		m.restart(unit)
	case unit == caddy:
		rig.MustRun(m.t, m.command(unit, "ExecReload"))
	default:
		before := len(p.Log())
		p.Signal(syscall.SIGUSR1)
		p.WaitLogAfter(before, "Reloading complete")
	}
}

// command prepares one of a packaged unit's commands, with its user, folders and environment.
func (m *machine) command(unit, key string, environment ...string) *exec.Cmd {
	folder := map[bool]string{true: "caddy", false: "coredns"}[unit == caddy]
	settings := map[string]string{}
	for line := range strings.Lines(recipe.File(m.t, "build/packaging/"+folder+"/"+unit+".service")) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		settings[name] = strings.TrimSpace(settings[name] + " " + value)
	}
	id := userIDs[settings["User"]]
	for setting, base := range map[string]string{"StateDirectory": "/var/lib/", "RuntimeDirectory": "/run/"} {
		if name := settings[setting]; name != "" {
			rig.Check(m.t, os.MkdirAll(m.path(base+name), 0o750))
			rig.Check(m.t, os.Chown(m.path(base+name), id, id))
		}
	}
	cmd := m.shell(fmt.Sprintf("exec setpriv --reuid %d --regid %[1]d --clear-groups --pdeathsig keep --inh-caps +net_bind_service --ambient-caps +net_bind_service %s",
		id, strings.TrimPrefix(settings[key], "/usr/bin/")))
	if file, err := os.ReadFile(m.path(strings.TrimPrefix(settings["EnvironmentFile"], "-"))); err == nil {
		environment = append(environment, strings.Fields(string(file))...)
	}
	cmd.Env = append(append(cmd.Env, environment...), strings.Fields(settings["Environment"])...)
	return cmd
}

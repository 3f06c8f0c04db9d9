// Package machines deploys to Debian servers in qemu, through their own sshd and systemd. It needs root.
package machines

import (
	"crypto/tls"
	"crypto/x509"
	"flag"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/geoedge/geoedge/test/rig"
	"github.com/geoedge/geoedge/test/rig/netns"
	"github.com/geoedge/geoedge/test/rig/pebble"
	"github.com/geoedge/geoedge/test/rig/qemu"
)

var keep = flag.Duration("keep", 0, "keep the machines for this long after a test, and print how to use them")

func TestMain(m *testing.M) {
	netns.Isolate()
	os.Exit(m.Run())
}

// The addresses of the test's own process, which is also the operator's machine.
const (
	resolverIP = "192.0.2.250"
	parentIP   = "192.0.2.251"
	webIP      = "192.0.2.252"
	formerIP   = "192.0.2.253"
)

// patience allows for emulated processors on a busy host.
const patience = 10 * time.Minute

// world is all that a fleet relies on: a signed parent zone, a validating resolver, two CAs and a bucket.
type world struct {
	t           *testing.T
	dir         string
	network     *netns.Network
	bucket      *rig.Bucket
	ca, otherCA *pebble.CA
	roots       *x509.CertPool
}

func (w *world) path(name string) string { return filepath.Join(w.dir, name) }

func newWorld(t *testing.T) *world {
	w := &world{t: t, network: netns.NewNetwork(t, resolverIP, parentIP, webIP, formerIP, "2001:db8::250"), dir: t.TempDir(), roots: x509.NewCertPool()}
	w.bucket, w.ca, w.otherCA = rig.StartBucket(t), pebble.Start(t, "127.0.0.1:53"), pebble.Start(t, "127.0.0.1:53")
	web := rig.NewCA(t)
	roots := rig.ReadFile(t, web.File) + rig.ReadFile(t, w.ca.Root) + rig.ReadFile(t, w.otherCA.Root)
	w.roots.AppendCertsFromPEM([]byte(roots))
	rig.WriteFile(t, w.path("roots.pem"), roots)

	sites := http.NewServeMux()
	sites.Handle("ca.example.org/", w.proxy(w.ca.Directory))
	sites.Handle("ca2.example.org/", w.proxy(w.otherCA.Directory))
	sites.Handle("s3.example.org/", w.proxy(w.bucket.URL))
	sites.HandleFunc("/", describeRequest)
	certificate, err := tls.LoadX509KeyPair(web.Issue("ca.example.org", "ca2.example.org", "s3.example.org", shop, "example.net", "*.example.net"))
	rig.Check(t, err)
	listener, err := net.Listen("tcp", webIP+":443")
	rig.Check(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: sites}, TLS: &tls.Config{Certificates: []tls.Certificate{certificate}}}
	server.StartTLS()
	t.Cleanup(server.Close)

	w.startDNS()
	w.makeSSHKeys()
	return w
}

// describeRequest stands in for a former web server, and for an application.
func describeRequest(w http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.URL.Path, "/packs/") {
		w.Header().Set("Cache-Control", "public, max-age=2419200")
	}
	fmt.Fprintf(w, "%s %s%s from %q with cookies %q\n", r.Method, r.Host, r.URL, r.Header.Get("X-Forwarded-For"), r.Header.Get("Cookie"))
}

// proxy puts a server of the rig's, which is on loopback, on the network.
func (w *world) proxy(target string) http.Handler {
	u, err := url.Parse(target)
	rig.Check(w.t, err)
	return &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = u.Scheme, u.Host },
		Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}},
	}
}

// makeSSHKeys gives the real ssh a configuration of the test's, in place of the user's own.
func (w *world) makeSSHKeys() {
	for _, name := range []string{"id", "host"} {
		rig.MustRun(w.t, exec.Command(rig.Program(w.t, "ssh-keygen", "apt-get install openssh-client"), "-q", "-t", "ed25519", "-N", "", "-f", w.path(name)))
	}
	rig.WriteFile(w.t, w.path("known_hosts"), "* "+rig.ReadFile(w.t, w.path("host.pub")))
	// An emulated processor would spend seconds on the default key exchange.
	rig.WriteFile(w.t, w.path("ssh_config"), fmt.Sprintf("IdentityFile %q\nUserKnownHostsFile %q\nIdentityAgent none\nBatchMode yes\nKexAlgorithms curve25519-sha256\n",
		w.path("id"), w.path("known_hosts")))
	ssh := rig.Program(w.t, "ssh", "apt-get install openssh-client")
	rig.WriteFile(w.t, w.path("path/ssh"), fmt.Sprintf("#!/bin/sh\nexec %s -F '%s' \"$@\"\n", ssh, w.path("ssh_config")))
	rig.Check(w.t, os.Chmod(w.path("path/ssh"), 0o755))
}

// server is a machine as a provider hands it over.
type server struct {
	*qemu.Machine
	world   *world
	address string
}

func (w *world) rent(addresses ...string) *server {
	file := func(path, source string, mode int64) qemu.File {
		return qemu.File{Path: path, Content: rig.ReadFile(w.t, w.path(source)), Mode: mode}
	}
	files := []qemu.File{
		file("etc/ssh/ssh_host_ed25519_key", "host", 0o600), file("etc/resolv.conf", "resolv.conf", 0o644),
		file("etc/ssl/certs/ca-certificates.crt", "roots.pem", 0o644),
	}
	for _, home := range []string{"root", "home/admin", "home/puffy", "home/guest"} {
		files = append(files, file(home+"/.ssh/authorized_keys", "id.pub", 0o644))
	}
	return &server{qemu.Boot(w.t, w.network, addresses, files...), w, addresses[0]}
}

func (s *server) command(line string) *exec.Cmd {
	return exec.Command(s.world.path("path/ssh"), "-n", "-o", "ConnectTimeout=20", "root@"+s.address, line)
}

func (s *server) run(t *testing.T, line string) string {
	t.Helper()
	return strings.TrimSpace(rig.MustRun(t, s.command(line)))
}

func (s *server) waitFor(t *testing.T, condition string) {
	t.Helper()
	eventually(t, s.address+": "+condition, func() bool { return s.command(condition).Run() == nil })
}

func eventually(t *testing.T, what string, reached func() bool) {
	t.Helper()
	poll := time.NewTicker(time.Second)
	defer poll.Stop()
	for deadline := time.Now().Add(patience); !reached(); <-poll.C {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

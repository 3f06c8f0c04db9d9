// Package fleet runs what `geoedge render` writes, unedited, on hosts in namespaces. It needs root.
package fleet

import (
	"bytes"
	"compress/gzip"
	"crypto/tls"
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

	"github.com/geoedge/geoedge/test/rig"
	"github.com/geoedge/geoedge/test/rig/netns"
	"github.com/geoedge/geoedge/test/rig/pebble"
	"github.com/geoedge/geoedge/test/rig/recipe"
)

func TestMain(m *testing.M) {
	netns.Isolate()
	os.Exit(m.Run())
}

// The addresses of the test's own process.
const (
	resolverIP = "192.0.2.250"
	parentIP   = "192.0.2.251"
	webIP      = "192.0.2.252"
)

// world is all that a fleet relies on: a signed parent zone, a validating resolver, a CA, a bucket
// and a mirror of the database.
type world struct {
	t       *testing.T
	network *netns.Network
	bucket  *rig.Bucket
	ca      *rig.CA // of the web servers, which every machine trusts
	roots   string  // the PEM of all that they trust

	dir              string
	parentKey        recipe.ZoneKey
	unsigned         bool   // from the next publish on
	otherZones       string // lines of the resolver's configuration
	parent, resolver *rig.Process
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, network: netns.NewNetwork(t, resolverIP, parentIP, webIP, "2001:db8::250"), dir: t.TempDir()}
	w.bucket, w.ca = rig.StartBucket(t), rig.NewCA(t)
	acme := pebble.Start(t, "127.0.0.1:53")
	w.roots = rig.ReadFile(t, w.ca.File) + rig.ReadFile(t, acme.Root)

	sites := http.NewServeMux()
	sites.Handle("ca.example.org/", w.proxy(acme.Directory))
	sites.Handle("s3.example.org/", w.proxy(w.bucket.URL))
	database := w.database()
	sites.HandleFunc("dbip.example.org/", func(out http.ResponseWriter, _ *http.Request) { _, _ = out.Write(database) })
	w.serveHTTPS(sites, "ca.example.org", "s3.example.org", "dbip.example.org")

	w.parentKey = recipe.NewZoneKey(t, "example.org")
	w.publish("")
	return w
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

func (w *world) serveHTTPS(handler http.Handler, names ...string) {
	certificate, err := tls.LoadX509KeyPair(w.ca.Issue(names...))
	rig.Check(w.t, err)
	listener, err := net.Listen("tcp", webIP+":443")
	rig.Check(w.t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}, TLS: &tls.Config{Certificates: []tls.Certificate{certificate}}}
	server.StartTLS()
	w.t.Cleanup(server.Close)
}

// database knows the servers' networks, and some of those that the check asks about.
func (w *world) database() []byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err := writer.Write([]byte(rig.CityDatabase(w.t,
		rig.Location{Network: "192.0.2.0/24", Country: "DE", Lat: 50.1, Lon: 8.7},
		rig.Location{Network: "198.51.100.0/24", Country: "US", Lat: 39, Lon: -77.5},
		rig.Location{Network: "203.0.113.0/24", Country: "SG", Lat: 1.3, Lon: 103.8},
		rig.Location{Network: "198.18.0.0/24", Country: "BR", Lat: -23.5, Lon: -46.6},
		rig.Location{Network: "129.187.0.0/24", Country: "DE", Lat: 48.1, Lon: 11.6},
		rig.Location{Network: "128.135.0.0/24", Country: "US", Lat: 41.8, Lon: -87.6},
		rig.Location{Network: "129.78.0.0/24", Country: "AU", Lat: -33.9, Lon: 151.2})))
	rig.Check(w.t, err)
	rig.Check(w.t, writer.Close())
	return packed.Bytes()
}

const parentZone = `$TTL 60
@ SOA parent hostmaster 1 1h 10m 2w 1
@ NS parent
parent A ` + parentIP + `
ca A ` + webIP + `
s3 A ` + webIP + `
dbip A ` + webIP + "\n"

const parentCorefile = `example.org {
	bind ` + parentIP + `
	file zone
	%s
}`

const unboundConfig = `server:
	interface: 127.0.0.1
	interface: ` + resolverIP + `
	access-control: 0.0.0.0/0 allow
	incoming-num-tcp: 100
	module-config: "subnetcache validator iterator"
	send-client-subnet: 0.0.0.0/0
	send-client-subnet: ::/0
	client-subnet-always-forward: yes
	%s
	trust-anchor-signaling: no
	local-zone: "." refuse
	local-zone: "example.org" transparent
` + rig.UnboundInForeground + `
stub-zone:
	name: "."
	stub-addr: ` + parentIP + `
stub-zone:
	name: "example.org"
	stub-addr: ` + parentIP + "\n"

// publish gives the parent zone these further records, and has the resolver forget all that it knew.
func (w *world) publish(records string) {
	if w.parent != nil {
		w.parent.Kill()
		w.resolver.Kill()
	}
	start := func(program string, args ...string) *rig.Process {
		cmd := exec.Command(program, args...)
		cmd.Dir = w.dir
		return rig.Start(w.t, cmd)
	}
	signing, anchor := "dnssec {\nkey file parent\n}", fmt.Sprintf("trust-anchor: %q", strings.Join(strings.Fields(w.parentKey.DS()), " "))
	if w.unsigned {
		signing, anchor = "", ""
	}
	for name, text := range map[string]string{
		"zone": parentZone + records, "Corefile": fmt.Sprintf(parentCorefile, signing), "unbound.conf": fmt.Sprintf(unboundConfig, anchor) + w.otherZones,
		"parent.key": w.parentKey.String() + "\n", "parent.private": w.parentKey.Private(),
	} {
		rig.WriteFile(w.t, filepath.Join(w.dir, name), text)
	}
	w.parent = start(rig.Binary(w.t, "coredns"))
	w.resolver = start(rig.Program(w.t, "unbound", "apt-get install unbound"), "-d", "-c", "unbound.conf")
	w.parent.WaitLog("CoreDNS-")
	w.resolver.WaitLog("start of service")
}

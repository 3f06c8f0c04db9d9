package main

import (
	"fmt"
	"net/http"
	"path/filepath"
	"time"

	"github.com/geoedge/geoedge/test/rig"
)

const (
	mediaName   = "media.example.org"
	purgeSecret = "a secret for the soak alone"

	maxTTL = 10 * time.Second

	healthInterval = time.Second
	healthTimeout  = time.Second
	healthFails    = 2
	ttl            = 2 * time.Second

	// failoverWindow is the manual's: the probes that must fail, then the resolver's TTL, which it counts in whole seconds.
	failoverWindow = healthFails*healthInterval + healthTimeout + ttl + time.Second
)

var (
	subnets   = []string{"11.0.0.0/24", "12.0.0.0/24", "13.0.0.0/24"}
	positions = []rig.Location{{Lat: 50.11, Lon: 8.68}, {Lat: 39.02, Lon: -77.47}, {Lat: 1.35, Lon: 103.82}}
)

// cdn is the system under test. Its first edge and name server are never killed, so that a leak adds up in them.
type cdn struct {
	t        rig.T
	bucket   *rig.Bucket
	library  *library
	outages  outages
	tally    tally
	port     int
	site     string
	edges    []*rig.Edge
	browsers map[string]*http.Client // by edge address

	corefile    string
	database    string
	shift       int // the database places subnet i beside edge i+shift
	nameServers []*rig.CoreDNS
	metrics     []string // each name server's metrics address
	resolver    *rig.Unbound
}

func startCDN(t rig.T) *cdn {
	c := &cdn{t: t, bucket: rig.StartBucket(t), port: rig.Port(t), browsers: map[string]*http.Client{}}
	c.library = newLibrary(c.bucket)
	ca := rig.NewCA(t)
	c.startEdges(ca)
	c.startNameServers(ca)

	c.resolver = rig.NewUnbound(t)
	c.resolver.SubnetCache = true
	// Unbound's own defaults, with which it leaves a dead name server quickly.
	c.resolver.Options = []string{"infra-cache-min-rtt: 50", "unknown-server-time-limit: 376"}
	c.resolver.Stub(mediaName, c.nameServers[0].Addr(), c.nameServers[1].Addr())
	c.resolver.Start()
	return c
}

func edgeIP(i int) string { return fmt.Sprintf("127.0.3.%d", i+1) }

func (c *cdn) startEdges(ca *rig.CA) {
	certificate, key := ca.Issue(mediaName)
	c.site = fmt.Sprintf(`%[1]s:{$PORT} {
	tls %[2]q %[3]q
	media_cache %[4]s {
		min_free 0
		memory 2MiB
		max_ttl %[9]v
		purge_secret %[5]q
		peers https://%[6]s:{$PORT} https://%[7]s:{$PORT} https://%[8]s:{$PORT}
	}
}`, mediaName, certificate, key, c.bucket.URL, purgeSecret, edgeIP(0), edgeIP(1), edgeIP(2), maxTTL)

	for i := range positions {
		edge := rig.NewEdge(c.t, edgeIP(i), c.port)
		edge.Env = []string{"SSL_CERT_FILE=" + ca.File}
		edge.Start(c.site)
		c.edges = append(c.edges, edge)
		c.browsers[edge.IP] = rig.Client(c.t, edge.IP, ca.Roots)
		for _, o := range c.library.lasting {
			rig.Get(c.t, c.browsers[edge.IP], c.url(o.key))
		}
	}
}

func (c *cdn) startNameServers(ca *rig.CA) {
	c.database = filepath.Join(c.t.TempDir(), "city.mmdb")
	c.writeDatabase()

	var edges string
	for i, at := range positions {
		edges += fmt.Sprintf("edge e%d %g %g %s\n", i, at.Lat, at.Lon, edgeIP(i))
	}
	c.corefile = fmt.Sprintf(`%s {
	bind {$IP}
	prometheus {$METRICS}
	geoedge {
		%s
		database %q
		ttl %v
		health %s
		health_ca %q
		health_interval %v
		health_timeout %v
		health_fails %d
		nameserver ns1.example.org
		nameserver ns2.example.org
	}
}`, mediaName, edges, c.database, ttl, c.url("_media_cache/health"), ca.File, healthInterval, healthTimeout, healthFails)

	for range 2 {
		server, metrics := rig.NewCoreDNS(c.t), rig.Addr("127.0.0.1", rig.Port(c.t))
		server.Env = []string{"METRICS=" + metrics}
		server.Start(c.corefile)
		c.nameServers, c.metrics = append(c.nameServers, server), append(c.metrics, metrics)
	}
}

func (c *cdn) writeDatabase() {
	networks := make([]rig.Location, len(subnets))
	for i, subnet := range subnets {
		networks[i] = positions[c.nearestEdge(i)]
		networks[i].Network = subnet
	}
	rig.WriteFile(c.t, c.database, rig.CityDatabase(c.t, networks...))
}

func (c *cdn) nearestEdge(subnet int) int { return (subnet + c.shift) % len(positions) }

func (c *cdn) url(key string) string { return fmt.Sprintf("https://%s:%d/%s", mediaName, c.port, key) }

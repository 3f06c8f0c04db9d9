package main

import (
	"crypto/rand"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/test/rig"
)

const mediaName = "media.example.org"

const listenerWrappers = "servers {\nlistener_wrappers {\nmedia_cache_batch\ntls\n}\n}"

type edge struct {
	*rig.Edge
	id, city, position string
}

// cdn is everything that the demo runs.
type cdn struct {
	t            rig.T
	ca           *rig.CA
	bucket       *rig.Bucket
	objects      []object
	port         int
	caddyfile    string
	secret       string
	reportSecret string
	statusPage   string
	edges        []edge
	nameServer   *rig.CoreDNS
	builtin      bool // whether the built-in database locates clients, so that the answers are known
}

func startCDN(t rig.T, databases []string) *cdn {
	c := &cdn{t: t, ca: rig.NewCA(t), port: rig.Port(t), secret: rand.Text(), reportSecret: rand.Text(), builtin: len(databases) == 0}
	heading("Starting a CDN on loopback")
	c.startBucket()
	c.startEdges()
	c.startNameServer(databases)
	return c
}

func (c *cdn) startBucket() {
	c.bucket, c.objects = rig.StartBucket(c.t), sampleMedia(c.t)
	for _, o := range c.objects {
		c.bucket.Put(o.key, o.contentType, o.body)
	}
	say("S3 bucket        %s, with %d objects", c.bucket.URL, len(c.objects))
}

func (c *cdn) startEdges() {
	certificate, key := c.ca.Issue(mediaName)
	c.caddyfile = fmt.Sprintf(`%s:{$PORT} {
	tls %q %q
	media_cache %s {
		served_by {env.EDGE_ID}
		min_free 0
		purge_secret {env.PURGE_SECRET}
		report_secret {env.REPORT_SECRET}
		traffic_limit 10GB
		peers https://127.0.0.11:{$PORT} https://127.0.0.12:{$PORT} https://127.0.0.13:{$PORT}
	}
}`, mediaName, certificate, key, c.bucket.URL)

	c.edges = []edge{
		{id: "fra", city: "Frankfurt", position: "50.11 8.68"},
		{id: "ash", city: "Ashburn", position: "39.02 -77.47"},
		{id: "sin", city: "Singapore", position: "1.35 103.82"},
	}
	for i := range c.edges {
		e := &c.edges[i]
		e.Edge = rig.NewEdge(c.t, fmt.Sprintf("127.0.0.%d", 11+i), c.port)
		e.Env = []string{"EDGE_ID=" + e.id, "PURGE_SECRET=" + c.secret, "REPORT_SECRET=" + c.reportSecret, "SSL_CERT_FILE=" + c.ca.File}
		e.Global = listenerWrappers
		e.Start(c.caddyfile)
		say("edge %s         %s, playing %s", e.id, e.Addr(), e.city)
	}
}

func (c *cdn) startNameServer(databases []string) {
	var options strings.Builder
	for _, e := range c.edges {
		fmt.Fprintf(&options, "\t\tedge %s %s %s\n", e.id, e.position, e.IP)
	}
	if !c.builtin {
		fmt.Fprintf(&options, "\t\tdatabase %s\n", c.databaseArguments(databases))
	}
	status := rig.Addr("127.0.0.1", rig.Port(c.t))
	c.statusPage = "http://" + status + "/"
	secretFile := rig.WriteFile(c.t, filepath.Join(c.t.TempDir(), "report.secret"), c.reportSecret)
	c.nameServer = rig.StartCoreDNS(c.t, fmt.Sprintf(`%s {
	bind {$IP}
	geoedge {
%s		health %s
		health_ca %q
		health_interval 1s
		health_timeout 1s
		reports %q
		measure observe
		nameserver ns1.example.org
		whoami
		status %s
	}
}`, mediaName, &options, c.url("_media_cache/health"), c.ca.File, secretFile, status))
	say("CoreDNS          %s, for %s", c.nameServer.Addr(), mediaName)
	say("status page      %s", c.statusPage)
}

// databaseArguments makes paths absolute, since CoreDNS runs in a folder of its own.
func (c *cdn) databaseArguments(databases []string) string {
	arguments := make([]string, len(databases))
	for i, database := range databases {
		if database != "builtin" {
			var err error
			database, err = filepath.Abs(database)
			rig.Check(c.t, err)
		}
		arguments[i] = `"` + database + `"`
	}
	return strings.Join(arguments, " ")
}

func (c *cdn) url(key string) string {
	return fmt.Sprintf("https://%s:%d/%s", mediaName, c.port, key)
}

// resolve asks the name server on behalf of a client, and returns the edges that it names.
func (c *cdn) resolve(subnet string) ([]edge, *dns.Msg) {
	reply := c.nameServer.Ask(mediaName, dns.TypeA, subnet)
	var named []edge
	for _, address := range rig.Addresses(reply) {
		for _, e := range c.edges {
			if e.IP == address {
				named = append(named, e)
			}
		}
	}
	if len(named) == 0 || rig.Subnet(reply) == nil {
		c.t.Fatalf("the reply for %s lacks an edge or the subnet:\n%s", subnet, reply)
	}
	return named, reply
}

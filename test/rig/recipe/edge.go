package recipe

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/geoedge/geoedge/test/rig"
	"github.com/geoedge/geoedge/test/rig/pebble"
)

// The edges' purge_secret, and the secret of their storage.
const (
	PurgeSecret       = "a-purge-secret-for-the-tests"
	CertificateSecret = "a-secret-that-only-the-edges-of-the-tests-know"
)

const globalOptions = "\n{\n"

// Edges is Caddyfile.example, turned to a loopback CA, resolver and bucket. Change it before Start if need be.
type Edges struct {
	Caddyfile string
	Bucket    *rig.Bucket

	t    *testing.T
	ca   *pebble.CA
	port int
}

// Edges prepares edges that write their challenges to servers, and look up names at resolver.
func (z *Zones) Edges(ca *pebble.CA, resolver string, servers ...string) *Edges {
	z.t.Helper()
	e := &Edges{t: z.t, ca: ca, port: z.EdgePort, Bucket: rig.StartBucket(z.t)}
	e.Caddyfile = rig.Localize(z.t, File(z.t, "Caddyfile.example"),
		"servers 192.0.2.53 198.51.100.53", "servers "+strings.Join(servers, " "),
		"propagation_timeout -1", "propagation_timeout -1\nresolvers "+resolver,
		"https://s3.example.net/my-bucket", e.Bucket.URL)
	for _, ip := range EdgeIPs {
		e.Edit("https://"+ip, "https://"+rig.Addr(ip, e.port))
	}
	// Without an email, two first orders can race over the new account, and one then waits a minute.
	e.AddGlobal("email hostmaster@example.org", "persist_config off", "acme_ca "+ca.Directory, "acme_ca_root "+ca.APIRoot)
	return e
}

// AddGlobal adds global options.
func (e *Edges) AddGlobal(options ...string) {
	e.t.Helper()
	e.Edit(globalOptions, globalOptions+strings.Join(options, "\n")+"\n")
}

// Edit changes the Caddyfile as rig.Localize does.
func (e *Edges) Edit(pairs ...string) {
	e.t.Helper()
	e.Caddyfile = rig.Localize(e.t, e.Caddyfile, pairs...)
}

// WithoutSharing has each edge order its own certificates.
func (e *Edges) WithoutSharing() {
	e.Caddyfile = regexp.MustCompile(`(?m)^\s*(storage geoedge|certificates.geoedge.invalid) \{(?s:.*?)\n\s*\}$`).ReplaceAllString(e.Caddyfile, "")
}

// Start starts one more edge, which at once gets its certificates.
func (e *Edges) Start(ip string) *rig.Edge {
	e.t.Helper()
	edge := e.New(ip)
	e.StartOn(edge)
	return edge
}

// New prepares an edge for StartOn.
func (e *Edges) New(ip string) *rig.Edge {
	e.t.Helper()
	edge := rig.NewEdge(e.t, ip, e.port)
	edge.Env = []string{"TSIG_SECRET=" + Secret, "PURGE_SECRET=" + PurgeSecret, "CERTIFICATE_SECRET=" + CertificateSecret, "SSL_CERT_FILE=" + e.ca.Root}
	return edge
}

// StartOn starts an edge that is new or has stopped.
func (e *Edges) StartOn(edge *rig.Edge) {
	e.t.Helper()
	edge.StartFile("Caddyfile", e.CaddyfileOf(edge))
}

// CaddyfileOf returns the file as one edge gets it.
func (e *Edges) CaddyfileOf(edge *rig.Edge) string {
	e.t.Helper()
	return rig.Localize(e.t, e.Caddyfile, globalOptions, globalOptions+edge.LoopbackOptions())
}

// URL returns the public URL of a path.
func (e *Edges) URL(path string) string { return fmt.Sprintf("https://%s:%d%s", Name, e.port, path) }

// OrderFailed is what Caddy logs when an attempt to get a certificate fails.
const OrderFailed = "could not get certificate from issuer"

// Certificate waits until an edge presents a certificate for name that leads to the CA's root.
// It has to come at the first attempt.
func (e *Edges) Certificate(edge *rig.Edge, name string) *x509.Certificate {
	e.t.Helper()
	var leaf *x509.Certificate
	rig.Eventually(e.t, edge.IP+" has a certificate for "+name, func() bool {
		if strings.Contains(edge.Log(), OrderFailed) {
			e.t.Fatalf("the order of %s failed", edge.IP)
		}
		conn, err := tls.Dial("tcp", edge.Addr(), &tls.Config{ServerName: name, RootCAs: e.ca.Roots})
		if err != nil {
			return false
		}
		defer conn.Close()
		leaf = conn.ConnectionState().PeerCertificates[0]
		return true
	})
	return leaf
}

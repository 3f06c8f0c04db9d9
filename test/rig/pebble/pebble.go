// Package pebble runs Pebble, Let's Encrypt's test CA, inside the test process.
package pebble

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/letsencrypt/pebble/v2/ca"
	"github.com/letsencrypt/pebble/v2/core"
	"github.com/letsencrypt/pebble/v2/db"
	"github.com/letsencrypt/pebble/v2/va"
	"github.com/letsencrypt/pebble/v2/wfe"

	"github.com/geoedge/geoedge/test/rig"
)

// CA is an ACME server that checks DNS challenges in earnest.
type CA struct {
	Directory string // the ACME directory's URL
	APIRoot   string // a PEM file with the root of the API's own TLS
	Root      string // a PEM file with the root of the certificates that it issues
	Roots     *x509.CertPool

	api          http.Handler
	store        *db.MemoryStore
	nextLifetime atomic.Int64
	hold         sync.RWMutex
	challenges   atomic.Int32
	issued       atomic.Int32
	orders       atomic.Int32
}

// Start starts a CA that looks up challenges at resolver, a loopback IP:PORT.
func Start(t *testing.T, resolver string) *CA {
	t.Helper()
	if !strings.HasPrefix(resolver, "127.") {
		t.Fatalf("the CA's resolver %q is not on loopback", resolver)
	}
	// Pebble has no other switches for its random delays, rejections and short cuts. t.Setenv would bar parallel tests.
	for name, value := range map[string]string{"PEBBLE_VA_NOSLEEP": "1", "PEBBLE_WFE_NONCEREJECT": "0", "PEBBLE_AUTHZREUSE": "0"} {
		rig.Check(t, os.Setenv(name, value))
	}
	quiet, store := log.New(io.Discard, "", 0), db.NewMemoryStore()
	issuer := ca.New(quiet, store, "", "ecdsa", 0, 1, map[string]ca.Profile{"default": {}})
	validator := va.New(quiet, rig.Port(t), rig.Port(t), false, resolver, store)
	frontEnd := wfe.New(quiet, store, validator, issuer, []string{"ca.example.net"}, false, false, 1, 1)

	root := issuer.GetRootCert(0)
	c := &CA{api: frontEnd.Handler(), store: store, Roots: x509.NewCertPool()}
	c.Roots.AddCert(root.Cert)
	c.Root = rig.WriteFile(t, filepath.Join(t.TempDir(), "root.pem"), string(root.PEM()))
	c.listen(t)
	return c
}

func (c *CA) listen(t *testing.T) {
	t.Helper()
	authority := rig.NewCA(t)
	certificate, err := tls.LoadX509KeyPair(authority.Issue("127.0.0.1"))
	rig.Check(t, err)
	server := httptest.NewUnstartedServer(http.HandlerFunc(c.serve))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	server.StartTLS()
	t.Cleanup(server.Close)
	c.Directory, c.APIRoot = server.URL+wfe.DirectoryPath, authority.File
}

func (c *CA) serve(w http.ResponseWriter, r *http.Request) {
	switch {
	case strings.HasPrefix(r.URL.Path, "/chalZ/"):
		c.challenges.Add(1)
		c.hold.RLock()
		defer c.hold.RUnlock()
	case r.URL.Path == "/order-plz":
		c.orders.Add(1)
	case strings.HasPrefix(r.URL.Path, "/finalize-order/"):
		c.issued.Add(1)
		c.shorten(c.store.GetOrderByID(path.Base(r.URL.Path)))
	}
	c.api.ServeHTTP(w, r)
}

// ShortenNext makes the next certificate last only so long.
func (c *CA) ShortenNext(lifetime time.Duration) { c.nextLifetime.Store(int64(lifetime)) }

func (c *CA) shorten(order *core.Order) {
	lifetime := time.Duration(c.nextLifetime.Swap(0))
	if lifetime > 0 && order != nil {
		order.Lock()
		defer order.Unlock()
		order.NotAfter = time.Now().Add(lifetime).Format(time.RFC3339)
	}
}

// Hold makes clients that have set up a challenge wait for its check, until release is called.
func (c *CA) Hold(t *testing.T) (release func()) {
	c.hold.Lock()
	release = sync.OnceFunc(c.hold.Unlock)
	t.Cleanup(release)
	return release
}

// Challenges counts the challenges that clients have asked to have checked.
func (c *CA) Challenges() int { return int(c.challenges.Load()) }

// Orders counts the orders that clients have placed, whatever became of them.
func (c *CA) Orders() int { return int(c.orders.Load()) }

// Issued counts the certificates that clients have asked for after passing their challenges.
func (c *CA) Issued() int { return int(c.issued.Load()) }

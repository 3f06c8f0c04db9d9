package certshare

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"math/big"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddyserver/certmagic"
	"go.uber.org/zap"
)

const (
	secret = "0123456789abcdef0123456789abcdef"
	name   = "*.media.example.org"
	issuer = "ca.example.net-directory"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newEdge(t *testing.T, secret string) *Storage {
	t.Helper()
	identity, err := NewIdentity(secret)
	must(t, err)
	return &Storage{Storage: &certmagic.FileStorage{Path: t.TempDir()}, Identity: identity, Claims: NewClaims(), Log: zap.NewNop()}
}

func listen(t *testing.T, identity *Identity, h http.Handler) Peer {
	server := httptest.NewUnstartedServer(h)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{identity.Certificate}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return Peer(server.URL)
}

// issue makes a certificate that lasts 90 days.
func issue(t *testing.T, name string, age time.Duration) bundle {
	t.Helper()
	public, private, err := ed25519.GenerateKey(rand.Reader)
	must(t, err)
	from := time.Now().Add(-age)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), DNSNames: []string{name}, NotBefore: from, NotAfter: from.AddDate(0, 0, 90)}
	certificate, err := x509.CreateCertificate(nil, template, template, public, private)
	must(t, err)
	key, err := certmagic.PEMEncodePrivateKey(private)
	must(t, err)
	return bundle{issuer, key, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), []byte(`{"issuer_data": {"ca": "x", "url": "kept"}}`)}
}

func TestOneEdgeAtATimeHasTheLock(t *testing.T) {
	var edges []*Storage
	var peers []Peer
	for range 7 {
		edge := newEdge(t, secret)
		edges, peers = append(edges, edge), append(peers, listen(t, edge.Identity, edge))
	}
	var holders, orders atomic.Int32
	var running sync.WaitGroup
	fresh := issue(t, name, 0)
	for _, edge := range edges {
		edge.Peers = peers
		running.Go(func() {
			ctx := t.Context()
			err := edge.Lock(ctx, issueLock+name)
			if holders.Add(1) > 1 {
				t.Error("two edges hold the lock")
			}
			if len(bundlesOf(ctx, edge, name)) == 0 {
				orders.Add(1)
				_, orderErr := adopt(ctx, edge, name, fresh)
				err = errors.Join(err, orderErr)
			}
			holders.Add(-1)
			if err := errors.Join(err, edge.Unlock(ctx, issueLock+name)); err != nil {
				t.Error(err)
			}
		})
	}
	running.Wait()
	if orders.Load() != 1 {
		t.Errorf("%d edges found no certificate, want 1", orders.Load())
	}
}

func TestAWaitThatIsCancelledLeavesNoClaim(t *testing.T) {
	holder, waiter := newEdge(t, secret), newEdge(t, secret)
	must(t, holder.Lock(t.Context(), issueLock+name))
	ctx, cancel := context.WithCancel(t.Context())
	waiter.Peers = []Peer{listen(t, holder.Identity, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		holder.ServeHTTP(w, r)
		cancel()
	}))}
	if err := waiter.Lock(ctx, issueLock+name); !errors.Is(err, context.Canceled) || waiter.Claims.has(name) {
		t.Errorf("got %v, and the claim is %v", err, waiter.Claims.has(name))
	}
	must(t, holder.Unlock(t.Context(), issueLock+name))
}

func TestOnlyASoundNewerCertificateIsTaken(t *testing.T) {
	const day = 24 * time.Hour
	mismatched := issue(t, name, 0)
	mismatched.Key = issue(t, name, 0).Key
	own := issue(t, name, 95*day)
	for what, c := range map[string]struct {
		offered bundle
		taken   bool
	}{
		"newer": {issue(t, name, 0), true}, "the same": {own, false}, "newer but expired": {issue(t, name, 91*day), false},
		"of another name": {issue(t, "example.net", 0), false}, "with another key": {mismatched, false},
	} {
		edge := newEdge(t, secret)
		must(t, edge.Store(t.Context(), keys.SiteCert(issuer, name), own.Certificate))
		if taken, _ := adopt(t.Context(), edge, name, c.offered); taken != c.taken {
			t.Errorf("%s: taken is %v", what, taken)
		}
	}

	edge, newer := newEdge(t, secret), issue(t, name, day)
	for i, b := range []bundle{newer, issue(t, name, 2*day)} {
		if taken, err := adopt(t.Context(), edge, name, b); err != nil || taken != (i == 0) {
			t.Errorf("certificate %d: taken is %v, %v", i, taken, err)
		}
	}
	if metadata := string(bundlesOf(t.Context(), edge, name)[0].Metadata); strings.Contains(metadata, `"ca"`) || !strings.Contains(metadata, "kept") {
		t.Errorf("the metadata is %s", metadata)
	}
	// CertMagic takes away the key of a revoked certificate, which must not come back.
	must(t, edge.Delete(t.Context(), keys.SitePrivateKey(issuer, name)))
	if taken, _ := adopt(t.Context(), edge, name, newer); taken {
		t.Error("a revoked certificate came back")
	}
}

func TestAnImpostorIsToldNothing(t *testing.T) {
	edge, impostor := newEdge(t, secret), newEdge(t, strings.ToUpper(secret))
	peer := listen(t, impostor.Identity, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("it was sent the token") }))
	if _, err := edge.ask(t.Context(), peer, name); err == nil || err.Error() != "it has another secret" {
		t.Errorf("got %v", err)
	}
}

func TestKeysGoOnlyToTheTokenOverTheEdgesOwnTLS(t *testing.T) {
	edge := newEdge(t, secret)
	_, err := adopt(t.Context(), edge, name, issue(t, name, 0))
	must(t, err)
	for _, c := range []struct {
		site, authorization string
		want                bool
	}{
		{"https://" + Site, authorizationFor(secret), true},
		{"http://" + Site, authorizationFor(secret), false},
		{"https://media.example.org", authorizationFor(secret), false},
		{"https://" + Site, authorizationFor("another"), false},
		{"https://" + Site, "Bearer " + secret, false},
	} {
		r, w := httptest.NewRequest(http.MethodGet, c.site+route+"?name="+name, nil), httptest.NewRecorder()
		r.Header.Set("Authorization", c.authorization)
		edge.ServeHTTP(w, r)
		if got := strings.Contains(w.Body.String(), `"key"`); got != c.want {
			t.Errorf("%+v got %d %.40s", c, w.Code, w.Body)
		}
	}
}

func TestPeersAreAddressesOrHTTPSURLs(t *testing.T) {
	for text, want := range map[string]Peer{
		"192.0.2.1": "https://192.0.2.1:443", "2001:db8::1": "https://[2001:db8::1]:443", "https://edge.example.net:8443/": "https://edge.example.net:8443",
		"http://192.0.2.1": "", "https://192.0.2.1/path": "", "https://2001:db8::1": "",
	} {
		if got, err := ParsePeer(text); got != want || (err == nil) != (want != "") {
			t.Errorf("%s is %q, %v; want %q", text, got, err, want)
		}
	}
}

func FuzzParsePeer(f *testing.F) {
	for _, text := range []string{"https://192.0.2.1", "https://[2001:db8::1]:8443/", "http://192.0.2.1", "https://a@b", "https://2001:db8::1"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		peer, err := ParsePeer(text)
		if host, secure := strings.CutPrefix(string(peer), "https://"); err == nil && (!secure || strings.ContainsAny(host, "/?#@")) {
			t.Errorf("%q gave %q", text, peer)
		}
	})
}

package cache_test

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/quic-go/quic-go/http3"

	"github.com/geoedge/geoedge/test/rig"
)

func TestEveryProtocol(t *testing.T) {
	t.Parallel()
	o, ca := startOrigin(t), rig.NewCA(t)
	cert, key := ca.Issue("127.0.0.1")
	s := newSite(t, fmt.Sprintf("https://127.0.0.1:{$PORT} {\ntls %s %s\nmedia_cache %s {\nmin_free 0\n}\n}", cert, key, o.URL))
	s.Start(s.config)
	h1 := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: ca.Roots}}
	h3 := &http3.Transport{TLSClientConfig: &tls.Config{RootCAs: ca.Roots}, Dial: dialQUICFromLoopback(t)}
	t.Cleanup(h1.CloseIdleConnections)
	t.Cleanup(func() { _ = h3.Close() })
	for proto, client := range map[string]*http.Client{
		"HTTP/1.1": {Transport: h1, Timeout: rig.Patience},
		"HTTP/2.0": rig.Client(t, s.IP, ca.Roots),
		"HTTP/3.0": {Transport: h3, Timeout: rig.Patience},
	} {
		path := "/" + proto
		url, body := "https://"+s.Addr()+path, o.put(path, 1, 2*mib)
		get := func(headers ...string) reply { return reply{rig.Get(t, client, url, headers...), t} }

		release := o.hold()
		v := watch(t, client, url)
		release(true)
		v.getsBrokenPrefixOf(body)

		get("Range", "bytes=-1000").is(206, "MISS", body[len(body)-1000:])
		get().is(200, "MISS", body)
		for range 3 {
			if r := get().is(200, "HIT", body); r.Proto != proto {
				t.Errorf("spoke %s, want %s", r.Proto, proto)
			}
		}
		get("If-None-Match", `"1"`).is(304, "HIT", nil).has("Etag", `"1"`, "Content-Type", "")
		head, err := rig.Fetch(client, http.MethodHead, url)
		rig.Check(t, err)
		reply{head, t}.is(200, "HIT", nil).has("Content-Length", fmt.Sprint(len(body)))
	}
}

func TestOriginCertificateIsVerified(t *testing.T) {
	t.Parallel()
	o, ca := &origin{objects: map[string]object{}}, rig.NewCA(t)
	pair, err := tls.LoadX509KeyPair(ca.Issue("s3.example.net"))
	rig.Check(t, err)
	server := httptest.NewUnstartedServer(o)
	server.TLS, server.EnableHTTP2 = &tls.Config{Certificates: []tls.Certificate{pair}}, true
	server.StartTLS()
	t.Cleanup(server.Close)
	o.put("/a", 1, mib)

	s := startSite(t, server.URL+"/bucket", "origin_host s3.example.net")
	s.get("/a").fails(502)
	s.WaitLog("certificate")
	for i, versions := range []string{"", "versions 2"} {
		s.config = siteBlock(server.URL+"/bucket", "origin_host s3.example.net\ntransport http {\ntls_trust_pool file "+ca.File+"\n"+versions+"\n}")
		s.restart()
		path := fmt.Sprint("/", i)
		body := o.put(path, 1, mib)
		s.get(path).is(200, "MISS", body)
		if r := o.seen()[i]; r.ProtoMajor != i+1 || r.TLS.ServerName != "s3.example.net" {
			t.Errorf("with %q, the origin was asked over %s for %q", versions, r.Proto, r.TLS.ServerName)
		}
	}
}

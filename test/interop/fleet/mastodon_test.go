package fleet

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/miekg/dns"
	"golang.org/x/net/websocket"

	"github.com/geoedge/geoedge/test/rig"
)

const (
	social     = "social.example.org"
	socialAddr = webIP + ":8443"
)

const adminFile = `sites:
  - name: media.example.org
    origin: https://s3.example.org/media
    health_object: /health.txt
  - name: social.example.org
    proxy: https://` + socialAddr + `
    cache: ["/packs/*"]
    health_object: /health
acme_ca: https://ca.example.org/dir
servers:
  - {id: fra, at: Frankfurt, addresses: [192.0.2.1, "2001:db8:1::1"], nameserver: ns1.example.org, shield: true}
  - {id: ash, at: "39.02, -77.47", addresses: [198.51.100.1], nameserver: ns2.example.org}
  - {id: sin, at: Singapore, addresses: [203.0.113.1]}
` + quickProbes

// socialServer stands in for Mastodon: it has sessions, uploads to the bucket, a stream and assets.
type socialServer struct {
	*httptest.Server
	bucket       *rig.Bucket
	assetFetches atomic.Int64
	posts        chan string
}

func startSocialServer(w *world) *socialServer {
	s := &socialServer{bucket: w.bucket, posts: make(chan string, 2)}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /health", func(out http.ResponseWriter, _ *http.Request) { fmt.Fprint(out, "OK") })
	routes.HandleFunc("POST "+social+"/auth/sign_in", func(out http.ResponseWriter, r *http.Request) {
		http.SetCookie(out, &http.Cookie{Name: "session", Value: r.FormValue("user"), Path: "/", Secure: true})
		http.Redirect(out, r, r.Header.Get("X-Forwarded-Proto")+"://"+r.Host+"/home", http.StatusFound)
	})
	routes.Handle("GET "+social+"/home", signedIn(func(out http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(out, "%s from %s through %s", r.Header.Get("Cookie"), r.Header.Get("X-Forwarded-For"), strings.Split(r.RemoteAddr, ":")[0])
	}))
	routes.Handle("POST "+social+"/api/v2/media", signedIn(s.upload))
	routes.Handle("GET "+social+"/api/v1/streaming", signedIn(websocket.Handler(s.stream).ServeHTTP))
	routes.HandleFunc("GET "+social+"/packs/", func(out http.ResponseWriter, _ *http.Request) {
		s.assetFetches.Add(1)
		out.Header().Set("Cache-Control", "public, max-age=2419200, must-revalidate")
		fmt.Fprint(out, "script")
	})

	certificate, err := tls.LoadX509KeyPair(w.ca.Issue(social))
	rig.Check(w.t, err)
	listener, err := net.Listen("tcp", socialAddr)
	rig.Check(w.t, err)
	s.Server = &httptest.Server{Listener: listener, Config: &http.Server{Handler: routes}, TLS: &tls.Config{Certificates: []tls.Certificate{certificate}}}
	s.StartTLS()
	w.t.Cleanup(s.Close)
	w.t.Cleanup(func() { close(s.posts) })
	return s
}

func signedIn(next http.HandlerFunc) http.HandlerFunc {
	return func(out http.ResponseWriter, r *http.Request) {
		if _, err := r.Cookie("session"); err != nil {
			http.Error(out, "sign in", http.StatusUnauthorized)
			return
		}
		next(out, r)
	}
}

func (s *socialServer) upload(out http.ResponseWriter, r *http.Request) {
	video, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(out, err.Error(), http.StatusBadRequest)
		return
	}
	s.bucket.Put("video.mp4", "video/mp4", video)
	s.posts <- "https://" + name + "/video.mp4"
}

func (s *socialServer) stream(conn *websocket.Conn) {
	for post := range s.posts {
		if websocket.Message.Send(conn, post) != nil {
			return
		}
	}
}

// sentTo returns the edges that the validating resolver gives a subnet for a host.
func sentTo(host, subnet string) []string {
	query := rig.Question(host, dns.TypeA, subnet)
	query.RecursionDesired, query.AuthenticatedData = true, true
	reply, err := rig.Exchange(resolverIP+":53", query)
	if err != nil || !reply.AuthenticatedData {
		return nil
	}
	return rig.Addresses(reply)
}

func postTo(t *testing.T, client *http.Client, url, contentType string, body []byte) rig.Response {
	t.Helper()
	response, err := client.Post(url, contentType, bytes.NewReader(body))
	rig.Check(t, err)
	rig.Check(t, response.Body.Close())
	return rig.Response{Status: response.StatusCode, Header: response.Header}
}

func TestMastodonAdminMovesTheWholeServerIn(t *testing.T) {
	const sydney, sin = "129.78.0.0/24", "203.0.113.1"
	w := newWorld(t)
	server := startSocialServer(w)
	o := setUp(t, w, adminFile)
	for _, host := range []string{social, name} {
		rig.Eventually(t, "Sydney is sent to sin for "+host, func() bool { return slices.Equal(sentTo(host, sydney), []string{sin}) })
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(w.roots))
	browser := rig.Client(t, sin, roots)
	browser.Jar, _ = cookiejar.New(nil) // It never fails.

	signIn := postTo(t, browser, "https://"+social+"/auth/sign_in", "application/x-www-form-urlencoded", []byte("user=ana"))
	conn, err := tls.Dial("tcp", sin+":443", &tls.Config{RootCAs: roots, ServerName: social})
	rig.Check(t, err)
	defer conn.Close()
	viewer, _, _ := strings.Cut(conn.LocalAddr().String(), ":")
	if home := rig.Get(t, browser, signIn.Header.Get("Location")); string(home.Body) != "session=ana from "+viewer+" through "+sin {
		t.Errorf("after signing in, ana got %d %q", home.Status, home.Body)
	}
	if home := rig.Get(t, rig.Client(t, sin, roots), "https://"+social+"/home"); home.Status != http.StatusUnauthorized {
		t.Errorf("a stranger got %d %q", home.Status, home.Body)
	}

	config, err := websocket.NewConfig("wss://"+social+"/api/v1/streaming", "https://"+social)
	rig.Check(t, err)
	config.Header.Set("Cookie", "session=ana")
	stream, err := websocket.NewClient(config, conn)
	rig.Check(t, err)
	o.write(strings.Replace(adminFile, `"/packs/*"`, `"/packs/*", "/emoji/*"`, 1))
	o.deploy()
	if reloaded := rig.Get(t, rig.Client(t, sin, roots), "https://"+social+"/emoji/none.svg"); reloaded.CacheStatus() != "MISS" {
		t.Errorf("the edge has not reloaded: %v", reloaded.Header)
	}

	video := bytes.Repeat([]byte("frame"), 2<<20)
	if upload := postTo(t, browser, "https://"+social+"/api/v2/media", "video/mp4", video); upload.Status != http.StatusOK {
		t.Fatalf("the upload gave %d", upload.Status)
	}
	var videoURL string
	rig.Check(t, websocket.Message.Receive(stream, &videoURL))
	for url, content := range map[string][]byte{videoURL: video, "https://" + social + "/packs/app.js": []byte("script")} {
		first := rig.Get(t, browser, url)
		second := rig.Get(t, browser, url)
		if !bytes.Equal(first.Body, content) || !bytes.Equal(second.Body, content) || second.CacheStatus() != "HIT" {
			t.Errorf("%s gave %d, and then %d %v", url, first.Status, second.Status, second.Header)
		}
	}
	if fetches := server.assetFetches.Load(); fetches != 1 {
		t.Errorf("the asset was fetched %d times", fetches)
	}
	o.waitUntilSound(t)
}

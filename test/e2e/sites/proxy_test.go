package sites

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"golang.org/x/net/websocket"

	"github.com/geoedge/geoedge/test/rig"
)

const social = "social.example.net"

// startApplication starts a server that tells each request what it saw of it.
func startApplication(t *testing.T, ca *rig.CA, certified string) *httptest.Server {
	routes := http.NewServeMux()
	routes.Handle("/assets/stream", websocket.Handler(func(conn *websocket.Conn) { _, _ = io.Copy(conn, conn) }))
	routes.HandleFunc("/peer", func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RemoteAddr) })
	routes.HandleFunc("/address", func(w http.ResponseWriter, r *http.Request) {
		for _, name := range []string{"X-Forwarded-For", "X-Real-Ip", "X-Forwarded-Proto", "Forwarded", "Client-Ip"} {
			fmt.Fprint(w, r.Header.Values(name))
		}
	})
	routes.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		size, _ := io.Copy(io.Discard, r.Body)
		host, _, _ := strings.Cut(r.Host, ":")
		w.Header().Set("Cache-Control", "public, max-age=60")
		w.Header().Set("Set-Cookie", "session=new")
		fmt.Fprintf(w, "%s %s%s [%s%s] %d", r.Method, host, r.RequestURI, r.Header.Get("Cookie"), r.Header.Get("Authorization"), size)
	})
	certificate, err := tls.LoadX509KeyPair(ca.Issue(certified))
	rig.Check(t, err)
	a := httptest.NewUnstartedServer(routes)
	a.TLS, a.EnableHTTP2 = &tls.Config{Certificates: []tls.Certificate{certificate}, NextProtos: []string{"h2", "http/1.1"}}, true
	a.Config.ErrorLog = log.New(io.Discard, "", 0) // spare connections end in their handshakes
	a.StartTLS()
	t.Cleanup(a.Close)
	return a
}

// startProxy reaches the application by a name, which is the only one in its certificate.
func startProxy(t *testing.T, further string) (*edge, *httptest.Server) {
	ca := rig.NewCA(t)
	a := startApplication(t, ca, "localhost")
	return startEdge(t, ca, fmt.Sprintf("sites:\n  - name: %s\n    proxy: %s/\n%s", social, strings.Replace(a.URL, "127.0.0.1", "localhost", 1), further), ""), a
}

const cachedAssets = "    cache: [/assets/*]\n"

func (e *edge) send(method, path, body string, headers ...string) rig.Response {
	e.t.Helper()
	request, err := http.NewRequest(method, e.url(social, path), strings.NewReader(body))
	rig.Check(e.t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := e.client.Do(request)
	rig.Check(e.t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	rig.Check(e.t, err)
	return rig.Response{Status: response.StatusCode, Header: response.Header, Body: content}
}

func TestProxyPassesEverything(t *testing.T) {
	t.Parallel()
	e, _ := startProxy(t, "")
	for _, method := range []string{"GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "PROPFIND", "PURGE"} {
		want(t, e.send(method, "/@ana/a%2Fb?z=1&a=%20", "body", "Cookie", "session=ana", "Authorization", "Bearer ana"),
			200, method+" "+social+"/@ana/a%2Fb?z=1&a=%20 [session=anaBearer ana] 4", "Set-Cookie", "session=new", "X-Cache-Status", "")
	}
	want(t, e.get(social, "/address", "X-Forwarded-For", "192.0.2.9", "X-Real-IP", "192.0.2.9", "Forwarded", "for=192.0.2.9", "Client-IP", "192.0.2.9"),
		200, "[127.0.0.1][127.0.0.1][https][][]")

	first := e.get(social, "/peer")
	want(t, rig.Get(t, rig.Client(t, e.IP, e.ca.Roots), e.url(social, "/peer")), 200, string(first.Body))
}

func TestProxyCachesOnlyItsCachePaths(t *testing.T) {
	t.Parallel()
	e, _ := startProxy(t, cachedAssets)
	anonymous := "GET " + social + "/assets/a.js [] 0"
	want(t, e.get(social, "/assets/a.js", "Cookie", "session=ana"), 200, anonymous, "X-Cache-Status", "MISS", "Set-Cookie", "")
	want(t, e.get(social, "/assets/a.js", "Cookie", "session=bo"), 200, anonymous, "X-Cache-Status", "HIT", "Set-Cookie", "")
	want(t, e.send("POST", "/assets/a.js", "", "Cookie", "c"), 200, "POST "+social+"/assets/a.js [c] 0")
	for _, cookie := range []string{"ana", "bo"} {
		want(t, e.get(social, "/home", "Cookie", cookie), 200, "GET "+social+"/home ["+cookie+"] 0")
	}
	for _, path := range []string{"/assets/a.js", "/*"} {
		if got := e.send("PURGE", path, "", "Authorization", e.secret("purge.secret")); got.Status != 200 || !strings.HasPrefix(string(got.Body), "purged") {
			t.Errorf("purging %s gave %d %s", path, got.Status, got.Body)
		}
		want(t, e.get(social, "/assets/a.js"), 200, anonymous, "X-Cache-Status", "MISS")
	}
}

func TestProxyIsCountedOnce(t *testing.T) {
	t.Parallel()
	e, _ := startProxy(t, cachedAssets)
	asset := len(e.get(social, "/assets/a.js").Body)
	e.get(social, "/assets/a.js")
	page := len(e.get(social, "/invite/secret").Body) + len(e.send("POST", "/media", strings.Repeat("a", 5000)).Body)
	e.wantCounts(social, counts{Requests: 4, Hits: 1, ViewerBytes: 2*asset + page + 5000, OriginBytes: asset + page})
	if hot := e.report(social).Hot; len(hot) != 1 || hot[0].Path != "/assets/a.js" {
		t.Errorf("the hot files are %v", hot)
	}
}

func TestWebSocketIsCountedAndOutlivesAReload(t *testing.T) {
	t.Parallel()
	e, _ := startProxy(t, cachedAssets)
	config, err := websocket.NewConfig("wss://"+social+"/assets/stream", "https://"+social)
	rig.Check(t, err)
	conn, err := tls.DialWithDialer(&net.Dialer{Timeout: rig.Patience}, "tcp", e.Addr(), e.tlsConfig(social))
	rig.Check(t, err)
	defer conn.Close()
	socket, err := websocket.NewClient(config, conn)
	rig.Check(t, err)
	for _, message := range []string{"before", "after!"} {
		var echo string
		rig.Check(t, websocket.Message.Send(socket, message))
		rig.Check(t, websocket.Message.Receive(socket, &echo))
		if echo != message {
			t.Errorf("got %q for %q", echo, message)
		}
		rig.MustRun(t, e.Command("reload", "--config", "Caddyfile", "--force"))
	}
	const up, down = 6 + len("before"), 2 + len("before") // with the frames' headers
	e.wantCounts(social, counts{ViewerBytes: 2 * (up + down), OriginBytes: 2 * down})
}

func TestApplicationsOnOneServerStayApart(t *testing.T) {
	t.Parallel()
	ca := rig.NewCA(t)
	a := startApplication(t, ca, "*.example.net")
	e := startEdge(t, ca, fmt.Sprintf("sites:\n  - {name: a.example.net, proxy: %q, cache: /*}\n  - {name: b.example.net, proxy: %[1]q, cache: /*}\n", a.URL), "")
	for _, name := range []string{"a.example.net", "b.example.net"} {
		want(t, e.get(name, "/page"), 200, "GET "+name+"/page [] 0")
	}
}

func TestFailingApplicationTakesOnlyItsOwnSiteOutOfDNS(t *testing.T) {
	t.Parallel()
	e, a := startProxy(t, "  - {name: blog.example.org, folder: public}\n")
	e.publish(blog)
	want(t, e.get(social, "/_media_cache/health"), 200, "ok\n")
	a.CloseClientConnections()
	a.Close()
	want(t, e.get(social, "/stream?access_token=hunter2"), 502, "")
	rig.Eventually(t, "the site is unhealthy", func() bool { return strings.HasPrefix(e.health(social), "no origin reached") })
	e.wantCounts(social, counts{Requests: 1, Errors: 1})
	want(t, e.get(blog, "/_media_cache/health"), 200, "ok\n")
	if logged := e.Log(); !strings.Contains(logged, `"uri":"/stream"`) || strings.Contains(logged, "hunter2") {
		t.Errorf("the log should have the path without its query:\n%s", logged)
	}
}

package sites

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/quic-go/quic-go/http3"

	"github.com/geoedge/geoedge/test/rig"
)

const (
	blog      = "blog.example.org"
	blogFleet = "sites:\n  - name: blog.example.org\n    folder: public\n"
)

// publish switches a site to new files, given as paths and contents in turn.
func (e *edge) publish(name string, files ...string) {
	site := filepath.Join(e.Dir, "srv", name)
	rig.Check(e.t, os.MkdirAll(site, 0o755))
	version, err := os.MkdirTemp(site, "version")
	rig.Check(e.t, err)
	for i := 0; i < len(files); i += 2 {
		rig.WriteFile(e.t, filepath.Join(version, files[i]), files[i+1])
	}
	rig.Check(e.t, os.Symlink(version, filepath.Join(site, "next")))
	rig.Check(e.t, os.Rename(filepath.Join(site, "next"), filepath.Join(site, "current")))
}

func TestFolderServesPages(t *testing.T) {
	t.Parallel()
	e := startEdge(t, rig.NewCA(t), blogFleet, "")
	e.publish(blog, "index.html", "home", "post/index.html", "post", "bare/index.txt", "text", "404.html", "lost", "é 100%?.txt", "odd")
	want(t, e.get(blog, "/"), 200, "home", "Content-Type", "text/html; charset=utf-8", "Cache-Control", "no-cache", "X-Served-By", "fra")
	want(t, e.get(blog, "/post/", "Range", "bytes=1-2"), 206, "os")
	want(t, e.get(blog, "/"+url.PathEscape("é 100%?.txt")), 200, "odd")
	if got := e.get(blog, "/post?a=1"); got.Status != 308 || got.Header.Get("Location") != "/post/?a=1" {
		t.Errorf("a folder without its slash gave %d %v", got.Status, got.Header)
	}
	lost := e.get(blog, "/none")
	for _, path := range []string{"/none", "/bare/", "/index.html/more"} {
		want(t, e.get(blog, path, "If-None-Match", lost.Header.Get("Etag"), "Range", "bytes=0-1"), 404, "lost", "Cache-Control", "no-cache")
	}
	posted, err := rig.Fetch(e.client, http.MethodPost, e.url(blog, "/"))
	rig.Check(t, err)
	want(t, posted, 405, "")

	e.publish(blog, "index.html", "new home")
	want(t, e.get(blog, "/"), 200, "new home")
	want(t, e.get(blog, "/post/"), 404, "")
}

func TestFolderHidesDotFiles(t *testing.T) {
	t.Parallel()
	e := startEdge(t, rig.NewCA(t), blogFleet+"    caddy: file_server /.git/* browse\n", "")
	e.publish(blog, "404.html", "lost", ".env", "x", ".git/config", "x", "a/.htpasswd", "x", "a/.b.png", "x", "a/.b.png.webp", "x", "a/b.txt.geoedge-etag", "x",
		".well-known/.key", "x", ".well-known-not/a", "x", ".well-known/matrix/server", "matrix")
	for _, path := range []string{
		"/.env", "/%2Eenv", "//.env", "/.env/", "/.git/config", "/a/.htpasswd", "/a%2F.htpasswd", "/a/.b.png", "/a/b.txt.geoedge-etag",
		"/.well-known/.key", "/.well-known/../.env", "/.well-known-not/a",
	} {
		t.Run(path, func(t *testing.T) { want(t, e.get(blog, path, "Accept", "image/webp"), 404, "lost") })
	}
	want(t, e.get(blog, "/.well-known/matrix/server"), 200, "matrix")
}

func TestFolderChoosesAmongSiblings(t *testing.T) {
	t.Parallel()
	e := startEdge(t, rig.NewCA(t), blogFleet, "")
	e.publish(blog, "a.css", "plain", "a.css.br", "br", "a.css.zst", "zstd", "a.css.gz", "gzip", "long.css", strings.Repeat("a{}", 1000),
		"p.jpg", "jpeg", "p.jpg.avif", "avif", "p.jpg.webp", "webp", "1% [a]?.PNG", "png", "1% [a]?.PNG.webp", "webp", "lone.jpg", "jpeg")
	for offered, coding := range map[string]string{"gzip, deflate, br, zstd": "br", "gzip, zstd": "zstd", "gzip, br;q=0": "gzip"} {
		want(t, e.get(blog, "/a.css", "Accept-Encoding", offered), 200, coding,
			"Content-Encoding", coding, "Vary", "Accept-Encoding", "Content-Type", "text/css; charset=utf-8")
	}
	want(t, e.get(blog, "/a.css"), 200, "plain", "Vary", "Accept-Encoding")
	if got := e.get(blog, "/long.css", "Accept-Encoding", "gzip"); got.Header.Get("Content-Encoding") != "gzip" {
		t.Errorf("a file without siblings was not compressed: %v", got.Header)
	}

	const vary = "Accept, Accept-Encoding"
	for accept, format := range map[string]string{
		"image/avif,image/webp,*/*;q=0.8": "avif", "image/webp,image/avif;q=0.9": "avif", "image/webp,image/*": "webp",
		"image/avif;q=0, image/webp": "webp", "image/webp;q=0.0,*/*": "jpeg", "*/*": "jpeg",
	} {
		want(t, e.get(blog, "/p.jpg", "Accept", accept), 200, format, "Content-Type", "image/"+format, "Vary", vary)
	}
	want(t, e.get(blog, "/"+url.PathEscape("1% [a]?.PNG"), "Accept", "image/avif,image/webp"), 200, "webp", "Vary", vary)
	want(t, e.get(blog, "/lone.jpg", "Accept", "image/avif"), 200, "jpeg", "Vary", "Accept-Encoding")
}

func TestFolderTakesItsETagsFromWhatWasPublished(t *testing.T) {
	t.Parallel()
	e := startEdge(t, rig.NewCA(t), blogFleet, "")
	for range 2 { // Each copy has other modification times, as each edge's may.
		e.publish(blog, "index.html", "home", "index.html.geoedge-etag", `"1"`, "index.html.gz", "gzip", "index.html.gz.geoedge-etag", `"2"`)
		want(t, e.get(blog, "/", "If-None-Match", `"1"`), 304, "", "Etag", `"1"`)
		want(t, e.get(blog, "/", "If-None-Match", `"1"`, "Accept-Encoding", "gzip"), 200, "gzip", "Etag", `"2"`)
	}
}

func TestOnlyTheFolderWithoutACopyIsUnhealthy(t *testing.T) {
	t.Parallel()
	const docs = "docs.example.net"
	e := startEdge(t, rig.NewCA(t), blogFleet+"  - {name: docs.example.net, folder: docs, health_object: is up.txt}\n", "")
	e.publish(docs, "is up.txt", "")
	want(t, e.get(blog, "/_media_cache/health"), 503, "health_file is missing\n")
	if state, other := e.report(blog).State, e.health(docs); state != "no_files" || other != "ok" {
		t.Errorf("the report says %q, and the other site %q", state, other)
	}
	e.publish(blog)
	e.publish(docs, "index.html", "")
	if first, second := e.health(blog), e.health(docs); first != "ok" || second == "ok" {
		t.Errorf("the sites say %q and %q", first, second)
	}
	rig.MustRun(t, e.Command("media-cache", "drain"))
	want(t, e.get(blog, "/_media_cache/health"), 503, "draining\n")
}

func TestFolderIsCountedAndLimited(t *testing.T) {
	t.Parallel()
	e := startEdge(t, rig.NewCA(t), blogFleet, "traffic_limit: 10kB")
	e.publish(blog, "index.html", strings.Repeat("a", 6000), "404.html", strings.Repeat("b", 3000))
	e.get(blog, "/")
	e.get(blog, "/none")
	e.wantCounts(blog, counts{Requests: 2, Hits: 1, ViewerBytes: 9000})
	if hot, health := e.report(blog).Hot, e.health(blog); len(hot) != 1 || hot[0].Path != "/" || health != "ok" {
		t.Errorf("the hot files are %v, and health says %q", hot, health)
	}
	e.get(blog, "/none")
	rig.Eventually(t, "the edge is over its limit", func() bool { return e.health(blog) == "over traffic limit" })

	if printed, code := rig.Run(t, e.Command("media-cache", "warm", e.url(blog, "/index.html"))); code == 0 || !strings.Contains(printed, "no origin") {
		t.Errorf("warming a folder printed:\n%s", printed)
	}
}

func TestAliasesAndOwnLines(t *testing.T) {
	t.Parallel()
	e := startEdge(t, rig.NewCA(t), blogFleet+`    aliases: [www.example.net]
    caddy: |
      redir /old /post/ 301
      respond /ping <<TEXT
        ping

        pong
        TEXT
      header /assets/* Cache-Control max-age=60
      @page not path /ping
      route @page {
        try_files {path} /index.html
      }
      basic_auth /_* {
        nobody $2a$04$Zkx19XLiW6VYouLHR5NmfOFU0z2GTNmpkT/5qqR7hx4IjWJPDhjvG
      }
`, "")
	e.publish(blog, "index.html", "home", "assets/a.js", "script")
	want(t, e.get("www.example.net", "/a%2Fb?c=d"), 308, "", "Location", "https://"+blog+"/a%2Fb?c=d")
	want(t, e.get(blog, "/old"), 301, "", "Location", "/post/")
	want(t, e.get(blog, "/ping"), 200, "ping\n\npong")
	want(t, e.get(blog, "/assets/a.js"), 200, "script", "Cache-Control", "max-age=60")
	want(t, e.get(blog, "/any/page"), 200, "home", "Alt-Svc", "")
	want(t, e.get(blog, "/_private"), 401, "")
	want(t, e.get(blog, "/_media_cache/health"), 200, "ok\n")
}

func TestHTTP3IsServedAndAdvertised(t *testing.T) {
	t.Parallel()
	e := startEdge(t, rig.NewCA(t), blogFleet+"http3: true\n", "")
	e.publish(blog, "index.html", "home")
	if got := e.get(blog, "/").Header.Get("Alt-Svc"); !strings.HasPrefix(got, "h3=") {
		t.Errorf("Alt-Svc is %q", got)
	}
	config := e.tlsConfig(blog)
	transport := &http3.Transport{TLSClientConfig: config}
	defer transport.Close()
	request, err := http.NewRequest(http.MethodGet, "https://"+e.Addr(), nil)
	rig.Check(t, err)
	request.Host = blog
	response, err := transport.RoundTrip(request)
	rig.Check(t, err)
	defer response.Body.Close()
	if response.ProtoMajor != 3 || response.ContentLength != int64(len("home")) {
		t.Errorf("got %+v", response)
	}
	if corefile := rig.ReadFile(t, filepath.Join(e.Dir, "fra/etc/geoedge/Corefile")); !strings.Contains(corefile, "\thttps h3 h2\n") {
		t.Errorf("DNS does not advertise it:\n%s", corefile)
	}
}

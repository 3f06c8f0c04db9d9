package cache_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/geoedge/geoedge/test/rig"
)

func TestHeaderDirectiveOverridesWithoutDoubles(t *testing.T) {
	t.Parallel()
	o := startOrigin(t)
	s := startSite(t, o.URL, "served_by off", "header Access-Control-Allow-Origin https://example.org", "header Cache-Control max-age=99999",
		"header -Content-Security-Policy", "header >X-Content-Type-Options other", "header >Content-Type video x-video")
	body := o.put("/a", 1, 100, "Cache-Control", "max-age=60")
	for range 4 { // a replacement edits the value in place, which must not reach the next hit
		s.get("/a").is(200, "", body).has("Access-Control-Allow-Origin", "https://example.org", "Cache-Control", "max-age=99999",
			"Content-Security-Policy", "", "X-Content-Type-Options", "other", "Content-Type", "x-video/mp4", "X-Served-By", "")
	}
	s.get("/none").fails(404).has("Access-Control-Allow-Origin", "https://example.org", "Content-Security-Policy", "")
	preflight := s.do(http.MethodOptions, "/a", "Origin", "https://example.org", "Access-Control-Request-Headers", "range").is(204, "", nil)
	wantContains(t, preflight.Header.Get("Access-Control-Allow-Headers"), "Range")
}

func TestPassHeadersWhicheverSiteFetches(t *testing.T) {
	t.Parallel()
	o := startOrigin(t)
	s := startSite(t, o.URL, "", "@passing query pass=1",
		"media_cache @passing "+o.URL+" {\npath cache\nmin_free 0\npass_headers X-Blurhash Content-Security-Policy\n}")
	body := o.put("/a", 1, 100, "X-Blurhash", "LEHV6n", "Content-Security-Policy", "sandbox")
	s.get("/a").is(200, "MISS", body).has("X-Blurhash", "", "Content-Security-Policy", defaultPolicy)
	s.get("/a?pass=1").is(200, "HIT", body).has("X-Blurhash", "LEHV6n", "Content-Security-Policy", "sandbox")
}

func TestEncodeLogAndHandleErrors(t *testing.T) {
	t.Parallel()
	o := startOrigin(t)
	s := startSite(t, o.URL, "", "encode gzip", "log", "log_append cache {http.response.header.X-Cache-Status}",
		"handle_errors {\nrespond \"sorry, {err.status_code}\"\n}")
	body := o.put("/a.css", 1, 500*kib, "Content-Type", "text/css")
	for range 5 { // cold, from disk, from memory and by way of the file
		r := s.get("/a.css", "Accept-Encoding", "gzip").has("Content-Encoding", "gzip")
		unzipped, err := gzip.NewReader(bytes.NewReader(r.Body))
		rig.Check(t, err)
		r.Body, err = io.ReadAll(unzipped)
		rig.Check(t, err)
		s.get("/a.css", "Accept-Encoding", "gzip", "If-None-Match", r.is(200, "", body).Header.Get("Etag")).is(304, "HIT", nil)
	}
	s.get("/a.css", "Accept-Encoding", "gzip", "Range", "bytes=0-9999").is(206, "HIT", body[:10000])
	s.WaitLog(`"cache":"HIT"`)

	s.get("/none").fails(404).is(404, "MISS", []byte("sorry, 404")).has("X-Content-Type-Options", "nosniff")
	o.fail(500)
	s.get("/other").fails(502).is(502, "MISS", []byte("sorry, 502"))
}

func TestLocalFilesAndProxiedPathsComeFirst(t *testing.T) {
	t.Parallel()
	o, api := startOrigin(t), startOrigin(t)
	s := startSite(t, o.URL, "", "root local", "file_server {\npass_thru\n}", "reverse_proxy /api/* "+strings.TrimSuffix(api.URL, "/bucket"))
	api.fail(http.StatusTeapot)
	rig.WriteFile(t, filepath.Join(s.Dir, "local", "both.txt"), "local")
	o.put("/both.txt", 1, 100)
	remote := o.put("/remote.txt", 2, 100)
	s.get("/both.txt").is(200, "", []byte("local")).has("X-Cache-Status", "")
	s.get("/remote.txt").is(200, "MISS", remote)
	if r := s.get("/api/x"); r.Status != http.StatusTeapot {
		t.Errorf("the proxied path gave %d", r.Status)
	}
}

// The Caddyfile is the reference's own.
func TestStaticSiteExample(t *testing.T) {
	t.Parallel()
	_, example, _ := strings.Cut(rig.ReadFile(t, filepath.Join(rig.Root(t), "docs", "recipes.md")), "## A site's assets")
	_, example, _ = strings.Cut(example, "```caddyfile\n")
	example, _, _ = strings.Cut(example, "```")
	s, home := newSite(t, ""), rig.Addr("127.0.0.1", rig.Port(t))
	s.Start(strings.NewReplacer("https://www.example.org", "http://"+home, "www.example.org", "http://"+home,
		"assets.example.org", "http://:{$PORT}", "/srv/www", "www").Replace(example))
	publish := func(name, text string) []byte {
		rig.WriteFile(t, filepath.Join(s.Dir, "www", name), text)
		return []byte(text)
	}
	publish("index.html", "<p>home")
	first := publish("assets/site.css", "p { color: red }")
	r := s.get("/site.css?v=1").is(200, "MISS", first).has("Content-Type", "text/css; charset=utf-8")
	wantContains(t, r.Header.Get("Cache-Control"), "public, max-age=315360") // a year, and the Age
	second := publish("assets/site.css", "p { color: green }")
	s.get("/site.css?v=1&utm_source=x").is(200, "HIT", first)
	s.get("/site.css?v=2").is(200, "MISS", second)
	s.get("/index.html").fails(404)
	if page := rig.Get(t, s.client, "http://"+home+"/"); string(page.Body) != "<p>home" {
		t.Errorf("the site's own page is %q", page.Body)
	}
}

func TestJSONConfigWithMatchersAndASharedFolder(t *testing.T) {
	t.Parallel()
	images, videos := startOrigin(t), startOrigin(t)
	s := newSite(t, "")
	route := `{"match": [{"path": [%q]}], "handle": [{"handler": "media_cache", "origins": [%q],
		"path": "cache", "max_size": "1GiB", "min_free": 0, "stale": "off", "browser_ttl": "1h", "query": ["v"]}]}`
	s.StartFile("caddy.json", fmt.Sprintf(`{"admin": {"config": {"persist": false}}, "apps": {"http": {"servers": {"edge": {
		"listen": [%q], "automatic_https": {"disable": true}, "routes": [%s, %s]}}}}}`,
		s.Addr(), fmt.Sprintf(route, "*.png", images.URL), fmt.Sprintf(route, "*.mp4", videos.URL)))
	for path, body := range map[string][]byte{"/a.png": images.put("/a.png", 1, 100), "/a.mp4": videos.put("/a.mp4", 2, 100)} {
		s.get(path).is(200, "MISS", body)
		wantContains(t, s.get(path).is(200, "HIT", body).Header.Get("Cache-Control"), "public, max-age=36")
	}
	if objects, limit := s.metric("objects"), s.metric("max_size_bytes"); objects != 2 || limit != 1<<30 {
		t.Errorf("the folder has %v objects and a limit of %v", objects, limit)
	}
}

func TestValidateTouchesNothingAndASecondProcessIsRefused(t *testing.T) {
	t.Parallel()
	o := startOrigin(t)
	s := startSite(t, o.URL, "")
	body := o.put("/a", 1, mib)
	s.get("/a").is(200, "MISS", body)
	listing := func() (text string) {
		rig.Check(t, filepath.Walk(filepath.Join(s.folder(), "v1"), func(path string, info fs.FileInfo, err error) error { // the first process writes its counts beside that
			text += fmt.Sprintln(path, info.Size(), info.ModTime())
			return err
		}))
		return text
	}
	before := listing()
	elsewhere := "http://:1 {\nmedia_cache " + o.URL + " {\npath unborn\n}\n}\n"
	rig.WriteFile(t, filepath.Join(s.Dir, "Caddyfile.small"), s.Caddyfile(siteBlock(o.URL, "max_size 500KB")+elsewhere))
	rig.MustRun(t, s.Command("validate", "--config", "Caddyfile.small"))

	second := newSite(t, "")
	second.Dir = s.Dir
	printed, code := rig.Run(t, second.Command("run", "--config", "Caddyfile"))
	wantContains(t, printed, s.folder(), "in use by another process")
	if _, err := os.Stat(filepath.Join(s.Dir, "unborn")); code == 0 || err == nil || listing() != before {
		t.Errorf("exit code %d, new folder: %v; the cache was\n%s\nand is\n%s", code, err, before, listing())
	}
	s.get("/a").is(200, "HIT", body)
}

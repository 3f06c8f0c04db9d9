package edges

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/geoedge/geoedge/test/rig"
)

func TestWarmAndPurgeAList(t *testing.T) {
	t.Parallel()
	const count = 100
	f := startFleet(t, withShield)
	key := func(i int) string { return fmt.Sprintf("my files/é %d.png", i) }
	list := "\ufeff# saved on Windows\r\n"
	for i := range count {
		f.origin.Put(key(i), "image/png", oldBytes)
		list += fmt.Sprintf("\t%s/%s \r\n\r\n", strings.ToUpper(f.a.base), key(i))
	}

	got := f.a.command(list, "warm", "-").want(t, 0)
	equal(t, "the summary", got.stdout, "100 warmed on every edge\n")
	if !strings.HasPrefix(got.stderr, "warm: 32 of 100 URLs\n") || !strings.HasSuffix(got.stderr, "warm: 100 of 100 URLs\n") {
		t.Errorf("the progress is %q", got.stderr)
	}
	for i := range count {
		for _, e := range f.all {
			equal(t, key(i)+" on "+e.IP, e.expect(pathOf(key(i)), http.StatusOK, oldBytes).CacheStatus(), "HIT")
		}
		equal(t, "requests for "+key(i), f.origin.Requests(key(i)), 1)
		f.origin.Delete(key(i))
	}

	f.b.command(list+"media.example.org/a.png\r\n", "purge", "-").want(t, 1, "nothing was done", "line 202")
	f.expect(pathOf(key(0)), http.StatusOK, oldBytes)
	rig.Eventually(t, "the purge is confirmed", func() bool { return f.b.command(list, "purge", "-").code == 0 })
	for i := range count {
		f.expect(pathOf(key(i)), http.StatusNotFound, nil)
	}
}

func TestCommandReportsAndExitCodes(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	f.origin.Put("dir/a b.png", "image/png", oldBytes)
	object := f.a.base + "/dir/a%20b.png"

	f.a.command("", "inspect", object).want(t, 4, "is not stored")
	f.a.command("", "warm", object, "/missing.png").want(t, 2, "/missing.png: this edge: no such object", "1 warmed", "1 failed")
	f.b.command("", "inspect", object).want(t, 0, "13 of 13 bytes", "Content-Type: image/png")
	f.a.command("", "inspect", "/missing.png").want(t, 4, "remembered as not found")
	f.a.command("", "warm", "/dir/*").want(t, 2, "only purge takes a prefix")
	f.a.command("", "stats").want(t, 0, "1 objects", f.a.peerURL()+": this edge", f.b.peerURL()+": up, 0 purges queued")

	f.c.Stop()
	f.a.command("", "warm", object).want(t, 2, f.c.peerURL()+": no connection")
	got := f.a.command("", "purge", "--json", "/dir/a *").want(t, 3)
	var report struct {
		Results []struct {
			URL, Result string
			Queued      []string `json:"queued_for"`
		}
	}
	rig.Check(t, json.Unmarshal([]byte(got.stdout), &report))
	equal(t, "the URL", report.Results[0].URL, "/dir/a%20*")
	equal(t, "the result", report.Results[0].Result, "queued")
	equal(t, "the last peer queued for", report.Results[0].Queued[len(report.Results[0].Queued)-1], f.c.peerURL())
	f.a.command("", "inspect", object).want(t, 4)

	f.c.command("", "stats").want(t, 1, "is Caddy running", f.c.Admin)
	f.c.command("", "stats", "--address", f.a.Admin).want(t, 0, "down, 1 purges queued")
	config := rig.WriteFile(t, filepath.Join(t.TempDir(), "Caddyfile"), "{\n\tadmin "+f.b.Admin+"\n}\n")
	f.c.command("", "stats", "--config", config).want(t, 0, f.b.peerURL()+": this edge")

	f.a.command("", "--help").want(t, 0, "Exit codes", "undrain")
	f.a.command("", "purge", "--help").want(t, 0, "standard input")
	f.a.command("").want(t, 1, "needs one of the commands")
	f.a.command("", "prge", "/a.png").want(t, 1, "prge")
	f.a.command("", "purge").want(t, 1, "at least 1")
	f.a.command("", "purge", "urls.txt").want(t, 1, "- < FILE")
	f.a.command("\n", "purge", "-").want(t, 1, "no URLs")
	equal(t, "a GET of the drain route", strings.Contains(string(f.a.admin("drain")), "drain takes POST"), true)
}

func TestCommandOverAUnixSocket(t *testing.T) {
	t.Parallel()
	e := rig.NewEdge(t, "127.0.0.1", rig.Port(t))
	e.Admin = "unix/admin.sock" // in the edge's folder
	e.Start("http://:{$PORT} {\nrespond hello\n}")
	local := &edge{Edge: e, t: t}
	local.command("", "stats").want(t, 1, "has no media_cache")
	e.Reload("http://:{$PORT} {\nmedia_cache " + rig.StartBucket(t).URL + "\n}")
	local.command("", "drain", "--json").want(t, 0, `"draining": true`)
}

func TestPurgeCommandFindsEveryKeyOfAURL(t *testing.T) {
	t.Parallel()
	bucket := rig.StartBucket(t)
	e := &edge{Edge: rig.StartEdge(t, "http://:{$PORT} {\nrespond starting\n}"), t: t, client: rig.Client(t, "127.0.0.1", nil)}
	e.base = e.URL("")
	cache := func(prefix string) string { return "media_cache " + bucket.URL + prefix + " {\nmin_free 0\n}\n" }
	stripped := "handle_path /files/* {\n" + cache("/second") + "}\n"
	split := func(matcher string) string {
		return "@some " + matcher + "\nhandle @some {\n" + cache("/second") + "}\nhandle {\n" + cache("/first") + "}\n"
	}
	for i, c := range []struct{ site, path, key, purge string }{
		{"map {host} {folder} {\ndefault first\n}\nrewrite * /{folder}{uri}\n" + cache(""), "/a.png", "first/a.png", "/a.png"},
		{"vars folder first\nrewrite * /{vars.folder}{uri}\n" + cache(""), "/b.png", "first/b.png", "/b.png"},
		{stripped, "/files/c.png", "second/c.png", "/files*"},
		{stripped + cache("/first"), "/files/d.png", "second/d.png", "/*"},
		{stripped + cache("/first"), "/e.png", "first/e.png", "/*"},
		{"@gif path *.gif\nhandle @gif {\n" + cache("/second") + "}\n" + cache("/first"), "/dir/f.gif", "second/dir/f.gif", "/dir/*"},
		{split("path /users/*/avatar/*"), "/users/42/avatar/g.png", "second/users/42/avatar/g.png", "/users/42/*"},
		{split("path /media/*.png"), "/media/hh.png", "second/media/hh.png", "/media/h*"},
		{split("path /Upper/*"), "/Upper/i.png", "second/Upper/i.png", "/*"},
		{split("path /a%20b/*"), "/a%20b/j.png", "second/a b/j.png", "/a*"},
		{split("path_regexp ^/o+\\.png$"), "/oo.png", "second/oo.png", "/o*"},
		{split("path /[p-r].png"), "/q.png", "second/q.png", "/*"},
		{split("not path /img/*"), "/img/k.png", "first/img/k.png", "/*"},
		{"handle_path /files/* {\n" + split("path /Img/*") + "}\n" + cache("/first"), "/files/Img/l.png", "second/Img/l.png", "/files/*"},
		{"handle_path /files/* {\n" + split("path *.gif") + "}\n" + cache("/first"), "/files/m.gif", "second/m.gif", "/*"},
		{"rewrite /old/icon /n.png\n" + cache("/first"), "/old/icon", "first/n.png", "/old/*"},
	} {
		e.Reload("http://:{$PORT} {\n" + c.site + "}")
		e.client.CloseIdleConnections()
		bucket.Put(c.key, "image/png", oldBytes)
		e.expect(c.path, http.StatusOK, oldBytes)
		bucket.Put(c.key, "image/png", newBytes)
		e.command("", "purge", e.base+"/elsewhere/*").want(t, 0)
		equal(t, fmt.Sprint("case ", i, " after another purge"), e.get(c.path).CacheStatus(), "HIT")
		e.command("", "purge", e.base+c.purge).want(t, 0, "1 purged")
		e.expect(c.path, http.StatusOK, newBytes)
	}
	e.command("", "purge", e.base+"/dir/*.gif").want(t, 2, "only a final * is a wildcard")
}

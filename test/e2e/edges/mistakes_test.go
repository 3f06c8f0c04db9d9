package edges

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/geoedge/geoedge/test/rig"
)

const newSecret = "the-secret-that-comes-next"

func (f *fleet) withSecrets(e *edge, secrets string) {
	f.t.Helper()
	e.Reload(strings.Replace(f.sites, "{env.PURGE_SECRET}", secrets, 1))
	e.client.CloseIdleConnections()
}

// TestChangingTheSecret follows docs/by-hand.md.
func TestChangingTheSecret(t *testing.T) {
	t.Parallel()
	f := startFleet(t, withShield)
	step := 0
	agree := func(sent string) {
		t.Helper()
		for _, e := range f.all {
			step++
			key := fmt.Sprint(step, ".png")
			f.publish(key, oldBytes)
			equal(t, "requests to the bucket, past the shield", f.origin.Requests(key), 1)
			f.origin.Delete(key)
			equal(t, "a purge on "+e.IP, e.get("/"+key, "Authorization", sent).Status, http.StatusOK)
			f.expect("/"+key, http.StatusNotFound, nil)
		}
	}
	for _, e := range f.all {
		f.withSecrets(e, newSecret+" "+secret)
		agree(secret)
	}
	f.a.WaitLog("came with the old purge_secret")
	agree(newSecret)
	for _, e := range f.all {
		f.withSecrets(e, newSecret)
		agree(newSecret)
	}
	for _, e := range f.all {
		equal(t, "wrong secrets", e.metric("wrong_secrets_total")+e.metric("peer_wrong_secrets_total"), 0)
		equal(t, "the old secret", e.send("PURGE", "/a.png", "Authorization", secret).Status, http.StatusForbidden)
	}
}

func TestAPeersWrongSecretIsToldFromAStrangers(t *testing.T) {
	t.Parallel()
	f := startFleet(t, withReports)
	f.withSecrets(f.b, newSecret+" "+newSecret+"-too")
	rig.Eventually(t, "both know", func() bool {
		return f.a.metric("peer_wrong_secrets_total") > 0 && f.a.report().Peers[1].WrongSecret && f.b.report().Peers[0].WrongSecret
	})
	f.a.WaitLog("another edge has a purge_secret")
	f.a.get("/a.png", "Authorization", newSecret)
	equal(t, "strangers' wrong secrets", f.a.metric("wrong_secrets_total"), 1)
	equal(t, "a purge's answer", string(f.a.send("PURGE", "/a.png", "Authorization", secret).Body),
		fmt.Sprintf("purged here, and queued for %s\nconfirmed by %s\n", f.b.peerURL(), f.c.peerURL()))
}

func TestAnEdgeLeftOutOfPeers(t *testing.T) {
	t.Parallel()
	f := startFleet(t, withReports)
	confirmed := f.b.peerURL() + ", " + f.c.peerURL() + "\n"
	equal(t, "a purge's answer", string(f.a.send("PURGE", "/a.png", "Authorization", secret).Body), "purged\nconfirmed by "+confirmed)
	f.a.command("", "purge", "/a.png").want(t, 0, "confirmed by this edge, "+confirmed)

	f.a.Reload(strings.Replace(f.sites, "https://127.0.0.13:{$PORT}", "", 1))
	f.a.client.CloseIdleConnections()
	f.a.WaitLog("is not among peers")
	if got := f.a.report().Unlisted; !slices.Equal(got, []string{f.c.report().ID}) {
		t.Errorf("the unlisted edges are %v", got)
	}
	equal(t, "the metric", f.a.metric("unlisted_edges"), 1)
	answer := string(f.a.send("PURGE", "/a.png", "Authorization", secret).Body) + f.a.command("", "purge", "/a.png").want(t, 0).stdout
	if strings.Count(answer, "not among peers") != 2 || strings.Contains(answer, "every edge") || strings.Contains(answer, f.c.peerURL()) {
		t.Errorf("purges answer:\n%s", answer)
	}

	f.a.Reload(f.sites)
	rig.Eventually(t, "it is listed again", func() bool { return f.a.metric("unlisted_edges") == 0 })
	equal(t, "an edge that lists all has warned", strings.Contains(f.b.Log(), "not among peers"), false)
}

func TestPurgesFollowRewrites(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	site := func(rewrite string) string {
		return f.site(rewrite + "\nmedia_cache " + f.origin.URL + " {\nmin_free 0\npurge_secret " + secret + "\n}")
	}
	f.a.Start(site(""))
	for _, c := range []struct{ rewrite, viewed, key, purged string }{
		{"rewrite * {path}.webp", "/a/1.png", "a/1.png.webp", "/a/*"},
		{"rewrite * /v2{path}/full", "/a/1.png", "v2/a/1.png/full", "/a/1*"},
		{"rewrite * {path}.webp", "/z*/1.png", "z*/1.png.webp", "/z%2A/*"},
		{"rewrite * {dir}thumb/{file}", "/a/b/2.png", "a/b/thumb/2.png", "/a/*"},
		{"rewrite * /resize?src={path}", "/a/3.png", "resize", "/a/*"},
		{"@png path *.png\nrewrite @png /img{path}", "/a/4.png", "img/a/4.png", "/a/*"},
		{"@n path_regexp ^/a/(\\d+)$\nrewrite @n /n/{re.1}.png", "/a/5", "n/5.png", "/a/*"},
		{"@n path_regexp ^/z/(\\d+)$\nrewrite @n /{re.1}", "/a/6.png", "a/6.png", "/a/*"},
		{"@n path_regexp (.*)\\.jpg$\nrewrite @n /j{re.1}.png", "/a/12.jpg", "j/a/12.png", "/a/*"},
		{"@n path_regexp ^/(.+)\\.jpg$\nrewrite @n /{re.n.1}.png", "/a/13.jpg", "a/13.png", "/a/*"},
		{"rewrite /a/* /w{query.w}{path}", "/a/14.png?w=80", "w80/a/14.png", "/a/*"},
		{"rewrite /a/* /w{query.w}{path}", "/a/16.png?w=80", "w80/a/16.png", "/a/16.png"},
		{"map {header.Accept} {kind} {\n~webp webp\n}\nrewrite /a/* /{kind}{path}", "/a/17.png", "webp/a/17.png", "/a/17.png"},
		{"uri strip_prefix /a/b", "/a/b/15.png", "15.png", "/a/*"},
		{"uri path_regexp ^/a/(\\d+)$ /m/$1", "/a/7", "m/7", "/a/*"},
		{"uri replace /a/big/ /big/", "/a/big/8.png", "big/8.png", "/a/*"},
		{"@webp header Accept *webp*\nrewrite @webp /webp{path}", "/a/9.png", "webp/a/9.png", "/a/*"},
		{"@webp header Accept *webp*\nrewrite @webp {path}.webp", "/a/10.png", "a/10.png.webp", "/a/10.png"},
		{"@small query small=1\nrewrite @small /small{path}", "/a/11.png?small=1", "small/a/11.png", "/a/11.png"},
	} {
		f.a.Reload(site(c.rewrite))
		f.a.client.CloseIdleConnections()
		view := func(path string) rig.Response { return f.a.get(path, "Accept", "image/webp") }
		for name, purge := range map[string]func(){
			"PURGE":       func() { f.a.purge(c.purged) },
			"the command": func() { f.a.command("", "purge", f.a.base+c.purged).want(t, 0) },
		} {
			f.origin.Put(c.key, "image/png", oldBytes)
			f.a.purge("/*")
			equal(t, c.rewrite+": the first view", string(view(c.viewed).Body), string(oldBytes))
			view("/kept/x.png") // "not found", which a purge removes too
			f.origin.Put(c.key, "image/png", newBytes)
			purge()
			if got := view(c.viewed); string(got.Body) != string(newBytes) {
				t.Errorf("%s: after %s of %s, %s is a %s", c.rewrite, name, c.purged, c.viewed, got.CacheStatus())
			}
			// In these cases, any path could have one of the keys, or only an expression says otherwise.
			widens := slices.Contains([]string{"resize", "15.png", "a/6.png", "a/13.png", "m/7"}, c.key)
			if got := view("/kept/x.png").CacheStatus(); got != "HIT" && !widens {
				t.Errorf("%s: after %s of %s, another path is a %s", c.rewrite, name, c.purged, got)
			}
		}
	}
}

func TestTheCommandPrintsNoControlCharacters(t *testing.T) {
	t.Parallel()
	const odd = "a\u009b2J\u202eb\tc\xff"
	// This server is an origin, and a peer with an odd reason to refuse.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Disposition", "inline; filename="+odd)
		if strings.HasPrefix(r.URL.Path, "/_media_cache/v1/") {
			w.Header().Set("Media-Cache-Edge", "other")
			http.Error(w, `{"error": "\u001b]0;title\u0007\r\nhealth ok\u007f"}`, http.StatusConflict)
		}
	}))
	defer server.Close()
	f := newFleet(t)
	f.a.Start(f.site("media_cache " + server.URL + " {\nmin_free 0\npurge_secret " + secret + "\npeers " + server.URL + "\n}"))
	f.a.expect("/a.png", http.StatusOK, nil)
	rig.Eventually(t, "the peer has refused", func() bool { return f.a.stats().Caches[0].Peers[0].Error != "" })
	for args, want := range map[string]string{
		"inspect /a.png": `a\u009b2J\u202eb\tc`, "inspect --json /a.png": `a\u009b2J\u202eb\tc`,
		"stats": `\x1b]0;title\a`, "stats --json": `ok\u007f`, "warm /a.png": `\a\r\nhealth`,
		"inspect https://a%C2%9B.example/a": `a\u009b.example`,
	} {
		got := f.a.command("", strings.Fields(args)...)
		printed := got.stdout + got.stderr
		if !strings.Contains(printed, want) || strings.ContainsFunc(printed, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }) {
			t.Errorf("%s printed %+q, want %s", args, printed, want)
		}
	}
}

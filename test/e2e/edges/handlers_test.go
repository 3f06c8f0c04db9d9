package edges

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
)

func TestAPrefixIsPurgedInEveryHandlerThatTakesTheSecret(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	cache := func(matcher, folder, secret string) string {
		return fmt.Sprintf("media_cache %s %s/%s {\nmin_free 0\npurge_secret %s\n}\n", matcher, f.origin.URL, folder, secret)
	}
	f.a.Start(f.site("@gif path_regexp gif$\n" + cache("@gif", "second", secret) + cache("/theirs/*", "third", newSecret) + cache("", "first", secret)))
	keys := map[string]string{"/a.png": "first/a.png", "/a.gif": "second/a.gif", "/theirs/a.png": "third/theirs/a.png"}
	for path, key := range keys {
		f.origin.Put(key, "image/png", oldBytes)
		f.a.expect(path, http.StatusOK, oldBytes)
		f.origin.Put(key, "image/png", newBytes)
	}
	f.a.purge("/*")
	f.a.expect("/a.png", http.StatusOK, newBytes)
	f.a.expect("/a.gif", http.StatusOK, newBytes)
	f.a.expect("/theirs/a.png", http.StatusOK, oldBytes)
}

func TestPurgesOfASiteTellAnEncodedSlashFromASlash(t *testing.T) {
	t.Parallel()
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "max-age=600")
		fmt.Fprint(w, r.RequestURI)
	}))
	defer site.Close()
	f := newFleet(t)
	f.start(f.site(f.directive(site.URL, "site")))
	const slash, encoded, at, encodedAt = "/%C3%A9/ci/cd", "/%C3%A9/ci%2Fcd", "/@ana", "/%40ana"
	for _, c := range []struct {
		purge   func()
		removed []string
	}{
		{func() { f.a.purge(slash) }, []string{slash}},
		{func() { f.a.purge(encoded) }, []string{encoded}},
		{func() { f.a.purge("/%C3%A9/ci/*") }, []string{slash}},
		{func() { f.a.purge("/%C3%A9/ci%2f*") }, []string{encoded}},
		{func() { f.a.bust(encoded) }, []string{encoded}},
		{func() { f.a.command("", "purge", "/é/ci%2Fcd") }, []string{encoded}},
		{func() { f.a.command("", "purge", f.a.base+"/é//ci/*") }, []string{slash}},
		{func() { f.a.command("", "purge", f.a.base+at) }, []string{at, encodedAt}},
	} {
		paths := []string{slash, encoded, at, encodedAt}
		for _, path := range paths {
			f.b.expect(path, http.StatusOK, []byte(path))
		}
		c.purge()
		f.settle()
		gone := slices.DeleteFunc(paths, func(path string) bool { return f.b.get(path).CacheStatus() != "MISS" })
		equal(t, "the purged pages", fmt.Sprint(gone), fmt.Sprint(c.removed))
	}
}

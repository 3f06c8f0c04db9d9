package edges

import (
	"fmt"
	"net/http"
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

package cache_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// startEcho starts a blog that insists on HTTPS, and whose pages say what was asked for.
func startEcho(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("X-Forwarded-Proto") != "https":
			http.Redirect(w, r, "https://"+r.Header.Get("X-Forwarded-Host")+r.RequestURI, http.StatusMovedPermanently)
		case r.URL.Path == "/old":
			http.Redirect(w, r, "http://"+r.Host+"/new", http.StatusMovedPermanently)
		default:
			fmt.Fprint(w, r.RequestURI)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestASiteBehindATrustedProxy(t *testing.T) {
	t.Parallel()
	const secret = "correct-horse-battery-staple"
	s := newSite(t, siteBlock(startEcho(t), "site\npurge_secret "+secret))
	s.Start(s.config)
	overTLS := []string{"X-Forwarded-Proto", "https"}
	public := strings.Replace(s.URL(""), "http:", "https:", 1)
	s.get("/a", overTLS...).has("Location", public+"/a") // a stranger's word counts for nothing

	s.Global = "servers {\ntrusted_proxies static 127.0.0.0/8\n}"
	s.restart()
	s.get("/old", overTLS...).has("Location", public+"/new")
	targets := []string{"/@ana", "/%40ana", "/tag/ci%2Fcd", "/tag/ci/cd", "/a//b/./c", "/a+b,c;d=e", "/gr%c3%b6"}
	for _, status := range []string{"MISS", "HIT"} {
		for _, target := range targets {
			s.get(target, overTLS...).is(200, status, []byte(target))
		}
	}
	for _, purge := range [][2]string{{"/tag/ci%2Fcd", "/tag/ci/cd"}, {"/tag/ci/cd", "/tag/ci%2Fcd"}} {
		if got := s.do("PURGE", purge[0], "Authorization", secret); got.Status != http.StatusOK {
			t.Fatalf("the purge gave %d", got.Status)
		}
		s.get(purge[0], overTLS...).is(200, "MISS", []byte(purge[0]))
		s.get(purge[1], overTLS...).is(200, "HIT", []byte(purge[1]))
	}
}

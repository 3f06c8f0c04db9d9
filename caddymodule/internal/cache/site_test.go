package cache

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
)

// exampleCom is how requests reach the edge, unless they name a host.
var exampleCom = headerOf("X-Forwarded-Proto", "http", "X-Forwarded-Host", "example.com")

// webSite is an origin whose one handler a test replaces.
type webSite struct {
	handler http.HandlerFunc
	mu      sync.Mutex
	asked   []*http.Request
}

func (s *webSite) RoundTrip(req *http.Request) (*http.Response, error) {
	s.mu.Lock()
	s.asked = append(s.asked, req)
	s.mu.Unlock()
	w := httptest.NewRecorder()
	s.handler(w, req)
	resp := w.Result()
	resp.ContentLength = int64(w.Body.Len())
	return resp, nil
}

// answer has every request answered alike, and returns the body.
func (s *webSite) answer(status int, header ...string) []byte {
	body := fmt.Append(nil, "page ", status, len(s.asked))
	s.handler = func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Content-Type"] = []string{"text/html"}
		for name, values := range headerOf(header...) {
			w.Header()[name] = values
		}
		w.WriteHeader(status)
		_, _ = w.Write(body)
	}
	return body
}

// compress answers in the first coding offered, and like many servers says Vary only then.
func (s *webSite) compress() {
	s.handler = func(w http.ResponseWriter, r *http.Request) {
		coding, _, _ := strings.Cut(r.Header.Get("Accept-Encoding"), ",")
		if coding != "identity" {
			w.Header().Set("Content-Encoding", coding)
			w.Header().Set("Vary", "Accept-Encoding")
		}
		w.Header().Set("Content-Type", "text/html")
		_, _ = io.WriteString(w, coding)
	}
}

func (s *webSite) behind(e *edge) { e.options.Mode, e.options.Origins.Transport = httpcache.Site, s }

func onSite(t *testing.T, test func(e *edge, s *webSite), setup ...func(e *edge)) {
	t.Helper()
	s := new(webSite)
	onEdge(t, func(e *edge) { test(e, s) }, append(setup, s.behind)...)
}

func TestASitesStatusesAndTheirLifetimes(t *testing.T) {
	for _, c := range []struct {
		status  int
		header  []string
		fresh   time.Duration // or zero, if it is not stored
		browser string
	}{
		{200, nil, time.Minute, "no-cache"},
		{200, []string{"Content-Type", "application/atom+xml; charset=utf-8"}, time.Minute, "no-cache"},
		{200, []string{"Content-Type", "application/json", "Cache-Control", "public"}, time.Minute, "no-cache"},
		{200, []string{"Content-Type", "image/svg+xml"}, 2 * day, ""},
		{200, []string{"Content-Type", "text/css"}, 2 * day, ""},
		{200, []string{"Content-Type", "text/plain", "Cdn-Cache-Control", "max-age=600"}, 10 * time.Minute, ""},
		{200, []string{"Content-Type", "application/x-mpegURL"}, time.Second, "no-cache"},
		{200, []string{"Cache-Control", "max-age=600"}, 10 * time.Minute, "max-age=600"},
		{301, []string{"Content-Type", "image/png"}, time.Minute, "no-cache"},
		{302, nil, 0, "no-cache"},
		{302, []string{"Cache-Control", "max-age=5"}, 5 * time.Second, "max-age=5"},
		{403, nil, 0, "no-cache"},
		{404, nil, 10 * time.Second, "no-cache"},
		{410, []string{"Cache-Control", "max-age=600"}, 10 * time.Minute, "max-age=600"},
		{500, nil, 0, "no-cache"},
		{503, []string{"Cache-Control", "max-age=5"}, 5 * time.Second, "max-age=5"},
	} {
		t.Run(fmt.Sprint(c.status, c.header), func(t *testing.T) {
			onSite(t, func(e *edge, s *webSite) {
				body := s.answer(c.status, c.header...)
				e.get("/").is(c.status, "", body).has("Cache-Control", c.browser, "Content-Security-Policy", "", "Access-Control-Allow-Origin", "")
				next := s.answer(200)
				if c.fresh > 0 {
					e.restart()
					time.Sleep(c.fresh - time.Second)
					e.get("/").is(c.status, "HIT", body)
					time.Sleep(time.Second)
				}
				e.get("/").is(200, "", next)
			})
		})
	}
}

func TestConditionsAndRangesLeaveAnErrorPageWhole(t *testing.T) {
	onSite(t, func(e *edge, s *webSite) {
		body := s.answer(404, "Etag", `"a"`)
		for range 2 {
			e.get("/a", "Range", "bytes=0-1", "If-None-Match", `"a"`).is(404, "", body).has("Accept-Ranges", "")
		}
		time.Sleep(time.Hour)
		if e.get("/a"); s.asked[1].Header.Get("If-None-Match") != "" {
			t.Error("a 304 could have kept the error page")
		}
	})
}

func TestASitesFailureComesSecondToTheOldCopy(t *testing.T) {
	for status, body := range map[int]string{503: "", 429: "", 403: s3Error("AllAccessDisabled", "")} {
		onSite(t, func(e *edge, s *webSite) {
			page := s.answer(200)
			e.get("/a")
			time.Sleep(time.Hour)
			s.handler = func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, status) }
			e.get("/a").is(200, "STALE", page)
			e.get("/cold").is(status, "BYPASS", []byte(body+"\n"))
			if failures := e.Stats().Origins.Failures; failures != 2 {
				t.Errorf("%d failures were counted", failures)
			}
		})
	}
}

func TestAPageThatHasGoneLeavesNoCodingBehind(t *testing.T) {
	for _, status := range []int{301, 302, 403, 404} {
		onSite(t, func(e *edge, s *webSite) {
			s.compress()
			e.get("/a", "Accept-Encoding", "br")
			e.get("/a", "Accept-Encoding", "gzip")
			time.Sleep(time.Hour)
			body := s.answer(status, "Vary", "Accept-Encoding")
			e.get("/a").is(status, "", body)
			body = s.answer(503)
			e.get("/a", "Accept-Encoding", "br").is(503, "", body)
		})
	}
}

func TestCodingsAreVariants(t *testing.T) {
	onSite(t, func(e *edge, s *webSite) {
		s.compress()
		for _, status := range []string{"MISS", "HIT"} {
			for _, c := range [][2]string{{"gzip, deflate, br, zstd", "br"}, {"", "identity"}, {"X-GZIP, br;q=0", "gzip"}, {"zstd;q=0.5", "zstd"}} {
				e.get("/a", "Accept-Encoding", c[0]).is(200, status, []byte(c[1])).has("Vary", map[bool]string{true: "Accept-Encoding"}[c[0] != ""])
			}
		}
		e.get("/a", "Accept-Encoding", "zstd,br,gzip").is(200, "HIT", []byte("br"))
		e.get("/a", "Accept-Encoding", "deflate").is(200, "HIT", []byte("identity"))

		_, err := e.Warm(e.t.Context(), httpcache.Key{Path: "/warm"}, exampleCom, Options{})
		e.must(err)
		for offer, coding := range map[string]string{"gzip, deflate, br": "br", "gzip": "gzip", "": "identity"} {
			e.get("/warm", "Accept-Encoding", offer).is(200, "HIT", []byte(coding))
		}
		e.get("/warm", "Accept", browserAccept, "Accept-Encoding", "gzip, deflate, br, zstd").is(200, "HIT", []byte("br"))
	})
}

func TestACodingThatWasNotAskedForReachesNoClient(t *testing.T) {
	var zipped bytes.Buffer
	plain, zipper := content(1, 100*kib), gzip.NewWriter(&zipped)
	_, _ = zipper.Write(plain)
	_ = zipper.Close()
	onSite(t, func(e *edge, s *webSite) {
		s.handler = func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Etag", `"a"`)
			w.Header().Set("Content-Encoding", strings.TrimPrefix(r.URL.Path, "/bucket/"))
			http.ServeContent(w, r, "a.js", time.Time{}, bytes.NewReader(zipped.Bytes()))
		}
		e.options.Mode = httpcache.Bucket
		e.restart()
		e.get("/gzip").is(200, "MISS", zipped.Bytes())
		e.options.Mode = httpcache.Site
		e.restart()
		e.get("/gzip", "Range", "bytes=0-9").is(206, "MISS", plain[:10])
		e.get("/gzip", "Accept-Encoding", "gzip").is(200, "MISS", zipped.Bytes()).has("Content-Encoding", "gzip", "Vary", "Accept-Encoding")
		e.get("/gzip").is(200, "HIT", plain).has("Content-Encoding", "", "Etag", `W/"a"`)
		time.Sleep(3 * day)
		e.get("/gzip").is(200, "REVALIDATED", plain)

		e.get("/br", "Accept-Encoding", "br").is(200, "MISS", zipped.Bytes())
		e.get("/br", "Accept-Encoding", "gzip").is(406, "MISS", nil)
	})
}

func TestASitesHeadersPass(t *testing.T) {
	onSite(t, func(e *edge, s *webSite) {
		passing := []string{"Strict-Transport-Security", "max-age=1", "Content-Security-Policy", "default-src 'self'", "X-Other", "1"}
		withheld := []string{"Set-Cookie", "a=1", "Server", "x", "X-Amz-Request-Id", "1", "X-Goog-Hash", "1", "Connection", "x-hop", "X-Hop", "1", "Alt-Svc", "h3"}
		body := s.answer(200, slices.Concat(passing, withheld, []string{"Cache-Control", "public", "Etag", `"a"`, "Link", "</a>", "Link", "</b>"})...)
		for i := 1; i < len(withheld); i += 2 {
			withheld[i] = ""
		}
		e.get("/a?z=1;y&a=%2f").is(200, "MISS", body).has(passing...).has(withheld...)
		if query := s.asked[0].URL.RawQuery; query != "z=1;y&a=%2f" {
			t.Errorf("the origin got the query %s", query)
		}
		time.Sleep(time.Hour)
		s.answer(304, "X-Other", "2", "Content-Type", "text/plain")
		r := e.get("/a?z=1;y&a=%2f").is(200, "REVALIDATED", body).has(passing[:4]...).has("X-Other", "2", "Content-Type", "text/html")
		if links := r.Header()["Link"]; !slices.Equal(links, []string{"</a>", "</b>"}) {
			t.Errorf("Link is %q", links)
		}
	})
}

func TestLocationsAreMovedToTheSite(t *testing.T) {
	onSite(t, func(e *edge, s *webSite) {
		for location, want := range map[string]string{
			"http://FIRST.test:80/bucket/a%2Fb/?x=1#y": "http://example.com/a%2Fb/?x=1#y",
			"//first.test/bucket":                      "http://example.com/",
			"https://inner.example/bucket/b":           "http://example.com/b",
			"/bucket/b/":                               "/b/",
			"/bucket//other.example/":                  "/other.example/",
			"b/":                                       "", "/bucket2/b": "", "http://first.test/other": "", "http://first.test:81/bucket/b": "", "https://other.example/bucket/b": "",
			"https://first.test/bucket/a": "", // to the same page, over TLS
		} {
			if want == "" {
				want = location
			}
			s.answer(302, "Location", location)
			e.get("/a").has("Location", want)
		}
	}, func(e *edge) { e.options.Origins.Host = "inner.example" })
}

func TestABucketsHandlerNeverFindsASitesRedirect(t *testing.T) {
	onSite(t, func(e *edge, s *webSite) {
		s.answer(301, "Cache-Control", "max-age=600")
		e.get("/a")
		e.options.Mode = httpcache.Bucket
		e.restart()
		e.get("/a").is(502, "MISS", nil)
	})
}

func TestASiteThroughAShield(t *testing.T) {
	onSite(t, func(far *edge, direct *webSite) {
		s := new(webSite)
		near := &edgeShield{edge: newEdge(far.t, s.behind)}
		far.opts.Shield = near
		for _, status := range []int{200, 301, 403, 404, 500} {
			body := s.answer(status, "Location", "http://first.test/bucket/b", "X-Other", "1")
			far.get(fmt.Sprint("/", status)).is(status, "", body).has("Location", "http://example.com/b", "X-Other", "1", "status", "")
		}
		s.answer(404)
		if _, err := far.Warm(far.t.Context(), httpcache.Key{Path: "/404"}, exampleCom, far.opts); !errors.Is(err, ErrNotFound) {
			t.Errorf("warming an error page gave %v", err)
		}
		body := s.answer(200)
		_, err := far.Warm(far.t.Context(), httpcache.Key{Path: "/404"}, exampleCom, far.opts)
		far.must(err)
		far.get("/404").is(200, "HIT", body)

		near.options.Mode = httpcache.Bucket
		near.restart()
		body = direct.answer(200, "X-Other", "2")
		far.get("/new").is(200, "MISS", body).has("X-Other", "2")
	})
}

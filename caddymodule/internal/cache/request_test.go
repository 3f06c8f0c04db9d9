package cache

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/origin"
)

func TestConditionalRequestsColdAndWarm(t *testing.T) {
	const (
		size     = mib + 10
		before   = "Sun, 31 Dec 1989 00:00:00 GMT"
		modified = "Mon, 01 Jan 1990 00:00:00 GMT"
		tail     = "bytes=-10"
	)
	cases := []struct {
		header []string
		code   int
	}{
		{[]string{"If-None-Match", `"x", W/"tag"`}, 304},
		{[]string{"If-None-Match", "*", "Range", tail}, 304},
		{[]string{"If-None-Match", `"x"`, "If-Modified-Since", modified}, 200},
		{[]string{"If-Modified-Since", modified}, 304},
		{[]string{"If-Modified-Since", before}, 200},
		{[]string{"If-Match", `"tag"`, "If-Unmodified-Since", before}, 200},
		{[]string{"If-Match", `W/"tag"`}, 412},
		{[]string{"If-Unmodified-Since", before}, 412},
		{[]string{"Range", tail, "If-Range", `"tag"`}, 206},
		{[]string{"Range", tail, "If-Range", modified}, 206},
		{[]string{"Range", tail, "If-Range", `W/"tag"`}, 200},
		{[]string{"Range", tail, "If-Range", before}, 200},
		{[]string{"Range", "bytes=9000000-"}, 416},
		{[]string{"Range", "bytes=-0"}, 416},
		{[]string{"Range", "bytes=9000000-, -10"}, 206},
		{[]string{"Range", "bytes=0-,0-"}, 200},
		{[]string{"Range", "bytes=5-2"}, 200},
		{[]string{"Range", "lines=1-2"}, 200},
	}
	for _, control := range []string{"public", "private"} {
		onEdge(t, func(e *edge) {
			for i, c := range cases {
				path := fmt.Sprint("/", i)
				body := e.origin.put(path, size, "Etag", `"tag"`, "Last-Modified", modified, "Cache-Control", control)
				want := map[int][]byte{200: body, 206: body[size-10:]}[c.code]
				for range 2 {
					if r := e.get(path, c.header...); r.broken || r.Code != c.code || !bytes.Equal(r.Body.Bytes(), want) {
						t.Errorf("%s, %q: got %d %s with %d bytes, want %d", control, c.header, r.Code, r.status(), r.Body.Len(), c.code)
					} else if c.code == 416 {
						r.has("Content-Range", fmt.Sprint("bytes */", size))
					}
					e.get(path).is(200, "", body)
				}
			}
		})
	}
}

func TestMultipleRanges(t *testing.T) {
	spans := []httpcache.Span{{Start: 3_000_000, End: 3_000_100}, {Start: 10, End: 20}, {Start: 4*mib - 5, End: 4 * mib}}
	for _, control := range []string{"public", "private"} {
		onEdge(t, func(e *edge) {
			body := e.origin.put("/a", 4*mib, "Cache-Control", control)
			for range 2 {
				r := e.get("/a", "Range", "bytes=3000000-3000099, 10-19,-5")
				r.has("Content-Length", fmt.Sprint(r.Body.Len()), "Content-Range", "")
				_, params, err := mime.ParseMediaType(r.Header().Get("Content-Type"))
				e.must(err)
				parts := multipart.NewReader(r.Body, params["boundary"])
				for _, span := range spans {
					part, err := parts.NextPart()
					e.must(err)
					got, err := io.ReadAll(part)
					e.must(err)
					if !bytes.Equal(got, body[span.Start:span.End]) || part.Header.Get("Content-Range") != span.ContentRange(4*mib) {
						t.Errorf("%s: the part for %v is wrong: %v", control, span, part.Header)
					}
				}
			}
		})
	}
}

func TestUnstorableRangesWithoutValidatorComeFromOneReply(t *testing.T) {
	onEdge(t, func(e *edge) {
		e.origin.behave(quirks{noETag: true})
		body := e.origin.put("/a", 4*mib, "Cache-Control", "private")
		e.get("/a", "Range", "bytes=3000000-3000099,10-19").is(200, "BYPASS", body)
	})
}

func TestHead(t *testing.T) {
	onEdge(t, func(e *edge) {
		e.origin.put("/video", 8*mib)
		e.origin.put("/empty", 0)
		for _, status := range []string{"MISS", "HIT"} {
			e.do(context.Background(), http.MethodHead, "/video", nil).is(200, status, nil).has("Content-Length", "8388608")
			e.do(context.Background(), http.MethodHead, "/empty", nil).is(200, status, nil).has("Content-Length", "0")
		}
		e.settle()
		if _, sent := e.origin.traffic(); sent > 2*mib {
			t.Errorf("a HEAD fetched %d bytes", sent)
		}
	})
}

func TestOnlyWhatIsAllowedCrossesTheEdge(t *testing.T) {
	onEdge(t, func(e *edge) {
		body := e.origin.put("/a", 100, "X-Amz-Meta-Owner", "x", "X-Blurhash", "abc", "Strict-Transport-Security", "max-age=1",
			"Access-Control-Allow-Origin", "https://other.example", "Content-Disposition", "inline", "Vary", "Origin, Accept-Encoding")
		e.get("/a?z=1&v=2&a=%31", "Cookie", "id=1", "Authorization", "Bearer x", "Referer", "https://example.org/", "User-Agent", "x",
			"X-Forwarded-For", "192.0.2.1", "Accept-Encoding", "gzip", "Accept", "text/html,image/webp;q=0.9", "Save-Data", "on").
			is(200, "MISS", body).has("X-Amz-Meta-Owner", "", "X-Blurhash", "abc", "Strict-Transport-Security", "",
			"Access-Control-Allow-Origin", "*", "Content-Disposition", "inline", "Vary", "Save-Data")
		want := headerOf("User-Agent", "geoedge-media-cache", "Accept-Encoding", "identity", "Accept", "image/webp,*/*", "Save-Data", "on")
		if got := e.origin.last(); !reflect.DeepEqual(got.Header, want) || got.URL.String() != "http://first.test/bucket/a?a=1&v=2" {
			t.Errorf("the origin was sent %v with %v", got.URL, got.Header)
		}
		e.get("/a?a=1&v=2&z=9", "Save-Data", "on").is(200, "HIT", body)
		e.get("/a?a=1&v=3").is(200, "MISS", body)
	}, func(e *edge) {
		e.options.Query, e.options.PassHeaders, e.options.ForwardHeaders = []string{"v", "a"}, []string{"X-Blurhash"}, []string{"Save-Data"}
	})
}

// formats makes /a an image with three variants, and returns their bytes by Accept.
func (e *edge) formats() map[string][]byte {
	e.origin.vary = func(r *http.Request) string {
		return r.Header.Get("Accept")[:len("*/*")] + fmt.Sprint(strings.Count(r.Header.Get("Accept"), ","))
	}
	return map[string][]byte{
		"image/avif,image/webp,image/*;q=0.8": e.origin.put("/aima2", 100, "Vary", "accept"),
		"image/webp, image/avif;q=0":          e.origin.put("/aima1", 200, "Vary", "accept"),
		"image/png":                           e.origin.put("/a*/*0", 300, "Vary", "accept"),
	}
}

func TestVariants(t *testing.T) {
	onEdge(t, func(e *edge) {
		formats := e.formats()
		e.origin.behave(quirks{delay: time.Second})
		var clients sync.WaitGroup
		for accept, body := range formats {
			clients.Go(func() {
				for _, r := range e.getAll(5, "/a", "Accept", accept) {
					if !bytes.Equal(r.Body.Bytes(), body) {
						t.Errorf("%s got %d bytes, want %d", accept, r.Body.Len(), len(body))
					}
				}
			})
		}
		clients.Wait()
		e.restart()
		for accept, body := range formats {
			e.get("/a", "Accept", accept).is(200, "HIT", body).has("Vary", "Accept")
		}
		e.wantRequests(3)

		time.Sleep(3 * day)
		e.origin.behave(quirks{})
		clear(e.origin.objects)
		e.get("/a").is(404, "MISS", nil)
		time.Sleep(time.Minute)
		e.origin.behave(quirks{status: 503})
		for accept := range formats {
			e.get("/a", "Accept", accept).is(502, "", nil)
		}
	})
}

func TestAForwardedHeaderSelectsWithOrWithoutVary(t *testing.T) {
	onEdge(t, func(e *edge) {
		e.origin.vary = func(r *http.Request) string { return r.Header.Get("Accept-Language") }
		plain, german := e.origin.put("/a", 100, "Vary", "Accept-Language"), e.origin.put("/ade", 200, "Vary", "Accept-Language")
		same, other := e.origin.put("/b", 300), e.origin.put("/bde", 400)
		for _, status := range []string{"MISS", "HIT"} {
			e.get("/a").is(200, status, plain).has("Vary", "Accept-Language")
			e.get("/a", "Accept-Language", "de").is(200, status, german)
		}
		e.get("/b").is(200, "MISS", same)
		e.get("/b", "Accept-Language", "de").is(200, "MISS", other).has("Vary", "Accept-Language")
	}, func(e *edge) { e.options.ForwardHeaders = []string{"Accept-Language"} })
}

func TestLimitsAreRefusedWithoutAskingTheOrigin(t *testing.T) {
	onEdge(t, func(e *edge) {
		e.get("/"+strings.Repeat("a", httpcache.MaxPath)).is(414, "BYPASS", nil)
		e.get("/a?v="+strings.Repeat("a", httpcache.MaxQuery)).is(414, "BYPASS", nil)
		e.get("/a", "Range", "bytes="+strings.Repeat("1-2,", httpcache.MaxRanges+1)).is(416, "BYPASS", nil)
		e.get("/a", "Save-Data", strings.Repeat("a", httpcache.MaxForwarded+1)).is(431, "BYPASS", nil)
		e.wantRequests(0)
	}, func(e *edge) { e.options.Query, e.options.ForwardHeaders = []string{"v"}, []string{"Save-Data"} })
}

func TestOriginRequestsAreLimited(t *testing.T) {
	onEdge(t, func(e *edge) {
		body := e.origin.put("/a", 100)
		e.get("/a")
		e.origin.behave(quirks{delay: 10 * time.Second})
		for i := range origin.MaxRequests {
			go e.get(fmt.Sprint("/", i))
		}
		time.Sleep(time.Second)
		if r := e.get("/one-more").is(503, "MISS", nil).has("Retry-After", "1"); r.took != 0 {
			t.Errorf("the refusal took %v", r.took)
		}
		e.get("/a").is(200, "HIT", body)
		e.settle()
		e.get("/one-more").is(404, "MISS", nil)
	})
}

func TestStalledPassThroughsDoNotStopDownloads(t *testing.T) {
	onEdge(t, func(e *edge) {
		private, public := e.origin.put("/private", 100, "Cache-Control", "private"), e.origin.put("/public", 100)
		resume := make(chan struct{})
		for range origin.MaxRequests {
			go e.do(context.Background(), http.MethodGet, "/private", func(*response) { <-resume })
			synctest.Wait()
		}
		e.get("/private").is(503, "MISS", nil).has("Retry-After", "1")
		time.Sleep(time.Second) // now they count as stalled
		e.get("/public").is(200, "MISS", public)
		close(resume)
		e.settle()
		e.get("/private").is(200, "BYPASS", private)
	})
}

func TestNotFoundEntriesAreBounded(t *testing.T) {
	onEdge(t, func(e *edge) {
		for i := range 2 * MaxNegativeEntries {
			e.Namespace.remember(e.keyOf(fmt.Sprint("/", i)), negativeEntry{epoch: e.Namespace.store.Epoch()}, time.Minute)
		}
		if held := len(e.Namespace.negatives.young) + len(e.Namespace.negatives.old); held > MaxNegativeEntries {
			t.Errorf("%d entries are held", held)
		}
		e.get(fmt.Sprint("/", 2*MaxNegativeEntries-1)).is(404, "HIT", nil)
		e.get("/0").is(404, "MISS", nil)
	})
}

func TestFloodOfVariantsStaysWithinTheCap(t *testing.T) {
	onEdge(t, func(e *edge) {
		body := e.origin.put("/a", 100, "Vary", "Save-Data")
		for i := range 1000 {
			e.get("/a", "Save-Data", fmt.Sprint(i)).is(200, "MISS", body)
		}
		e.settle()
		if used := diskUsed(e.t, e.dir); used > mib || e.Stats().Store.Objects > mib/4096 {
			t.Errorf("the folder takes %d bytes, with %+v", used, e.Stats().Store)
		}
	}, func(e *edge) { e.options.ForwardHeaders, e.limits.MaxSize = []string{"Save-Data"}, mib })
}

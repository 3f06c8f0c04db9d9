package cache

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"reflect"
	"testing"
	"time"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
)

func TestWhichRequestsAreReportedAsMisses(t *testing.T) {
	onEdge(t, func(e *edge) {
		missed := make(chan Missed, 10)
		e.opts.OnMiss = func(m Missed) { missed <- m }
		reports := func(what string, want int) {
			e.t.Helper()
			e.settle()
			if len(missed) != want {
				e.t.Fatalf("%s: %d reports, want %d", what, len(missed), want)
			}
			for range want {
				<-missed
			}
		}
		modified := time.Now().Add(-time.Hour).UTC()
		e.origin.put("/image", 100, "Last-Modified", modified.Format(http.TimeFormat))
		e.origin.behave(quirks{delay: time.Millisecond}) // so that all three share one request
		e.getAll(3, "/image", "Accept", "image/webp")
		e.origin.behave(quirks{})
		want := Missed{httpcache.Key{Path: "/image"}, headerOf("Accept", "image/webp,*/*"), 100, modified}
		if got := <-missed; !reflect.DeepEqual(got, want) {
			e.t.Errorf("got %+v, want %+v", got, want)
		}
		reports("those who shared the download", 0)

		e.origin.put("/private", 100, "Cache-Control", "private")
		e.get("/private")
		e.get("/none")
		reports("what is not stored", 0)

		e.origin.put("/video", 8*mib)
		e.do(e.t.Context(), http.MethodHead, "/video", nil)
		reports("a HEAD", 0)
		e.get("/video", "Range", "bytes=0-4194303")
		reports("the visit after it", 1)
		e.get("/video", "Range", "bytes=0-5000000")
		e.get("/video", "Range", "bytes=8000000-8000100")
		reports("players that go past the head", 0)
	})
}

func TestALargeObjectIsWarmedAtItsEnds(t *testing.T) {
	for name, expected := range map[string]int64{"known": 8 * mib, "wrong": 90 * mib} {
		t.Run("its size is "+name, func(t *testing.T) {
			onEdge(t, func(e *edge) {
				body := e.origin.put("/video", 8*mib)
				_, err := e.Warm(e.t.Context(), httpcache.Key{Path: "/video"}, nil, Options{Extent: Extent{Limit: 6 * mib, Size: expected}})
				e.settle()
				if got := e.Namespace.traffic.Origins.Bytes.Load(); err != nil || got > 5*mib+mib/2 {
					e.t.Fatalf("warming took %d bytes: %v", got, err)
				}
				e.opts.OnlyHeld = true
				e.get("/video", "Range", "bytes=0-4194303").is(206, "HIT", body[:4*mib])
				e.get("/video", "Range", "bytes=-1048576").is(206, "HIT", body[7*mib:])
				for _, path := range []string{"/video", "/none"} {
					if err := e.Serve(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, path, nil), e.opts); !errors.Is(err, ErrNotHeld) {
						e.t.Errorf("all of %s gave %v", path, err)
					}
				}
			})
		})
	}
}

func TestAPlayerStartsOnTheHeadWithoutTheOrigin(t *testing.T) {
	onEdge(t, func(e *edge) {
		body := e.origin.put("/video", 8*mib)
		e.get("/video", "Range", "bytes=0-4194303")
		e.settle()
		e.origin.behave(quirks{status: 503})
		if got := e.get("/video", "Range", "bytes=48-"); got.Code != 206 || got.Body.Len() != 4*mib-48 {
			e.t.Errorf("got %d with %d bytes", got.Code, got.Body.Len())
		}
		e.origin.behave(quirks{})
		e.get("/video", "Range", "bytes=48-").is(206, "MISS", body[48:]).has("Cache-Status", `"edge1"; fwd=partial`)
	})
}

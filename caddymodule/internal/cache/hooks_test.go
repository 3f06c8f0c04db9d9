package cache

import (
	"errors"
	"testing"
	"time"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/store"
)

func (e *edge) keyOf(path string) store.Key {
	return store.Key{Namespace: e.Namespace.name, Key: httpcache.Key{Path: path}}
}

func TestPurgeRemovesVariantsQueriesAndNotFound(t *testing.T) {
	onEdge(t, func(e *edge) {
		formats := e.formats()
		for range 3 { // into memory
			for accept := range formats {
				e.get("/a", "Accept", accept)
				e.get("/a?v=1", "Accept", accept)
			}
		}
		if copies, _ := e.Inspect(httpcache.Key{Path: "/a"}); len(copies) != 6 || !copies[0].InMemory || copies[0].Stored != copies[0].Size {
			t.Errorf("Inspect found %+v", copies)
		}
		clear(e.origin.objects)
		e.must(e.Purge(httpcache.Target{Path: "/a"}))
		for accept := range formats {
			e.get("/a", "Accept", accept).is(404, "", nil)
			e.get("/a?v=1", "Accept", accept).is(404, "", nil)
		}
		time.Sleep(time.Second)
		if copies, missing := e.Inspect(httpcache.Key{Path: "/a"}); len(copies) != 0 || !missing || e.Stats().Store.Objects != 0 {
			t.Errorf("after the purge: %+v, missing %v, %+v", copies, missing, e.Stats().Store)
		}

		formats = e.formats()
		e.must(e.Purge(httpcache.Target{Path: "/", Prefix: true}))
		e.get("/a?v=1", "Accept", "image/png").is(200, "MISS", formats["image/png"])
	}, func(e *edge) { e.options.Query = []string{"v"} })
}

func TestPurgeEndsADownload(t *testing.T) {
	for _, control := range []string{"public", "private"} {
		onEdge(t, func(e *edge) {
			e.origin.behave(quirks{rate: mib})
			body := e.origin.put("/video", 8*mib, "Cache-Control", control)
			viewer := e.start("/video")
			time.Sleep(time.Second)
			e.origin.delete("/video")
			e.must(e.Purge(httpcache.Target{Path: "/video"}))
			e.get("/video").is(404, "MISS", nil)
			(<-viewer).isBrokenPrefixOf(body)
			e.settle()
			if _, sent := e.origin.traffic(); sent > 2*mib {
				t.Errorf("the download went on to %d bytes", sent)
			}
		})
	}
}

func TestPurgeOvertakesASlowReply(t *testing.T) {
	onEdge(t, func(e *edge) {
		e.origin.behave(quirks{delay: 10 * time.Second})
		e.origin.put("/deleted", 100)
		deleted, restored := e.start("/deleted"), e.start("/restored")
		e.origin.delete("/deleted")
		body := e.origin.put("/restored", 100)
		e.must(e.Purge(httpcache.Target{Path: "/deleted"}, httpcache.Target{Path: "/restored"}))
		e.origin.behave(quirks{})
		e.get("/deleted").is(404, "MISS", nil)
		(<-deleted).is(404, "", nil)
		(<-restored).is(200, "MISS", body)
	})
}

func TestWarm(t *testing.T) {
	onEdge(t, func(e *edge) {
		body := e.origin.put("/video", 3*mib)
		e.origin.put("/private", 100, "Cache-Control", "private")
		e.get("/video", "Range", "bytes=0-1")
		e.get("/private")
		e.settle()
		for _, want := range []Status{Partial, Hit} {
			if status, err := e.Warm(e.t.Context(), httpcache.Key{Path: "/video"}, nil, Options{}); err != nil || status != want {
				t.Errorf("Warm gave %v, %v, want %v", status, err, want)
			}
		}
		e.get("/video").is(200, "HIT", body)
		for path, want := range map[string]error{"/private": ErrNotStored, "/none": ErrNotFound} {
			if _, err := e.Warm(e.t.Context(), httpcache.Key{Path: path}, nil, Options{}); !errors.Is(err, want) {
				t.Errorf("warming %s gave %v", path, err)
			}
		}

		e.origin.put("/none", 100)
		if status, err := e.Warm(e.t.Context(), httpcache.Key{Path: "/none"}, nil, Options{}); err != nil || status != Miss {
			t.Errorf("warming what was missing a moment ago gave %v, %v", status, err)
		}
	})
}

package cache

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

var plainOrigins = map[string]quirks{
	"good":                 {},
	"no ranges":            {noRanges: true},
	"no length":            {noLength: true},
	"no validator":         {noETag: true},
	"none of those":        {noLength: true, noETag: true},
	"ignores If-Match":     {noIfMatch: true},
	"ranges as 200":        {never206: true},
	"ends by closing":      {unframed: true},
	"no ranges, validator": {noRanges: true, noETag: true},
}

func TestColdRangesWorkWithAnyOrigin(t *testing.T) {
	const size = mib + 300_000
	ranges := map[string][2]int{
		"0-1": {0, 2}, "0-499": {0, 500}, "0-": {0, size}, "-1000": {size - 1000, size},
		"900000-1000000": {900000, 1000001}, "1200000-9999999": {1200000, size}, "-9999999": {0, size},
	}
	for name, behaviour := range plainOrigins {
		t.Run(name, func(t *testing.T) {
			onEdge(t, func(e *edge) {
				e.origin.behave(behaviour)
				for spec, span := range ranges {
					body := e.origin.put("/"+spec, size)
					e.get("/"+spec, "Range", "bytes="+spec).is(206, "MISS", body[span[0]:span[1]]).
						has("Content-Range", fmt.Sprintf("bytes %d-%d/%d", span[0], span[1]-1, size))
					e.get("/"+spec).is(200, "", body)
					if e.settle(); !behaviour.unframed {
						e.get("/"+spec).is(200, "HIT", body)
					}
				}
			})
		})
	}
}

func TestObjectsOfAwkwardSizes(t *testing.T) {
	for _, behaviour := range []quirks{{}, {noLength: true}} {
		onEdge(t, func(e *edge) {
			e.origin.behave(behaviour)
			bodies := map[string][]byte{}
			for _, size := range []int{0, 1, 64*kib - 1, 64 * kib, 64*kib + 1, 256 * kib, mib + 64*kib} {
				path := fmt.Sprint("/", size)
				bodies[path] = e.origin.put(path, size)
				e.get(path).is(200, "MISS", bodies[path])
			}
			e.restart()
			for path, body := range bodies {
				for range 3 { // from disk, then from memory
					e.get(path).is(200, "HIT", body).has("Content-Length", fmt.Sprint(len(body)))
				}
			}
		})
	}
}

func TestClientsShareOneStreamingDownload(t *testing.T) {
	for name, behaviour := range plainOrigins {
		t.Run(name, func(t *testing.T) {
			onEdge(t, func(e *edge) {
				behaviour.rate, behaviour.delay = mib/16, 150*time.Millisecond
				e.origin.behave(behaviour)
				body := e.origin.put("/video", mib/2)
				for _, r := range e.getAll(20, "/video") {
					if r.is(200, "MISS", body); r.firstByte > 350*time.Millisecond {
						t.Errorf("the first byte took %v", r.firstByte)
					}
				}
				e.wantRequests(1)
			})
		})
	}
}

func TestLateClientJoinsTheDownload(t *testing.T) {
	onEdge(t, func(e *edge) {
		e.origin.behave(quirks{rate: mib})
		body := e.origin.put("/video", 8*mib)
		first := e.start("/video")
		time.Sleep(4 * time.Second)
		late := e.get("/video").is(200, "MISS", body).has("Cache-Status", `"edge1"; fwd=miss; collapsed`)
		if (<-first).is(200, "MISS", body); late.firstByte != 0 {
			t.Errorf("the first byte took %v", late.firstByte)
		}
		e.wantRequests(1)
	})
}

func TestSeekInAColdVideo(t *testing.T) {
	onEdge(t, func(e *edge) {
		e.origin.behave(quirks{rate: mib})
		cold, playing := e.origin.put("/cold", 8*mib), e.origin.put("/playing", 8*mib)
		viewer := e.start("/playing")
		for path, body := range map[string][]byte{"/cold": cold, "/playing": playing} {
			r := e.get(path, "Range", "bytes=-1000").is(206, "MISS", body[len(body)-1000:])
			if r.took > 100*time.Millisecond {
				t.Errorf("the end of %s took %v", path, r.took)
			}
		}
		(<-viewer).is(200, "MISS", playing)
		e.wantRequests(3)
	})
}

func TestPartsAddUpAcrossRestarts(t *testing.T) {
	onEdge(t, func(e *edge) {
		body := e.origin.put("/video", 8*mib)
		for _, start := range []int{5_000_000, 1_000_000, 7_000_000} {
			_, before := e.origin.traffic()
			spec := fmt.Sprintf("bytes=%d-%d", start, start+99_999)
			e.get("/video", "Range", spec).is(206, "MISS", body[start:start+100_000])
			e.restart()
			e.get("/video", "Range", spec).is(206, "HIT", body[start:start+100_000])
			if _, after := e.origin.traffic(); after-before > 100_000+2*mib {
				t.Errorf("%s fetched %d bytes", spec, after-before)
			}
		}
		e.get("/video").is(200, "MISS", body).has("Cache-Status", `"edge1"; fwd=partial`)
		if served := e.Stats().Served; served[Partial].Bytes != 8*mib || served[Hit].Requests != 1 {
			t.Errorf("a partly cached response was counted as %+v", served)
		}
		e.get("/video").is(200, "HIT", body)
		if _, sent := e.origin.traffic(); sent != len(body) {
			t.Errorf("the origin sent %d bytes of an object of %d", sent, len(body))
		}
	})
}

func TestDepartingAndStalledClientsHarmNobody(t *testing.T) {
	onEdge(t, func(e *edge) {
		e.origin.behave(quirks{rate: mib})
		body := e.origin.put("/video", 4*mib)
		ctx, hangUp := context.WithCancel(context.Background())
		go e.do(ctx, http.MethodGet, "/video", func(*response) { hangUp() })
		synctest.Wait()
		resume, stalled := make(chan struct{}), make(chan *response)
		go func() { stalled <- e.do(context.Background(), http.MethodGet, "/video", func(*response) { <-resume }) }()
		if r := e.get("/video").is(200, "MISS", body); r.took > 4100*time.Millisecond {
			t.Errorf("the download took %v", r.took)
		}
		close(resume)
		(<-stalled).is(200, "MISS", body)
		e.wantRequests(1)
	})
}

func TestDownloadOutlivesItsOnlyClient(t *testing.T) {
	onEdge(t, func(e *edge) {
		e.origin.behave(quirks{rate: mib})
		body := e.origin.put("/video", 2*mib)
		ctx, hangUp := context.WithCancel(context.Background())
		e.do(ctx, http.MethodGet, "/video", func(*response) { hangUp() }).isBrokenPrefixOf(body)
		e.settle()
		e.get("/video").is(200, "HIT", body)
	})
}

func TestCutOrStalledDownloadIsABrokenTransfer(t *testing.T) {
	for _, behaviour := range []quirks{
		{cutAfter: mib}, {cutAfter: mib, noLength: true}, {cutAfter: mib, noETag: true}, {stallAfter: mib}, {cutAfter: 1},
	} {
		onEdge(t, func(e *edge) {
			behaviour.rate = mib
			e.origin.behave(behaviour)
			body := e.origin.put("/video", 2*mib)
			for _, r := range e.getAll(3, "/video") {
				if r.Code != http.StatusBadGateway || behaviour.cutAfter != 1 {
					r.isBrokenPrefixOf(body)
				}
			}
			e.restart()
			e.origin.behave(quirks{})
			e.get("/video").is(200, "MISS", body)
		})
	}
}

func TestVersionsAreNeverMixed(t *testing.T) {
	for _, behaviour := range []quirks{{}, {noIfMatch: true}, {noIfMatch: true, noRanges: true}} {
		onEdge(t, func(e *edge) {
			old := e.origin.put("/video", 4*mib)
			e.get("/video", "Range", "bytes=0-99").is(206, "MISS", old[:100])
			e.settle()
			e.origin.behave(behaviour)
			replaced := e.origin.put("/video", 4*mib)
			e.get("/video").is(200, "MISS", replaced)
			e.get("/video", "Range", "bytes=0-99").is(206, "HIT", replaced[:100])
		})
	}
}

func TestReplacementBetweenTwoGapsBreaksTheTransfer(t *testing.T) {
	onEdge(t, func(e *edge) {
		old := e.origin.put("/video", 4*mib)
		e.get("/video", "Range", "bytes=2000000-2000001").is(206, "MISS", old[2000000:2000002])
		e.settle()
		var replaced []byte
		e.do(context.Background(), http.MethodGet, "/video", func(*response) {
			if replaced == nil {
				replaced = e.origin.put("/video", 4*mib)
			}
		}).isBrokenPrefixOf(old)
		e.get("/video").is(200, "MISS", replaced)
	})
}

func TestATransferWaitsOutAShortFailureBetweenTwoGaps(t *testing.T) {
	for outage, survives := range map[time.Duration]bool{3500 * time.Millisecond: true, time.Minute: false} {
		onEdge(t, func(e *edge) {
			body := e.origin.put("/video", 4*mib)
			e.get("/video", "Range", "bytes=2000000-2000001").is(206, "MISS", body[2000000:2000002])
			e.settle()
			var mending *time.Timer
			r := e.do(context.Background(), http.MethodGet, "/video", func(*response) {
				if mending == nil {
					e.origin.behave(quirks{status: http.StatusServiceUnavailable})
					mending = time.AfterFunc(outage, func() { e.origin.behave(quirks{}) })
				}
			})
			mending.Stop()
			if survives {
				r.is(200, "MISS", body)
			} else {
				r.isBrokenPrefixOf(body)
			}
		})
	}
}

func TestObjectTooLargeToStorePassesThrough(t *testing.T) {
	for name, behaviour := range plainOrigins {
		t.Run(name, func(t *testing.T) {
			onEdge(t, func(e *edge) {
				behaviour.rate = 10 * mib
				e.origin.behave(behaviour)
				body := e.origin.put("/large", 3*mib)
				for _, r := range e.getAll(3, "/large") {
					r.is(200, "", body)
				}
				e.get("/large").is(200, "BYPASS", body)
				if r := e.get("/large", "Range", "bytes=2000000-2000099"); behaviour.noLength || behaviour.unframed {
					r.is(200, "BYPASS", body) // a 206 needs the total
				} else {
					r.is(206, "BYPASS", body[2000000:2000100])
				}
			}, func(e *edge) { e.limits.MaxSize = mib })
		})
	}
}

func TestSecondFetchWithoutValidatorMustMatchWhatWasSent(t *testing.T) {
	onEdge(t, func(e *edge) {
		e.origin.behave(quirks{noLength: true, noETag: true, rate: mib})
		old := e.origin.put("/large", 3*mib)
		client := e.start("/large")
		e.origin.put("/large", 3*mib)
		(<-client).isBrokenPrefixOf(old)
	}, func(e *edge) { e.limits.MaxSize = mib })
}

func TestPrivateObjectIsFetchedForEachClient(t *testing.T) {
	for _, header := range [][]string{{"Cache-Control", "private, max-age=60"}, {"Cache-Control", "No-Store"}, {"Vary", "*"}} {
		onEdge(t, func(e *edge) {
			e.origin.behave(quirks{delay: time.Second})
			body := e.origin.put("/a", 100*kib, header...)
			for _, r := range e.getAll(3, "/a") {
				r.is(200, "BYPASS", body)
				if control := r.Header().Get("Cache-Control"); header[0] == "Cache-Control" && strings.Contains(control, "public") {
					t.Errorf("%v was relabelled %q", header, control)
				}
			}
			if e.wantRequests(3); e.Stats().Store.Objects != 0 {
				t.Errorf("%v was stored", header)
			}
		}, func(e *edge) { e.options.BrowserTTL = time.Hour })
	}
}

package cache

import (
	"net/http"
	"testing"
	"time"
)

func (o *fakeOrigin) upload(path string, size int) []byte {
	return o.put(path, size, "Last-Modified", time.Now().UTC().Format(http.TimeFormat), "Cache-Control", "public, max-age=315576000, immutable")
}

func TestAFileDeletedWithoutAPurgeGoesSoonerTheNewerItIs(t *testing.T) {
	for age, lasts := range map[time.Duration]time.Duration{0: time.Minute, time.Hour: time.Hour} {
		for _, shielded := range []bool{false, true} {
			onEdge(t, func(e *edge) {
				bucket := e.origin
				if shielded {
					near := &edgeShield{edge: newEdge(e.t)}
					e.opts.Shield, bucket = near, near.origin
				}
				body := bucket.upload("/a", 100)
				time.Sleep(age)
				e.get("/a")
				bucket.delete("/a")
				bucket.behave(quirks{delay: time.Second})
				time.Sleep(lasts - time.Second)
				e.get("/a").is(200, "HIT", body)
				time.Sleep(time.Second)
				if r := e.get("/a").is(200, "HIT", body); r.took > 0 {
					t.Errorf("the viewer waited %v", r.took)
				}
				e.settle()
				e.get("/a").is(404, "", nil)
			})
		}
	}
}

func TestAnObjectIsConfirmedADozenTimesInItsFirstTwoDays(t *testing.T) {
	for forced, want := range map[time.Duration]int{0: 1 + 12, 2 * day: 1} {
		onEdge(t, func(e *edge) {
			body := e.origin.upload("/a", 100)
			e.get("/a")
			for range 2*day/time.Minute - 1 {
				time.Sleep(time.Minute)
				e.get("/a").is(200, "HIT", body)
			}
			e.wantRequests(want)
			if _, sent := e.origin.traffic(); sent != len(body) {
				t.Errorf("the origin sent %d bytes", sent)
			}
		}, func(e *edge) { e.options.ForceTTL = forced })
	}
}

func TestAFailingConfirmationCostsViewersNothing(t *testing.T) {
	onEdge(t, func(e *edge) {
		body := e.origin.upload("/video", 4*mib)
		e.get("/video", "Range", "bytes=0-1")
		time.Sleep(time.Minute)
		e.origin.behave(quirks{status: 503, delay: 2 * time.Second})
		for range 50 {
			if r := e.get("/video", "Range", "bytes=0-1").is(206, "HIT", body[:2]); r.took > 0 {
				t.Errorf("the viewer waited %v", r.took)
			}
			time.Sleep(time.Second)
		}
		e.wantRequests(2)
	})
}

package cache

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

func TestLifetimes(t *testing.T) {
	inAnHour := time.Date(2000, 1, 1, 1, 0, 0, 0, time.UTC).Format(http.TimeFormat) // on synctest's clock
	for name, c := range map[string]struct {
		header []string
		fresh  time.Duration
	}{
		"default_ttl":      {nil, time.Minute},
		"max-age":          {[]string{"Cache-Control", "max-age=600"}, 10 * time.Minute},
		"s-maxage wins":    {[]string{"Cache-Control", "max-age=6000, s-maxage=600"}, 10 * time.Minute},
		"Expires":          {[]string{"Expires", inAnHour}, time.Hour},
		"Age counts":       {[]string{"Cache-Control", "max-age=600", "Age", "540"}, time.Minute},
		"max_ttl":          {[]string{"Cache-Control", "public, max-age=315576000, immutable"}, 2 * day},
		"max_ttl, old Age": {[]string{"Cache-Control", "max-age=315576000", "Age", "1000000"}, 2 * day},
		"Set-Cookie":       {[]string{"Set-Cookie", "id=1"}, time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			onEdge(t, func(e *edge) {
				body := e.origin.put("/a", 100, c.header...)
				e.get("/a").is(200, "MISS", body)
				time.Sleep(c.fresh - time.Second)
				e.get("/a", "Cache-Control", "no-cache", "Pragma", "no-cache").is(200, "HIT", body).has("Set-Cookie", "")
				time.Sleep(time.Second)
				e.get("/a").is(200, "REVALIDATED", body)
				if _, sent := e.origin.traffic(); sent != len(body) {
					t.Errorf("the origin sent %d bytes", sent)
				}
			}, func(e *edge) { e.options.Lifetimes.Default = time.Minute })
		})
	}
}

func TestRevalidationIsRecordedOnDisk(t *testing.T) {
	onEdge(t, func(e *edge) {
		body := e.origin.put("/a", 100, "Cache-Control", "max-age=10")
		e.get("/a")
		time.Sleep(time.Minute)
		e.origin.objects["/a"].header.Set("Cache-Control", "max-age=1000")
		e.get("/a").is(200, "REVALIDATED", body).has("Age", "0")
		e.restart()
		time.Sleep(time.Minute)
		e.get("/a").is(200, "HIT", body).has("Cache-Control", "max-age=1000", "Age", "60")
	})
}

func TestRevalidationByDateAndWithoutValidator(t *testing.T) {
	onEdge(t, func(e *edge) {
		e.origin.behave(quirks{noETag: true})
		dated := e.origin.put("/dated", 100, "Last-Modified", "Mon, 01 Jan 1990 00:00:00 GMT")
		bare := e.origin.put("/bare", 100)
		for path, body := range map[string][]byte{"/dated": dated, "/bare": bare} {
			e.get(path).is(200, "MISS", body)
		}
		e.get("/dated").is(200, "REVALIDATED", dated)
		e.get("/bare").is(200, "EXPIRED", bare)
	}, func(e *edge) { e.options.Lifetimes.Default = 0 })
}

func TestOneRequestWaitsForASlowRevalidation(t *testing.T) {
	onEdge(t, func(e *edge) {
		old := e.origin.put("/a", 100)
		e.get("/a")
		time.Sleep(3 * day)
		replaced := e.origin.put("/a", 200)
		e.origin.behave(quirks{delay: 10 * time.Second})
		first := e.start("/a")
		if other := e.get("/a").is(200, "UPDATING", old); other.took != 0 {
			t.Errorf("the second request waited %v", other.took)
		}
		if r := (<-first).is(200, "UPDATING", old); r.took != 2*time.Second {
			t.Errorf("the first request waited %v", r.took)
		}
		e.settle()
		e.get("/a").is(200, "HIT", replaced)
		e.wantRequests(2)
	})
}

func TestOldCopyIsServedOnlyWhereAllowed(t *testing.T) {
	for name, c := range map[string]struct {
		control string
		stale   time.Duration
		allowed bool
	}{
		"within stale":     {"max-age=60", day, true},
		"past stale":       {"max-age=60", time.Minute, false},
		"stale off":        {"max-age=60", 0, false},
		"must-revalidate":  {"max-age=60, must-revalidate", day, false},
		"proxy-revalidate": {"max-age=60, proxy-revalidate", day, false},
		"s-maxage":         {"s-maxage=60", day, false},
		"no-cache":         {"no-cache", day, false},
	} {
		t.Run(name, func(t *testing.T) {
			onEdge(t, func(e *edge) {
				body := e.origin.put("/a", 100, "Cache-Control", c.control)
				e.get("/a")
				time.Sleep(time.Hour)
				e.origin.behave(quirks{status: 503})
				if c.allowed {
					e.get("/a").is(200, "STALE", body)
					return
				}
				e.get("/a").is(502, "", nil)
				e.origin.behave(quirks{delay: 5 * time.Second})
				for _, r := range e.getAll(3, "/a") {
					r.is(200, "REVALIDATED", body)
				}
				e.wantRequests(4) // one is the repeat of the slow request
			}, func(e *edge) { e.options.Lifetimes.Stale = c.stale })
		})
	}
}

const wrongKeys = `<?xml version="1.0"?><Error><Code>SignatureDoesNotMatch</Code></Error>`

func TestOriginFailures(t *testing.T) {
	for _, c := range []struct {
		quirks quirks
		code   int
	}{
		{quirks{status: 500}, 502}, {quirks{status: 429}, 502}, {quirks{status: 301}, 502}, {quirks{status: 401}, 502},
		{quirks{status: 403, errorBody: wrongKeys}, 502}, {quirks{delay: time.Hour}, 504},
	} {
		onEdge(t, func(e *edge) {
			body := e.origin.put("/a", 100)
			e.get("/a")
			time.Sleep(3 * day)
			e.origin.behave(c.quirks)
			e.get("/cold").is(c.code, "MISS", nil).has("Cache-Control", "no-store")
			for range 2 {
				e.get("/a").is(200, "", body)
				e.settle()
			}
			if failures := e.Stats().Origins.Failures; failures != 3 {
				t.Errorf("%+v: %d failures were counted", c.quirks, failures)
			}
		})
	}
}

func TestGoneObjectNeverReturns(t *testing.T) {
	for _, status := range []int{403, 404, 410} {
		onEdge(t, func(e *edge) {
			e.origin.put("/a", 100)
			e.get("/a")
			time.Sleep(3 * day)
			e.origin.behave(quirks{status: status, errorBody: "<Error><Code>AccessDenied</Code></Error>"})
			e.get("/a").is(404, "MISS", nil)
			e.origin.behave(quirks{status: 503})
			e.get("/a").is(404, "HIT", nil)
			time.Sleep(10 * time.Second)
			e.get("/a").is(502, "", nil)
			e.restart()
			e.get("/a").is(502, "", nil)
		})
	}
}

func TestOriginsInOrder(t *testing.T) {
	onEdge(t, func(e *edge) {
		moved, unmoved := e.origin.put("/moved", 100), e.second.put("/unmoved", 200)
		e.second.put("/moved", 300)
		e.get("/moved").is(200, "MISS", moved)
		e.get("/unmoved").is(200, "MISS", unmoved)
		e.get("/none").is(404, "MISS", nil)

		time.Sleep(3 * day)
		e.origin.delete("/moved")
		e.second.behave(quirks{status: 503})
		e.get("/unmoved").is(200, "STALE", unmoved) // the first origin never had it
		e.get("/moved").is(502, "", nil)            // its supplier says gone, but not all do
		e.origin.behave(quirks{status: 503})
		e.get("/moved").is(502, "", nil)

		e.second.behave(quirks{})
		e.get("/unmoved").is(200, "REVALIDATED", unmoved)
		e.get("/none").is(502, "", nil)
	}, func(e *edge) { e.addOrigin("http://second.test/bucket/") })
}

func TestInactiveObjectsAreDropped(t *testing.T) {
	onEdge(t, func(e *edge) {
		used := e.origin.put("/used", 100)
		e.origin.put("/idle", 100)
		e.get("/idle")
		for range 5 {
			e.get("/used")
			time.Sleep(20 * time.Minute)
		}
		synctest.Wait()
		if objects := e.Stats().Store.Objects; objects != 1 {
			t.Errorf("%d objects are left, want 1", objects)
		}
		e.get("/used").is(200, "HIT", used)
	}, func(e *edge) { e.limits.Inactive = time.Hour })
}

func TestBrowserLifetime(t *testing.T) {
	onEdge(t, func(e *edge) {
		e.origin.put("/stated", 100, "Cache-Control", "max-age=500")
		e.origin.put("/image", 100)
		e.origin.put("/text", 100, "Content-Type", "text/css")
		e.get("/stated").has("Cache-Control", "max-age=500")
		e.get("/image").has("Cache-Control", "public, max-age=31536000")
		e.get("/text").has("Cache-Control", "public, max-age=172800")

		e.options.BrowserTTL = time.Hour
		e.restart()
		time.Sleep(100 * time.Second)
		for _, header := range [][]string{nil, {"Range", "bytes=0-1"}, {"If-None-Match", `"v1"`}} {
			e.get("/stated", header...).has("Cache-Control", "public, max-age=3700", "Age", "100")
		}
	})
}

func TestVariantsOutlastAnOriginThatNeverHadThem(t *testing.T) {
	onEdge(t, func(e *edge) {
		body := e.second.put("/a", 100, "Vary", "Accept")
		e.get("/a").is(200, "MISS", body)
		e.second.behave(quirks{status: 503})
		e.get("/a", "Accept", "image/webp").is(502, "MISS", nil) // the first origin never had it
		e.get("/a").is(200, "HIT", body)
		e.second.behave(quirks{status: 404}) // with Vary, so of one variant
		e.get("/a", "Accept", "image/webp").is(404, "MISS", nil)
		e.get("/a").is(200, "HIT", body)
	}, func(e *edge) { e.addOrigin("http://second.test/bucket") })
}

func TestVaryComesAndGoes(t *testing.T) {
	onEdge(t, func(e *edge) {
		const webp = "image/webp"
		plain := e.origin.put("/a", 100)
		e.get("/a")
		time.Sleep(3 * day)
		e.origin.objects["/a"].header.Set("Vary", "Accept") // in a 304
		e.get("/a").is(200, "MISS", plain).has("Vary", "Accept")
		e.get("/a", "Accept", webp).is(200, "MISS", plain)

		time.Sleep(3 * day)
		single := e.origin.put("/a", 200)
		e.get("/a", "Accept", webp).is(200, "EXPIRED", single).has("Vary", "")
		e.get("/a").is(200, "HIT", single)
	})
}

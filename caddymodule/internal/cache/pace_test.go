package cache

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/origin"
)

// longVideo is too long to be finished for nobody.
var longVideo = sync.OnceValue(func() []byte { return seeded(1, 40*mib) })

func (o *fakeOrigin) putBody(path string, body []byte, header ...string) []byte {
	o.put(path, 0, header...)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.objects[path] = version{body, o.objects[path].header}
	return body
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// through puts a function between the edge and its first origin.
func through(send func(*edge, *http.Request) (*http.Response, error)) func(*edge) {
	return func(e *edge) {
		e.options.Origins.Transport = transportFunc(func(req *http.Request) (*http.Response, error) { return send(e, req) })
	}
}

var overHTTP2 = through(func(e *edge, req *http.Request) (*http.Response, error) {
	resp, err := e.origin.RoundTrip(req)
	if err == nil {
		resp.ProtoMajor = 2
	}
	return resp, err
})

// stall starts a client that takes one write, and no more until it is resumed.
func (e *edge) stall(target string, header ...string) (resume func() *response) {
	gate, done := make(chan struct{}), make(chan *response)
	go func() {
		done <- e.do(context.Background(), http.MethodGet, target, func(*response) { <-gate }, header...)
	}()
	synctest.Wait()
	return func() *response {
		close(gate)
		return <-done
	}
}

func (e *edge) hangUpOn(target string) {
	ctx, hangUp := context.WithCancel(context.Background())
	go e.do(ctx, http.MethodGet, target, nil)
	synctest.Wait()
	hangUp()
	synctest.Wait()
}

// What package fill promises.
const (
	maxLead      = 4 * mib
	readAhead    = mib
	maxPause     = 15 * time.Second
	maxTakeovers = 3
)

func (e *edge) wantSentAtMost(limit int) {
	e.t.Helper()
	if _, sent := e.origin.traffic(); sent > limit {
		e.t.Errorf("the origin sent %d KiB, want at most %d", sent/kib, limit/kib)
	}
}

func TestRequestForLittleFetchesLittle(t *testing.T) {
	oneByteRanges := func(gap int) (specs []string) {
		for i := range 64 {
			specs = append(specs, fmt.Sprintf("%d-%[1]d", i*gap))
		}
		return specs
	}
	for name, ask := range map[string]func(e *edge){
		"304":        func(e *edge) { e.get("/video", "If-None-Match", `"v1"`).is(304, "MISS", nil) },
		"412":        func(e *edge) { e.get("/video", "If-Match", `"other"`).is(412, "", nil) },
		"hang-up":    func(e *edge) { e.hangUpOn("/video") },
		"one header": func(e *edge) { e.get("/video", "Range", "bytes="+strings.Join(oneByteRanges(mib/2), ",")) },
		"a request each": func(e *edge) {
			for _, spec := range oneByteRanges(mib / 2) {
				e.get("/video", "Range", "bytes="+spec)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			onEdge(t, func(e *edge) {
				e.origin.behave(quirks{rate: 50 * mib})
				e.origin.putBody("/video", longVideo())
				ask(e)
				e.settle()
				e.wantSentAtMost(6 * mib)
			})
		})
	}
}

func TestStalledClientDrawsOnlyALeadAndCanGoOn(t *testing.T) {
	for _, pause := range []time.Duration{2 * time.Second, time.Hour} {
		onEdge(t, func(e *edge) {
			body := e.origin.putBody("/video", longVideo())
			resume := e.stall("/video")
			time.Sleep(pause)
			e.wantSentAtMost(maxLead + readAhead)
			if active := e.Namespace.traffic.Active(); (active == 0) != (pause > maxPause) {
				t.Errorf("%d origin requests are open after %v", active, pause)
			}
			resume().is(200, "MISS", body)
			e.get("/video").is(200, "HIT", body)
			e.wantSentAtMost(len(body))
		})
	}
}

func TestSlowViewerNeverWaitsAfterAPause(t *testing.T) {
	onEdge(t, func(e *edge) {
		const delay, perWrite = 200 * time.Millisecond, 20 * time.Millisecond
		e.origin.behave(quirks{delay: delay})
		body, busy := e.origin.putBody("/video", longVideo()), time.Duration(0)
		r := e.do(context.Background(), http.MethodGet, "/video", func(*response) {
			pause := perWrite
			if busy == 0 {
				pause = time.Minute
			}
			busy += pause
			time.Sleep(pause)
		})
		if r.is(200, "MISS", body); r.took > delay+busy {
			t.Errorf("the viewer waited %v for the origin", r.took-busy)
		}
	})
}

func TestOriginMayHangUpOnAPausedDownload(t *testing.T) {
	onEdge(t, func(e *edge) {
		e.origin.behave(quirks{cutAfter: 5 * mib})
		body := e.origin.putBody("/video", longVideo())
		resume := e.stall("/video")
		e.origin.behave(quirks{})
		time.Sleep(10 * time.Second)
		resume().is(200, "MISS", body)
	})
}

func TestWhatCouldNotBeKeptInPartsIsFinished(t *testing.T) {
	for _, behaviour := range []quirks{{noETag: true}, {noLength: true}} {
		onEdge(t, func(e *edge) {
			behaviour.rate = mib
			e.origin.behave(behaviour)
			body := e.origin.putBody("/video", longVideo())
			e.hangUpOn("/video")
			e.settle()
			e.get("/video").is(200, "HIT", body)
		})
	}
}

func TestWarmFetchesAllOfALongVideo(t *testing.T) {
	onEdge(t, func(e *edge) {
		body := e.origin.putBody("/video", longVideo())
		_, err := e.Warm(context.Background(), httpcache.Key{Path: "/video"}, nil, Options{})
		e.must(err)
		e.get("/video").is(200, "HIT", body)
		e.wantRequests(1)
	})
}

func TestWaitingClientOutranksUnreadDownloads(t *testing.T) {
	for name, behaviour := range map[string]quirks{
		"slow body": {stallAfter: 1}, "slow body, no validator": {stallAfter: 1, noETag: true}, "slow headers": {delay: 20 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			onEdge(t, func(e *edge) {
				e.origin.behave(behaviour)
				for i := range origin.MaxRequests + 10 {
					e.origin.put(fmt.Sprint("/", i), 20_000)
					e.hangUpOn(fmt.Sprint("/", i))
				}
				e.origin.behave(quirks{})
				body := e.origin.put("/wanted", 1000)
				e.get("/wanted").is(200, "MISS", body)
				if failures := e.Stats().Origins.Failures; failures != 0 {
					t.Errorf("%d failures were held against the origin", failures)
				}
			})
		})
	}
}

// trickle gives a byte a second.
type trickle struct {
	io.ReadCloser
	ctx context.Context
}

func (b trickle) Read(p []byte) (int, error) {
	if err := sleep(b.ctx, time.Second); err != nil {
		return 0, err
	}
	return b.ReadCloser.Read(p[:1])
}

func trickling(replies int) func(*edge) {
	var asked atomic.Int64
	return through(func(e *edge, req *http.Request) (*http.Response, error) {
		resp, err := e.origin.RoundTrip(req)
		if err == nil && asked.Add(1) <= int64(replies) {
			resp.Body = trickle{resp.Body, req.Context()}
		}
		return resp, err
	})
}

func TestTricklingDownloadIsTakenOver(t *testing.T) {
	for name, behaviour := range map[string]quirks{"good": {}, "no ranges": {noRanges: true}, "no validator": {noETag: true}} {
		for _, lateBy := range []time.Duration{0, 10 * time.Second} {
			t.Run(fmt.Sprint(name, lateBy), func(t *testing.T) {
				onEdge(t, func(e *edge) {
					e.origin.behave(behaviour)
					body := e.origin.put("/a", 300_000)
					ctx, hangUp := context.WithCancel(context.Background())
					defer hangUp()
					go e.do(ctx, http.MethodGet, "/a", nil)
					synctest.Wait()
					time.Sleep(lateBy)
					if r := e.get("/a").is(200, "", body); r.took > 4*time.Second {
						t.Errorf("the second client waited %v", r.took)
					}
					e.wantRequests(2)
				}, trickling(1))
			})
		}
	}
}

func TestOriginThatIsSlowForAllIsNotFlooded(t *testing.T) {
	onEdge(t, func(e *edge) {
		body := e.origin.put("/a", 100)
		for _, r := range e.getAll(10, "/a") {
			r.is(200, "MISS", body)
		}
		e.wantRequests(1 + maxTakeovers)
	}, trickling(100))
}

func TestNewClientDoesNotWaitOnASilentDownload(t *testing.T) {
	onEdge(t, func(e *edge) {
		e.origin.behave(quirks{stallAfter: 100_000})
		body := e.origin.put("/a", mib)
		first := e.start("/a")
		e.origin.behave(quirks{})
		time.Sleep(6 * time.Second)
		if r := e.get("/a").is(200, "MISS", body); r.took > time.Second {
			t.Errorf("the second client waited %v", r.took)
		}
		(<-first).is(200, "MISS", body)
	})
}

func TestStalledClientsHoldFewHTTP2Windows(t *testing.T) {
	const clients, windows = 40, 20 // what fits in half of the account
	for _, behaviour := range []quirks{{}, {noETag: true}} {
		onEdge(t, func(e *edge) {
			e.origin.behave(behaviour)
			body := e.origin.put("/private", 5*mib, "Cache-Control", "private")
			var resumes []func() *response
			for range clients {
				resumes = append(resumes, e.stall("/private"))
				time.Sleep(100 * time.Millisecond)
			}
			time.Sleep(2 * time.Second)
			open := 0
			for _, req := range e.origin.requests {
				if req.Context().Err() == nil {
					open++
				}
			}
			if open < windows-1 || open > windows { // the clients hold buffers too
				t.Errorf("%d replies are open, want %d", open, windows)
			}
			for _, resume := range resumes {
				resume().is(200, "BYPASS", body)
			}
		}, overHTTP2, func(e *edge) { e.options.Origins.Multiplexed = true })
	}
}

func TestReplicasWithTheirOwnETags(t *testing.T) {
	for name, pick := range map[string]func(request int64) bool{
		"in turn":         func(request int64) bool { return request%2 == 0 },
		"first one, once": func(request int64) bool { return request > 1 },
	} {
		for _, same := range []bool{true, false} {
			t.Run(fmt.Sprint(name, same), func(t *testing.T) {
				var asked atomic.Int64
				onEdge(t, func(e *edge) {
					body := e.origin.putBody("/video", longVideo()[:16*mib])
					other := body
					if !same {
						other = longVideo()[1:][:len(body)]
					}
					e.second.putBody("/video", other)
					e.second.objects["/video"].header.Set("Etag", `"second"`)
					resume := e.stall("/video")
					time.Sleep(time.Minute)
					if r := resume(); same || !r.broken {
						r.is(200, "MISS", body)
					} else if !bytes.HasPrefix(body, r.Body.Bytes()) {
						t.Error("the replicas' bytes were mixed")
					}
				}, through(func(e *edge, req *http.Request) (*http.Response, error) {
					if pick(asked.Add(1)) {
						return e.second.RoundTrip(req)
					}
					return e.origin.RoundTrip(req)
				}))
			})
		}
	}
}

func TestLargeObjectEarnsItsPlaceAmongPopularOnes(t *testing.T) {
	for name, askAgain := range map[string]func(e *edge, body []byte){
		"later": func(e *edge, body []byte) {
			e.get("/large").is(200, "BYPASS", body)
			e.get("/large").is(200, "MISS", body)
		},
		"at once": func(e *edge, body []byte) {
			for _, r := range e.getAll(5, "/large") {
				r.is(200, "", body)
			}
			e.wantRequests(70 + 2)
		},
		"by a warm": func(e *edge, _ []byte) {
			_, err := e.Warm(context.Background(), httpcache.Key{Path: "/large"}, nil, Options{})
			e.must(err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			onEdge(t, func(e *edge) {
				e.origin.behave(quirks{delay: time.Millisecond})
				for i := range 70 {
					path := fmt.Sprint("/popular/", i)
					body := e.origin.put(path, 100_000)
					e.get(path).is(200, "MISS", body)
					e.get(path).is(200, "HIT", body)
				}
				body := e.origin.put("/large", 4*mib)
				askAgain(e, body)
				e.get("/large").is(200, "HIT", body)
			}, func(e *edge) { e.limits.MaxSize = 8 * mib })
		})
	}
}

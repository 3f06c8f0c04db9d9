package tcp

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func inBothVersions(t *testing.T, test func(*testing.T, *upstream)) {
	for name, h2 := range map[string]bool{"HTTP/1.1": false, "HTTP/2": true} {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, newUpstream(t, h2)) }) })
	}
}

func TestSparesFollowTheTraffic(t *testing.T) {
	inBothVersions(t, func(t *testing.T, u *upstream) {
		o := u.origins()
		u.run(o.Run)
		u.expect("connections of an unused edge", &u.open, fewToOrigin)
		u.get(o)
		time.Sleep(maxRenewals*maxIdle - time.Minute)
		u.expect("connections within an hour of a request", &u.open, manyToOrigin)
		u.expect("requests", &u.requests, 1)

		dials, used := u.dials.Load(), map[string]io.ReadCloser{}
		for range 20 {
			connection, body := u.start(o, 100_000, "")
			used[connection] = body
		}
		u.expect("dials after a timeline", &u.dials, dials)
		if len(used) != 20 {
			t.Errorf("20 pictures came over %d connections", len(used))
		}
		for _, body := range used {
			u.finish(body, 100_000)
		}
		time.Sleep((maxRenewals+1)*maxIdle + time.Minute)
		u.expect("connections after a quiet time", &u.open, fewToOrigin)
	})
}

func TestProbesAndErrorsAreNoTraffic(t *testing.T) {
	inBothVersions(t, func(t *testing.T, u *upstream) {
		o := u.origins()
		u.run(o.Run)
		for method, status := range map[string]int{http.MethodHead: http.StatusOK, http.MethodGet: http.StatusForbidden} {
			u.before = func(w http.ResponseWriter) { w.WriteHeader(status) }
			resp, err := o.RoundTrip(request(method, 0))
			if err != nil {
				t.Fatal(err)
			}
			u.finish(resp.Body, 0)
			resp.Body.Close()
		}
		u.expect("dials", &u.dials, fewToOrigin)
	})
}

func TestBacksOffFromAnOriginThatClosesSpares(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		u := newUpstream(t, false)
		u.closeUnusedAfter = time.Second
		o := u.origins()
		u.run(o.Run)
		for range 60 {
			time.Sleep(time.Minute)
			u.get(o)
		}
		// Each of the few pauses for 2 s, 8 s and so on up to 10 minutes. One dial is the host's own.
		u.expect("dials in an hour", &u.dials, fewToOrigin*10+1)
	})
}

func TestSparesReturnWithTheOrigin(t *testing.T) {
	inBothVersions(t, func(_ *testing.T, u *upstream) {
		u.down.Store(true)
		o := u.origins()
		u.run(o.Run)
		time.Sleep(time.Minute)
		u.expect("dials to an origin that is down", &u.dials, fewToOrigin*4)
		u.down.Store(false)
		u.get(o)
		time.Sleep(3 * time.Minute)
		u.expect("connections", &u.open, manyToOrigin+1)
	})
}

func TestTransportSettingsAreObeyed(t *testing.T) {
	proxy := &url.URL{Scheme: "http", Host: "proxy.test"}
	for name, c := range map[string]struct {
		change func(*http.Transport)
		want   int64
	}{
		"keepalive off":      {func(t *http.Transport) { t.DisableKeepAlives = true }, 0},
		"max_conns_per_host": {func(t *http.Transport) { t.MaxConnsPerHost = 1 }, 1},
		"idle per host":      {func(t *http.Transport) { t.MaxIdleConnsPerHost = 5 }, 5},
		"idle in all":        {func(t *http.Transport) { t.MaxIdleConns = 1 }, 1},
		"a proxy":            {func(t *http.Transport) { t.Proxy = http.ProxyURL(proxy) }, 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				u := newUpstream(t, false)
				c.change(u.transport)
				o := u.origins()
				u.run(o.Run)
				u.get(o)
				u.expect("connections", &u.open, c.want)
			})
		})
	}
}

func (u *upstream) pool(size int) *Pool {
	return &Pool{
		Dial: func(ctx context.Context) (*http.ClientConn, error) {
			return u.transport.NewClientConn(ctx, "http", "bucket.test:80")
		},
		Overflow: u.transport, Few: size, MaxIdle: time.Minute,
	}
}

func TestLargeDownloadsAreKeptFromSmallOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const large, small = 2 * largeSize, 100_000
		u := newUpstream(t, true)
		p := u.pool(3)
		u.run(p.Run)
		video, _ := u.start(p, large, "") // only its reply tells its size
		pictures := map[string]int{}
		for range 10 {
			connection, _ := u.start(p, small, "bytes=0-1048575")
			pictures[connection]++
		}
		for connection, count := range pictures {
			if connection == video || count != 5 {
				t.Errorf("the video is on connection %s, and the pictures on %v", video, pictures)
			}
		}
		for _, byteRange := range []string{"bytes=0-", "bytes=65536-19999999"} {
			if second, _ := u.start(p, large, byteRange); second != video {
				t.Errorf("%s took connection %s; the other video is on %s", byteRange, second, video)
			}
		}
	})
}

func TestARequestIsRepeatedOnlyIfItsConnectionWasLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		u := newUpstream(t, false)
		u.transport.ResponseHeaderTimeout = time.Second
		u.before = func(w http.ResponseWriter) {
			switch u.requests.Load() {
			case 1:
				panic(http.ErrAbortHandler)
			case 3:
				time.Sleep(2 * time.Second)
			case 4:
				conn, _, _ := http.NewResponseController(w).Hijack()
				_, _ = io.WriteString(conn, "nonsense\r\n")
				conn.Close()
			}
		}
		p := u.pool(2)
		u.run(p.Run)
		u.get(p)
		u.expect("requests after a hang-up", &u.requests, 2)
		for _, want := range []int64{3, 4} {
			if resp, err := p.RoundTrip(request(http.MethodGet, 1)); err == nil {
				resp.Body.Close()
				t.Fatalf("request %d succeeded", want)
			}
			time.Sleep(5 * time.Second)
			u.expect("requests", &u.requests, want)
		}
	})
}

func TestDownloadsOutliveThePool(t *testing.T) {
	inBothVersions(t, func(_ *testing.T, u *upstream) {
		p := u.pool(3)
		stop := u.run(p.Run)
		_, body := u.start(p, 8<<20, "")
		stop()
		u.expect("connections during the download", &u.open, 1)
		u.finish(body, 8<<20)
		u.expect("connections after it", &u.open, 0)
	})
}

func TestTendedConnectionsLastUntilTendingFails(t *testing.T) {
	inBothVersions(t, func(_ *testing.T, u *upstream) {
		var fresh, again atomic.Int64
		p := u.pool(2)
		p.Tend = func(_ context.Context, _ http.RoundTripper, isFresh bool) error {
			if isFresh {
				fresh.Add(1)
			} else if again.Add(1) == 11 {
				return errors.New("no answer")
			}
			return nil
		}
		u.run(p.Run)
		time.Sleep(5*time.Minute + time.Second)
		u.expect("fresh connections", &fresh, 2)
		u.expect("visits to idle ones", &again, 10)
		time.Sleep(time.Minute)
		u.expect("fresh connections after a failure", &fresh, 3)
		u.expect("open ones", &u.open, 2)
	})
}

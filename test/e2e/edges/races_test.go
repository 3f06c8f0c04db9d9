package edges

import (
	"bytes"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/geoedge/geoedge/test/rig"
)

var arrangements = map[string][]string{
	"plain":                nil,
	"shield":               {withShield},
	"replicate":            {"replicate"},
	"shield and replicate": {withShield, "replicate"},
}

func TestNoOldBytesAfter200(t *testing.T) {
	t.Parallel()
	for name, options := range arrangements {
		t.Run(name, func(t *testing.T) {
			f := startFleet(t, options...)
			purgeDuringDownload(f, "headers.png", beforeHeaders)
			purgeDuringDownload(f, "body.png", 600<<10)
			purgeUnderReaders(f)
		})
	}
}

// purgeDuringDownload purges at one edge while the old bytes are on their way to another.
func purgeDuringDownload(f *fleet, key string, pauseAt int64) {
	before, after := rig.Bytes(1, 1<<20), rig.Bytes(2, 1<<20)
	f.origin.Put(key, "image/png", before)
	p := f.origin.pauseNext("/"+key, pauseAt)
	done := make(chan struct{})
	go func() {
		defer close(done)
		got, err := rig.Fetch(f.b.client, http.MethodGet, f.b.base+"/"+key)
		if err == nil && !bytes.Equal(got.Body, before) && !bytes.Equal(got.Body, after) {
			f.t.Errorf("the interrupted client got status %d and %d bytes of neither version", got.Status, len(got.Body))
		}
	}()
	awaitClosed(f.t, "the download is under way", p.reached)

	f.origin.Put(key, "image/png", after)
	f.a.purge("/" + key)
	f.expect("/"+key, http.StatusOK, after)
	close(p.resume)
	awaitClosed(f.t, "the interrupted client is done", done)
	f.expect("/"+key, http.StatusOK, after)
}

// purgeUnderReaders replaces an object again and again. No request that begins after a
// purge has answered may get a version from before it.
func purgeUnderReaders(f *fleet) {
	const versions, size, key = 25, 100 << 10, "busy.png"
	version := func(n int) []byte { return bytes.Repeat([]byte{byte(n)}, size) }
	f.publish(key, version(0))

	var purged, reads atomic.Int64
	var stop atomic.Bool
	var readers sync.WaitGroup
	defer readers.Wait()
	defer stop.Store(true)
	for i := range 2 * len(f.all) {
		e := f.all[i%len(f.all)]
		readers.Go(func() {
			for !stop.Load() {
				least := int(purged.Load())
				got, err := rig.Fetch(e.client, http.MethodGet, e.base+"/"+key)
				if err != nil {
					continue // a purge breaks the transfers that it interrupts
				}
				if got.Status != http.StatusOK || len(got.Body) != size || int(got.Body[0]) < least || !bytes.Equal(got.Body, version(int(got.Body[0]))) {
					f.t.Errorf("%s gave %d, %d bytes, %.20q (%s) after the purge for version %d",
						e.IP, got.Status, len(got.Body), got.Body, got.CacheStatus(), least)
					return
				}
				reads.Add(1)
			}
		})
	}
	for n := 1; n <= versions && !f.t.Failed(); n++ {
		f.origin.Put(key, "image/png", version(n))
		f.all[n%len(f.all)].purge("/" + key)
		purged.Store(int64(n))
		seen := reads.Load()
		rig.Eventually(f.t, fmt.Sprint("version ", n, " is being read"), func() bool { return reads.Load() > seen+12 || f.t.Failed() })
	}
}

// The shield returns with the old bytes, and the edge that was asked to purge is gone.
func TestShieldThatMissedAPurgeIsBypassed(t *testing.T) {
	t.Parallel()
	f := startFleet(t, withShield)
	f.publish("a.png", oldBytes)
	f.publish("user/a.png", oldBytes)
	f.c.Stop()
	f.origin.Put("a.png", "image/png", newBytes)
	f.origin.Put("user/a.png", "image/png", newBytes)
	equal(t, "the bust's status", f.a.bust("/a.png"), http.StatusAccepted)
	equal(t, "the purge's status", f.a.send("PURGE", "/user/*", "Authorization", secret).Status, http.StatusAccepted)
	rig.Eventually(t, "the running peer has confirmed", func() bool { return f.a.view(f.b).QueuedPurges == 0 })
	f.a.Kill()
	f.b.Kill()
	f.b.Start(f.sites)

	f.c.Start(f.sites)
	for _, e := range []*edge{f.b, f.c} {
		e.expect("/a.png", http.StatusOK, newBytes)
		e.expect("/user/a.png", http.StatusOK, newBytes)
	}
}

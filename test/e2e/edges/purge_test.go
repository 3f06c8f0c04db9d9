package edges

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/geoedge/geoedge/test/rig"
)

var (
	oldBytes = []byte("the old bytes")
	newBytes = []byte("the new bytes")
)

func TestPurgeReachesEveryEdge(t *testing.T) {
	t.Parallel()
	f := startFleet(t, "query w", "missing_ttl 1h")
	for i, key := range []string{"plain.png", "a b+c%d?e#é.png"} {
		f.publish(key, oldBytes)
		f.expect(pathOf(key)+"?w=100", http.StatusOK, oldBytes)
		f.origin.Put(key, "image/png", newBytes)
		f.expect(pathOf(key), http.StatusOK, oldBytes)
		f.all[i].purge(pathOf(key))
		f.expect(pathOf(key), http.StatusOK, newBytes)
		f.expect(pathOf(key)+"?w=100", http.StatusOK, newBytes)
	}

	keys := []string{"user/1/a.png", "user/1/*", "user/12/a.png", "user/2/a.png"}
	for _, key := range keys {
		f.publish(key, oldBytes)
		f.origin.Put(key, "image/png", newBytes)
	}
	expect := func(versions ...[]byte) {
		t.Helper()
		f.settle()
		for i, key := range keys {
			f.expect(pathOf(key), http.StatusOK, versions[i])
		}
	}
	f.a.purge("/user/1/%2A")
	f.a.bust("/user/1/*") // only PURGE takes a prefix
	expect(oldBytes, newBytes, oldBytes, oldBytes)
	f.b.purge("/user/1/*")
	expect(newBytes, newBytes, oldBytes, oldBytes)
	f.c.purge("/*")
	expect(newBytes, newBytes, newBytes, newBytes)

	equal(t, "PURGE of the root", f.a.send("PURGE", "/", "Authorization", secret).Status, http.StatusBadRequest)
}

func TestSuspendAndUnsuspend(t *testing.T) {
	t.Parallel()
	f := startFleet(t, withShield, "missing_ttl 1h")
	const path = "/accounts/avatars/000/000/001/original/a.png"
	f.publish(path[1:], oldBytes)
	bust := func(e *edge) {
		rig.Eventually(t, "a bust answers 200", func() bool { return e.bust(path) == http.StatusOK })
	}

	f.origin.setPrivate(path, true)
	bust(f.a)
	f.expect(path, http.StatusNotFound, nil)

	f.origin.setPrivate(path, false)
	f.expect(path, http.StatusNotFound, nil)
	bust(f.b)
	f.expect(path, http.StatusOK, oldBytes)
}

func TestStoppedPeerIsPurgedAfterTheSenderWasKilled(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	f.publish("a.png", oldBytes)
	f.publish("kept.png", oldBytes)
	f.c.Stop()
	f.origin.Delete("a.png")

	equal(t, "the bust's status", f.a.bust("/a.png"), http.StatusAccepted)
	rig.Eventually(t, "the running peer has confirmed", func() bool { return f.a.view(f.b).QueuedPurges == 0 })
	f.a.expect("/a.png", http.StatusNotFound, nil)
	f.b.expect("/a.png", http.StatusNotFound, nil)
	equal(t, "queued in the metrics", f.a.metric("queued_purges", `peer="`+f.c.peerURL()+`"`), 1)
	f.a.Reload(f.sites)
	equal(t, "queued after a reload", f.a.view(f.c).QueuedPurges, 1)

	// The kill follows this answer at once, so only a sync before the answer can save it.
	equal(t, "the second bust's status", f.a.bust("/b.png"), http.StatusAccepted)
	f.a.Kill()
	f.c.Start(f.sites)
	f.c.expect("/a.png", http.StatusNotFound, nil)
	f.c.Stop()
	f.a.Start(f.sites)
	equal(t, "queued after kill -9", f.a.view(f.c).QueuedPurges, 2)

	f.c.Start(f.sites)
	back := time.Now()
	rig.Eventually(t, "the peer is purged", func() bool { return f.c.get("/a.png").Status == http.StatusNotFound })
	if took := time.Since(back); took > 30*time.Second {
		t.Errorf("the peer was purged after %v, want 30s at most", took)
	}
	f.settle()
	equal(t, "another object", f.c.get("/kept.png").CacheStatus(), "HIT")
}

func TestPurgesLeaveWithTheirPeer(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	f.c.Stop()
	equal(t, "the bust's status", f.a.bust("/a.png"), http.StatusAccepted)
	f.a.Reload(f.site(fmt.Sprintf("media_cache %s {\npurge_secret %s\npeers %s\n}", f.origin.URL, secret, f.b.peerURL())))
	f.a.purge("/b.png")
	f.a.WaitLog("dropping the purges of a peer that left the configuration")
}

func TestBurstOfPurges(t *testing.T) {
	t.Parallel()
	const total, cachedEvery, senders = 10_000, 50, 25 // Sidekiq runs 25 threads
	f := startFleet(t, withShield)
	key := func(i int) string { return fmt.Sprintf("media_attachments/files/%06d/original/a.png", i) }
	for i := cachedEvery - 1; i < total; i += cachedEvery {
		f.publish(key(i), oldBytes)
		f.origin.Delete(key(i))
	}
	f.publish(key(total), oldBytes)
	f.b.Stop()

	began := time.Now()
	var next atomic.Int64
	var group sync.WaitGroup
	for range senders {
		group.Go(func() {
			for i := int(next.Add(1) - 1); i < total; i = int(next.Add(1) - 1) {
				got, err := rig.Fetch(f.a.client, http.MethodGet, f.a.base+"/"+key(i), "Authorization", secret)
				if err != nil || got.Status != http.StatusAccepted {
					t.Errorf("bust %d: status %d, error %v", i, got.Status, err)
					return
				}
			}
		})
	}
	group.Wait()
	t.Logf("%d purges were answered in %v", total, time.Since(began))
	equal(t, "queued for the stopped peer", f.a.view(f.b).QueuedPurges, total)

	f.b.Start(f.sites)
	f.settle()
	for _, e := range []*edge{f.b, f.c} {
		if got := e.metric("purges_received_total"); got < total {
			t.Errorf("%s received %v purges, want %d", e.IP, got, total)
		}
	}
	for i := cachedEvery - 1; i < total; i += cachedEvery {
		f.expect("/"+key(i), http.StatusNotFound, nil)
	}
	equal(t, "an object outside the burst", f.b.get("/"+key(total)).CacheStatus(), "HIT")
}

func TestPurgeThatCannotBeSynced(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	f.publish("a.png", oldBytes)
	f.origin.Delete("a.png")
	f.c.Stop()
	// A file in the place of the queue's folder stops even root from writing there.
	obstacle := filepath.Join(f.a.Dir, "data/caddy/media_cache/edges")
	rig.Eventually(t, "the folder is replaced", func() bool {
		return os.RemoveAll(obstacle) == nil && os.WriteFile(obstacle, nil, 0o600) == nil
	})

	equal(t, "the bust's status", f.a.bust("/a.png"), http.StatusServiceUnavailable)
	f.a.expect("/a.png", http.StatusNotFound, nil)
	equal(t, "failed purges", f.a.metric("purges_total", `result="failed"`), 1)

	rig.Check(t, os.Remove(obstacle))
	equal(t, "another bust's status", f.a.bust("/b.png"), http.StatusAccepted)
	f.a.Kill()
	f.a.Start(f.sites)
	f.c.Start(f.sites)
	f.settle()
	f.expect("/a.png", http.StatusNotFound, nil)
}

func TestDamagedQueueLosesNoPurge(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	f.publish("a.png", oldBytes)
	f.origin.Delete("a.png")
	f.c.Stop()
	equal(t, "the bust's status", f.a.bust("/a.png"), http.StatusAccepted)
	f.a.Stop()
	queues, err := filepath.Glob(filepath.Join(f.a.Dir, "data/caddy/media_cache/edges/queue-*.db"))
	rig.Check(t, err)
	equal(t, "queue files", len(queues), 1)
	rig.Check(t, os.Truncate(queues[0], 100))

	f.a.Start(f.sites)
	f.a.WaitLog("purges may have been lost")
	f.c.Start(f.sites)
	f.settle()
	f.expect("/a.png", http.StatusNotFound, nil)
}

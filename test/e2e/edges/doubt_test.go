package edges

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/geoedge/geoedge/test/rig"
)

// stock gives every edge three copies and a remembered "not found".
func (f *fleet) stock() {
	f.t.Helper()
	for _, key := range []string{"changed.png", "deleted.png", "kept.png"} {
		f.publish(key, oldBytes)
	}
	f.expect("/restored.png", http.StatusNotFound, nil)
}

// regret changes all of the stock but one copy, and purges that at e.
func (f *fleet) regret(e *edge, status int) {
	f.t.Helper()
	f.origin.Put("changed.png", "image/png", newBytes)
	f.origin.Put("restored.png", "image/png", newBytes)
	f.origin.Delete("deleted.png")
	var purges sync.WaitGroup
	for _, path := range []string{"/changed.png", "/deleted.png", "/restored.png"} {
		purges.Go(func() {
			got, err := rig.Fetch(e.client, "PURGE", e.base+path, "Authorization", secret)
			if err != nil || got.Status != status {
				f.t.Errorf("PURGE %s answered %d, %v; want %d", path, got.Status, err, status)
			}
		})
	}
	purges.Wait()
}

// expectNoRegrets also wants the unchanged copy to be confirmed without a download, and then be a hit.
func (e *edge) expectNoRegrets() {
	e.t.Helper()
	e.expect("/changed.png", http.StatusOK, newBytes)
	e.expect("/deleted.png", http.StatusNotFound, nil)
	e.expect("/restored.png", http.StatusOK, newBytes)
	rig.Eventually(e.t, "the unchanged copy is a hit", func() bool {
		got := e.expect("/kept.png", http.StatusOK, oldBytes).CacheStatus()
		if got != "HIT" && got != "REVALIDATED" {
			e.t.Fatalf("the unchanged copy is a %s", got)
		}
		return got == "HIT"
	})
}

func (f *fleet) without(e *edge) string {
	return strings.Replace(f.sites, "https://"+e.IP+":{$PORT}", "", 1)
}

func (e *edge) reload(sites string) {
	e.t.Helper()
	e.Reload(sites)
	e.client.CloseIdleConnections()
}

// In each case b misses purges that a takes.
var missedPurges = map[string]func(*fleet){
	"down": func(f *fleet) {
		f.b.Stop()
		f.regret(f.a, http.StatusAccepted)
		f.b.Start(f.sites)
	},
	"down, and the holder dies": func(f *fleet) {
		f.b.Kill()
		f.regret(f.a, http.StatusAccepted)
		f.a.Kill()
		f.b.Start(f.sites)
	},
	"down, and the holder dies and is unlisted": func(f *fleet) {
		f.b.Stop()
		f.regret(f.a, http.StatusAccepted)
		f.a.Kill()
		f.b.Start(f.without(f.a))
	},
	"down, the holder loses its folder, and a restart follows": func(f *fleet) {
		f.b.Stop()
		f.regret(f.a, http.StatusAccepted)
		f.a.Kill()
		rig.Check(f.t, os.RemoveAll(filepath.Join(f.a.Dir, "data")))
		f.a.Start(f.sites)
		f.b.Start(f.sites)
		f.settle()
		f.b.Stop()
		f.b.Start(f.sites)
		f.settle()
	},
	"frozen, and the holder dies": func(f *fleet) {
		f.b.Freeze()
		f.regret(f.a, http.StatusAccepted)
		f.a.Kill()
		f.b.Signal(syscall.SIGCONT)
	},
	"dropped from peers": func(f *fleet) {
		f.a.reload(f.without(f.b))
		f.a.purge("/other.png")
		f.stock() // which ends the doubt that this purge raised
		f.regret(f.a, http.StatusOK)
	},
	"dropped from peers in a restart": func(f *fleet) {
		f.a.Stop()
		f.a.Start(f.without(f.b))
		f.regret(f.a, http.StatusOK)
	},
	"its URL changes": func(f *fleet) {
		f.a.reload(strings.Replace(f.sites, "https://"+f.b.IP, "https://127.0.0.14", 1))
		f.regret(f.a, http.StatusAccepted)
	},
}

func TestAnEdgeThatMissedAPurgeKnowsIt(t *testing.T) {
	t.Parallel()
	for name, miss := range missedPurges {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := startFleet(t, withShield, "missing_ttl 1h")
			f.stock()
			miss(f)
			f.b.expectNoRegrets()
		})
	}
}

// wire carries connections to an edge until it is cut.
type wire struct {
	net.Listener
	cut chan struct{}
}

func newWire(t *testing.T, to *edge) *wire {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Check(t, err)
	w := &wire{listener, make(chan struct{})}
	t.Cleanup(func() { _ = w.Close() })
	go func() {
		for near, err := w.Accept(); err == nil; near, err = w.Accept() {
			go w.carry(near, to.Addr())
		}
	}()
	return w
}

func (w *wire) carry(near net.Conn, address string) {
	defer near.Close()
	far, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer far.Close()
	ended := make(chan struct{}, 2)
	for _, ends := range [][2]net.Conn{{near, far}, {far, near}} {
		go func() {
			_, _ = io.Copy(ends[0], ends[1])
			ended <- struct{}{}
		}()
	}
	select {
	case <-ended:
	case <-w.cut:
	}
}

func TestAnEdgeThatIsCutOffKnowsIt(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.all = f.all[:2]
	wires := []*wire{newWire(t, f.a), newWire(t, f.b)}
	f.start(f.site(fmt.Sprintf("media_cache %s {\nmin_free 0\nmissing_ttl 1h\npurge_secret %s\npeers https://%s https://%s\n}",
		f.origin.URL, secret, wires[0].Addr(), wires[1].Addr())))
	f.stock()
	for _, w := range wires {
		rig.Check(t, w.Close())
		close(w.cut)
	}
	f.regret(f.a, http.StatusAccepted)
	f.b.expectNoRegrets()
}

func TestADeadPeerCostsOneConfirmation(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	f.stock()
	f.c.Kill()
	rig.Eventually(t, "the edge doubts", func() bool { return f.a.get("/kept.png").CacheStatus() == "REVALIDATED" })
	for range 50 {
		equal(t, "a later request", f.a.get("/kept.png").CacheStatus(), "HIT")
	}

	f.origin.Fail(http.StatusServiceUnavailable)
	equal(t, "a doubted copy while the bucket fails", f.a.expect("/changed.png", http.StatusOK, oldBytes).CacheStatus(), "STALE")
	f.c.Start(f.sites)
	for _, e := range []*edge{f.a, f.c} {
		rig.Eventually(t, "the doubt has ended", func() bool { return e.get("/changed.png").CacheStatus() == "HIT" })
	}
}

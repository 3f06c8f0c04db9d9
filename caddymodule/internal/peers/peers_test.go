package peers

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/geoedge/geoedge/caddymodule/internal/cache"
	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/origin"
	"github.com/geoedge/geoedge/caddymodule/internal/purgequeue"
)

const testSecret = "correct-horse-battery-staple"

// node is an edge on a real server, whose cache only records what it is told.
type node struct {
	*Member
	t       *testing.T
	server  *httptest.Server
	address Address

	refusePurges, diskFails atomic.Bool
	purgeRequests, warms    atomic.Int64
	onPurge                 func()
	finishWarming           chan struct{}

	lock   sync.Mutex
	purged []string
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, reached func() bool) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for poll := time.Tick(5 * time.Millisecond); !reached(); <-poll {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func newNode(t *testing.T) *node {
	n := &node{t: t, onPurge: func() {}, finishWarming: make(chan struct{})}
	n.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == purgeRoute {
			if n.refusePurges.Load() {
				w.WriteHeader(http.StatusBadGateway)
				return
			}
			n.purgeRequests.Add(1)
		}
		n.ServePeer(w, r)
	}))
	n.address = Address("http://" + n.server.Listener.Addr().String())
	return n
}

func (n *node) start(config Config) *node {
	cluster, err := Open(n.t.TempDir(), "bucket", zap.NewNop())
	check(n.t, err)
	config.Secret, err = NewSecret(testSecret)
	check(n.t, err)
	config.Log = zap.NewNop()
	n.Member = cluster.Join(recorder{n}, config)
	n.server.Start()
	n.t.Cleanup(func() {
		n.Leave()
		n.server.CloseClientConnections()
		n.server.Close()
		check(n.t, cluster.Close())
	})
	return n
}

func (n *node) hasPurged(path string) bool {
	n.lock.Lock()
	defer n.lock.Unlock()
	return slices.Contains(n.purged, path)
}

// asksShield reports whether a miss would go to the shield.
func (n *node) asksShield(path string) bool {
	req := &http.Request{Method: http.MethodGet, Header: http.Header{}}
	resp, err := n.ClientOptions().Shield.Ask(httpcache.Key{Path: path}, req)
	if err == nil {
		_ = resp.Body.Close()
	} else if !errors.Is(err, origin.ErrDeclined) {
		n.t.Errorf("asking the shield: %v", err)
	}
	return err == nil
}

type recorder struct{ *node }

func (recorder) Key(u *url.URL) (httpcache.Key, error) { return httpcache.NewKey(u, nil) }

func (recorder) Serve(w http.ResponseWriter, r *http.Request, _ cache.Options) error {
	_, err := io.WriteString(w, r.URL.Path)
	return err
}

func (r recorder) Warm(ctx context.Context, _ httpcache.Key, _ http.Header, _ cache.Options) (cache.Status, error) {
	r.warms.Add(1)
	select {
	case <-r.finishWarming:
	case <-ctx.Done():
	}
	return cache.Miss, ctx.Err()
}

func (r recorder) Purge(targets ...Target) error {
	r.onPurge()
	r.lock.Lock()
	defer r.lock.Unlock()
	for _, target := range targets {
		r.purged = append(r.purged, target.Path)
	}
	if r.diskFails.Load() {
		return errors.New("the disk has failed")
	}
	return nil
}

func (n *node) mustPurge(targets ...Target) []Address {
	n.t.Helper()
	receipt, err := n.Purge(n.t.Context(), targets)
	check(n.t, err)
	return receipt.Queued
}

func manyTargets(n int) (targets []Target) {
	for i := range n {
		targets = append(targets, Target{Path: fmt.Sprint("/", i, " é\xff%")})
	}
	return targets
}

func TestShieldIsBypassedUntilItConfirms(t *testing.T) {
	shield, sender, receiver := newNode(t), newNode(t), newNode(t)
	config := Config{Peers: []Address{sender.address, receiver.address}, Shield: shield.address}
	shield.refusePurges.Store(true)
	for _, n := range []*node{sender, receiver} {
		n.onPurge = func() {
			if n.asksShield("/a") {
				t.Error("a miss could have reached the shield just as the copy was removed")
			}
		}
	}
	for _, n := range []*node{shield, sender, receiver} {
		n.start(config)
	}

	if queued := sender.mustPurge(Target{Path: "/a"}, Target{Path: "/dir/", Prefix: true}); !slices.Contains(queued, shield.address) {
		t.Fatalf("queued for %v, want the shield", queued)
	}
	eventually(t, "the receiver has purged", func() bool { return receiver.hasPurged("/dir/") })
	for _, n := range []*node{sender, receiver} {
		if n.asksShield("/a") || n.asksShield("/dir/b") {
			t.Error("the shield was asked for what it has yet to purge")
		}
	}

	shield.refusePurges.Store(false)
	for _, n := range []*node{sender, receiver} {
		eventually(t, "the shield is asked again", func() bool { return n.asksShield("/a") })
		if !shield.hasPurged("/a") {
			t.Error("the shield was asked before it had purged")
		}
	}
	if shield.asksShield("/b") {
		t.Error("the shield asked itself")
	}
}

func TestBacklogGoesInFewRequests(t *testing.T) {
	peer := newNode(t).start(Config{})
	sender := newNode(t).start(Config{Peers: []Address{peer.address}})
	targets := manyTargets(4 * maxPurges)
	sender.mustPurge(targets...)
	eventually(t, "the queue is empty", func() bool { return sender.Stats().Peers[0].Queued == 0 })
	for _, target := range targets {
		if !peer.hasPurged(target.Path) {
			t.Fatalf("the peer did not purge %q", target.Path)
		}
	}
	if got := peer.purgeRequests.Load(); got != 4 {
		t.Errorf("it took %d requests, want 4", got)
	}
}

func TestPeerWithAFailingDiskDoubtsAndConfirmsNothing(t *testing.T) {
	peer := newNode(t).start(Config{})
	peer.diskFails.Store(true)
	sender := newNode(t).start(Config{Peers: []Address{peer.address}})
	targets, confirmed := manyTargets(2*maxPurges+1), time.Now()
	if len(sender.mustPurge(targets...)) != 1 {
		t.Fatal("the purge counts as confirmed")
	}
	eventually(t, "the peer doubts", func() bool { return peer.TrustedSince().After(confirmed) })
	if got := sender.Stats().Peers[0].Queued; got != len(targets) {
		t.Errorf("%d purges are queued, want %d", got, len(targets))
	}
	peer.diskFails.Store(false)
	eventually(t, "the queue is empty", func() bool { return sender.Stats().Peers[0].Queued == 0 })
}

func TestOverflowLeavesThePeerInDoubt(t *testing.T) {
	peer := newNode(t).start(Config{})
	peer.refusePurges.Store(true)
	sender := newNode(t).start(Config{Peers: []Address{peer.address}})
	sender.enqueue(sender.others(), slices.Repeat([]Target{{Path: strings.Repeat("/x", 1024)}}, purgequeue.MaxBytes/2048))
	confirmed := time.Now()
	sender.enqueue(sender.others(), []Target{{Path: "/last"}})
	peer.refusePurges.Store(false)
	eventually(t, "the queue is empty", func() bool { return sender.Stats().Peers[0].Queued == 0 })
	if !peer.TrustedSince().After(confirmed) {
		t.Error("the peer trusts a copy that a dropped purge may have named")
	}
	if got := sender.Stats().Peers[0].Overflows; got != 1 || !peer.hasPurged("/last") {
		t.Errorf("%d overflows were counted, want 1 and the last purge", got)
	}
}

func TestShieldDeclinesDuringItsOwnPurge(t *testing.T) {
	shield, far := newNode(t), newNode(t)
	shield.onPurge = func() {
		eventually(t, "the far edge has purged", func() bool { return far.hasPurged("/a") })
		if far.asksShield("/a") {
			t.Error("the shield answered from a copy that it had yet to remove")
		}
	}
	shield.start(Config{Peers: []Address{far.address}})
	far.start(Config{Shield: shield.address})
	shield.mustPurge(Target{Path: "/a"})
	eventually(t, "the shield is asked again", func() bool { return far.asksShield("/a") })
}

func TestHistoryEndsWhenItsNumbersAreAmbiguous(t *testing.T) {
	c, err := Open(t.TempDir(), "bucket", zap.NewNop())
	check(t, err)
	defer c.Close()
	c.queue.Add(nil, manyTargets(2))
	for statement, wantEnd := range map[string]bool{"other 0 0, %s 2 2": false, "other 0 0, %s 2 3": true, "%s 2 2": true} {
		history := c.queue.History()
		c.readStatement(http.Header{purgesHeader: {fmt.Sprintf(statement, history)}})
		if ended := c.queue.History() != history; ended != wantEnd {
			t.Errorf("after %q, ended is %v", statement, ended)
		}
	}
}

func TestReplicationIsBoundedAndNeverWaits(t *testing.T) {
	const senders, surplus = 3, 7
	peer := newNode(t).start(Config{})
	var all []*node
	for range senders {
		sender, missed := newNode(t).start(Config{Peers: []Address{peer.address}, Replicate: 100}), 0
		all = append(all, sender)
		offer := func(count int) {
			for range count {
				missed++
				sender.ClientOptions().OnMiss(cache.Missed{Key: httpcache.Key{Path: fmt.Sprint("/", missed)}, Size: 100})
			}
		}
		offer(replicators)
		eventually(t, "the first are under way", func() bool { return len(sender.offers) == 0 })
		offer(maxOutbox + surplus)
		if got := sender.Stats().Peers[0].ReplicasDropped; got != surplus {
			t.Errorf("%d were dropped, want %d", got, surplus)
		}
		close(sender.finishWarming)
	}
	eventually(t, "the peer is busy", func() bool { return peer.warms.Load() >= maxWarming })
	if got := peer.warms.Load(); got != maxWarming {
		t.Errorf("the peer warms %d at once, want %d", got, maxWarming)
	}
	close(peer.finishWarming)
	for _, sender := range all {
		eventually(t, "those waiting go on", func() bool { return sender.Stats().Peers[0].Replicated > replicators })
	}
}

func TestABulkUploadIsPurgedAtOnceAndWarmedAtAPace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster, err := Open(t.TempDir(), "bucket", zap.NewNop())
		check(t, err)
		defer cluster.Close()
		n := &node{t: t, onPurge: func() {}, finishWarming: make(chan struct{})}
		close(n.finishWarming)
		n.Member = cluster.Join(recorder{n}, Config{Secret: &Secret{}, Log: zap.NewNop()})
		defer n.Leave()
		const size = 8 << 20
		var changes []Change
		for _, target := range manyTargets(500) {
			changes = append(changes, Change{Key: httpcache.Key{Path: target.Path}, Created: true, Size: size})
		}
		check(t, n.Change(changes))
		time.Sleep(time.Minute + time.Second)
		if got, want := n.warms.Load(), int64(replicaBurst+60*replicaBytesPerSecond)/size; got != want || len(n.purged) != 500 {
			t.Errorf("%d were purged, and %d warmed in a minute; want 500 and %d", len(n.purged), got, want)
		}

		var admitted atomic.Int64
		var senders sync.WaitGroup
		for range 10 {
			senders.Go(func() {
				if n.AdmitChanges(t.Context(), ChangesPerSecond-1) {
					admitted.Add(1)
				}
			})
		}
		senders.Wait()
		if got := admitted.Load(); got != 4 {
			t.Errorf("%d batches were admitted, want two at once and two after a wait", got)
		}
	})
}

func TestPurgesOutlastAReloadButNotTheirPeer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const peer = "https://192.0.2.1:443"
		e, err := Open(t.TempDir(), "bucket", zap.NewNop())
		check(t, err)
		defer e.Close()
		after := func(wait time.Duration, want int) {
			t.Helper()
			time.Sleep(wait)
			if got := e.queue.Len(peer); got != want {
				t.Fatalf("%d purges are queued, want %d", got, want)
			}
		}
		e.queue.Add([]string{peer}, []Target{{Path: "/a"}})
		after(unusedGrace/2, 1)
		l := e.use(peer, false)
		after(time.Hour, 1)
		e.release(l, false)
		after(unusedGrace/2, 1)
		after(unusedGrace, 0)
	})
}

package peers

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"slices"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/origin"
	"github.com/geoedge/geoedge/caddymodule/internal/purgequeue"
)

func TestPurgeDuringShutdownIsQueuedOrFails(t *testing.T) {
	dir, peer := t.TempDir(), newNode(t).start(Config{})
	cluster, err := Open(dir, "bucket", zap.NewNop())
	check(t, err)
	n := &node{t: t, onPurge: func() {}}
	n.Member = cluster.Join(recorder{n}, Config{Secret: peer.config.Secret, Shield: peer.address, Log: zap.NewNop()})
	n.Leave()
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	if receipt, err := n.Purge(impatient, []Target{{Path: "/a"}}); err != nil || !slices.Equal(receipt.Queued, []Address{peer.address}) {
		t.Errorf("after the member has left: %v, %v", receipt, err)
	}
	check(t, cluster.Close())
	if _, err := n.Purge(impatient, []Target{{Path: "/b"}}); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("after the queue has closed: %v", err)
	}
	queue, err := purgequeue.Open(filePath(dir, "queue-%x.db", "bucket"))
	check(t, err)
	if got := queue.Next(string(peer.address), 9); len(got) != 1 || got[0].Path != "/a" {
		t.Error("the next start would not send the purge")
	}
}

func TestShieldThatHangsDuringAPurgeIsFoundOutByAHello(t *testing.T) {
	shield, resume := newNode(t), make(chan struct{})
	defer close(resume)
	hanging, serve := make(chan struct{}, 1), shield.server.Config.Handler
	shield.server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == purgeRoute && len(hanging) == 0 {
			hanging <- struct{}{}
		}
		if len(hanging) > 0 {
			<-resume
		}
		serve.ServeHTTP(w, r)
	})
	shield.start(Config{})
	n := newNode(t).start(Config{Shield: shield.address})
	n.mustPurge(Target{Path: "/a"})
	eventually(t, "the shield is known to hang", func() bool { return len(hanging) > 0 && n.Stats().Peers[0].Error != "" })
	if got := n.Stats().Peers[0].Error; got != "no reply within 3s" {
		t.Errorf("it took this to find out: %s", got)
	}
	req := &http.Request{Method: http.MethodGet, Header: http.Header{}}
	if _, err := n.ClientOptions().Shield.Ask(httpcache.Key{Path: "/b"}, req); !errors.Is(err, origin.ErrDeclined) { //nolint:bodyclose // none
		t.Errorf("the next miss: %v", err)
	}
}

func TestOnlyAnEdgeThatNoPeerLeadsToIsUnlisted(t *testing.T) {
	c, err := Open(t.TempDir(), "bucket", zap.NewNop())
	check(t, err)
	defer c.Close()
	live, dead, now := c.use("https://fra.example.org:443", false), c.use("https://192.0.2.2:443", false), time.Now()
	contact := func(id string) {
		now = now.Add(time.Second)
		live.id.Store(&id)
		live.update(false, func(s *linkState) { s.began = now })
		dead.update(false, func(s *linkState) { s.began, s.err = now, errNoConnection })
	}
	warnings := 0
	hellos := func() {
		for id, address := range map[string]string{"restarted": "192.0.2.1", "firewalled": "192.0.2.2", "forgotten": "192.0.2.3"} {
			if c.noteCaller(id, address, now) {
				warnings++
			}
		}
	}
	contact("before its restart")
	hellos()
	hellos()
	contact("restarted")
	hellos()
	hellos()
	if got := c.unlisted(); warnings != 1 || !slices.Equal(got, []Unlisted{{"forgotten", "192.0.2.3"}}) {
		t.Errorf("%d warnings, and the list %v", warnings, got)
	}
}

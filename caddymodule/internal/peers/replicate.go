package peers

import (
	"fmt"
	"net/http"
	"time"

	"go.uber.org/zap"

	"github.com/geoedge/geoedge/caddymodule/internal/cache"
	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
)

// DefaultReplicate is the largest object that is warmed whole, unless the configuration says otherwise.
const DefaultReplicate = 32 << 20

const (
	newFor = 24 * time.Hour // after an object was modified

	replicators = maxWarming // objects under way here, and to each peer
	maxOutbox   = 1000       // objects waiting for them

	// The pace of replication leaves the links to viewers during a bulk upload.
	replicaBytesPerSecond = 4 << 20
	replicaBurst          = 256 << 20
	minReplicaCost        = 128 << 10
)

// replica is an object that every edge should have before its viewers come.
type replica struct {
	key     httpcache.Key
	message warmRequest
}

func (r replica) id() string { return fmt.Sprint(r.message.Key, r.message.Header) }

func (m *Member) startReplicating() {
	if m.config.Replicate > 0 {
		m.options.OnMiss = m.noteMiss
	}
	for range replicators {
		m.workers.Go(m.replicateOffers)
		for _, c := range m.clients {
			m.workers.Go(func() { m.emptyOutbox(c) })
		}
	}
}

func (m *Member) noteMiss(miss cache.Missed) {
	if !m.config.OnlyNew || time.Since(miss.Modified) < newFor {
		m.offer(miss.Key, miss.Header, miss.Size, m.config.Replicate)
	}
}

// offer never waits.
func (m *Member) offer(key httpcache.Key, header http.Header, size, limit int64) {
	r := replica{key, warmRequest{Key: key.String(), Header: header, Size: size, Limit: limit}}
	if _, waiting := m.offered.LoadOrStore(r.id(), true); waiting {
		return
	}
	select {
	case m.offers <- r:
	default:
		m.offered.Delete(r.id())
		m.eachOther(func(c *client) { c.replicas.dropped.Add(1) })
	}
}

func (m *Member) eachOther(do func(*client)) {
	for _, c := range m.clients {
		if !c.now().self {
			do(c)
		}
	}
}

func (m *Member) replicateOffers() {
	for {
		select {
		case <-m.ctx.Done():
			return
		case r := <-m.offers:
			m.replicate(r)
		}
	}
}

// replicate completes this edge's copy, and then has the peers fetch it from here. They get a key
// and no bytes, so each fetches under its own purges, and a late message brings nothing back.
func (m *Member) replicate(r replica) {
	cost := min(max(r.message.extent().Bytes(), minReplicaCost), replicaBurst)
	err := m.replicaRate.WaitN(m.ctx, int(cost))
	m.offered.Delete(r.id())
	if err != nil {
		return
	}
	here := m.warmHere(m.ctx, r.key, r.message, nil)
	m.eachOther(func(c *client) {
		if !here.Outcome.OK() {
			m.countReplica(c, r.message, Warmed{c.peer, here.Outcome, here.Error})
			return
		}
		select {
		case c.outbox <- r.message:
		default:
			c.replicas.dropped.Add(1)
		}
	})
}

func (m *Member) emptyOutbox(c *client) {
	for {
		select {
		case <-m.ctx.Done():
			return
		case message := <-c.outbox:
			m.countReplica(c, message, c.warm(m.ctx, message))
		}
	}
}

func (m *Member) countReplica(c *client, message warmRequest, warmed Warmed) {
	switch {
	case warmed.Peer == "":
	case warmed.Outcome.OK():
		c.replicas.done.Add(1)
	default:
		c.replicas.failed.Add(1)
		m.config.Log.Debug("an object was not replicated",
			zap.String("peer", string(c.peer)), zap.String("object", message.Key), zap.String("error", warmed.Error))
	}
}

// Package peers makes the edges of one name act as one: it passes purges on, warms
// objects ahead, and fetches through a shield. Edges talk authenticated HTTP to each
// other, and each keeps its own queue. format_doc.go has the protocol.
//
// A Cluster is this edge's view of the edges that serve a namespace, and outlives
// configurations. A Member is one handler's use of it, with the secret, the connections
// and the goroutines.
package peers

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/geoedge/geoedge/caddymodule/internal/ledger"
	"github.com/geoedge/geoedge/caddymodule/internal/purgequeue"
)

// folderName is this package's folder within the cache's.
const folderName = "edges"

const (
	tidyInterval = time.Second

	// unusedGrace keeps a peer's purges through the moments of a start or a shutdown,
	// when some members have joined and others have not.
	unusedGrace = 3 * time.Second
)

// Cluster is what the handlers that share a cache folder and a namespace have in common.
type Cluster struct {
	// id tells this edge from its peers. It is never stored, so a cloned disk does
	// not make two edges take each other for themselves.
	id        string
	namespace string
	queue     *purgequeue.Queue          // what this edge owes its peers
	ledger    *ledger.Ledger             // what they may owe it
	log       atomic.Pointer[zap.Logger] // the newest member's
	warming   chan struct{}              // holds a token for each Warm under way
	counts    counts

	changeRate, replicaRate *rate.Limiter

	mu        sync.Mutex
	links     map[Address]*link
	callers   map[string]caller // by ID
	purging   []purgequeue.Seq  // the first number of each Purge that has yet to remove its copies here
	announced purgequeue.Seq    // as in ledger.Tally

	met     chan struct{} // has what was learnt of a peer saved at once
	stop    chan struct{}
	stopped sync.WaitGroup
}

// Open reads a namespace's queue and ledger from the cache's folder, whose lock the caller holds.
func Open(cacheDir, namespace string, log *zap.Logger) (*Cluster, error) {
	queue, err := purgequeue.Open(filePath(cacheDir, "queue-%x.db", namespace))
	if errors.Is(err, purgequeue.ErrDamaged) {
		log.Error("purges may have been lost, so the peers will confirm their copies with the origin", zap.Error(err))
	} else if err != nil {
		return nil, err
	}
	c := &Cluster{
		id: rand.Text(), namespace: namespace, queue: queue, announced: queue.Last(),
		ledger:  ledger.Open(filePath(cacheDir, "ledger-%x.json", namespace)),
		warming: make(chan struct{}, maxWarming), links: map[Address]*link{}, callers: map[string]caller{},
		changeRate: rate.NewLimiter(ChangesPerSecond, 2*ChangesPerSecond), replicaRate: rate.NewLimiter(replicaBytesPerSecond, replicaBurst),
		met: make(chan struct{}, 1), stop: make(chan struct{}),
	}
	c.log.Store(log)
	c.stopped.Go(c.keepTidy)
	return c, nil
}

func filePath(cacheDir, pattern, namespace string) string {
	sum := sha256.Sum256([]byte(namespace))
	return filepath.Join(cacheDir, folderName, fmt.Sprintf(pattern, sum[:8]))
}

// Close saves the queue and the ledger. The members must have left.
func (c *Cluster) Close() error {
	close(c.stop)
	c.stopped.Wait()
	return errors.Join(c.queue.Close(), c.ledger.Save())
}

// use returns the link to a peer, and counts one more member that names it.
func (c *Cluster) use(peer Address, asShield bool) *link {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.links[peer] == nil {
		c.links[peer] = newLink(peer)
		c.ledger.List(string(peer))
	}
	c.links[peer].count(1, asShield)
	return c.links[peer]
}

func (c *Cluster) release(l *link, asShield bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	l.count(-1, asShield)
}

// others returns the peers that some member names, less this edge. The
// member's own count even after it has left, since its last requests may still purge.
func (m *Member) others() []*link {
	m.mu.Lock()
	defer m.mu.Unlock()
	var links []*link
	for _, l := range m.links {
		named := l.members > 0 || slices.ContainsFunc(m.clients, func(own *client) bool { return own.link == l })
		if named && !l.now().self {
			links = append(links, l)
		}
	}
	return links
}

func (c *Cluster) keepTidy() {
	ticker := time.NewTicker(tidyInterval)
	defer ticker.Stop()
	opened, failing := time.Now(), false
	for {
		select {
		case <-c.stop:
			return
		case <-ticker.C:
		case <-c.met:
		}
		if time.Since(opened) >= unusedGrace {
			c.forgetUnused()
		}
		c.ledger.Tidy()
		err := errors.Join(c.queue.Flush(), c.ledger.Save())
		if err != nil && !failing {
			c.log.Load().Error("queued purges are held in memory only", zap.Error(err))
		}
		failing = err != nil
	}
}

// forgetUnused drops the peers that have left the configuration, and their purges.
func (c *Cluster) forgetUnused() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for peer, l := range c.links {
		if l.members == 0 && time.Since(l.counted) >= unusedGrace {
			delete(c.links, peer)
			c.ledger.Unlist(string(peer))
		}
	}
	for _, peer := range c.queue.Peers() {
		if c.links[Address(peer)] == nil {
			c.log.Load().Warn("dropping the purges of a peer that left the configuration",
				zap.String("peer", peer), zap.Int("purges", c.queue.Len(peer)))
			c.queue.Confirm(peer, c.queue.Last())
		}
	}
}

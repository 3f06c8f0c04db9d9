package viewers

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/geoedge/geoedge/internal/report"
)

const (
	memory = time.Minute
	// ringSize keeps a report under a quarter of report.MaxSize. An edge that fills it between two
	// reports is too busy for a name server to learn from.
	ringSize = 4096
)

type tag [5]byte

type entry struct {
	began time.Time
	rtt   time.Duration
	tag   tag
}

// Ring holds the last minute's connections. Its zero value is ready for use.
type Ring struct {
	mu      sync.Mutex
	entries []entry // by number, modulo ringSize
	added   uint64
	id      string // in cursors, so that one from before a restart is not believed
	key     []byte
	month   int // of the key
}

func (r *Ring) add(began time.Time, rtt time.Duration, client netip.Addr) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := entry{began, rtt, r.tagOf(client)}
	if len(r.entries) < ringSize {
		r.entries = append(r.entries, e)
	} else {
		r.entries[r.added%ringSize] = e
	}
	r.added++
}

func (r *Ring) tagOf(client netip.Addr) tag {
	now := time.Now().UTC()
	if month := 12*now.Year() + int(now.Month()); month != r.month {
		r.month, r.key = month, []byte(rand.Text())
	}
	bits := 48
	client = client.Unmap()
	if client.Is4() {
		bits = 24
	}
	network, _ := client.Prefix(bits) // The length fits the family.
	mac := hmac.New(sha256.New, r.key)
	mac.Write(network.Addr().AsSlice())
	return tag(mac.Sum(nil))
}

// Since returns the connections after a cursor, and the cursor that follows them. One that the
// ring did not give gets all that it holds.
func (r *Ring) Since(cursor string) (connections []report.Connection, next string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.id == "" {
		r.id = rand.Text()[:8] + "-"
	}
	first := r.added - uint64(len(r.entries))
	if number, ours := strings.CutPrefix(cursor, r.id); ours {
		if n, err := strconv.ParseUint(number, 10, 64); err == nil && n <= r.added {
			first = max(first, n)
		}
	}
	connections = []report.Connection{}
	now := time.Now()
	for n := first; n < r.added; n++ {
		if e := &r.entries[n%ringSize]; now.Sub(e.began) <= memory {
			connections = append(connections, report.Connection{
				AgeMs: now.Sub(e.began).Milliseconds(), RTTUs: e.rtt.Microseconds(), Tag: hex.EncodeToString(e.tag[:]),
			})
		}
	}
	return connections, r.id + strconv.FormatUint(r.added, 10)
}

// Package fill owns an object from an origin's first bytes until it is complete: its
// downloads, their pace, and its readers.
//
//  1. Table.Begin creates the object, and its first download. That belongs to no client (download.go).
//  2. Each request has a Reader (reader.go), which polls the object's fill for its next bytes (fill.go).
//  3. A download keeps a lead on its fastest reader, and ends soon after the last (pace.go). A reader
//     that needs bytes far from it, or finds it trickling, starts another (readahead.go).
//  4. A reader that the store cannot supply reads a reply of its own (relay.go), even if the
//     ETag changes on the way (replica.go).
//
// A Reader belongs to its client's goroutine. Every reader and download holds a use of its own
// on the store's object. The lock order is fill.mu, Table.mu, then the store's. Neither of the
// two is held during I/O or a wait.
package fill

import (
	"sync"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/origin"
	"github.com/geoedge/geoedge/caddymodule/internal/store"
)

// Table holds a namespace's fills.
type Table struct {
	store      *store.Store
	onTooLarge func(store.Key, store.Epoch)

	mu    sync.Mutex
	fills map[*store.Object]*fill
}

// NewTable takes a function to call when an object that came without a length turns out not to fit.
func NewTable(s *store.Store, onTooLarge func(store.Key, store.Epoch)) *Table {
	return &Table{store: s, onTooLarge: onTooLarge, fills: map[*store.Object]*fill{}}
}

// Len is the number of objects that have a reader or a download.
func (t *Table) Len() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.fills)
}

// Hold stands for readers that are yet to come, so that an object and its downloads last until they do.
type Hold struct{ fill *fill }

// Hold holds an object that the caller has in use.
func (t *Table) Hold(object *store.Object) *Hold {
	object.Retain()
	f, _ := t.attach(object)
	return &Hold{f}
}

// Object is what is held.
func (h *Hold) Object() *store.Object { return h.fill.object }

// Release ends the hold.
func (h *Hold) Release() { h.fill.detach() }

// Begin creates the object that meta describes, from a reply with content. Unless it fails, the
// caller must release the hold and run the download, which closes the reply.
func (t *Table) Begin(from Source, meta *store.Meta, reply *origin.Reply) (*Hold, *Download, error) {
	// The bytes before the reply's first part boundary are left out.
	span := httpcache.Span{Start: partStart(reply.Span.Start + store.PartSize - 1), End: reply.Span.End}
	object, writer, err := t.store.Create(meta, span)
	if err != nil {
		from.LogStoreError(err)
		return nil, nil, err
	}
	f, _ := t.attach(object)
	d := f.begin(&from, span)
	d.connect(reply, writer)
	return &Hold{f}, d, nil
}

// attach adds a reader to an object's fill, and says how many downloads have failed so
// far. It takes over one use of the object, which detach ends.
func (t *Table) attach(object *store.Object) (f *fill, failures int) {
	for ended := true; ended; {
		t.mu.Lock()
		f = t.fills[object]
		if f == nil {
			f = &fill{table: t, object: object}
			t.fills[object] = f
		}
		t.mu.Unlock()
		f.mu.Lock()
		f.readers++
		ended, failures = f.ended, f.failures
		f.mu.Unlock()
	}
	return f, failures
}

func (t *Table) forget(object *store.Object) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.fills, object)
}

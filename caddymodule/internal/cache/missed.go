package cache

import (
	"net/http"
	"time"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/store"
)

// Missed is an object that a viewer had to wait for, and that is being stored. Warm takes its Key and Header.
type Missed struct {
	Key      httpcache.Key
	Header   http.Header // selects the same variant, and has the status of an error page
	Size     int64       // or httpcache.UnknownSize
	Modified time.Time   // or zero
}

// reportMiss is called before the reader is opened, while what it lacks can still be seen.
func (q *request) reportMiss() {
	if q.opts.OnMiss == nil || q.collapsed || q.status == Bypass || !q.isColdVisit() {
		return
	}
	meta := q.reader.Meta()
	if q.reader.Unkept() || q.cache.config.ForOneVisitor(copyOf(meta)) {
		return
	}
	miss := Missed{Key: q.fetcher.Key.Key, Header: q.fetcher.Request.Sent.Header(), Size: meta.Size}
	miss.Modified, _ = http.ParseTime(meta.Header.Get("Last-Modified"))
	if meta.Header.Status() >= http.StatusBadRequest {
		miss.Header.Set(httpcache.StatusField, meta.Header.Get(httpcache.StatusField))
	}
	q.opts.OnMiss(miss)
}

// isColdVisit leaves out a HEAD that would cost more than it has fetched, and a player that goes
// on past what was warmed.
func (q *request) isColdVisit() bool {
	if q.status == Miss || q.status == Expired {
		size := q.reader.Meta().Size
		return !q.head || size != httpcache.UnknownSize && size <= store.PartSize
	}
	return !q.reader.WhollyStored() && q.beginsVisit() && q.reader.Lacks(httpcache.Span{End: min(warmHead, q.reader.Meta().Size)})
}

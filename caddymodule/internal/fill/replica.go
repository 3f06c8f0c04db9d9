package fill

import (
	"errors"
	"hash/crc32"
	"io"
	"net/http"
	"slices"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/origin"
	"github.com/geoedge/geoedge/caddymodule/internal/store"
)

// Replicas behind one URL may each have an ETag of their own for the same bytes. A response
// that is under way asks again, in the hope of reaching its own. It tries for longer if it
// cannot fall back on a comparison.
const (
	replicaTries     = 3
	replicaTriesOnly = 16
)

// delivered sums up the bytes that a response has had so far. If no validator vouches for
// a further reply, only a comparison shows that they are that version's too.
type delivered struct {
	span    httpcache.Span
	sum     uint32
	unknown bool // they were not one span, or were not summed
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (d *delivered) add(at int64, data []byte) {
	if len(data) == 0 {
		return
	}
	if d.span.Len() == 0 {
		d.span = httpcache.Span{Start: at, End: at}
	}
	d.unknown = d.unknown || at != d.span.End
	d.span.End += int64(len(data))
	d.sum = crc32.Update(d.sum, castagnoli, data)
}

// resume gets a reply that carries span on from the bytes delivered, and says whether
// a validator proves that.
func (rd *Reader) resume(span httpcache.Span) (reply *origin.Reply, proven bool, err error) {
	tries := 1
	midway := rd.client != nil && rd.meta.Resumable()
	canCompare := midway && !rd.delivered.unknown && rd.delivered.span.End == span.Start
	if canCompare {
		tries = replicaTries
	} else if midway {
		tries = replicaTriesOnly
	}
	for range tries {
		reply, err = rd.source.fetchMore(rd.ctx, rd.meta, span)
		if !errors.Is(err, errChanged) {
			return reply, rd.meta.Resumable(), err
		}
	}
	if !canCompare {
		return nil, false, errChanged
	}
	span.Start = rd.delivered.span.Start
	reply = rd.source.Fetch(rd.ctx, httpcache.Range{Span: span}, origin.Copy{})
	if !rd.mayBeReplica(reply) {
		reply.Close()
		return nil, false, errChanged
	}
	rd.meta = withETag(rd.meta, reply.Header.Get("Etag")) // all further bytes must be this version's
	return reply, false, nil
}

func withETag(meta *store.Meta, etag string) *store.Meta {
	changed := *meta
	changed.Header = slices.Clone(meta.Header)
	for i, field := range changed.Header {
		if field.Name == "Etag" {
			changed.Header[i].Value = etag
		}
	}
	return &changed
}

// mayBeReplica rules out what can be told from headers to be another version.
func (rd *Reader) mayBeReplica(reply *origin.Reply) bool {
	if reply.Outcome != origin.Content || reply.Size != rd.meta.Size || reply.Source != rd.meta.Source ||
		reply.Span.Start > rd.delivered.span.Start {
		return false
	}
	modified, err := http.ParseTime(reply.Header.Get("Last-Modified"))
	rewritten := err == nil && modified.After(rd.meta.Freshness.Checked)
	return !rewritten && sameForm(rd.meta, reply)
}

// compareDelivered checks that the client's bytes so far are the new reply's too.
func (rd *Reader) compareDelivered(next int64) error {
	if rd.delivered.unknown || rd.delivered.span.End > next {
		return errChanged
	}
	sum := crc32.New(castagnoli)
	if err := rd.skipTo(io.Discard, rd.delivered.span.Start); err != nil {
		return err
	}
	if err := rd.skipTo(sum, rd.delivered.span.End); err != nil {
		return err
	}
	if sum.Sum32() != rd.delivered.sum {
		return errChanged
	}
	return nil
}

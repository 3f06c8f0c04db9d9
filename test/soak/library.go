package main

import (
	"fmt"
	"sync/atomic"

	"github.com/geoedge/geoedge/test/rig"
)

// object is a key in the bucket. Its bytes follow from its version.
type object struct {
	key     string
	id      uint64
	size    int
	lasting bool

	newest atomic.Uint64 // the last version put in the bucket
	oldest atomic.Uint64 // older versions were purged, and every edge confirmed it
}

func (o *object) bytes(version uint64) []byte { return rig.Bytes(o.id<<32|version, o.size) }

// library is the bucket's content.
type library struct {
	bucket    *rig.Bucket
	lasting   []*object // never changed and on every edge, so they must outlast a failing origin
	changing  []*object // replaced and purged over and over
	regretted *object   // replaced and purged while an edge is dead
}

func newLibrary(bucket *rig.Bucket) *library {
	l := &library{bucket: bucket, regretted: &object{key: "media/regretted.bin", id: 1000, size: 700}}
	l.replace(l.regretted)
	sizes := []int{700, 16 << 10, 90 << 10, 256 << 10, 16 << 10, 3 << 20}
	for id := range 48 {
		o := &object{key: fmt.Sprintf("media/%d.bin", id), id: uint64(id), size: sizes[id%len(sizes)], lasting: id < 36}
		if o.lasting {
			l.lasting = append(l.lasting, o)
		} else {
			l.changing = append(l.changing, o)
		}
		l.replace(o)
	}
	return l
}

func (l *library) replace(o *object) (version uint64) {
	version = o.newest.Add(1)
	l.bucket.Put(o.key, "video/mp4", o.bytes(version))
	return version
}

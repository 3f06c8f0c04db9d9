package store

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
)

// request is a visit or a glance, which stores what it misses.
func (f *folder) request(get func(Key, time.Time) *Object, key Key) {
	if o := get(key, time.Now()); o != nil {
		o.Release()
	} else {
		f.put(key, 100_000)
	}
}

func (f *folder) crawl(folder string, count int, requests ...func(Key, time.Time) *Object) {
	for i := range count {
		for _, get := range requests {
			f.request(get, keyOf(fmt.Sprint(folder, i)))
		}
	}
}

func TestOneVisitCountsOnce(t *testing.T) {
	const crawled = 120
	for name, crawl := range map[string]func(f *folder){
		"a glance first":     func(f *folder) { f.crawl("/", crawled, f.Glance, f.Get) },
		"glances afterwards": func(f *folder) { f.crawl("/", crawled, f.Get, f.Glance, f.Glance) },
		"a pass of glances first": func(f *folder) {
			f.crawl("/", 30, f.Glance)
			f.crawl("/", 30, f.Get)
		},
		"a pass of glances afterwards": func(f *folder) {
			f.crawl("/", 30, f.Get)
			f.crawl("/", 30, f.Glance)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := openFolder(t, t.TempDir(), limitedTo(4<<20))
			check := f.putPopular(20)
			proven := f.index.proven
			crawl(f)
			if f.index.proven != proven {
				t.Errorf("the crawl proved %d bytes", f.index.proven-proven)
			}
			check()
		})
	}
}

func TestASecondVisitProvesWhatAGlanceStored(t *testing.T) {
	f := openFolder(t, t.TempDir(), limitedTo(2<<20))
	f.crawl("/popular/", 1, f.Glance, f.Get, f.Get)
	f.crawl("/", 60, f.Get)
	if !f.has(keyOf("/popular/0")) {
		t.Error("the object was evicted")
	}
}

func TestPopularObjectsOutlastARestartAndACrawl(t *testing.T) {
	for name, afterVisits := range map[string]func(f *folder, o *Object){
		"as they are": func(*folder, *Object) {},
		"revalidated": func(_ *folder, o *Object) { o.Refresh("origin", o.Meta().Header, httpcache.Freshness{}) },
		"replaced":    func(f *folder, o *Object) { f.put(o.Meta().Key, 100_000) },
	} {
		t.Run(name, func(t *testing.T) {
			f := openFolder(t, t.TempDir(), limitedTo(4<<20))
			check := f.putPopular(12)
			for i := range 12 {
				o := f.Peek(keyOf(fmt.Sprint("/popular/", i)))
				afterVisits(f, o)
				o.Release()
			}
			f.crawl("/before/", 27, f.Get)
			for i := range 27 { // so that the popular ones are the least recently used
				f.must(os.Chtimes(f.path(keyOf(fmt.Sprint("/before/", i)).id()), time.Time{}, time.Now().Add(time.Minute)))
			}
			for restart := range 3 {
				f.reopen()
				<-f.Indexed()
				f.crawl(fmt.Sprint("/after/", restart, "/"), 50, f.Get)
			}
			check()
		})
	}
}

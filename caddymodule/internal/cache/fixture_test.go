package cache

import (
	"os"
	"testing"
	"time"
)

// testdata/folder-v1 was written by the first release, at the start of synctest's clock.
// Every later release must serve from it, so never regenerate it.
func TestOpensAFolderOfFormatOne(t *testing.T) {
	onEdge(t, func(e *edge) {
		e.origin.behave(quirks{status: 503})
		time.Sleep(time.Minute)
		e.get("/gr%C3%B6%C3%9Fe%20a.png").is(200, "HIT", seeded(1, 1000)).
			has("Content-Type", "image/png", "Etag", `"v1"`, "Cache-Control", "max-age=3600, must-revalidate", "Age", "60")
		e.get("/empty?v=1").is(200, "HIT", nil)
		e.get("/formats", "Accept", "image/webp").is(200, "HIT", seeded(3, 100)).has("Vary", "Accept")
		e.get("/formats").is(502, "MISS", nil)
		e.get("/video", "Range", "bytes=-100").is(206, "HIT", seeded(4, 140_000)[139_900:])
		e.get("/video").is(502, "MISS", nil)
		e.get("/purged/a").is(502, "MISS", nil)

		time.Sleep(time.Hour)
		e.get("/gr%C3%B6%C3%9Fe%20a.png").is(502, "MISS", nil)
	}, func(e *edge) {
		e.options.Query = []string{"v"}
		e.must(os.CopyFS(e.dir, os.DirFS("testdata/folder-v1")))
	})
}

// testdata/folder-v1-site was written by the first release that had site. Never regenerate it.
func TestOpensASitesFolderOfFormatOne(t *testing.T) {
	onSite(t, func(e *edge, s *webSite) {
		failure := s.answer(503)
		e.get("/about/", "Accept", browserAccept).is(200, "HIT", []byte("page 200 0")).has("X-Other", "1")
		e.get("/old").is(301, "HIT", []byte("page 301 1")).has("Location", "http://example.com/about/")
		e.get("/site.css", "Accept-Encoding", "br").is(200, "HIT", []byte("page 200 2")).has("Content-Encoding", "br")
		e.get("/hello").is(200, "HIT", []byte("page 200 3"))
		e.get("/hello", "Accept-Language", "sv").is(503, "BYPASS", failure) // its copy is not the origin's answer for sv
	}, func(e *edge) { e.must(os.CopyFS(e.dir, os.DirFS("testdata/folder-v1-site"))) })
}

package cache

import (
	"net/http"
	"testing"
	"time"
)

// doubt makes the edge distrust all that it has confirmed so far.
func (e *edge) doubt() {
	time.Sleep(time.Second)
	e.doubted.Store(new(time.Now()))
}

func TestADoubtedCopyIsConfirmedOnce(t *testing.T) {
	onEdge(t, func(e *edge) {
		kept := e.origin.put("/kept", 100)
		e.origin.put("/deleted", 100)
		for _, path := range []string{"/kept", "/deleted", "/restored"} {
			e.get(path)
		}
		e.origin.delete("/deleted")
		restored := e.origin.put("/restored", 100)
		e.doubt()

		e.origin.behave(quirks{status: 503})
		e.get("/kept").is(200, "STALE", kept)
		e.origin.behave(quirks{delay: 3 * time.Second})
		for _, r := range e.getAll(3, "/deleted") {
			r.is(404, "", nil)
		}
		e.get("/restored").is(200, "MISS", restored)
		e.get("/kept").is(200, "REVALIDATED", kept)
		e.get("/kept").is(200, "HIT", kept)
	})
}

func TestDoubtReachesThroughAShield(t *testing.T) {
	behindShield(t, func(far *edge, near *edgeShield) {
		kept := near.origin.put("/kept", 100)
		near.origin.put("/deleted", 100)
		far.get("/kept")
		far.get("/deleted")
		near.origin.delete("/deleted")
		far.doubt()
		far.get("/deleted").is(404, "MISS", nil)
		far.get("/kept").is(200, "REVALIDATED", kept)
		far.get("/kept").is(200, "HIT", kept)
		near.wantRequests(4)
	})
}

func TestAShieldGivesNoPeerADoubtedCopy(t *testing.T) {
	behindShield(t, func(far *edge, near *edgeShield) {
		body := near.origin.put("/a", 100)
		near.get("/a")
		near.doubt()
		near.origin.behave(quirks{status: 503})
		far.origin.behave(quirks{status: 503})
		far.get("/a").is(502, "MISS", nil)
		near.get("/a").is(200, "STALE", body)
	})
}

func TestAnAnswerThatWasUnderWayIsDoubtedToo(t *testing.T) {
	for _, laterVisitorWaits := range []bool{false, true} {
		onSite(t, func(e *edge, s *webSite) {
			s.handler = func(w http.ResponseWriter, _ *http.Request) {
				time.Sleep(3 * time.Second)
				w.Header().Set("Cache-Control", "max-age=600")
			}
			first := e.start("/a")
			e.doubt()
			changed := s.answer(200, "Cache-Control", "max-age=600")
			if laterVisitorWaits {
				e.get("/a").is(200, "MISS", changed)
			}
			<-first
			e.get("/a").is(200, "", changed)
		})
	}
}

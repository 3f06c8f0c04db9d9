package cache

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
)

const browserAccept = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"

// What visitors may send. All that is private has "secret" in its value.
var visitorHeaders = [][]string{
	{"Accept", "*/*", browserAccept, "application/activity+json"},
	{"Accept-Encoding", "gzip", "br, gzip"},
	{"Accept-Language", "sv,fi", "fi,sv", "pt-BR"},
	{"Origin", "https://a.example", "https://b.example"},
	{"Hx-Request", "true"},
	{"User-Agent", "one", "two"},
	{"X-Original-Url", "/poison"},
	{"X-Forwarded-Host", "secret.example"},
	{"X-Forwarded-Proto", "secret"},
	{"X-Forwarded-For", "secret"},
	{"Forwarded", "for=secret"},
	{"Cf-Connecting-Ip", "secret"},
	{"Cookie", "secret=1", "secret=2"},
	{"Authorization", "secret"},
	{"X-Api-Key", "secret"},
}

var scriptedVaries = []string{"", "Cookie", "Accept-Language, Origin", "hx-request, User-Agent", "Authorization, X-Api-Key, X-Forwarded-For, Forwarded, CF-Connecting-IP"}

// scripted makes each page from its URL and the headers that its Vary names, and shows in X-Told all that it learnt.
func scripted(w http.ResponseWriter, r *http.Request) {
	vary := scriptedVaries[r.URL.RawQuery[0]-'0']
	if r.Header.Get("Hx-Request") != "" {
		vary += ", Accept-Language" // as when only one branch of a handler looks at it
	}
	w.Header().Set("Vary", vary)
	w.Header().Set("Cache-Control", "max-age=600")
	w.Header().Set("Etag", `"`+rand.Text()+`"`)
	for name := range r.Header {
		w.Header().Add("X-Told", name+": "+r.Header.Get(name))
	}
	fmt.Fprintln(w, r.URL.RequestURI(), r.Header.Get("X-Forwarded-Proto"), r.Header.Get("X-Forwarded-Host"), r.Header.Get("Accept"))
	for name := range strings.SplitSeq(vary, ", ") {
		fmt.Fprintln(w, r.Header.Get(name))
	}
}

func TestEveryVisitorGetsTheOriginsOwnAnswer(t *testing.T) {
	for seed := range uint64(4) {
		onSite(t, func(e *edge, s *webSite) {
			s.handler = scripted
			if seed%2 == 1 {
				e.opts.Shield = &edgeShield{edge: newEdge(e.t, s.behind)}
			}
			random := mathrand.New(mathrand.NewPCG(seed, 0))
			for range 150 {
				visitOnce(e, s, random)
			}
			for _, asked := range s.asked {
				if text := fmt.Sprint(asked.Header); strings.Contains(text, "secret") {
					t.Fatalf("the origin was sent %s", text)
				}
			}
		})
	}
}

func visitOnce(e *edge, s *webSite, random *mathrand.Rand) {
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	scheme, host := pick("http", "https"), pick("a.example", "b.example")
	target := pick("/@ana", "/%40ana", "/a%2Fb", "/a/b", "/a//b", "/a|b") + fmt.Sprint("?", random.IntN(len(scriptedVaries)))
	anonymous := headerOf("X-Forwarded-Proto", scheme, "X-Forwarded-Host", host, "Accept", "*/*", "Accept-Encoding", "identity", "User-Agent", "geoedge-media-cache")
	var header []string
	for _, choice := range visitorHeaders {
		if value := pick(choice[1:]...); random.IntN(3) == 0 {
			header = append(header, choice[0], value)
			if !strings.Contains(value, "secret") {
				anonymous.Set(choice[0], value)
			}
		}
	}
	direct, request := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/?"+target[len(target)-1:], nil)
	request.URL.Opaque, request.Header = "/bucket"+target[:len(target)-2], anonymous
	if vary := scriptedVaries[target[len(target)-1]-'0']; !strings.Contains(vary, "hx-request") {
		anonymous.Del("Hx-Request") // no Vary owns up to it
	}
	scripted(direct, request)

	got := e.get(scheme+"://"+host+target, header...)
	if got.Body.String() != direct.Body.String() {
		e.t.Fatalf("%s with %q got\n%s\nbut the origin gives\n%s", target, header, got.Body, direct.Body)
	}
	for _, line := range got.Header()["X-Told"] {
		if name, value, _ := strings.Cut(line, ": "); anonymous.Get(name) != value && value != "geoedge-media-cache" {
			e.t.Fatalf("%s with %q got a copy made for %s", target, header, line)
		}
	}
	asked := len(s.asked)
	e.get(scheme+"://"+host+target, append(header, "X-Unknown", rand.Text(), "Cookie", "secret=3")...).is(200, "HIT", direct.Body.Bytes())
	if len(s.asked) != asked {
		e.t.Fatalf("%s with %q was split by what the origin is not told", target, header)
	}
}

func TestOneLanguageListHasOneCopy(t *testing.T) {
	onSite(t, func(e *edge, s *webSite) {
		s.handler = scripted
		body := e.get("/?2", "Accept-Language", "sv, pt-BR; q=0.5").Body.Bytes()
		e.get("/?2", "Accept-Language", "SV,pt-br;q=0.5").is(200, "HIT", body)
		e.get("/?2", "Accept-Language", "sv", "Accept-Language", "pt-BR;q=0.5").is(200, "HIT", body)
	})
}

func TestMediaOfASiteIsStoredOnce(t *testing.T) {
	onSite(t, func(e *edge, s *webSite) {
		body := s.answer(200, "Content-Type", "video/mp4", "Vary", "Accept-Encoding")
		e.get("/a.MP4", "Accept", "video/*", "Accept-Encoding", "gzip").is(200, "MISS", body)
		e.get("/a.MP4", "Accept", browserAccept, "Accept-Encoding", "br").is(200, "HIT", body)
		if len(s.asked) != 1 {
			t.Errorf("the origin had %d requests", len(s.asked))
		}
	})
}

// makePages has the site answer slowly, with a new token each time.
func (s *webSite) makePages(header ...string) {
	s.handler = func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(time.Second)
		w.Header().Set("Content-Type", "text/html")
		for name, values := range headerOf(header...) {
			w.Header()[name] = values
		}
		token := rand.Text()
		w.Header().Set("Etag", `"`+token+`"`)
		_, _ = io.WriteString(w, token)
	}
}

func distinctBodies(responses []*response) int {
	var bodies []string
	for _, r := range responses {
		bodies = append(bodies, r.is(200, "", r.Body.Bytes()).has("Set-Cookie", "").Body.String())
	}
	slices.Sort(bodies)
	return len(slices.Compact(bodies))
}

func TestAPageMadeForOneVisitorGoesToNoOther(t *testing.T) {
	const cookie, control = "Set-Cookie", "Cache-Control"
	for _, c := range []struct {
		header []string
		bodies int // among 20 visitors
	}{
		{[]string{cookie, "id=1"}, 20},
		{[]string{cookie, "id=1", "Content-Type", "image/png"}, 20},
		{[]string{cookie, "id=1", control, "max-age=0"}, 20},
		{[]string{cookie, "id=1", "Expires", "0"}, 20},
		{[]string{control, "no-cache"}, 20},
		{[]string{"Pragma", "no-cache"}, 20},
		{[]string{"Pragma", "no-cache", control, "max-age=60"}, 1},
		{[]string{control, "public, max-age=0"}, 20},
		{[]string{"Expires", "Mon, 01 Jan 1990 00:00:00 GMT"}, 20},
		{[]string{control, "private, max-age=60"}, 20},
		{[]string{cookie, "id=1", control, "public"}, 1},
		{[]string{cookie, "id=1", control, "max-age=60"}, 1},
		{nil, 1},
	} {
		for _, shielded := range []bool{false, true} {
			onSite(t, func(e *edge, s *webSite) {
				if shielded {
					e.opts.Shield = &edgeShield{edge: newEdge(e.t, s.behind)}
				}
				s.makePages(c.header...)
				if got := distinctBodies(append(e.getAll(10, "/form"), e.getAll(10, "/form")...)); got != c.bodies {
					t.Errorf("with %q and shield %v there were %d bodies, want %d", c.header, shielded, got, c.bodies)
				}
				if s.answer(503); c.bodies > 1 && e.get("/form").Code != 503 {
					t.Errorf("with %q, another's page stood in for a failing origin", c.header)
				}
			})
		}
	}
}

func TestEachVisitorHasANoCachePageConfirmed(t *testing.T) {
	onSite(t, func(e *edge, s *webSite) {
		s.handler = func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(time.Second)
			w.Header().Set("Etag", `"a"`)
			w.Header().Set("Cache-Control", "no-cache")
			http.ServeContent(w, r, "a.html", time.Time{}, strings.NewReader("page"))
		}
		for _, r := range e.getAll(10, "/") {
			if r.is(200, "", []byte("page")); r.took > 2*time.Second {
				t.Errorf("a visitor waited %v", r.took)
			}
		}
		if stats := e.Stats(); len(s.asked) != 10 || stats.Served[Revalidated].Requests != 9 {
			t.Errorf("%d requests to the origin, for %+v", len(s.asked), stats.Served)
		}
	})
}

func TestAForwardedKeyNeverServesAStranger(t *testing.T) {
	for mode, refusal := range map[httpcache.Mode]int{httpcache.Site: 401, httpcache.Bucket: 404} {
		onSite(t, func(e *edge, s *webSite) {
			e.options.Mode = mode
			e.restart()
			s.answer(200)
			e.get("/a") // from before the option

			e.options.ForwardHeaders = []string{"X-Api-Key"}
			e.restart()
			s.handler = func(w http.ResponseWriter, r *http.Request) {
				time.Sleep(time.Second)
				if r.Header.Get("X-Api-Key") != "right" {
					w.WriteHeader(http.StatusUnauthorized)
				}
			}
			holder := e.start("/a", "X-Api-Key", "right")
			for range 2 {
				e.get("/a").is(refusal, "", nil)
				e.get("/a", "X-Api-Key", "wrong").is(refusal, "", nil)
			}
			(<-holder).is(200, "MISS", nil)
			e.get("/a", "X-Api-Key", "right").is(200, "", nil)
			copies, _ := e.Inspect(httpcache.Key{Path: "/a"})
			if strings.Contains(fmt.Sprint(copies), "right") || e.Stats().Origins.Failures > 0 {
				t.Errorf("stored %+v, with %+v", copies, e.Stats().Origins)
			}
		})
	}
}

func TestAnEncodedSlashMakesAnotherPageInPurgesToo(t *testing.T) {
	onSite(t, func(e *edge, s *webSite) {
		statuses := map[string]string{"/tag/ci%2Fcd": "MISS", "/tag/ci%2fcd": "MISS", "/tag/ci/cd": "HIT"}
		body := s.answer(200)
		for target := range statuses {
			e.get(target).is(200, "MISS", body)
		}
		e.must(e.Purge(httpcache.Target{Path: "/tag/ci%2Fcd"}))
		for target, status := range statuses {
			e.get(target).is(200, status, body)
		}
	})
}

func TestASitesPreflightIsItsOwn(t *testing.T) {
	onSite(t, func(e *edge, s *webSite) {
		s.handler = func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Access-Control-Allow-Origin", r.Header.Get("Origin"))
			w.Header().Set("Access-Control-Allow-Methods", r.Method+" "+r.Header.Get("Access-Control-Request-Method")+r.Header.Get("Cookie"))
			w.WriteHeader(http.StatusNoContent)
		}
		for _, from := range []string{"https://a.example", "https://b.example"} {
			e.do(e.t.Context(), http.MethodOptions, "/a", nil, "Origin", from, "Access-Control-Request-Method", "PUT", "Cookie", "a=1").
				is(204, "BYPASS", nil).has("Access-Control-Allow-Origin", from, "Access-Control-Allow-Methods", "OPTIONS PUT")
		}
		e.options.Presigned = true
		e.restart()
		if e.do(e.t.Context(), http.MethodOptions, "/a", nil); len(s.asked) != 2 {
			t.Error("a request without a link reached the origin")
		}
	})
}

func TestBehindATrustedProxyTheViewersSchemeCounts(t *testing.T) {
	onSite(t, func(e *edge, s *webSite) {
		s.answer(301, "Location", "http://first.test/bucket/b")
		relayed := []string{"X-Forwarded-Proto", "https", "X-Forwarded-Host", "blog.example"}
		e.get("/a", relayed...).has("Location", "http://example.com/b")
		e.opts.Proxied = true
		e.get("/a", relayed...).has("Location", "https://blog.example/b")
		if told := s.asked[1].Header; told.Get(relayed[0]) != relayed[1] || told.Get(relayed[2]) != relayed[3] {
			t.Errorf("the origin was told %v", told)
		}
	})
}

func TestNoTransformKeepsTheOriginsBytes(t *testing.T) {
	onSite(t, func(e *edge, s *webSite) {
		body := s.answer(200, "Content-Encoding", "gzip", "Cache-Control", "max-age=60, no-transform")
		for _, status := range []string{"MISS", "HIT"} {
			e.get("/a").is(200, status, body).has("Content-Encoding", "gzip")
		}
	})
}

func TestDateStandsInForLastModified(t *testing.T) {
	onSite(t, func(e *edge, s *webSite) {
		body, now := s.answer(200), time.Now().UTC()
		e.get("/a")
		e.get("/a", "If-Modified-Since", now.Add(time.Second).Format(http.TimeFormat)).is(304, "HIT", nil)
		e.get("/a", "If-Modified-Since", now.Add(-time.Second).Format(http.TimeFormat)).is(200, "HIT", body)
	})
}

func TestALostRequestIsSentAgain(t *testing.T) {
	for _, mode := range []httpcache.Mode{httpcache.Bucket, httpcache.Site} {
		onEdge(t, func(e *edge) {
			body := e.origin.put("/a", 100)
			e.origin.behave(quirks{delay: time.Hour})
			first := e.start("/a")
			e.origin.behave(quirks{})
			for _, r := range append(e.getAll(3, "/a"), <-first) {
				if r.is(200, "MISS", body); r.took > 5*time.Second {
					t.Errorf("a viewer waited %v", r.took)
				}
			}
			e.wantRequests(2)
		}, func(e *edge) { e.options.Mode = mode })
	}
}

func TestASlowPageIsAskedForOnce(t *testing.T) {
	onEdge(t, func(e *edge) {
		body := e.origin.put("/confirm", 100)
		e.origin.behave(quirks{delay: 20 * time.Second})
		e.get("/confirm").is(200, "MISS", body)
		synctest.Wait()
		e.wantRequests(1)
	}, func(e *edge) { e.options.Mode = httpcache.Site })
}

func TestAColdHeadFetchesOnePart(t *testing.T) {
	for _, q := range []quirks{{}, {noETag: true}} {
		onEdge(t, func(e *edge) {
			body := e.origin.put("/a", 2_000_000)
			e.origin.behave(q)
			e.do(e.t.Context(), http.MethodHead, "/a", nil).is(200, "", nil).has("Content-Length", "2000000")
			e.settle()
			if _, sent := e.origin.traffic(); sent > 64*kib {
				t.Errorf("the origin sent %d bytes", sent)
			}
			if !bytes.Equal(e.get("/a").Body.Bytes(), body) {
				t.Error("the GET got other bytes")
			}
		})
	}
}

func TestAColdHeadFetchesOnePartThroughAShield(t *testing.T) {
	for _, q := range []quirks{{}, {noETag: true}} {
		behindShield(t, func(far *edge, near *edgeShield) {
			body := near.origin.put("/a", 2_000_000)
			near.origin.behave(q)
			far.do(far.t.Context(), http.MethodHead, "/a", nil).is(200, "", nil).has("Content-Length", "2000000")
			near.settle()
			if _, sent := near.origin.traffic(); sent > 64*kib {
				t.Errorf("the origin sent %d bytes", sent)
			}
			far.get("/a").is(200, "", body)
			far.wantRequests(0)
		})
	}
}

func TestVisitorsWhoDifferDoNotQueueForAPrivatePage(t *testing.T) {
	onSite(t, func(e *edge, s *webSite) {
		s.makePages("Cache-Control", "private")
		var visits []<-chan *response
		for i := range 10 {
			visits = append(visits, e.start("/form", "Accept", fmt.Sprint("text/", i)))
		}
		for _, visit := range visits {
			if r := <-visit; r.Code != 200 || r.took > 2*time.Second {
				t.Errorf("a visitor got %d after %v", r.Code, r.took)
			}
		}
	})
}

func TestAPageMayBeNamedLikeAFile(t *testing.T) {
	for _, c := range []struct{ path, vary, contentType string }{
		{"/wiki/File:a.jpg", "Accept", "image/jpeg"}, {"/@ana.zip", "", "application/json"}, {"/tags/node.js", "", "text/html"},
	} {
		onSite(t, func(e *edge, s *webSite) {
			s.handler = func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Vary", c.vary)
				w.Header().Set("Content-Type", c.contentType)
				_, _ = io.WriteString(w, r.Header.Get("Accept"))
			}
			for _, status := range []string{"MISS", "HIT"} {
				for _, accept := range []string{browserAccept, "application/activity+json", "image/jxl,*/*"} {
					e.get(c.path, "Accept", accept).is(200, status, []byte(accept))
				}
			}
		})
	}
}

func TestALongHeaderThatVaryNamesReachesTheOrigin(t *testing.T) {
	onSite(t, func(e *edge, s *webSite) {
		s.handler = func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Vary", "Next-Router-State-Tree")
			_, _ = io.WriteString(w, r.Header.Get("Next-Router-State-Tree"))
		}
		for _, status := range []string{"MISS", "HIT"} {
			for _, end := range []string{"a", "b"} {
				tree := strings.Repeat("%5B", 2000) + end
				e.get("/", "Next-Router-State-Tree", tree).is(200, status, []byte(tree))
			}
		}
	})
}

func TestVaryGetsASiteNoCredential(t *testing.T) {
	for _, name := range []string{"Ocp-Apim-Subscription-Key", "X-Api_key", "Cf-Access-Jwt-Assertion", "X-Csrf", "X-Wp-Nonce", "Dpop", "Client-Cert"} {
		onSite(t, func(e *edge, s *webSite) {
			s.answer(200, "Vary", name)
			e.get("/", name, "secret")
			if told := s.asked[len(s.asked)-1].Header.Get(name); told != "" {
				t.Errorf("the origin was sent %s", name)
			}
		})
	}
}

func TestARedirectToTheOriginsOwnNameIsNoLoop(t *testing.T) {
	for _, c := range []struct{ asked, location string }{
		{"https://www.blog.example/a?b", "https://blog.example/a?b"},
		{"https://www.blog.example/", "https://blog.example"},
		{"http://blog.example/login", "https://blog.example/secure"},
	} {
		s := new(webSite)
		onEdge(t, func(e *edge) {
			s.answer(301, "Location", c.location)
			e.get(c.asked).has("Location", c.location)
		}, s.behind, func(e *edge) {
			e.options.Origins.Origins, e.options.Origins.Host = nil, "blog.example"
			e.addOrigin("https://first.test")
		})
	}
}

// A request notes the time before it looks in the store, where another's page may arrive meanwhile.
func TestAPageForOneVisitorIsNotFreshBeforeItWasMade(t *testing.T) {
	rules := httpcache.Rules{Mode: httpcache.Site, Lifetimes: httpcache.Lifetimes{Default: day, Max: day, Stale: day}}
	for _, control := range []string{"no-cache", "max-age=0"} {
		header, made := httpcache.Fields{{Name: "Cache-Control", Value: control}}, time.Now()
		page := httpcache.Copy{Header: header, Freshness: httpcache.NewFreshness(header, nil, made, made)}
		if uses := rules.Uses(page, made.Add(-time.Millisecond)); uses != (httpcache.Uses{}) {
			t.Errorf("with %s it may be used as %+v", control, uses)
		}
	}
}

func TestVaryIsHeededInTheAnswerToARepeatedRequest(t *testing.T) {
	onSite(t, func(e *edge, s *webSite) {
		s.handler = func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Range") != "" { // without an ETag, so the whole is fetched
				http.ServeContent(w, r, "a.html", time.Time{}, bytes.NewReader(content(1, 2*mib)))
				return
			}
			w.Header().Set("Vary", "Accept-Language")
			_, _ = io.WriteString(w, r.Header.Get("Accept-Language"))
		}
		e.get("/", "Range", "bytes=0-1")
		e.get("/", "Accept-Language", "sv").is(200, "MISS", []byte("sv"))
	})
}

func TestATranslatedSitesOneTimeLinkIsAskedForOnce(t *testing.T) {
	onSite(t, func(e *edge, s *webSite) {
		s.answer(200, "Cache-Control", "private", "Vary", "Accept-Language, Cookie")
		e.get("/sign-up", "Accept-Language", "sv")
		asked := len(s.asked)
		e.get("/confirm/1234", "Accept-Language", "fi")
		if len(s.asked) != asked+1 || s.asked[asked].Header.Get("Accept-Language") != "fi" {
			t.Errorf("the link was asked for %d times, first with %v", len(s.asked)-asked, s.asked[asked].Header)
		}
		body := s.answer(200, "Content-Type", "text/css")
		e.get("/site.css", "Accept-Language", "sv").is(200, "MISS", body)
		e.get("/site.css", "Accept-Language", "fi").is(200, "HIT", body)
	})
}

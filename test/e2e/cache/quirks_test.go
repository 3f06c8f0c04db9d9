package cache_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/geoedge/geoedge/test/rig"
)

const defaultPolicy = "default-src 'none'; media-src 'self'; img-src 'self' data:; style-src 'unsafe-inline'; form-action 'none'"

func s3Error(status int, code, message string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/xml")
		w.WriteHeader(status)
		fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%s</Message><BucketName>secret</BucketName></Error>", code, message)
	}
}

// awaitHealth waits for a status, and returns the text.
func (s *site) awaitHealth(status int) (text string) {
	s.t.Helper()
	rig.Eventually(s.t, fmt.Sprint("health is ", status), func() bool {
		r := s.get("/_media_cache/health")
		text = string(r.Body)
		return r.Status == status
	})
	return text
}

func TestAFailingAccountDeletesNothingAndFailsHealth(t *testing.T) {
	t.Parallel()
	o := startOrigin(t)
	s := startSite(t, o.URL, "default_ttl 0")
	body := o.put("/a", 1, 100)
	s.get("/a").is(200, "MISS", body)
	for _, fault := range [][2]string{
		{"AccessDenied", "Cannot download file, download bandwidth or transaction (Class B) cap exceeded."},
		{"UserSuspended", "Suspended"}, {"RequestTimeTooSkewed", "The secret bucket's clock differs"},
	} {
		o.answer(s3Error(403, fault[0], fault[1]))
		s.get("/a").is(200, "", body)
		s.WaitLog(fault[1])
	}
	text := s.awaitHealth(503)
	if wantContains(t, text, "RequestTimeTooSkewed", "clock"); strings.Contains(text, "secret") {
		t.Errorf("health names the bucket: %s", text)
	}
	o.answer(s3Error(403, "AccessDenied", "Access Denied"))
	s.awaitHealth(200)
	s.get("/a").fails(404)
}

func TestHealthObject(t *testing.T) {
	t.Parallel()
	bucket := rig.StartBucket(t)
	s := startSite(t, bucket.URL, `health_object "check/a b.txt"`)
	wantContains(t, s.awaitHealth(503), "health_object /check/a%20b.txt is missing")
	bucket.Put("check/a b.txt", "text/plain", nil)
	s.awaitHealth(200)
	for _, path := range []string{"https://example.org/health.txt", "/", "/../x", "/100%", "{env.X}"} {
		wantContains(t, s.Refusal(siteBlock(bucket.URL, "health_object "+path)), "health_object", path, "Caddyfile.refused:")
	}
}

func TestOriginsQuirks(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]func(t *testing.T, o *origin, s *site){
		"a 304 with another type": func(_ *testing.T, o *origin, s *site) {
			body := o.put("/retyped", 1, 100, "Content-Type", "image/png", "Cache-Control", "no-cache")
			s.get("/retyped")
			o.answer(rawText("HTTP/1.1 304 Not Modified\nContent-Type: text/plain\nContent-Language: en\nConnection: close\n\n"))
			s.get("/retyped").is(200, "REVALIDATED", body).has("Content-Type", "image/png", "Content-Language", "")
		},
		"a live manifest": func(t *testing.T, o *origin, s *site) {
			o.put("/live.m3u8", 1, 100)
			if control := s.get("/live.m3u8").Header.Get("Cache-Control"); len(control) > len("public, max-age=9") {
				t.Fatalf("a manifest has Cache-Control: %s", control)
			}
			next := string(o.put("/live.m3u8", 2, 100))
			rig.Eventually(t, "the manifest moves on", func() bool { return string(s.get("/live.m3u8").Body) == next })
		},
		"an odd key": func(t *testing.T, o *origin, s *site) {
			o.answer(s3Error(400, "InvalidURI", "Couldn't parse the specified URI."))
			if s.get("/%FF").fails(400); s.metric("origin_failures_total") != 0 {
				t.Error("an odd key counted as the origin's failure")
			}
		},
		"aws-chunked": func(_ *testing.T, o *origin, s *site) {
			body := o.put("/chunked", 1, 100, "Content-Encoding", "aws-chunked")
			s.get("/chunked").is(200, "MISS", body).has("Content-Encoding", "")
			o.put("/zipped", 1, 100, "Content-Encoding", "aws-chunked,gzip")
			s.get("/zipped").has("Content-Encoding", "gzip")
		},
		"Vary: *": func(_ *testing.T, o *origin, s *site) {
			body := o.put("/any", 1, 100, "Vary", "Origin, *")
			s.get("/any").is(200, "BYPASS", body).has("Vary", "*, Referer", "Cache-Control", "")
		},
		"Expires with Age": func(t *testing.T, o *origin, s *site) {
			date := time.Now().UTC().Add(-30 * time.Minute)
			dates := []string{"Date", date.Format(http.TimeFormat), "Expires", date.Add(time.Hour).Format(http.TimeFormat)}
			o.put("/aged", 1, 100, append(dates, "Age", "1800")...)
			wantContains(t, s.get("/aged").has(dates...).Header.Get("Age"), "18")
		},
		"one referer is refused": func(_ *testing.T, o *origin, s *site) {
			body := o.put("/hotlinked", 1, 100)
			o.fail(403)
			s.get("/hotlinked", "Referer", "https://other.example/").fails(404)
			o.answer(nil)
			s.get("/hotlinked", "Referer", "https://example.org/").is(200, "MISS", body)
		},
		"a single dot": func(_ *testing.T, o *origin, s *site) {
			body := o.put("/debian/Packages", 1, 100)
			s.get("/debian/./Packages").is(200, "MISS", body)
			s.get("/debian/Packages").is(200, "HIT", body)
			s.get("/debian/./../../other").fails(400)
		},
	} {
		t.Run(name, func(t *testing.T) {
			o := startOrigin(t)
			test(t, o, startSite(t, o.URL, "forward_headers Referer"))
		})
	}
}

func TestABareEndpointListsNoBucket(t *testing.T) {
	t.Parallel()
	bucket := rig.StartBucket(t)
	const listing = `<?xml version="1.0"?><ListBucketResult></ListBucketResult>`
	bucket.Put("saved.xml", "application/xml", []byte(listing))
	s := startSite(t, strings.TrimSuffix(bucket.URL, "/media"), "")
	for _, path := range []string{"/media", "/media/", "/media/.", "/media//"} {
		s.get(path).fails(404)
		s.get(path, "Range", "bytes=10-").fails(404)
	}
	s.get("/media/saved.xml").is(200, "MISS", []byte(listing))
}

func TestXMLWithoutATagIsServedWhole(t *testing.T) {
	t.Parallel()
	o := startOrigin(t)
	feed := "<feed>" + strings.Repeat("<entry/>", 100) + "</feed>"
	o.answer(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/xml")
		_, _ = io.WriteString(w, feed)
	})
	startSite(t, o.URL, "").get("/feed").is(200, "MISS", []byte(feed))
}

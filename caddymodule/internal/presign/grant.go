package presign

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// overridable are the headers that a link's response-* parameters replace.
var overridable = [...]string{"Cache-Control", "Content-Disposition", "Content-Encoding", "Content-Language", "Content-Type", "Expires"}

// Grant is what a valid link allows.
type Grant struct {
	End       time.Time
	overrides [len(overridable)]string
}

// Writer makes a response the link's own, just before its headers leave. So nothing of that is stored.
func (g Grant) Writer(w http.ResponseWriter) http.ResponseWriter { return grantWriter{w, g} }

type grantWriter struct {
	http.ResponseWriter
	grant Grant
}

func (w grantWriter) WriteHeader(status int) {
	w.grant.apply(w.Header(), status, time.Now())
	w.ResponseWriter.WriteHeader(status)
}

func (w grantWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (g Grant) apply(h http.Header, status int, now time.Time) {
	if status == http.StatusOK || status == http.StatusPartialContent || status == http.StatusNotModified {
		g.override(h)
	}
	h.Set("Cache-Control", "private, "+g.lifetime(h, now))
	for _, name := range []string{"Age", "Expires", "CDN-Cache-Control", "Surrogate-Control"} {
		h.Del(name)
	}
}

func (g Grant) override(h http.Header) {
	for i, name := range overridable {
		if g.overrides[i] != "" && !strings.HasPrefix(h.Get(name), "multipart/byteranges") {
			h.Set(name, g.overrides[i])
		}
	}
}

var maxAge = regexp.MustCompile(`\bmax-age="?(\d+)`)

// lifetime is what a browser would have been told, cut to what is left of the link.
func (g Grant) lifetime(h http.Header, now time.Time) string {
	control := strings.ToLower(strings.Join(h.Values("Cache-Control"), ","))
	for _, directive := range []string{"no-store", "no-cache"} {
		if strings.Contains(control, directive) {
			return directive
		}
	}
	seconds := int64(g.End.Sub(now) / time.Second)
	if stated := maxAge.FindStringSubmatch(control); stated != nil {
		lifetime, _ := strconv.ParseInt(stated[1], 10, 64) // overflow gives the maximum
		age, _ := strconv.ParseInt(h.Get("Age"), 10, 64)
		seconds = min(seconds, lifetime-age)
	} else if text := h.Get("Expires"); text != "" {
		expires, _ := http.ParseTime(text) // an invalid date is in the past
		seconds = min(seconds, expires.Unix()-now.Unix())
	}
	return "max-age=" + strconv.FormatInt(max(seconds, 0), 10)
}

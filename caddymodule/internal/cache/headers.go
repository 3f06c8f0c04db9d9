package cache

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/origin"
	"github.com/geoedge/geoedge/caddymodule/internal/store"
)

const (
	allowedMethods   = "GET, HEAD, OPTIONS"
	conditionHeaders = "Range, If-Range, If-Match, If-None-Match, If-Modified-Since, If-Unmodified-Since"
	preflightHeaders = "Access-Control-Request-Method, Access-Control-Request-Headers, Access-Control-Request-Private-Network"
	exposedHeaders   = "Accept-Ranges, Content-Length, Content-Range, ETag"

	// defaultPolicy lets a file that is opened in its own tab show, and run nothing.
	defaultPolicy = "default-src 'none'; media-src 'self'; img-src 'self' data:; style-src 'unsafe-inline'; form-action 'none'"
)

// headerWriter sets a response's headers with one allocation for all their values.
// Those cannot be shared between responses, since Caddy's header directive edits
// them in place.
type headerWriter struct {
	header http.Header
	values []string
}

func newHeaderWriter(h http.Header) headerWriter { return headerWriter{h, make([]string, 0, 16)} }

func (w *headerWriter) set(name, value string) {
	n := len(w.values)
	w.values = append(w.values, value)
	w.header[name] = w.values[n : n+1 : n+1]
}

// offer leaves alone a header that an earlier handler has set.
func (w *headerWriter) offer(name, value string) {
	if _, taken := w.header[name]; !taken {
		w.set(name, value)
	}
}

// SetDefaultHeaders sets the headers that every response has, on one that the cache
// has no other part in.
func (c *Cache) SetDefaultHeaders(h http.Header) {
	w := newHeaderWriter(h)
	c.setDefaults(&w, Bypass, false)
}

// offerPolicy is for what a web site decides itself, even by saying nothing.
func (c *Cache) offerPolicy(w *headerWriter, name, value string) {
	if !c.config.Site {
		w.offer(name, value)
	}
}

func (c *Cache) setDefaults(w *headerWriter, status Status, collapsed bool) {
	c.offerPolicy(w, "Access-Control-Allow-Origin", "*")
	c.offerPolicy(w, "X-Content-Type-Options", "nosniff")
	c.offerPolicy(w, "Content-Security-Policy", defaultPolicy)
	if c.config.ServedBy != "" {
		w.offer("X-Served-By", c.config.ServedBy)
	}
	w.offer("X-Cache-Status", statusTexts[status].header)
	if collapsed {
		w.offer("Cache-Status", c.labels[status].collapsed)
	} else {
		w.offer("Cache-Status", c.labels[status].own)
	}
}

func (c *Cache) preflight(rw http.ResponseWriter) {
	w := newHeaderWriter(rw.Header())
	c.setDefaults(&w, Bypass, false)
	w.offer("Allow", allowedMethods)
	c.offerPolicy(&w, "Access-Control-Allow-Methods", allowedMethods)
	c.offerPolicy(&w, "Access-Control-Allow-Headers", strings.Join(append([]string{conditionHeaders}, c.config.ForwardHeaders...), ", "))
	c.offerPolicy(&w, "Access-Control-Max-Age", "86400")
	c.Namespace.served[Bypass].requests.Add(1)
	rw.WriteHeader(http.StatusNoContent)
}

func (c *Cache) setErrorHeaders(h http.Header, failure *Error) {
	w := newHeaderWriter(h)
	c.setDefaults(&w, failure.status, false)
	w.set("Cache-Control", "no-store") // even over a lifetime that the site gives its objects
	delete(h, "Expires")
	switch failure.Code {
	case http.StatusMethodNotAllowed:
		w.offer("Allow", allowedMethods)
	case http.StatusServiceUnavailable:
		w.offer("Retry-After", "1")
	case http.StatusRequestedRangeNotSatisfiable:
		c.offerPolicy(&w, "Access-Control-Expose-Headers", exposedHeaders)
	}
}

func (q *request) setObjectHeaders(h http.Header, answer httpcache.Answer, b body) {
	w := newHeaderWriter(h)
	now := q.now
	if q.status != Hit {
		now = time.Now()
	}
	age := b.meta.Freshness.Age(now)
	if age > 0 || q.status.fromStore() {
		w.set("Age", strconv.FormatInt(age, 10))
	}
	if q.opts.AsShield {
		q.describeAsShield(age, now).Set(h)
	} else {
		q.setBrowserHeaders(&w, b.meta, age)
	}
	q.cache.setDefaults(&w, q.status, q.collapsed) // after pass_headers, which outrank them
	if b.meta.Header.Status() == http.StatusOK {
		w.offer("Accept-Ranges", "bytes")
	}
	q.cache.offerPolicy(&w, "Access-Control-Expose-Headers", exposedHeaders)
	if answer.Status == http.StatusNotModified {
		for _, name := range []string{"Content-Type", "Content-Encoding", "Content-Language", "Content-Disposition"} {
			delete(h, name)
		}
		return
	}
	if _, typed := h["Content-Type"]; !typed && q.cache.config.Site && !q.opts.AsShield {
		h["Content-Type"] = nil // as the site has it, and without net/http's guess
	}
	setFraming(&w, answer, b)
}

func (q *request) setBrowserHeaders(w *headerWriter, meta *store.Meta, age int64) {
	rules := &q.cache.config.Rules
	control := rules.BrowserControl(copyOf(meta), age)
	if control != "" {
		w.offer("Cache-Control", control)
	}
	var last string // the name that this loop set last
	for _, field := range meta.Header {
		switch name, value := field.Name, field.Value; {
		case name == "Vary", name == last:
			w.header[name] = append(w.header[name], value)
		case name == "Content-Encoding":
			if codings := httpcache.ContentEncoding(value); codings != "" { // an earlier release stored any
				w.set(name, codings)
			}
		case name == "Expires" && control != "":
		case name == "Expires":
			w.offer(name, value)
			w.offer("Date", originDate(meta)) // with today's, a browser would count the age twice
		case !rules.Passes(name):
		case slices.Contains(httpcache.LocationFields, name):
			w.offer(name, q.fetcher.visitor.Locate(value))
		case w.header[name] == nil:
			w.offer(name, value)
			last = name
		}
	}
}

// originDate is what Expires counts from. An earlier release did not store it.
func originDate(meta *store.Meta) string {
	if date := meta.Header.Get("Date"); date != "" {
		return date
	}
	return meta.Freshness.Born.UTC().Format(http.TimeFormat)
}

func (q *request) describeAsShield(age int64, now time.Time) origin.Shielded {
	meta := q.reader.Meta()
	header := meta.Header.Header()
	header.Set("Age", strconv.FormatInt(age, 10))
	header.Set("Date", originDate(meta))
	return origin.Shielded{Header: header, Unchecked: max(0, now.Sub(meta.Freshness.Checked)), Status: q.status.String(), NoStore: q.reader.Unkept()}
}

// describeMissingVariant names all that was sent, since a negative entry does not say which of it mattered.
func describeMissingVariant(sent httpcache.Fields) origin.Shielded {
	header := http.Header{}
	for _, field := range sent {
		header.Add("Vary", field.Name)
	}
	return origin.Shielded{Header: header, Status: Miss.String()}
}

func setFraming(w *headerWriter, answer httpcache.Answer, b body) {
	length := b.meta.Size
	switch len(answer.Spans) {
	case 0:
	case 1:
		w.set("Content-Range", answer.Spans[0].ContentRange(length))
		length = b.length()
	default:
		w.set("Content-Type", "multipart/byteranges; boundary="+b.boundary)
		length = b.length()
	}
	w.offer("Content-Type", contentType(b.meta.Header))
	if length != httpcache.UnknownSize {
		w.set("Content-Length", strconv.FormatInt(length, 10))
	}
}

// contentType is never empty, or net/http would guess one.
func contentType(stored httpcache.Fields) string {
	return cmp.Or(stored.Get("Content-Type"), "application/octet-stream")
}

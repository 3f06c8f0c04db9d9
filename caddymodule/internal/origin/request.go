package origin

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
)

// Request says what to fetch.
type Request struct {
	Key    httpcache.Key
	Method string // or "" for GET
	Sent   httpcache.Fields
	Range  httpcache.Range
	Shield Shield // or nil

	// Copy describes what the cache holds of the object, if anything.
	Copy Copy

	// Recheck has the shield ask the origins, though it remembers "not found".
	Recheck bool

	// Since has the shield confirm with the origins whatever it last confirmed before this.
	Since time.Time

	// Forwards says that Sent has forward_headers, which the origin may turn away.
	Forwards bool

	// Waiting counts the visitors who wait for the reply. If it is nil, there is one.
	Waiting func() int

	mode     httpcache.Mode
	noPrefix bool // the origin's URL has no path
}

// Copy is a stored version, and what a request wants of it.
type Copy struct {
	Source string
	Header httpcache.Fields
	Want   Want
}

// Want is the condition that a request carries.
type Want uint8

// What a request may want.
const (
	AnyVersion   Want = iota
	NewerVersion      // or NotModified
	SameVersion       // or Changed
)

func newGet(ctx context.Context, u *url.URL) *http.Request {
	req := &http.Request{Method: http.MethodGet, URL: u, Header: make(http.Header, 6)}
	return req.WithContext(ctx)
}

func (c *Client) newRequest(ctx context.Context, method string, o Origin, key httpcache.Key) (*http.Request, error) {
	req := newGet(ctx, o.url(key))
	req.Method, req.Host = method, c.Host
	if c.Signer == nil {
		return req, nil
	}
	return req, c.Signer.sign(req)
}

// UserAgent is sent unless a client's is forwarded.
const UserAgent = "geoedge-media-cache"

func (r Request) addHeaders(h http.Header, source string) {
	h.Set("User-Agent", UserAgent)
	h.Set("Accept-Encoding", "identity")
	for _, field := range r.Sent {
		if field.Value != "" {
			h.Set(field.Name, field.Value)
		}
	}
	if r.Range != httpcache.Whole {
		h.Set("Range", r.Range.String())
	}
	etag, modified := r.Copy.Header.Get("Etag"), r.Copy.Header.Get("Last-Modified")
	switch {
	case r.Copy.Want == SameVersion && httpcache.IsStrong(etag):
		h.Set("If-Match", etag) // not If-Range, which MinIO ignores
	case r.Copy.Want == NewerVersion && etag != "":
		h.Set("If-None-Match", etag)
	case r.Copy.Want == NewerVersion && modified != "" && source == r.Copy.Source:
		h.Set("If-Modified-Since", modified) // one server's dates mean nothing to another
	}
}

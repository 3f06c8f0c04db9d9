package origin

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"sync/atomic"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
)

// Pulse counts what comes of clients' fetches, so that a probe is needed only when they show nothing.
type Pulse struct {
	Asked    atomic.Int64 // fetches begun
	Supplied atomic.Int64 // those answered about an object that exists
	Denied   atomic.Int64 // those Gone or Refused
	Failed   atomic.Int64

	needsBody atomic.Bool // the origin has given a status that only a body explains
}

func (p *Pulse) record(reply *Reply) {
	switch {
	case reply.Denied():
		p.Denied.Add(1)
	case !reply.Failing():
		p.Supplied.Add(1)
	case !errors.Is(reply.Err, ErrBusy):
		p.Failed.Add(1)
		if fault, ok := errors.AsType[*Fault](reply.Err); ok && fault.Status/100 == 4 {
			p.needsBody.Store(true)
		}
	}
}

// NoObject is a key that costs an origin next to nothing to look for.
var NoObject = httpcache.Key{Path: "/_media_cache/probe"}

// Probe asks an origin for a key, apart from all limits and counters, and judges the reply as
// any other. The outcome is Content, Gone, Refused or Failed.
func (c *Client) Probe(ctx context.Context, o Origin, key httpcache.Key) (Outcome, error) {
	if err := c.requireBucket(ctx, o); err != nil {
		return Failed, err
	}
	r, method := Request{Key: key, Range: httpcache.Whole, noPrefix: o.base.Path == ""}, http.MethodHead
	if c.Traffic.Pulse.needsBody.Load() {
		r.Range.End, method = 1, http.MethodGet
	}
	req, err := c.newRequest(ctx, method, o, key)
	if err != nil {
		return Failed, err
	}
	r.addHeaders(req.Header, "")
	if c.Mode.Site {
		req.Header.Set(httpcache.SchemeField, "https") // or a site that insists on it would only ever redirect
	}
	resp, err := c.roundTrip(req)
	if err != nil {
		return Failed, err
	}
	defer resp.Body.Close()
	switch status := resp.StatusCode; {
	case status/100 == 2, status == http.StatusRequestedRangeNotSatisfiable:
		return Content, nil
	case method == http.MethodHead && status/100 == 4 && status != http.StatusNotFound:
		c.Traffic.Pulse.needsBody.Store(true)
		return c.Probe(ctx, o, key)
	}
	if !c.Mode.Site {
		return judgeResponse(resp, r)
	}
	if err := siteFailure(resp, r); err != nil {
		return Failed, err
	} else if resp.StatusCode >= http.StatusBadRequest {
		return Gone, nil
	}
	return Content, nil
}

// Inconclusive reports a failure that some sound origins give for any key that they lack: a
// redirect to another page, or a call to log in.
func Inconclusive(err error) bool {
	fault, ok := errors.AsType[*Fault](err)
	return ok && fault.Message == "" && (fault.Status/100 == 3 || fault.Status == http.StatusUnauthorized)
}

// Summarize words a failure without the origin's name or address.
func Summarize(err error) string {
	if fault, ok := errors.AsType[*Fault](err); ok {
		return fault.Summary()
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "its certificate is not trusted"
	}
	if errors.Is(err, ErrNoBucket) {
		return ErrNoBucket.Error()
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return ErrTimeout.Error()
	}
	return "the connection failed"
}

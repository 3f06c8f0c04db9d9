package origin

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
)

// Client asks one site's origins.
type Client struct {
	Origins       []Origin
	Host          string // replaces the URLs' own
	Mode          httpcache.Mode
	Transport     http.RoundTripper
	Multiplexed   bool    // the transport may speak HTTP/2 or HTTP/3
	Signer        *Signer // or nil
	HeaderTimeout time.Duration
	StallTimeout  time.Duration
	Traffic       *Traffic
	Bill          Bill // or nil
	Log           *zap.Logger
}

// Fetch asks the shield and then each origin, until one has the object. The reply
// must be closed.
func (c *Client) Fetch(ctx context.Context, r Request) *Reply {
	if len(c.Origins) == 0 {
		return &Reply{Outcome: Failed, Err: errors.New("this site has no origin")}
	}
	c.Traffic.Pulse.Asked.Add(1)
	r.mode = c.Mode
	reply := c.askTwice(ctx, r)
	if errors.Is(reply.Err, io.EOF) {
		reply.Err = errHungUp
	}
	if ctx.Err() == nil {
		c.Traffic.Pulse.record(reply)
	}
	return reply
}

func (c *Client) askAll(ctx context.Context, r Request) *Reply {
	if r.Shield != nil {
		if reply := c.askShield(ctx, r); reply.Outcome != Failed {
			reply.GoneAtSource = reply.gone()
			return reply
		}
	}
	knownSource := slices.ContainsFunc(c.Origins, func(o Origin) bool { return o.String() == r.Copy.Source })
	var result *Reply
	var goneAtSource, sourceFailed bool
	for _, o := range c.Origins {
		reply := c.askOrigin(ctx, o, r)
		if sourceFailed && r.Copy.mayBeNewerThan(reply) {
			reply.Close()
			continue
		}
		if r.Copy.Source != "" && (reply.Source == r.Copy.Source || !knownSource) {
			goneAtSource = goneAtSource || reply.gone()
			sourceFailed = sourceFailed || reply.Failing()
		}
		// An origin that lacks only this variant knows more than one that lacks them all.
		if !reply.Denied() || result == nil || result.Denied() && httpcache.Vary(reply.Header, r.Sent) != "" {
			result, reply = reply, result
		}
		if reply.Close(); !result.Denied() && !result.Failing() {
			break
		}
	}
	result.GoneAtSource = goneAtSource
	return result
}

// mayBeNewerThan reports whether a reply offers another version, and nothing shows it to be a
// later one. While the copy's source is failing, a fallback must not turn the object back.
func (c Copy) mayBeNewerThan(reply *Reply) bool {
	if reply.Outcome != Content || reply.Denied() || reply.Failing() || httpcache.WeakMatch(c.Header.Get("Etag"), reply.Header.Get("Etag")) {
		return reply.Outcome == Changed
	}
	held, heldErr := http.ParseTime(c.Header.Get("Last-Modified"))
	offered, offeredErr := http.ParseTime(reply.Header.Get("Last-Modified"))
	return heldErr != nil || offeredErr != nil || !offered.After(held)
}

func (c *Client) askOrigin(ctx context.Context, o Origin, r Request) *Reply {
	r.noPrefix = o.base.Path == ""
	return c.exchange(ctx, o.String(), r, func(ctx context.Context) (*http.Response, error) {
		if err := c.requireBucket(ctx, o); err != nil {
			return nil, err
		}
		req, err := c.newRequest(ctx, cmp.Or(r.Method, http.MethodGet), o, r.Key)
		if err != nil {
			return nil, err
		}
		r.addHeaders(req.Header, o.String())
		resp, err := c.roundTrip(req)
		if err != nil {
			return nil, err
		}
		if c.Mode.Site {
			c.relocateAll(resp.Header, o, r)
		}
		return resp, decode(resp, req.Header, c.Mode)
	})
}

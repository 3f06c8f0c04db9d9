package cache

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/geoedge/geoedge/caddymodule/internal/fill"
	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/origin"
	"github.com/geoedge/geoedge/caddymodule/internal/store"
)

// Options are the choices made for one request.
type Options struct {
	// Shield, if set, is asked before the origins.
	Shield origin.Shield

	// AsShield answers another edge, which needs the origin's own freshness headers
	// and Age rather than those meant for browsers.
	AsShield bool

	// Proxied says that the request came through a trusted proxy, which names the viewer's scheme and host.
	Proxied bool

	// OnlyHeld fails with ErrNotHeld rather than ask an origin or wait for a download.
	OnlyHeld bool

	// Ahead says that no viewer waits for the object, so it pushes out nothing that viewers use.
	Ahead bool

	// Extent is for Warm.
	Extent Extent

	// OnMiss, if set, is called before a viewer's response begins. It must not wait.
	OnMiss func(Missed)

	// OnSent, if set, is called after each write of a body, once Totals includes it.
	OnSent func(bytes int64)

	// Steady, if set, is called with true before, and false after, the writing of a
	// body that is wholly stored, and so has no download to wait for.
	Steady func(context.Context, bool)
}

// request is one client's request, or one Warm.
type request struct {
	cache      *Cache
	ctx        context.Context
	header     http.Header // its conditions
	opts       Options
	head, warm bool
	ranges     []httpcache.Range
	fetcher    fetcher

	// What its steps have found.
	now       time.Time   // when this attempt began
	epoch     store.Epoch // and in which epoch
	alone     bool        // it shares no flight, as for a page that is made for each visitor
	bypassing bool        // it has given up on the store
	reader    *fill.Reader
	status    Status
	collapsed bool // it shares an origin request that another client began
	err       error
}

func (c *Cache) newRequest(ctx context.Context, key httpcache.Key, visitor httpcache.Visitor, opts Options) *request {
	return &request{cache: c, ctx: ctx, header: visitor.Header, opts: opts, fetcher: c.newFetcher(key, visitor, opts)}
}

// Serve answers a request. It returns nil, an *Error or ErrBroken.
func (c *Cache) Serve(w http.ResponseWriter, r *http.Request, opts Options) error {
	// A preflight needs no signed link, so it must not get an answer of the origin's.
	if r.Method == http.MethodOptions && (!c.config.Site || c.config.Presigned) {
		c.preflight(w)
		return nil
	}
	q, first := c.readRequest(r, opts)
	err := q.run(first, func() step { return q.respond(w) })
	if err == nil || errors.Is(err, ErrBroken) {
		return err
	}
	failure := asError(err)
	c.setErrorHeaders(w.Header(), failure)
	if opts.AsShield && (failure.ofVariant || errors.Is(err, origin.ErrRefused)) {
		describeMissingVariant(q.fetcher.Request.Sent).Set(w.Header())
	}
	q.countResponse(failure.status, failure.Code)
	return failure
}

// readRequest returns a request and its first step.
func (c *Cache) readRequest(r *http.Request, opts Options) (*request, step) {
	key, err := c.Key(r.URL)
	q := c.newRequest(r.Context(), key, httpcache.NewVisitor(r, opts.Proxied || opts.AsShield), opts)
	if opts.AsShield {
		q.fetcher.readShieldHeaders()
	}
	switch {
	case r.Method != http.MethodGet && r.Method != http.MethodHead && r.Method != http.MethodOptions:
		err = errMethod
	case err != nil:
	case r.Method == http.MethodOptions:
		q.header, q.fetcher.Request.Method, q.fetcher.Request.Shield = nil, r.Method, nil
		return q, q.unless(q.fetcher.tell(preflightHeaders), bypass)
	case r.Method == http.MethodHead:
		q.head = true
	case len(r.Header["Range"]) == 1:
		q.ranges, err = httpcache.ParseRanges(r.Header["Range"][0])
	}
	return q, q.unless(err, lookUp)
}

// step is what a request does next.
type step uint8

const (
	lookUp step = iota // find the object in the store, or wait for a flight
	bypass             // ask the origins for itself alone
	answer             // use its reader
	done
)

// maxAttempts bounds how often one request begins. Each new start follows a purge, a new
// version, a damaged file or the discovery that the object has variants.
const maxAttempts = 8

// run takes a request from step to step.
func (q *request) run(next step, use func() step) error {
	for attempt := 1; next != done; attempt++ {
		q.now, q.epoch = time.Now(), q.cache.Namespace.store.Epoch()
		switch {
		case attempt > maxAttempts:
			return errUnstable
		case next == bypass || attempt == maxAttempts:
			next = q.bypass()
		default:
			next = q.lookUp()
		}
		if next == answer {
			next = use()
			q.reader.Close()
		}
	}
	return q.err
}

func (q *request) fail(err error) step {
	q.err = err
	return done
}

func (q *request) unless(err error, next step) step {
	if err != nil {
		return q.fail(err)
	}
	return next
}

// after returns the step that follows any verdict of the reader's but Ready.
func (q *request) after(verdict fill.Verdict, err error) step {
	switch {
	case verdict == fill.Failed:
		return q.fail(err)
	case verdict == fill.Outdated && !q.bypassing:
		return lookUp
	case verdict == fill.NeedsWhole:
		q.ranges = nil
	}
	return bypass
}

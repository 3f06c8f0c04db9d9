package cache

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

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

	// OnStored, if set, is called when a download that this request began has made
	// an object complete. No client waits for it.
	OnStored func(Stored)

	// OnSent, if set, is called after each write of a body, once Totals includes it.
	OnSent func(bytes int64)

	// Sendfile, if set, says that the connection can send a file without copying it,
	// and prepares it for that.
	Sendfile func(context.Context)

	// Steady, if set, is called with true before, and false after, the writing of a
	// body that is wholly stored, and so has no download to wait for.
	Steady func(context.Context, bool)
}

// Stored describes an object that has been downloaded in full.
type Stored struct {
	Key    httpcache.Key
	Header http.Header // selects the same variant when given to Warm
	Size   int64
}

// maxAttempts bounds the restarts of one request. Each follows a purge, a new
// version, a damaged file or the discovery that the object has variants.
const maxAttempts = 8

// phase is where a request is. It only moves down this list, until run restarts it.
type phase uint8

const (
	phaseLookup  phase = iota // looking in the store
	phaseWait                 // waiting for a flight's result
	phaseBypass               // asking the origins for itself alone
	phasePrepare              // it has a reader, and has written nothing
	phaseSend                 // its headers are out, so it cannot restart
)

// request is one client's request, or one Warm.
type request struct {
	cache      *Cache
	ctx        context.Context
	header     http.Header
	opts       Options
	head, warm bool
	alone      bool // the object is made for each visitor, so it shares no flight
	ranges     []httpcache.Range
	fetcher    fetcher

	phase phase
	now   time.Time   // when this attempt began
	epoch store.Epoch // and in which epoch
}

func (c *Cache) newRequest(ctx context.Context, key httpcache.Key, visitor httpcache.Visitor, opts Options) request {
	q := request{cache: c, ctx: ctx, header: visitor.Header, opts: opts, fetcher: fetcher{
		ns: c.Namespace, config: &c.config, key: store.Key{Namespace: c.Namespace.name, Key: key},
		visitor: visitor, forPeer: opts.AsShield, shield: opts.Shield, onStored: opts.OnStored,
	}}
	if c.config.TrustedSince != nil {
		q.fetcher.since = c.config.TrustedSince()
	}
	return q
}

// Serve answers a request. It returns nil, an *Error or ErrBroken.
func (c *Cache) Serve(w http.ResponseWriter, r *http.Request, opts Options) error {
	// A preflight needs no signed link, so it must not get an answer of the origin's.
	if r.Method == http.MethodOptions && (!c.config.Site || c.config.Presigned) {
		c.preflight(w)
		return nil
	}
	key, err := c.Key(r.URL)
	visitor, asked := httpcache.NewVisitor(r, opts.Proxied || opts.AsShield), origin.Request{}
	if opts.AsShield {
		visitor.Header, asked = origin.ReadShieldHeaders(r.Header)
	}
	q := c.newRequest(r.Context(), key, visitor, opts)
	q.fetcher.recheck = asked.Recheck
	if asked.Since.After(q.fetcher.since) {
		q.fetcher.since = asked.Since
	}
	switch r.Method {
	case http.MethodGet:
	case http.MethodHead:
		q.head = true
	case http.MethodOptions:
		q.phase, q.header, q.fetcher.method, q.fetcher.shield = phaseBypass, nil, r.Method, nil
		err = cmp.Or(err, q.fetcher.tell(preflightHeaders))
	default:
		err = errMethod
	}
	if values := q.header["Range"]; err == nil && len(values) == 1 && !q.head {
		q.ranges, err = httpcache.ParseRanges(values[0])
	}
	if err == nil {
		err = q.run(func(rd *reader) error { return q.respond(w, rd) })
	}
	if err == nil || errors.Is(err, ErrBroken) {
		return err
	}
	failure := asError(err)
	c.setErrorHeaders(w.Header(), failure)
	if opts.AsShield && (failure.ofVariant || errors.Is(err, origin.ErrRefused)) {
		describeMissingVariant(q.fetcher.sent).Set(w.Header())
	}
	q.countFailure(failure)
	return failure
}

// run calls use with a reader of the object. It alone decides what restarts a request.
func (q *request) run(use func(*reader) error) error {
	for n := range maxAttempts {
		if n == maxAttempts-1 {
			q.phase = phaseBypass
		}
		start := q.phase
		switch err := q.attempt(use); {
		case q.phase == phaseWait && errors.Is(err, errSuperseded):
			q.phase = phaseLookup
		case q.phase != phasePrepare:
			return err
		case errors.Is(err, store.ErrPurged), errors.Is(err, store.ErrDamaged):
			q.phase = phaseLookup
		case errors.Is(err, errChanged):
			q.phase = start
		case errors.Is(err, errUnshared):
			q.phase = phaseBypass
		case errors.Is(err, errNeedsWhole):
			q.phase, q.ranges = phaseBypass, nil
		default:
			return err
		}
	}
	return errUnstable
}

func (q *request) attempt(use func(*reader) error) error {
	q.now, q.epoch = time.Now(), q.cache.Namespace.store.Epoch()
	rd, err := q.acquire()
	if err != nil {
		return err
	}
	defer rd.close()
	q.phase = phasePrepare
	return use(rd)
}

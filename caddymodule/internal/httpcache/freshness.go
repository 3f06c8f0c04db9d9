package httpcache

import (
	"net/http"
	"slices"
	"strings"
	"time"
)

// Unstated is the Lifetime of an object whose origin gave none.
const Unstated time.Duration = -1

// pageTTL is the lifetime of a site's page, feed or redirect that states none.
const pageTTL = time.Minute

// Freshness is what an origin said about a copy's life. The handler's Rules are
// applied on each request, so that changing them affects stored copies too.
type Freshness struct {
	Born           time.Time     // when the copy's Age was zero
	Checked        time.Time     // when an origin last vouched for it
	Lifetime       time.Duration // counted from Born, or Unstated
	MustRevalidate bool          // not to be served past its expiry on our own account
}

// NewFreshness follows RFC 9111, 4.2, for a shared cache. kept is the copy's
// header, and reply that of the answer, asked for and received at the given times.
func NewFreshness(kept Fields, reply http.Header, asked, received time.Time) Freshness {
	date, err := http.ParseTime(reply.Get("Date"))
	if err != nil {
		date = received
	}
	firstAge, _, _ := strings.Cut(reply.Get("Age"), ",")
	age := max(seconds(firstAge)+received.Sub(asked), received.Truncate(time.Second).Sub(date))
	age = min(age, maxSeconds*time.Second)

	d := edgeDirectives(kept)
	d.noCache = d.noCache || !shareable(kept, d) // if it is stored by force_ttl, it ends with that option
	return Freshness{
		Born:           received.Add(-age),
		Checked:        received,
		Lifetime:       d.lifetime(date),
		MustRevalidate: d.noCache || d.mustRevalidate || d.sharedMaxAge != Unstated,
	}
}

// Age is the value of the Age header.
func (f Freshness) Age(now time.Time) int64 { return max(0, int64(now.Sub(f.Born)/time.Second)) }

// Copy is what a response's lifetime depends on.
type Copy struct {
	Path   string
	Header Fields
	Freshness
}

// cacheableByDefault are the statuses that may be stored without leave (RFC 9110, 15.1).
var cacheableByDefault = []int{200, 203, 204, 300, 301, 308, 404, 405, 410, 414, 501}

// Storable reports whether a response may be stored and shared between clients.
func (r *Rules) Storable(kept Fields) bool {
	d := edgeDirectives(kept)
	return r.forces(kept) || shareable(kept, d) && (d.public || d.stateLifetime() || slices.Contains(cacheableByDefault, kept.Status()))
}

// shareable takes a page that sets a cookie to be one visitor's, unless the origin says otherwise.
func shareable(kept Fields, d directives) bool {
	if d.forbidSharing(kept.Status()) || listHas(kept.Get("Vary"), "*") {
		return false
	}
	if !kept.Has(cookieField) || d.public {
		return true
	}
	date, _ := http.ParseTime(kept.Get("Date")) // a reply without one is given ours
	return d.lifetime(date) > 0
}

// ForOneVisitor reports a site's copy that each visitor needs the origin to confirm, even in a burst.
func (r *Rules) ForOneVisitor(c Copy) bool {
	if !r.Site || c.Lifetime != 0 || r.forces(c.Header) {
		return false
	}
	d := edgeDirectives(c.Header)
	return d.noCache || d.mustRevalidate || d.whileRevalidate == Unstated
}

func (r *Rules) forces(kept Fields) bool { return r.ForceTTL > 0 && kept.Status() == http.StatusOK }

// Expiry is when a copy stops being fresh.
func (r *Rules) Expiry(c Copy) time.Time {
	ttl := r.Lifetimes.Default
	switch {
	case r.forces(c.Header):
		ttl = r.ForceTTL
	case c.Lifetime != Unstated:
		ttl = c.Lifetime - c.Checked.Sub(c.Born)
	case c.Header.Status() >= http.StatusBadRequest:
		ttl = r.MissingTTL
	case c.isManifest():
		ttl = min(ttl, manifestTTL)
	case r.Site && c.isPage():
		ttl = min(ttl, pageTTL)
	}
	return c.Checked.Add(min(ttl, r.Lifetimes.Max))
}

// Uses says what a copy may be served for. With none, it must be revalidated first.
type Uses struct {
	Fresh         bool
	WhileUpdating bool // during a revalidation
	AtOnce        bool // even to the request that begins it
	IfError       bool // when the origins fail
}

// Uses judges a copy at the given time.
func (r *Rules) Uses(c Copy, now time.Time) Uses {
	overdue := now.Sub(r.Expiry(c))
	if overdue < 0 && r.ForOneVisitor(c) {
		overdue = 0 // it was made after the caller read the clock
	}
	switch {
	case c.Checked.Sub(now) > time.Minute:
		return Uses{} // the clock was set back, so the copy's age is unknown
	case overdue < 0:
		return Uses{Fresh: true}
	case overdue >= r.Lifetimes.Stale || c.Header.Status() >= http.StatusInternalServerError:
		return Uses{}
	case r.forces(c.Header):
		return Uses{WhileUpdating: true, IfError: true}
	}
	d := edgeDirectives(c.Header)
	if d.noCache || d.mustRevalidate || !shareable(c.Header, d) {
		return Uses{}
	}
	// RFC 5861's directives outrank our own windows, and the ban that s-maxage implies.
	ownWindows := !c.MustRevalidate && !r.ForOneVisitor(c)
	uses := Uses{IfError: overdue < d.ifError || d.ifError == Unstated && ownWindows}
	if d.whileRevalidate == Unstated {
		uses.WhileUpdating = uses.IfError && ownWindows && (overdue < manifestTTL || !c.isManifest())
	} else if overdue < d.whileRevalidate {
		uses = Uses{WhileUpdating: true, AtOnce: now.Sub(c.Checked) < r.Lifetimes.Max, IfError: true}
	}
	return uses
}

// DoubtedUses judges a copy that may have been purged. It counts as expired, and stands in only for a failing origin.
func (r *Rules) DoubtedUses(c Copy, now time.Time) Uses {
	if expiry := r.Expiry(c); expiry.After(now) {
		now = expiry
	}
	return Uses{IfError: r.Uses(c, now).IfError}
}

// DueForConfirming reports a copy that has gone unconfirmed for as long as its object was old
// when last confirmed, and for a minute. Most files that are deleted are new.
func (r *Rules) DueForConfirming(c Copy, now time.Time) bool {
	unconfirmed := now.Sub(c.Checked)
	if r.ForceTTL > 0 || unconfirmed < time.Minute || c.Header.Status() != http.StatusOK {
		return false
	}
	modified, err := http.ParseTime(c.Header.Get("Last-Modified"))
	return err == nil && unconfirmed >= c.Checked.Sub(modified)
}

package httpcache

import "time"

// Mode says whether the origin is a bucket or a web site.
//
// A bucket has objects, and our own headers and errors go with them. A site's visitor gets what
// the origin would have given an anonymous one: any status, and all end-to-end headers.
type Mode struct{ Site bool }

// The modes.
var (
	Bucket = Mode{}
	Site   = Mode{Site: true}
)

// Rules are a handler's mode, and those of its options that this package applies.
type Rules struct {
	Mode
	Query          KeptQuery
	PassHeaders    Allowlist
	StoreHeaders   Allowlist // the PassHeaders of all handlers that share the objects
	ForwardHeaders []string
	Lifetimes      Lifetimes
	ForceTTL       time.Duration // or zero
	MissingTTL     time.Duration
	BrowserTTL     time.Duration // or Unstated
}

// Lifetimes are default_ttl, max_ttl and stale.
type Lifetimes struct{ Default, Max, Stale time.Duration }

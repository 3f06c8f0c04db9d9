package peers

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/geoedge/geoedge/caddymodule/internal/cache"
	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/purgequeue"
)

// RoutePrefix starts the routes between edges.
const RoutePrefix = "/_media_cache/v1/"

// HelloRoute is asked every few seconds, to learn who a peer is and whether it is up.
const HelloRoute = RoutePrefix + "hello"

const (
	purgeRoute  = RoutePrefix + "purge"
	warmRoute   = RoutePrefix + "warm"
	objectRoute = RoutePrefix + "object"
)

const (
	// edgeHeader marks a reply as an edge's. Without it, a 200 or a 404 may come from
	// some other server at the peer's address, and means nothing.
	edgeHeader      = "Media-Cache-Edge"
	namespaceHeader = "Media-Cache-Namespace"
	optionsHeader   = "Media-Cache-Options"   // in requests and replies
	firstTryHeader  = "Media-Cache-First-Try" // the sender has another secret to try
	purgesHeader    = "Media-Cache-Purges"    // a ledger.Statement, in requests and replies
	declinedHeader  = "Media-Cache-Declined"  // tells a refusal from a site's own 425
	loopHeader      = "Cdn-Loop"              // RFC 8586
	loopPrefix      = "geoedge-"
)

var loopEntry = regexp.MustCompile("^" + loopPrefix + `(\w{1,64})\b`)

const (
	maxPurges  = 500     // purges in one request
	maxMessage = 4 << 20 // holds maxPurges of the longest paths, escaped
)

type purgeRequest struct {
	Purges []purgeMessage `json:"purges"`
}

type purgeMessage struct {
	Path   string `json:"path"` // escaped, since JSON cannot hold every byte
	Prefix bool   `json:"prefix,omitempty"`
	Number uint64 `json:"number"` // in the sender's history
}

type warmRequest struct {
	Key    string      `json:"key"`
	Header http.Header `json:"header,omitempty"`

	// Only a replica has these.
	Limit int64 `json:"limit,omitempty"`
	Size  int64 `json:"size,omitempty"`
}

func (r warmRequest) extent() cache.Extent { return cache.Extent{Limit: r.Limit, Size: r.Size} }

// reply is the body of every answer but an object.
type reply struct {
	Outcome Outcome `json:"outcome,omitempty"`
	Error   string  `json:"error,omitempty"`
}

func encodePurges(purges []purgequeue.Purge) purgeRequest {
	messages := make([]purgeMessage, len(purges))
	for i, p := range purges {
		messages[i] = purgeMessage{httpcache.EscapePath(p.Path), p.Prefix, p.Seq}
	}
	return purgeRequest{messages}
}

func (m purgeMessage) target() (Target, error) {
	path, err := url.PathUnescape(m.Path)
	if err != nil || !strings.HasPrefix(path, "/") || len(path) > httpcache.MaxPath {
		return Target{}, fmt.Errorf("%.100q is not an escaped path of up to %d bytes", m.Path, httpcache.MaxPath)
	}
	return Target{Path: path, Prefix: m.Prefix}, nil
}

// senderID is empty unless the request claims to be an edge's.
func senderID(r *http.Request) string {
	if match := loopEntry.FindStringSubmatch(r.Header.Get(loopHeader)); match != nil {
		return match[1]
	}
	return ""
}

// Sender returns the namespace that a peer's request is about, and the Config.Options of
// the handler that sent it.
func Sender(r *http.Request) (namespace, options string) {
	namespace, _ = url.QueryUnescape(r.Header.Get(namespaceHeader))
	return namespace, r.Header.Get(optionsHeader)
}

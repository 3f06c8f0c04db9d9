package peers

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/tcp"
)

// ErrForbidden is all that a caller without the secret is told.
var ErrForbidden = errors.New("this needs the purge secret in the Authorization header")

// ServePeer answers a request under RoutePrefix. It writes its own errors, since a site's
// error pages could change their status.
func (m *Member) ServePeer(w http.ResponseWriter, r *http.Request) {
	if !m.Authorized(r) {
		refuse(w, http.StatusForbidden, ErrForbidden)
		return
	}
	w.Header().Set(edgeHeader, m.id)
	w.Header().Set(optionsHeader, m.config.Options)
	if slices.ContainsFunc(r.Header[loopHeader], func(via string) bool { return strings.Contains(via, loopPrefix+m.id) }) {
		refuse(w, http.StatusLoopDetected, errSelf)
		return
	}
	if err := m.checkNamespace(r); err != nil {
		refuse(w, http.StatusConflict, err)
		return
	}
	statement, ok := m.readStatement(r.Header)
	if ok {
		m.ledger.Asked(statement) // first, so that a purge either waits for this lease or is in the reply
		w.Header().Set(purgesHeader, m.statement().String())
	}
	switch r.Method + " " + r.URL.Path {
	case "GET " + HelloRoute:
		m.noteHello(r)
		answer(w, http.StatusOK, reply{})
	case "GET " + primeRoute:
		tcp.ServeFiller(w, r)
	case "GET " + objectRoute:
		m.serveObject(w, r)
	case "POST " + purgeRoute:
		m.servePurge(w, r, statement.Own.History)
	case "POST " + warmRoute:
		m.serveWarm(w, r)
	default:
		refuse(w, http.StatusBadRequest, errors.New("no such route")) // 404 would say that an object is gone
	}
}

// checkNamespace refuses a request about another bucket. If the site has only one, the edges
// may just spell it differently, and purging or warming a key too many does no harm.
func (m *Member) checkNamespace(r *http.Request) error {
	asked, _ := Sender(r)
	if asked == "" || asked == m.namespace || m.config.Alone && r.URL.Path != objectRoute {
		return nil
	}
	return fmt.Errorf("this site has no namespace %.200q; if its origin only has another URL here, set the same namespace on all edges", asked)
}

func (m *Member) servePurge(w http.ResponseWriter, r *http.Request, history string) {
	var message purgeRequest
	if !receive(w, r, &message) {
		return
	}
	var targets []Target
	var numbers []uint64
	for _, p := range message.Purges {
		target, err := p.target()
		if err != nil {
			refuse(w, http.StatusBadRequest, err)
			return
		}
		targets, numbers = append(targets, target), append(numbers, p.Number)
	}
	m.counts.received.Add(int64(len(targets)))
	var err error
	if senderID(r) == "" { // no edge has numbered them, or will tell the others
		_, err = m.Purge(r.Context(), targets)
	} else {
		err = m.ledger.Receive(history, numbers, func() error { return m.cache.Purge(targets...) })
		m.logUnsynced(err)
	}
	if err != nil {
		refuse(w, http.StatusServiceUnavailable, err)
		return
	}
	answer(w, http.StatusOK, reply{})
}

func (m *Member) serveWarm(w http.ResponseWriter, r *http.Request) {
	var message warmRequest
	if !receive(w, r, &message) {
		return
	}
	_, key, err := m.parseKey(message.Key)
	if err != nil {
		refuse(w, http.StatusBadRequest, err)
		return
	}
	answer(w, http.StatusOK, m.warmHere(r.Context(), key, message, m.holder(r)))
}

// parseKey accepts only what this site would take for the same key. That leaves out a
// URL with a host, and a query that the two edges' options treat differently.
func (m *Member) parseKey(text string) (*url.URL, httpcache.Key, error) {
	u, err := url.ParseRequestURI(text)
	if err == nil {
		if key, err := m.cache.Key(u); err == nil && key.String() == text {
			return u, key, nil
		}
	}
	return nil, httpcache.Key{}, fmt.Errorf("%.100q is not a key on this edge; is the query option the same on both?", text)
}

func receive[M purgeRequest | warmRequest](w http.ResponseWriter, r *http.Request, message *M) bool {
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxMessage)).Decode(message)
	if err != nil {
		refuse(w, http.StatusBadRequest, fmt.Errorf("reading the request: %w", err))
	}
	return err == nil
}

func refuse(w http.ResponseWriter, status int, cause error) {
	answer(w, status, reply{Error: cause.Error()})
}

func answer(w http.ResponseWriter, status int, body reply) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // a peer that has left will ask again
}

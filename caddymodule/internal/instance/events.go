package instance

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"

	"github.com/geoedge/geoedge/caddymodule/internal/events"
	"github.com/geoedge/geoedge/caddymodule/internal/peers"
)

const eventsPath = peers.RoutePrefix + "events"

// serveEvents writes its own errors, since a site's error pages could change their status.
func (in *Instance) serveEvents(w http.ResponseWriter, r *http.Request) error {
	switch {
	case !in.Member.Authorized(withPasswordAsSecret(r)):
		WriteText(w, http.StatusForbidden, peers.ErrForbidden.Error())
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", http.MethodPost)
		WriteText(w, http.StatusMethodNotAllowed, "events take POST")
	default:
		code, text := in.takeEvents(w, r)
		WriteText(w, code, text)
	}
	return nil
}

// withPasswordAsSecret is for Ceph, which can send only the user and password of a URL.
func withPasswordAsSecret(r *http.Request) *http.Request {
	if _, password, ok := r.BasicAuth(); ok {
		r = r.Clone(r.Context())
		r.Header.Set("Authorization", password)
	}
	return r
}

func (in *Instance) takeEvents(w http.ResponseWriter, r *http.Request) (code int, text string) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, events.MaxBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return http.StatusRequestEntityTooLarge, fmt.Sprintf("the body may have %d bytes", events.MaxBytes)
	} else if err != nil {
		return http.StatusBadRequest, err.Error()
	}
	all, err := events.Parse(body)
	if err != nil {
		return http.StatusBadRequest, err.Error()
	}
	if !in.Member.AdmitChanges(r.Context(), len(all)) {
		w.Header().Set("Retry-After", "1")
		return http.StatusTooManyRequests, fmt.Sprintf("an edge takes %d events a second", peers.ChangesPerSecond)
	}
	purged := 0
	var errs []error
	for i, handler := range in.siblings {
		if !slices.ContainsFunc(in.siblings[:i], handler.SharesObjects) {
			changes := handler.changesOf(all, r)
			purged, errs = purged+len(changes), append(errs, handler.Member.Change(changes))
		}
	}
	if errors.Join(errs...) != nil {
		return http.StatusServiceUnavailable, ErrUnsynced.Error()
	}
	return http.StatusOK, fmt.Sprintf("paths purged: %d", purged)
}

// changesOf leaves out keys that no request could name, such as those of folders.
func (in *Instance) changesOf(all []events.Event, r *http.Request) (changes []peers.Change) {
	site := url.URL{Scheme: "http", Host: r.Host}
	if r.TLS != nil {
		site.Scheme = "https"
	}
	for _, event := range all {
		for _, path := range in.Config.Cache.Origins.PathsOf(event.Bucket, event.Key) {
			if key, err := in.Cache.Key(&url.URL{Path: path}); err == nil {
				changes = append(changes, peers.Change{Key: key, Header: BrowserHeader(site), Created: event.Created, Size: event.Size})
			}
		}
	}
	return changes
}

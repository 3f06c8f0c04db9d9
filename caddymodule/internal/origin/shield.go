package origin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
)

// Shield is an upstream to ask before the origins.
type Shield interface {
	// Ask sends req, an unsigned GET whose URL has only a path and a query, and which Ask
	// may modify. The reply must be as an origin's, with a Shielded for its headers. To have
	// the origins asked instead, return an error: ErrDeclined, unless it is a failure.
	Ask(key httpcache.Key, req *http.Request) (*http.Response, error)
}

// ErrDeclined is a Shield's way to say that it must not be asked for a key.
var ErrDeclined = errors.New("the shield is not to be asked")

// ShieldSource is the Source of a reply from the shield.
const ShieldSource = "shield"

// Shielded is what a shield knows of an object. It travels in a header of its own, because
// the shield's site may rewrite any of the usual ones for browsers.
type Shielded struct {
	Header    http.Header   // the origin's, with Age and Date
	Unchecked time.Duration // since an origin last vouched for the object
	Status    string        // the shield's cache status
	NoStore   bool          // the shield does not keep the object, so nobody should
}

const shieldedHeader = "Media-Cache-Object"

// These are in requests.
const (
	recheckHeader = "Media-Cache-Recheck"
	withinHeader  = "Media-Cache-Checked-Within" // Request.Since as a duration, since clocks differ
	codingsHeader = "Media-Cache-Codings"        // stands for Accept-Encoding, on which the shield's encode directive would act
)

func (r Request) addShieldHeaders(h http.Header) {
	if r.Recheck {
		h.Set(recheckHeader, "true")
	}
	if !r.Since.IsZero() {
		h.Set(withinHeader, time.Since(r.Since).String())
	}
	if codings := r.Sent.Get("Accept-Encoding"); codings != "" {
		h.Set(codingsHeader, codings)
		h.Set("Accept-Encoding", "identity")
	}
}

// ReadShieldHeaders returns the header of an edge's request as a client's, and its Recheck and Since.
func ReadShieldHeaders(h http.Header) (client http.Header, asked Request) {
	if codings := h[codingsHeader]; codings != nil {
		h = h.Clone()
		h["Accept-Encoding"] = codings
	}
	asked.Recheck = h.Get(recheckHeader) != ""
	if within, err := time.ParseDuration(h.Get(withinHeader)); err == nil {
		asked.Since = time.Now().Add(-within)
	}
	return h, asked
}

// These are in lower case, and so no header's name.
const (
	uncheckedField = "unchecked_ms"
	statusField    = "status"
	noStoreField   = "unkept"
)

// Set puts s in a reply's header.
func (s Shielded) Set(reply http.Header) {
	fields := url.Values(s.Header.Clone())
	fields.Set(uncheckedField, strconv.FormatInt(s.Unchecked.Milliseconds(), 10))
	fields.Set(statusField, s.Status)
	fields.Set(noStoreField, strconv.FormatBool(s.NoStore))
	reply.Set(shieldedHeader, fields.Encode())
}

func (c *Client) askShield(ctx context.Context, r Request) *Reply {
	var shielded Shielded
	reply := c.exchange(ctx, ShieldSource, r, func(ctx context.Context) (*http.Response, error) {
		req := newGet(ctx, Origin{}.url(r.Key))
		r.addHeaders(req.Header, ShieldSource)
		r.addShieldHeaders(req.Header)
		resp, err := r.Shield.Ask(r.Key, req)
		if err != nil {
			return nil, err
		}
		if shielded, err = readShielded(resp); err != nil {
			return nil, errors.Join(err, resp.Body.Close())
		}
		if c.Mode.Site && shielded.Header != nil && shielded.Header.Get(httpcache.StatusField) == "" {
			// It has the object as a bucket's, without the site's headers.
			return nil, errors.Join(ErrDeclined, resp.Body.Close())
		}
		resp.Header = shielded.Header
		return resp, nil
	})
	reply.Checked, reply.ShieldStatus = reply.Received.Add(-shielded.Unchecked), shielded.Status
	reply.NoStore = reply.NoStore || shielded.NoStore
	return reply
}

// readShielded adds Content-Range, which belongs to the reply and not to the object.
func readShielded(resp *http.Response) (Shielded, error) {
	if resp.StatusCode >= http.StatusBadRequest && resp.Header.Get(shieldedHeader) == "" {
		return Shielded{}, nil
	}
	fields, err := url.ParseQuery(resp.Header.Get(shieldedHeader))
	milliseconds, numberErr := strconv.ParseInt(fields.Get(uncheckedField), 10, 64)
	if err != nil || numberErr != nil {
		return Shielded{}, fmt.Errorf("status %d without a sound %s header; does the site remove it?", resp.StatusCode, shieldedHeader)
	}
	header := http.Header(fields).Clone()
	for _, name := range []string{uncheckedField, statusField, noStoreField} {
		delete(header, name)
	}
	header["Content-Range"] = resp.Header["Content-Range"]
	return Shielded{header, time.Duration(milliseconds) * time.Millisecond, fields.Get(statusField), fields.Get(noStoreField) == "true"}, nil
}

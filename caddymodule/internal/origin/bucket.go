package origin

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
)

// ErrNoBucket refuses to sign for a bare endpoint, where a client's path would choose the bucket.
var ErrNoBucket = errors.New("with s3, the origin's URL must name the bucket, as in https://s3.example.net/my-bucket")

// A bare endpoint is asked again after this, since a bucket that is yet to be made looks the same.
const recheckEndpoint = time.Minute

// endpoint is what an origin without a path turned out to be.
type endpoint struct {
	bare  bool
	asked time.Time
}

// NamesNoBucket reports whether an origin is known to be a bare endpoint. Copies from it must not be served either.
func (c *Client) NamesNoBucket() bool {
	return c.Signer != nil && slices.ContainsFunc(c.Origins, func(o Origin) bool {
		found, _ := c.Signer.endpoint(o)
		return found.bare
	})
}

// endpoint also reports whether what it returns is current.
func (s *Signer) endpoint(o Origin) (found endpoint, current bool) {
	stored, known := s.endpoints.Load(o.base.Host)
	found, _ = stored.(endpoint)
	if o.base.Path != "" {
		return endpoint{}, true
	}
	return found, known && (!found.bare || time.Since(found.asked) < recheckEndpoint)
}

// requireBucket must succeed before a client's path is signed. Only the origin can tell
// whether the host of a URL without a path stands for a bucket.
func (c *Client) requireBucket(ctx context.Context, o Origin) error {
	if c.Signer == nil {
		return nil
	}
	found, current := c.Signer.endpoint(o)
	if !current {
		bare, err := c.isBare(ctx, o)
		if err != nil {
			return err
		}
		found = endpoint{bare, time.Now()}
		c.Signer.endpoints.Store(o.base.Host, found)
	}
	if found.bare {
		return ErrNoBucket
	}
	return nil
}

// bareHost matches an address, a single label, s3.DOMAIN, and an account's host at Cloudflare R2.
var bareHost = regexp.MustCompile(`^([\d.]+$|[^.]*$|s3\.|[0-9a-f]{32}\.)`)

// isBare relies on two things: a bare endpoint takes the first segment of NoObject for a
// bucket's name, and lists buckets at its root. Keys that may see neither leave only the host's name.
func (c *Client) isBare(ctx context.Context, o Origin) (bool, error) {
	object, body, err := c.look(ctx, o, NoObject) //nolint:bodyclose // look has closed it
	if err != nil {
		return false, err
	}
	if slices.Contains(bucketCodes, strings.ToLower(parseErrorDocument(body).Code)) {
		return true, nil
	}
	outcome, err := judge(object, body, Request{Key: NoObject})
	if outcome == Failed && object.StatusCode != http.StatusOK {
		return false, err
	}
	root, body, err := c.look(ctx, o, httpcache.Key{Path: "/"}) //nolint:bodyclose // likewise
	if err != nil {
		return false, err
	}
	if root.StatusCode == http.StatusOK || object.StatusCode == http.StatusOK || object.StatusCode == http.StatusNotFound {
		return bytes.Contains(body, []byte("<ListAllMyBucketsResult")), nil
	}
	return bareHost.MatchString((&url.URL{Host: cmp.Or(c.Host, o.base.Host)}).Hostname()), nil
}

// look returns a closed reply, and the start of its body.
func (c *Client) look(ctx context.Context, o Origin, key httpcache.Key) (*http.Response, []byte, error) {
	req, err := c.newRequest(ctx, http.MethodGet, o, key)
	if err != nil {
		return nil, nil, err
	}
	req.Header.Set("User-Agent", UserAgent)
	resp, err := c.roundTrip(req)
	if err != nil {
		return nil, nil, err
	}
	defer resp.Body.Close()
	body, err := peeked(resp)
	return resp, body, err
}

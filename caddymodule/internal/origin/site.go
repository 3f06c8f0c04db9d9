package origin

import (
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
)

// ErrCoding is in the Err of a reply that is Refused for its Content-Encoding.
var ErrCoding = errors.New("the origin has this only in a coding that the client does not accept")

// takeStatus makes content of a site's redirect or error. Err is set if it is the origin's failure.
func (r *Reply) takeStatus(resp *http.Response, req Request) {
	if req.Range != httpcache.Whole && resp.Header.Get("Content-Range") != "" {
		r.Outcome = BadRange // a file server has applied the range to its error page
		return
	}
	r.takeWhole(resp)
	r.Err = siteFailure(resp, req)
}

// siteFailure leaves most errors to be a site's own answer. It takes only those of its server or provider.
func siteFailure(resp *http.Response, req Request) error {
	status := resp.StatusCode
	if status < http.StatusBadRequest {
		return nil
	}
	body, _ := peeked(resp)
	_, err := judge(resp, body, req)
	fault, failed := errors.AsType[*Fault](err)
	if failed && (status >= http.StatusInternalServerError || status == http.StatusTooManyRequests || parseErrorDocument(body).fromProvider) {
		return fault
	}
	return nil
}

// decode undoes gzip that was not asked for, as from a bucket of compressed files.
func decode(resp *http.Response, asked http.Header, mode httpcache.Mode) error {
	coding := strings.ToLower(httpcache.ContentEncoding(resp.Header["Content-Encoding"]...))
	if mode.Decodable(coding, strings.Join(resp.Header["Cache-Control"], ","), asked) {
		return nil
	}
	resp.Header.Add("Vary", "Accept-Encoding")
	body, ok := resp.Body.(*peekedBody)
	switch {
	case resp.ContentLength == 0 || resp.StatusCode == http.StatusNotModified:
	case !ok || strings.TrimPrefix(coding, "x-") != "gzip" || resp.Header.Get("Content-Range") != "":
		return nil // for classify to turn down
	default:
		plain, err := gzip.NewReader(body.Reader)
		if err != nil {
			return errors.Join(fmt.Errorf("undoing gzip: %w", err), body.Close())
		}
		body.Reader = plain
		resp.ContentLength, resp.TransferEncoding = -1, []string{"chunked"} // gzip marks its own end
	}
	for _, name := range []string{"Content-Encoding", "Content-Md5", "Content-Digest", "Repr-Digest", "Digest"} {
		resp.Header.Del(name)
	}
	if etag := resp.Header.Get("Etag"); httpcache.IsStrong(etag) {
		resp.Header.Set("Etag", "W/"+etag)
	}
	return nil
}

func (c *Client) relocateAll(header http.Header, from Origin, r Request) {
	for _, name := range httpcache.LocationFields {
		for i, location := range header[name] {
			if name != "Location" || !insistsOn(location, from, r) {
				header[name][i] = c.relocate(location, from)
			}
		}
	}
}

// insistsOn reports a redirect whose point is its scheme or host: to TLS at the visitor's host,
// or to the page that was asked for. Moved to the site, the second would never end.
func insistsOn(location string, from Origin, r Request) bool {
	u, err := url.Parse(location)
	if err != nil || u.Host == "" {
		return false
	}
	asked := from.url(r.Key)
	return u.RawQuery == asked.RawQuery && cmp.Or(u.EscapedPath(), "/") == asked.EscapedPath() ||
		u.Scheme == "https" && strings.EqualFold(u.Host, r.Sent.Get(httpcache.HostField)) && from.base.Path == ""
}

// relocate moves a URL that points into one of the origins to the site.
func (c *Client) relocate(location string, from Origin) string {
	u, err := url.Parse(location)
	if err != nil || u.User != nil || u.Scheme != "" && u.Scheme != "http" && u.Scheme != "https" {
		return location
	}
	if u.Host == "" {
		if rest, within := from.cutPrefix(u); within && from.base.Path != "" {
			return rest
		}
		return location
	}
	for _, o := range append([]Origin{from}, c.Origins...) {
		if rest, within := o.cutPrefix(u); within && o.hasHost(u, c.Host) {
			return httpcache.ThisSite + rest
		}
	}
	return location
}

// hasHost ignores the scheme, which a server behind a proxy often gets wrong. alias is origin_host.
func (o Origin) hasHost(u *url.URL, alias string) bool {
	port := func(u *url.URL) int {
		if n, _ := strconv.Atoi(u.Port()); n != 80 && n != 443 {
			return n
		}
		return 0
	}
	named, samePort := &url.URL{Host: alias}, port(u) == port(&o.base)
	return strings.EqualFold(u.Hostname(), o.base.Hostname()) && samePort ||
		strings.EqualFold(u.Hostname(), named.Hostname()) && (samePort || port(u) == port(named))
}

// cutPrefix returns u from the end of the origin's prefix on. That starts with just one slash,
// or browsers would read a host in it.
func (o Origin) cutPrefix(u *url.URL) (rest string, within bool) {
	if !strings.HasPrefix(u.Path+"/", o.base.Path+"/") {
		return "", false
	}
	depth := strings.Count(o.base.Path, "/") + 1
	if segments := strings.SplitN(u.EscapedPath(), "/", depth+1); len(segments) > depth {
		rest = strings.TrimLeft(segments[depth], "/")
	}
	tail := url.URL{ForceQuery: u.ForceQuery, RawQuery: u.RawQuery, Fragment: u.Fragment, RawFragment: u.RawFragment}
	return "/" + rest + tail.String(), true
}

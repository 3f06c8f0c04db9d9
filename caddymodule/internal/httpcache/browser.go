package httpcache

import (
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"
)

const (
	// MediaBrowserTTL is how long browsers keep media that came with no lifetime.
	MediaBrowserTTL = 365 * 24 * time.Hour

	// manifestTTL is the lifetime of a streaming manifest that came with none, since a live one is
	// rewritten every few seconds.
	manifestTTL = time.Second
)

// BrowserControl returns the Cache-Control that replaces the origin's lifetime, or "" if that stands.
func (r *Rules) BrowserControl(c Copy, age int64) string {
	isOK, targeted := c.Header.Status() == http.StatusOK, c.Header.Get(targetedField) != ""
	stated := c.Lifetime != Unstated
	if targeted {
		d := browserDirectives(c.Header)
		stated = d.stateLifetime() || d.noCache || d.noStore || d.private
	}
	ttl := r.Lifetimes.Default
	switch {
	case !stated && c.isManifest() && r.Site:
		return "no-cache"
	case !stated && c.isManifest():
		ttl = manifestTTL
	case isOK && r.BrowserTTL != Unstated && (r.forces(c.Header) || !c.MustRevalidate && !targeted || c.shareableByAll()):
		ttl = r.BrowserTTL
	case stated:
		return ""
	case r.Site && c.isPage(), targeted && c.Lifetime == 0:
		return "no-cache"
	case c.Header.Get("Cache-Control") != "":
		return ""
	case !isOK:
		return "no-cache"
	case r.Site: // no purge could take back a lifetime that we made up
		return ""
	case c.Lifetime != Unstated: // that is for us alone, but browsers should not outlast it
		ttl = max(0, c.Lifetime-time.Duration(age)*time.Second)
	case c.isMedia():
		ttl = MediaBrowserTTL
	}
	// A browser subtracts Age, so adding it makes the lifetime count from now.
	return "public, max-age=" + strconv.FormatInt(int64(ttl/time.Second)+age, 10)
}

func (c Copy) shareableByAll() bool {
	return shareable(c.Header, browserDirectives(c.Header)) && shareable(c.Header, edgeDirectives(c.Header))
}

func (c Copy) mediaType() (kind, subtype string) {
	mediaType, _, _ := strings.Cut(c.Header.Get("Content-Type"), ";")
	kind, subtype, _ = strings.Cut(strings.ToLower(strings.TrimSpace(mediaType)), "/")
	return kind, subtype
}

func (c Copy) isMedia() bool {
	kind, subtype := c.mediaType()
	return kind == "image" || kind == "font" || kind == "audio" || kind == "video" || kind == "application" && strings.Contains(subtype, "font")
}

// isManifest goes by the name too, because buckets often hold them without their type.
func (c Copy) isManifest() bool {
	_, subtype := c.mediaType()
	extension := path.Ext(c.Path)
	return strings.HasSuffix(subtype, "mpegurl") || strings.HasSuffix(subtype, "dash+xml") || subtype == "vnd.ms-sstr+xml" ||
		strings.EqualFold(extension, ".m3u8") || strings.EqualFold(extension, ".mpd")
}

// isPage reports what a site changes under the same name: HTML, feeds, JSON, XML and redirects.
func (c Copy) isPage() bool {
	kind, subtype := c.mediaType()
	syntax := subtype[strings.LastIndexByte(subtype, '+')+1:]
	return c.Header.Status()/100 == 3 || kind != "image" && (syntax == "html" || syntax == "xml" || syntax == "json")
}

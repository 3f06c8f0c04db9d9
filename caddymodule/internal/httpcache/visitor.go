package httpcache

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// This file decides what an origin is told of a request. variant.go sees to it that all
// of that selects the copy.

// MaxForwarded limits the value of a forwarded client header, in bytes.
const MaxForwarded = 1024

// maxSentToSite is what common servers take of one header. A longer one counts as absent.
const maxSentToSite = 8 << 10

// ErrForwardedTooLong reports a client header over MaxForwarded.
var ErrForwardedTooLong = fmt.Errorf("a forwarded header may have %d bytes", MaxForwarded)

// These tell a site how it was reached.
const (
	SchemeField = "X-Forwarded-Proto"
	HostField   = "X-Forwarded-Host"
)

// Visitor is what a request says, beyond its key.
type Visitor struct {
	Scheme, Host string
	Header       http.Header
}

// NewVisitor believes SchemeField and HostField only of a request that was relayed by a trusted proxy or edge.
func NewVisitor(r *http.Request, relayed bool) Visitor {
	v := Visitor{Scheme: "http", Host: strings.ToLower(r.Host), Header: r.Header}
	if r.TLS != nil {
		v.Scheme = "https"
	}
	if !relayed {
		return v
	}
	if scheme := firstItem(r.Header[SchemeField]); scheme == "http" || scheme == "https" {
		v.Scheme = scheme
	}
	if host := firstItem(r.Header[HostField]); host != "" && httpguts.ValidHostHeader(host) {
		v.Host = host
	}
	return v
}

func firstItem(values []string) string {
	for item := range listItems(values...) {
		return strings.ToLower(item)
	}
	return ""
}

// Sent returns all that an origin learns of a visitor who asks for a path. A site also gets
// the headers that vary names. One that the visitor left out has an empty value, because its
// absence selects a copy too.
func (r *Rules) Sent(v Visitor, path, vary string) (Fields, error) {
	var sent Fields
	if r.Site {
		sent = v.sentToSite(kindOf(path), vary)
	} else {
		sent = Fields{{"Accept", reduceAccept(v.Header["Accept"])}}
	}
	for _, name := range r.ForwardHeaders {
		if r.Site && (name == SchemeField || name == HostField) {
			continue
		}
		value := sentValue(name, v.Header[name])
		if len(value) > MaxForwarded {
			return nil, ErrForwardedTooLong
		}
		sent = append(slices.DeleteFunc(sent, func(f Field) bool { return f.Name == name }), Field{name, value})
	}
	return sent, nil
}

// sentToSite begins with the headers that servers act on without always saying so in Vary.
func (v Visitor) sentToSite(kind pathKind, vary string) Fields {
	sent := Fields{{SchemeField, v.Scheme}, {HostField, v.Host}}
	if kind != mediaPath {
		sent = append(sent, Field{"Accept-Encoding", reduceAcceptEncoding(v.Header["Accept-Encoding"])})
	}
	always := "Origin"
	if kind == pagePath {
		always = "Origin, Accept"
	}
	for name := range listItems(always, vary) {
		name = http.CanonicalHeaderKey(name)
		if !mayBeSent(name) || sent.Has(name) {
			continue
		}
		value := sentValue(name, v.Header[name])
		if len(value) > maxSentToSite {
			value = ""
		}
		if name == "Accept" {
			value = cmp.Or(value, "*/*")
		}
		sent = append(sent, Field{name, value})
	}
	return sent
}

// ActsOn lists the request headers that a site's reply shows to matter. A page may be named like a
// file, as /tags/node.js is, and is then told what any page is.
func ActsOn(reply http.Header) string {
	vary := strings.Join(reply["Vary"], ",")
	if reply.Get(StatusField) == "200" && (Copy{Header: Fields{{"Content-Type", reply.Get("Content-Type")}}}).isPage() {
		return vary + ",Accept"
	}
	return vary
}

// Translated reports whether a reply depends on the visitor's language.
func Translated(reply http.Header) bool {
	return listHas(strings.Join(reply["Vary"], ","), "Accept-Language")
}

// sentValue gives lists that mean the same one spelling, which is that of browsers.
func sentValue(name string, values []string) string {
	if name != "Accept" && name != "Accept-Language" {
		return strings.Join(values, ", ")
	}
	var items []string
	for item := range listItems(values...) {
		if name == "Accept-Language" {
			item = spellLanguage(item)
		}
		items = append(items, item)
	}
	return strings.Join(items, ",")
}

// spellLanguage writes a tag as in zh-Hant-TW (RFC 5646, 2.1.1).
func spellLanguage(item string) string {
	tag, weight, _ := strings.Cut(strings.ToLower(strings.ReplaceAll(item, " ", "")), ";")
	subtags := strings.Split(tag, "-")
	for i, subtag := range subtags {
		if i > 0 && len(subtag) == 2 {
			subtags[i] = strings.ToUpper(subtag)
		} else if i > 0 && len(subtag) == 4 {
			subtags[i] = http.CanonicalHeaderKey(subtag)
		}
	}
	return strings.TrimSuffix(strings.Join(subtags, "-")+";"+weight, ";")
}

var (
	// ownFields are about the connection or the cache's copy, and not the visitor's to set.
	ownFields = []string{
		"Accept-Encoding", "Cache-Control", "Cdn-Loop", "Connection", "Content-Length", "Expect", "Host", "Keep-Alive",
		"Pragma", "Range", "Te", "Trailer", "Transfer-Encoding", "Upgrade", "Via",
	}
	ownPrefixes = []string{"If-", "Proxy-", "Media-Cache-", "X-Amz-"}

	credentialWords = strings.Fields("cookie auth token secret session signature password key credential cert jwt dpop csrf xsrf nonce")
	addressWords    = strings.Fields("forwarded -ip clientip -addr")
)

// mayBeSent reports whether naming a header in Vary gets it for a site.
func mayBeSent(name string) bool {
	return httpguts.ValidHeaderFieldName(name) && name != "*" && !slices.Contains(ownFields, name) &&
		!hasAnyPrefix(name, ownPrefixes) && !hasAnyWord(name, credentialWords) && !hasAnyWord(name, addressWords)
}

func hasAnyPrefix(name string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

func hasAnyWord(name string, words []string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(name, word) })
}

// pathKind says what a site is told unasked. Each header makes more copies, so a
// file that is large and the same for all is told the least.
type pathKind uint8

const (
	pagePath  pathKind = iota // Accept and Accept-Encoding
	assetPath                 // Accept-Encoding
	mediaPath                 // neither, for it is compressed already
)

var (
	assetExtensions = strings.Fields(".css .js .mjs .map .svg .ico .txt .wasm .ttf .otf .pdf")
	mediaExtensions = strings.Fields(".jpg .jpeg .png .gif .webp .avif .jxl .heic .mp4 .m4v .m4s .mov .mkv .webm " +
		".mp3 .m4a .ogg .opus .flac .woff .woff2 .zip .gz .xz .zst .iso")
)

// IsPagePath reports whether a path is not named like a file.
func IsPagePath(keyPath string) bool { return kindOf(keyPath) == pagePath }

func kindOf(keyPath string) pathKind {
	switch extension := strings.ToLower(path.Ext(keyPath)); {
	case slices.Contains(mediaExtensions, extension):
		return mediaPath
	case slices.Contains(assetExtensions, extension):
		return assetPath
	}
	return pagePath
}

// What today's browsers accept when they open a page.
const (
	chromiumAccept = "text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,image/apng,*/*;q=0.8," +
		"application/signed-exchange;v=b3;q=0.7"
	otherBrowsersAccept = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"
)

// commonOffers are the Accept and Accept-Encoding of nearly all clients.
var commonOffers = [][2]string{
	{"*/*", "br, zstd, gzip"}, {"*/*", "br, gzip"}, {"*/*", "gzip"}, {"*/*", "identity"},
	{chromiumAccept, "br, zstd, gzip"}, {otherBrowsersAccept, "br, zstd, gzip"}, {otherBrowsersAccept, "br, gzip"},
}

// VisitorsToWarm returns the visitor that header describes, as Sent gave it. If that leaves
// open which of a site's copies is meant, it returns the common ones.
func (r *Rules) VisitorsToWarm(path string, header http.Header) []Visitor {
	v := Visitor{Scheme: cmp.Or(header.Get(SchemeField), "https"), Host: header.Get(HostField), Header: header}
	if !r.Site || kindOf(path) == mediaPath || header.Get("Accept-Encoding") != "" {
		return []Visitor{v}
	}
	var visitors []Visitor
	for _, offer := range commonOffers {
		if offer[0] != "*/*" && kindOf(path) != pagePath {
			break
		}
		v.Header = http.Header{}
		maps.Copy(v.Header, header)
		v.Header.Set("Accept", offer[0])
		v.Header.Set("Accept-Encoding", offer[1])
		visitors = append(visitors, v)
	}
	return visitors
}

// Package httpcache holds the HTTP decisions of the cache as pure functions: what
// identifies an object, what may be stored and for how long, which headers
// pass, and which bytes answer a request.
package httpcache

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// Limits on a key, in bytes. S3 itself stops at 1,024.
const (
	MaxPath  = 2048
	MaxQuery = 2048
)

// Reasons why a URL names no object.
var (
	ErrRoot    = errors.New("the root is not an object")
	ErrBadPath = errors.New("the path must start with a slash and hold no double-dot segment or control character")
	ErrTooLong = fmt.Errorf("the path may have %d bytes, and the kept query %d", MaxPath, MaxQuery)
)

// Key names an object within a namespace. Equivalent URLs have equal keys.
//
// A site may tell apart two spellings of one path, so each has a key of its own. They share
// their Path, and so their purges.
type Key struct {
	Path  string // decoded as by Mode.Path, with its leading slash
	Query string // what is kept of it, encoded; then "#" and a site's path as it came, unless EscapePath gives that
}

// Target is what a purge removes: a decoded path with all its queries, or with Prefix
// every path that starts with it.
type Target struct {
	Path   string
	Prefix bool
}

// KeptQuery lists the query parameters that are part of a key; "*" keeps all.
type KeptQuery []string

// NewKey reduces a request's URL to its key in a bucket.
func NewKey(u *url.URL, kept KeptQuery) (Key, error) { return Bucket.Key(u, kept) }

// Key reduces a request's URL to its key.
func (m Mode) Key(u *url.URL, kept KeptQuery) (Key, error) {
	key := Key{Path: u.Path}
	if len(kept) > 0 && u.RawQuery != "" {
		key.Query = kept.canonical(u.RawQuery)
	} else if m.Site {
		key.Query = verbatim(u.RawQuery[:min(len(u.RawQuery), MaxQuery+1)], "#")
	}
	if len(key.Path) > MaxPath || len(key.Query) > MaxQuery {
		return Key{}, ErrTooLong
	}
	if m.Site {
		return key.spelledAs(u)
	}
	if strings.Trim(key.Path, `/\`) == "" {
		return Key{}, ErrRoot
	}
	if strings.Trim(key.Path, `/\.`) != "" {
		key.Path = dropSingleDots(key.Path)
	}
	if err := checkPath(key.Path); err != nil {
		return Key{}, err
	}
	return key, nil
}

func (k Key) spelledAs(u *url.URL) (Key, error) {
	if err := checkPath(dropSingleDots(cmp.Or(u.Path, "/"))); err != nil {
		return Key{}, err
	}
	k.Path = dropSingleDots(collapse(cmp.Or(Site.Path(u), "/"), "//"))
	if spelling := cmp.Or(spelledPath(u), "/"); spelling != EscapePath(k.Path) {
		k.Query += "#" + spelling
	}
	return k, nil
}

// Path decodes a URL's path. In a site's, %2F is no slash, and stays as it is.
func (m Mode) Path(u *url.URL) string {
	if !m.Site || u.RawPath == "" {
		return u.Path
	}
	path, _ := url.PathUnescape(keepEncodedSlashes.Replace(spelledPath(u))) // that is sound
	return path
}

var keepEncodedSlashes = strings.NewReplacer("%2F", "%252F", "%2f", "%252F")

// spelledPath differs from EscapedPath in that one odd character does not respell the rest.
func spelledPath(u *url.URL) string {
	if path, err := url.PathUnescape(u.RawPath); err == nil && path == u.Path {
		return verbatim(u.RawPath, "#?")
	}
	return u.EscapedPath()
}

// Target returns the path and query as they are sent to an origin.
func (k Key) Target() (path, query string) {
	query, path, spelled := strings.Cut(k.Query, "#")
	if !spelled {
		path = EscapePath(k.Path)
	}
	return path, query
}

// String is the key as a request target, from which Mode.Key gives the key back.
func (k Key) String() string {
	path, query := k.Target()
	if query == "" {
		return path
	}
	return path + "?" + query
}

// EscapePath encodes all but slashes and unreserved characters. That is the one
// form which every server reads alike (AWS takes a raw "+" for a space), and the
// form that S3 signatures cover.
func EscapePath(path string) string {
	return strings.ReplaceAll(escape(path), "%2F", "/")
}

func escape(s string) string {
	return strings.ReplaceAll(url.QueryEscape(s), "+", "%20")
}

// dropSingleDots removes "." segments, which apt and others send.
func dropSingleDots(path string) string {
	if path = collapse(path, "/./"); strings.HasSuffix(path, "/.") {
		return path[:len(path)-1]
	}
	return path
}

func collapse(path, run string) string {
	for strings.Contains(path, run) {
		path = strings.ReplaceAll(path, run, "/")
	}
	return path
}

// verbatim encodes only what cannot stand in a request. A site may read meaning into the order
// and spelling of its URLs.
func verbatim(part, delimiters string) string {
	var text strings.Builder
	for _, c := range []byte(part) {
		if c <= ' ' || c > '~' || strings.IndexByte(delimiters, c) >= 0 {
			fmt.Fprintf(&text, "%%%02X", c)
		} else {
			text.WriteByte(c)
		}
	}
	return text.String()
}

// checkPath refuses whatever some origin might resolve to a place outside its
// prefix. Some take a backslash for a slash, and some ignore ";parameters".
func checkPath(path string) error {
	if path[0] != '/' {
		return ErrBadPath
	}
	for i := 1; i < len(path); i++ {
		c := path[i]
		if c < ' ' || c == 0x7f {
			return ErrBadPath
		}
		if (c == '.' || c == ';') && isSeparator(path[i-1]) && isDotSegment(path[i:]) {
			return ErrBadPath
		}
	}
	return nil
}

func isSeparator(c byte) bool { return c == '/' || c == '\\' }

func isDotSegment(rest string) bool {
	if end := strings.IndexAny(rest, `/\;`); end >= 0 {
		rest = rest[:end]
	}
	return rest == "." || rest == ".."
}

// canonical keeps the order of a repeated name's values, which may matter.
func (kept KeptQuery) canonical(raw string) string {
	type param struct{ name, text string }
	var params []param
	all, size := slices.Contains(kept, "*"), 0
	for pair := range strings.SplitSeq(raw, "&") {
		rawName, rawValue, hasValue := strings.Cut(pair, "=")
		name := unescape(rawName)
		if name == "" || !all && !slices.Contains(kept, name) {
			continue
		}
		text := escape(name)
		if hasValue {
			text += "=" + escape(unescape(rawValue))
		}
		params = append(params, param{name, text})
		if size += len(text); size > MaxQuery {
			break // already too long to be a key
		}
	}
	slices.SortStableFunc(params, func(a, b param) int { return cmp.Compare(a.name, b.name) })
	texts := make([]string, len(params))
	for i, p := range params {
		texts[i] = p.text
	}
	return strings.Join(texts, "&")
}

// unescape takes text with a stray "%" literally, as browsers do.
func unescape(s string) string {
	if plain, err := url.QueryUnescape(s); err == nil {
		return plain
	}
	return s
}

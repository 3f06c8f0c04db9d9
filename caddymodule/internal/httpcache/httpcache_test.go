package httpcache

import (
	"errors"
	"net/http"
	"net/url"
	"path"
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestKeys(t *testing.T) {
	for target, want := range map[string]string{
		"/a%20b": "/a%20b", "/a+b": "/a%2Bb", "/a%2bb": "/a%2Bb", "/a%3Facl": "/a%3Facl", "/a%25b": "/a%25b",
		"/%61/~x": "/a/~x", "/é": "/%C3%A9", "/a//b/": "/a//b/", "/.well-known/..a": "/.well-known/..a",
		"/a?w=2&x=1&v=b+c&v=a": "/a?v=b%20c&v=a&w=2", "/a?%76=%": "/a?v=%25", "/a?v": "/a?v", "/a?x=1": "/a",
		"/debian/./Packages": "/debian/Packages", "/././a/%2e/./b/.": "/a/b/", "/a./.b": "/a./.b",
	} {
		u, _ := url.ParseRequestURI(target)
		if key, err := NewKey(u, KeptQuery{"v", "w"}); err != nil || key.String() != want {
			t.Errorf("%s gave %q, %v, want %q", target, key, err, want)
		}
	}
	for target, want := range map[string]error{
		"/": ErrRoot, "/?list-type=2": ErrRoot, "//": ErrRoot, "/%2F": ErrRoot, "*": ErrBadPath, "/.": ErrBadPath,
		"/%2e%2e/other/x": ErrBadPath, "/a/..%2f..%2fx": ErrBadPath, "/a/..": ErrBadPath, "/..%5cx": ErrBadPath,
		"/..;/x": ErrBadPath, "/a%00": ErrBadPath, "/a%0d%0aX:1": ErrBadPath,
		"/././": ErrBadPath, "/./../x": ErrBadPath, "/a/./..": ErrBadPath, "/.;/x": ErrBadPath,
	} {
		u, _ := url.ParseRequestURI(target)
		if key, err := NewKey(u, KeptQuery{"*"}); !errors.Is(err, want) {
			t.Errorf("%s gave %q, %v, want %v", target, key, err, want)
		}
	}
}

func FuzzKey(f *testing.F) {
	for _, seed := range []string{"/a%20b?v=1&a=%zz", "/%2e%2e/x", `/a\..\b`, "/é+?=&&x", "/.//./a//?é#"} {
		f.Add(seed, false)
		f.Add(seed, true)
	}
	f.Fuzz(func(t *testing.T, target string, site bool) {
		u, err := url.ParseRequestURI(target)
		if err != nil {
			return
		}
		mode, query := Bucket, KeptQuery{"*"}
		if site {
			mode, query = Site, nil
		}
		key, err := mode.Key(u, query)
		if err != nil {
			return
		}
		if resolved := path.Clean("/bucket" + strings.ReplaceAll(key.Path, `\`, "/")); !strings.HasPrefix(resolved+"/", "/bucket/") || !site && resolved == "/bucket" {
			t.Errorf("%q resolves to %q", target, resolved)
		}
		sent, err := url.Parse("http://origin" + key.String())
		if err != nil {
			t.Fatal(err)
		}
		if again, err := mode.Key(sent, query); again != key || sent.Fragment != "" {
			t.Errorf("%q is %+v, but is sent as %+v, %v", target, key, again, err)
		}
	})
}

func TestParseRanges(t *testing.T) {
	for value, want := range map[string][]Span{
		"bytes=0-0": {{0, 1}}, "Bytes=5-, -3,,": {{5, 100}, {97, 100}}, "bytes=90-99999999999999999999999": {{90, 100}},
		"bytes=": nil, "bytes=-": nil, "bytes=5": nil, "bytes=+1-2": nil, "bytes=1-2,x": nil, "bytes=--1": nil, "1-2": nil,
	} {
		ranges, err := ParseRanges(value)
		if got := Decide(nil, ranges, nil, 100).Spans; err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s gave %v, %v, want %v", value, got, err, want)
		}
	}
}

func FuzzRequestHeaders(f *testing.F) {
	f.Add("bytes=0-1,-5,7-", `W/"a", "b,c"`, "image/avif;q=0, image/webp", int64(10))
	f.Fuzz(func(t *testing.T, rangeValue, tags, accept string, size int64) {
		request := http.Header{"If-None-Match": {tags}, "Accept": {accept}}
		if sent, _ := new(Rules).Sent(Visitor{Header: request}, "/a", ""); !strings.Contains("image/avif,image/webp,*/* image/avif,*/*", sent.Get("Accept")) {
			t.Errorf("Accept %q was sent as %q", accept, sent.Get("Accept"))
		}
		ranges, _ := ParseRanges(rangeValue)
		size %= hugePosition
		var total int64
		for _, span := range Decide(request, ranges, Fields{{"Etag", `"x"`}}, size).Spans {
			total += span.Len()
			if again, of, ok := ParseContentRange(span.ContentRange(size)); !ok || again != span || of != size || total > size {
				t.Errorf("%q selects %v of %d bytes", rangeValue, span, size)
			}
		}
	})
}

func FuzzOriginHeaders(f *testing.F) {
	f.Add(`max-age="60", private="a,b"`, "max-age=5;a, no-store=?0", "0", "5, 6", "Mon, 01 Jan 1990 00:00:00 GMT", "bytes 0-1/2")
	f.Fuzz(func(t *testing.T, control, targeted, expires, age, date, contentRange string) {
		reply := http.Header{"Cache-Control": {control}, targetedField: {targeted}, "Expires": {expires}, "Age": {age}, "Date": {date}}
		now := time.Unix(1_800_000_000, 0)
		freshness := NewFreshness(new(Rules).Keep(reply, nil), reply, now, now)
		rules := Rules{Lifetimes: Lifetimes{Default: time.Minute, Max: time.Hour}}
		if freshness.Born.After(now) || rules.Uses(Copy{Freshness: freshness}, now.Add(time.Hour)) != (Uses{}) {
			t.Errorf("%v outlives max_ttl: %+v", reply, freshness)
		}
		if span, size, ok := ParseContentRange(contentRange); ok && (span.Start < 0 || span.Len() <= 0 || span.End > size) {
			t.Errorf("%q was read as %v of %d", contentRange, span, size)
		}
	})
}

func TestStatedLifetimes(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	for control, want := range map[string]time.Duration{
		"public": Unstated, "MAX-AGE=5": 5 * time.Second, `max-age="5"`: 5 * time.Second, "max-age=5, max-age=9": 5 * time.Second,
		"max-age=-1": 0, "max-age=soon": 0, "max-age=5, no-cache": 0, `x="max-age=5, y"`: Unstated,
		"max-age=99999999999999999999": maxSeconds * time.Second,
	} {
		if got := NewFreshness(Fields{{"Cache-Control", control}}, nil, now, now).Lifetime; got != want {
			t.Errorf("%s gave %v, want %v", control, got, want)
		}
	}
	for expires, valid := range map[string]bool{
		"Thu, 18 Aug 2050 02:01:18 GMT": true, "Thursday, 18-Aug-50 02:01:18 gmt": true, "Mon Aug  8 02:01:18 2050": true,
		"0": false, "Thu, 18 Aug 2050 2:01:18 GMT": false, "Thu, 18  Aug 2050 02:01:18 GMT": false,
	} {
		if got := NewFreshness(Fields{{"Expires", expires}}, nil, now, now).Lifetime; got > 0 != valid {
			t.Errorf("Expires: %s gave %v", expires, got)
		}
	}
}

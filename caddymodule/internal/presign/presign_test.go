package presign

import (
	"errors"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"
)

// The example of AWS's "Authenticating Requests: Using Query Parameters".
const (
	exampleHost = "examplebucket.s3.amazonaws.com"
	exampleLink = "/test.txt?X-Amz-Algorithm=AWS4-HMAC-SHA256" +
		"&X-Amz-Credential=AKIAIOSFODNN7EXAMPLE%2F20130524%2Fus-east-1%2Fs3%2Faws4_request" +
		"&X-Amz-Date=20130524T000000Z&X-Amz-Expires=86400&X-Amz-SignedHeaders=host" +
		"&X-Amz-Signature=aeeed9bbccd4d02ee5c0109b86d86835f995330da4c265957d157751f604d404"
)

var (
	exampleKeys = Keys{"AKIAIOSFODNN7EXAMPLE": "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY", "other": "secret"}
	exampleDate = time.Date(2013, 5, 24, 0, 0, 0, 0, time.UTC)
)

func check(method, host, target string, now time.Time) (Grant, error) {
	u, err := url.ParseRequestURI(target)
	if err != nil {
		return Grant{}, err
	}
	return exampleKeys.Check(&http.Request{Method: method, Host: host, URL: u}, u, nil, now)
}

func TestALinkHoldsForItsTimeMethodAndHost(t *testing.T) {
	const day = 24 * time.Hour
	for _, c := range []struct {
		method, host string
		after        time.Duration
		want         error
	}{
		{"GET", exampleHost, 0, nil},
		{"HEAD", exampleHost + ":80", day - time.Millisecond, nil},
		{"GET", exampleHost, -15 * time.Minute, nil},
		{"GET", exampleHost, -15*time.Minute - time.Second, ErrFuture},
		{"GET", exampleHost, day, ErrExpired},
		{"POST", exampleHost, 0, ErrSignature},
		{"GET", "media.example.org", 0, ErrSignature},
		{"GET", exampleHost + ":8080", 0, ErrSignature},
	} {
		grant, err := check(c.method, c.host, exampleLink, exampleDate.Add(c.after))
		if !errors.Is(err, c.want) || err == nil && !grant.End.Equal(exampleDate.Add(day)) {
			t.Errorf("%+v gave %+v, %v", c, grant, err)
		}
	}
}

func TestAChangedLinkHoldsOnlyIfItMeansTheSame(t *testing.T) {
	for _, c := range []struct {
		old, new string
		want     error
	}{
		{"/test.txt", "/t%65st.txt", nil},
		{"%2F", "/", nil},
		{"/test.txt", "/Test.txt", ErrSignature},
		{"/test.txt", "//test.txt", ErrSignature},
		{"?", "?response-content-type=text/html&", ErrSignature},
		{"?", "?a;b=1&", ErrSignature},
		{"?", "?a%zz=1&", ErrMalformed},
		{"?", "?X-Amz-Expires=604800&", ErrMalformed},
		{"86400", "86401", ErrSignature},
		{"86400", "604801", ErrLifetime},
		{"86400", "0", ErrLifetime},
		{"86400", "-1", ErrLifetime},
		{"AKIAIOSFODNN7EXAMPLE", "other", ErrSignature},
		{"AKIAIOSFODNN7EXAMPLE", "unknown", ErrSignature},
		{"%2F20130524", "%2F20130525", ErrSignature},
		{"%2Fs3", "%2Fsqs", ErrSignature},
		{"%2Fs3", "", ErrMalformed},
		{"HMAC-SHA256", "ECDSA-P256-SHA256", ErrSignature},
		{"=host", "=host%3Brange", ErrSignature},
		{"T000000Z", "", ErrMalformed},
		{"d404", "d405", ErrSignature},
		{"X-Amz-Signature", "Signature", ErrUnsigned},
		{"X-Amz-Signature", "AWSAccessKeyId=a&Signature", ErrVersion2},
	} {
		if _, err := check("GET", exampleHost, strings.ReplaceAll(exampleLink, c.old, c.new), exampleDate); !errors.Is(err, c.want) {
			t.Errorf("%s for %s gave %v, want %v", c.new, c.old, err, c.want)
		}
	}
}

func FuzzLink(f *testing.F) {
	f.Add(exampleLink)
	f.Add(exampleLink + "&v=1")
	f.Fuzz(func(t *testing.T, target string) {
		grant, err := check("GET", exampleHost, target, exampleDate)
		if err != nil {
			return
		}
		u, _ := url.ParseRequestURI(target)
		if u.Path != "/test.txt" || len(Unsigned(u).Query()) > 0 || grant != (Grant{End: exampleDate.Add(24 * time.Hour)}) {
			t.Errorf("%q was granted %+v", target, grant)
		}
	})
}

func TestUnsignedKeepsOnlyTheObjectsOwnQuery(t *testing.T) {
	const query = "v=2&X-Amz-Signature=1&x%2Damz-date=2&response-content-type=a&x-id=GetObject&w=a%20b"
	if got := Unsigned(&url.URL{Path: "/a", RawQuery: query}).String(); got != "/a?v=2&w=a%20b" {
		t.Errorf("the URL is %s", got)
	}
	h := http.Header{"Referer": {"https://example.org/?" + query}}
	if UnsignReferer(h); h.Get("Referer") != "https://example.org/?v=2&w=a%20b" {
		t.Errorf("the referer is %s", h.Get("Referer"))
	}
}

func TestBrowsersKeepAnObjectNoLongerThanItsLinkOrItsLifetime(t *testing.T) {
	for _, c := range []struct {
		header http.Header
		want   string
	}{
		{http.Header{}, "max-age=600"},
		{http.Header{"Cache-Control": {"public, max-age=315576000, immutable"}, "Age": {"9000"}}, "max-age=600"},
		{http.Header{"Cache-Control": {"max-age=99999999999999999999"}, "Cdn-Cache-Control": {"max-age=9"}}, "max-age=600"},
		{http.Header{"Cache-Control": {"s-maxage=1, Max-Age=60"}, "Age": {"20"}}, "max-age=40"},
		{http.Header{"Cache-Control": {"max-age=60"}, "Age": {"90"}}, "max-age=0"},
		{http.Header{"Expires": {"Fri, 24 May 2013 00:00:30 GMT"}}, "max-age=30"},
		{http.Header{"Expires": {"0"}}, "max-age=0"},
		{http.Header{"Cache-Control": {"no-cache", "no-store"}}, "no-store"},
	} {
		got := maps.Clone(c.header)
		Grant{End: exampleDate.Add(600900 * time.Millisecond)}.apply(got, http.StatusOK, exampleDate)
		if got.Get("Cache-Control") != "private, "+c.want || len(got) != 1 {
			t.Errorf("%v became %v, want only private, %s", c.header, got, c.want)
		}
	}
}

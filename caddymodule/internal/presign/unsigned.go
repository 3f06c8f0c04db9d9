package presign

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Unsigned returns a URL without the parameters in which links to one object differ.
func Unsigned(u *url.URL) *url.URL {
	unsigned := *u
	unsigned.RawQuery = strings.Join(slices.DeleteFunc(strings.Split(u.RawQuery, "&"), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		name, err := url.QueryUnescape(name)
		name = strings.ToLower(name)
		return err != nil || strings.HasPrefix(name, "x-amz-") || strings.HasPrefix(name, "response-") || name == "x-id"
	}), "&")
	return &unsigned
}

// UnsignReferer is for forward_headers, since the page that refers to an object may have a link of its own.
func UnsignReferer(h http.Header) {
	for i, referer := range h["Referer"] {
		if page, query, found := strings.Cut(referer, "?"); found {
			h["Referer"][i] = page + Unsigned(&url.URL{RawQuery: query}).String()
		}
	}
}

// signature also matches in a link that is itself a parameter's value.
var signature = regexp.MustCompile(`(?i)(Signature(?:=|%3D))[\w%+/=-]+`)

// Redact makes the links in a text useless.
func Redact(text string) string { return signature.ReplaceAllString(text, "${1}REDACTED") }

// RedactHeader returns a redacted copy.
func RedactHeader(h http.Header) http.Header {
	h = h.Clone()
	for _, values := range h {
		for i, value := range values {
			values[i] = Redact(value)
		}
	}
	return h
}

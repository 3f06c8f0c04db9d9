package httpcache

import (
	"cmp"
	"net/http"
	"strings"
)

// UnknownSize is the size of an object whose origin has not stated one.
const UnknownSize = -1

// Answer is the status of a response, and the object's bytes that it describes.
type Answer struct {
	Status int
	Whole  bool   // it carries all of the object
	Spans  []Span // for 206
}

// Decide applies a GET or HEAD request's preconditions and ranges to an object,
// in the order of RFC 9110, 13.2.2. They do not apply to a redirect or an error.
func Decide(request http.Header, ranges []Range, object Fields, size int64) Answer {
	switch status := object.Status(); {
	case status != http.StatusOK:
		return Answer{Status: status, Whole: true}
	case !unchanged(request, object):
		return Answer{Status: http.StatusPreconditionFailed}
	case clientHasIt(request, object):
		return Answer{Status: http.StatusNotModified}
	case len(ranges) == 0 || size <= 0 || !rangeApplies(request, object):
		return Answer{Status: http.StatusOK, Whole: true}
	}
	return selectSpans(ranges, size)
}

func selectSpans(ranges []Range, size int64) Answer {
	var spans []Span
	var total int64
	for _, r := range ranges {
		span := r.In(size)
		if total += span.Len(); total > size {
			return Answer{Status: http.StatusOK, Whole: true} // overlaps must not multiply the object
		}
		if span.Len() > 0 {
			spans = append(spans, span)
		}
	}
	if len(spans) == 0 {
		return Answer{Status: http.StatusRequestedRangeNotSatisfiable}
	}
	return Answer{Status: http.StatusPartialContent, Spans: spans}
}

func unchanged(request http.Header, object Fields) bool {
	if tags := request["If-Match"]; len(tags) > 0 {
		return anyTag(tags, object.Get("Etag"), strongMatch)
	}
	modified, known := modifiedSince(request["If-Unmodified-Since"], object.Get("Last-Modified"))
	return !known || !modified
}

func clientHasIt(request http.Header, object Fields) bool {
	if tags := request["If-None-Match"]; len(tags) > 0 {
		return anyTag(tags, object.Get("Etag"), WeakMatch)
	}
	modified, known := modifiedSince(request["If-Modified-Since"], cmp.Or(object.Get("Last-Modified"), object.Get("Date"))) // RFC 9111, 4.3.2
	return known && !modified
}

func rangeApplies(request http.Header, object Fields) bool {
	validator := request.Get("If-Range")
	return validator == "" || strongMatch(validator, object.Get("Etag")) || validator == object.Get("Last-Modified")
}

func modifiedSince(dates []string, lastModified string) (modified, known bool) {
	if len(dates) != 1 {
		return false, false
	}
	since, err := http.ParseTime(dates[0])
	if err != nil {
		return false, false
	}
	last, err := http.ParseTime(lastModified)
	return last.After(since), err == nil
}

func anyTag(lists []string, etag string, match func(a, b string) bool) bool {
	for tag := range listItems(lists...) {
		if tag == "*" || match(tag, etag) {
			return true
		}
	}
	return false
}

// IsStrong reports whether equal tags promise equal bytes.
func IsStrong(etag string) bool { return etag != "" && !strings.HasPrefix(etag, "W/") }

func strongMatch(a, b string) bool { return a == b && IsStrong(a) }

// WeakMatch compares two entity tags whether or not they are marked as weak.
func WeakMatch(a, b string) bool {
	return a != "" && strings.TrimPrefix(a, "W/") == strings.TrimPrefix(b, "W/")
}

package httpcache

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// sentCodings are those that an origin may be asked for.
var sentCodings = []string{"br", "zstd", "gzip"}

// reduceAccept leaves four values, so that browsers share variants.
func reduceAccept(values []string) string {
	var avif, webp bool
	for item := range listItems(values...) {
		kind, params, _ := strings.Cut(item, ";")
		kind = strings.TrimSpace(kind)
		avif = avif || strings.EqualFold(kind, "image/avif") && !refused(params)
		webp = webp || strings.EqualFold(kind, "image/webp") && !refused(params)
	}
	switch {
	case avif && webp:
		return "image/avif,image/webp,*/*"
	case avif:
		return "image/avif,*/*"
	case webp:
		return "image/webp,*/*"
	}
	return "*/*"
}

func refused(params string) bool {
	for param := range strings.SplitSeq(params, ";") {
		name, value, _ := strings.Cut(strings.TrimSpace(param), "=")
		if strings.EqualFold(name, "q") {
			weight, err := strconv.ParseFloat(value, 64)
			return err == nil && weight == 0
		}
	}
	return false
}

// reduceAcceptEncoding drops weights, order and other codings, so that clients share variants.
func reduceAcceptEncoding(values []string) string {
	var offered []string
	for _, coding := range sentCodings {
		if offers(values, coding) {
			offered = append(offered, coding)
		}
	}
	if offered == nil {
		return "identity"
	}
	return strings.Join(offered, ", ")
}

func offers(acceptEncoding []string, coding string) (offered bool) {
	for item := range listItems(acceptEncoding...) {
		name, params, _ := strings.Cut(item, ";")
		if strings.TrimPrefix(strings.ToLower(strings.TrimSpace(name)), "x-") == coding {
			if refused(params) {
				return false
			}
			offered = true
		}
	}
	return offered
}

// compressions are the registered codings. Any other word is more likely a wrong label.
var compressions = []string{"br", "zstd", "gzip", "deflate", "compress", "dcb", "dcz"}

// Decodable reports whether a response with this Content-Encoding and Cache-Control may go to a client as it is.
func (m Mode) Decodable(contentEncoding, control string, client http.Header) bool {
	if !m.Site || contentEncoding == "" || listHas(control, "no-transform") {
		return true
	}
	for coding := range listItems(contentEncoding) {
		coding = strings.TrimPrefix(strings.ToLower(coding), "x-")
		if slices.Contains(compressions, coding) && !offers(client["Accept-Encoding"], coding) {
			return false
		}
	}
	return true
}

// falseCodings are what uploaders and SDKs leave in Content-Encoding, of a body that is plain.
var falseCodings = []string{"aws-chunked", "chunked", "identity", "none", "binary", "7bit", "8bit", "utf-8", "utf8"}

// ContentEncoding returns the codings in a header that a client has to undo.
func ContentEncoding(values ...string) string {
	var codings []string
	for coding := range listItems(values...) {
		if !slices.Contains(falseCodings, strings.ToLower(coding)) {
			codings = append(codings, coding)
		}
	}
	return strings.Join(codings, ", ")
}

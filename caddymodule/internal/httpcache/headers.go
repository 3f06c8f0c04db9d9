package httpcache

import (
	"maps"
	"net/http"
	"slices"
	"strings"
)

// Allowlist names the origin headers that pass besides those of the mode.
type Allowlist []string

// Content-Length and Content-Range pass too, but are worked out for each response.
var standardFields = []string{
	"Content-Type", "Etag", "Last-Modified", "Cache-Control", "Expires",
	"Content-Encoding", "Content-Language", "Content-Disposition",
}

// ruleFields are stored for the sake of these rules, whether or not they pass.
var ruleFields = []string{"Date", targetedField, "Vary"}

// withheldFields are no part of a site's response as others should see it.
var withheldFields = []string{
	// Hop by hop.
	"Connection", "Keep-Alive", "Te", "Trailer", "Transfer-Encoding", "Upgrade",
	// The cache sets its own.
	"Accept-Ranges", "Age", "Cache-Status", "Content-Length", "Content-Range", "X-Cache-Status", "X-Served-By",
	// About one client, or about the origin's own server.
	"Set-Cookie", "Set-Cookie2", "Server", "Alt-Svc", "X-Sendfile",
	// OpenStack Swift's.
	"X-Timestamp", "X-Trans-Id",
}

// withheldPrefixes start the names that proxies and storage providers use.
var withheldPrefixes = []string{
	"Proxy-", "Media-Cache-", "X-Accel-", "Cf-", "X-Amz-", "X-Amzn-", "X-Bz-", "X-Cos-", "X-Garage-", "X-Goog-", "X-Guploader-",
	"X-Minio-", "X-Ms-", "X-Object-", "X-Obs-", "X-Openstack-", "X-Oss-", "X-Rgw-", "X-Scal-", "X-Scw-", "X-Tigris-", "X-Wasabi-",
}

func endToEnd(name string) bool {
	return name != StatusField && name != cookieField && !slices.Contains(withheldFields, name) && !hasAnyPrefix(name, withheldPrefixes)
}

// Passes reports whether a stored header may reach a client.
func (r *Rules) Passes(name string) bool {
	return slices.Contains(standardFields, name) || slices.Contains(r.PassHeaders, name) || r.Site && endToEnd(name)
}

// Keep returns what is stored of a reply's header. sent is what the origin learnt of the client.
func (r *Rules) Keep(origin http.Header, sent Fields) Fields {
	var kept Fields
	for _, name := range slices.Concat(standardFields, r.StoreHeaders, ruleFields) {
		value := fieldValue(name, origin[name])
		if name == "Vary" {
			value = r.keptVary(origin, sent)
		}
		if value != "" && kept.Get(name) == "" {
			kept = append(kept, Field{name, value})
		}
	}
	if !r.Site {
		return kept
	}
	if status := origin.Get(StatusField); status != "" {
		kept = append(kept, Field{StatusField, status})
	}
	if origin["Set-Cookie"] != nil || origin[cookieField] != nil { // the second is a shield's
		kept = append(kept, Field{cookieField, "set"})
	}
	connection := strings.Join(origin["Connection"], ",")
	for _, name := range slices.Sorted(maps.Keys(origin)) {
		if endToEnd(name) && !listHas(connection, name) && !slices.Contains(standardFields, name) && kept.Get(name) == "" {
			for _, value := range origin[name] {
				kept = append(kept, Field{name, value})
			}
		}
	}
	return kept
}

func fieldValue(name string, values []string) string {
	switch name {
	case "Content-Type", "Etag", "Last-Modified", "Expires", "Content-Disposition", "Date":
		values = values[:min(1, len(values))] // these are not lists
	case "Content-Encoding":
		return ContentEncoding(values...)
	}
	return strings.Join(values, ", ")
}

// versionFields describe the stored bytes, and so last as long as those.
var versionFields = []string{
	"Content-Type", "Content-Encoding", "Content-Language", "Content-Disposition", "Etag", "Last-Modified",
	"Content-Md5", "Content-Digest", "Repr-Digest", "Digest", StatusField,
}

// Refresh applies the kept headers of a 304 to the stored ones (RFC 9111, 3.2), except
// those that describe the stored bytes. Some servers give a 304 their default type.
func Refresh(stored, update Fields) Fields {
	update = slices.DeleteFunc(slices.Clone(update), func(f Field) bool { return slices.Contains(versionFields, f.Name) })
	return append(slices.DeleteFunc(slices.Clone(stored), func(old Field) bool {
		return slices.ContainsFunc(update, func(f Field) bool { return f.Name == old.Name })
	}), update...)
}

// Revalidatable reports whether a 304 could show a copy to be current. It says nothing of a
// redirect or an error, and would not bring a site's headers to what was stored as a bucket's.
func (m Mode) Revalidatable(stored Fields) bool {
	return !m.Site || stored.Get(StatusField) == "200"
}

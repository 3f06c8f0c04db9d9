package httpcache

import "strings"

// ThisSite stands in a stored URL for the scheme and host that a visitor used.
const ThisSite = "https://site.invalid"

// LocationFields are the headers whose URLs are moved from the origin to the site.
var LocationFields = []string{"Location", "Content-Location"}

// Locate puts the visitor's scheme and host in the place of ThisSite.
func (v Visitor) Locate(location string) string {
	rest, ours := strings.CutPrefix(location, ThisSite+"/")
	switch {
	case !ours:
		return location
	case v.Host == "":
		return "/" + rest
	}
	return v.Scheme + "://" + v.Host + "/" + rest
}

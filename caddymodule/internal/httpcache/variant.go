package httpcache

import (
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"slices"
	"strings"
)

// Vary returns the fields of sent that a reply's Vary names.
func Vary(origin http.Header, sent Fields) string {
	return named(sent, strings.Join(origin["Vary"], ","), nil)
}

func named(sent Fields, vary string, further []string) string {
	var names []string
	for _, field := range sent {
		if listHas(vary, field.Name) || slices.Contains(further, field.Name) {
			names = append(names, field.Name)
		}
	}
	return strings.Join(names, ", ")
}

// Selectors lists the headers that pick a copy from an object's variants, or is empty if there
// is only one. All that a site is sent selects, and so does all that is forwarded, whatever the
// reply's Vary says. That leaves a bucket's Accept, which is one of four values of our own.
func (r *Rules) Selectors(vary string, sent Fields) string {
	if !r.Site {
		return named(sent, vary, r.ForwardHeaders)
	}
	names := make([]string, len(sent))
	for i, field := range sent {
		names[i] = field.Name
	}
	slices.Sort(names)
	return strings.Join(names, ", ")
}

// KeepsApart reports whether copies with these selectors are apart by every forwarded header. If
// not, they are from before an option was added, and one may have been made for another's key.
func (r *Rules) KeepsApart(selectors string) bool {
	return !slices.ContainsFunc(r.ForwardHeaders, func(name string) bool { return !listHas(selectors, name) })
}

// keptVary is the Vary that is stored, and that clients get.
func (r *Rules) keptVary(origin http.Header, sent Fields) string {
	vary := strings.Join(origin["Vary"], ", ")
	switch {
	case r.Site && ContentEncoding(origin["Content-Encoding"]...) != "" && !listHas(vary, "Accept-Encoding"):
		return strings.TrimPrefix(vary+", Accept-Encoding", ", ")
	case r.Site:
		return vary
	case listHas(vary, "*"):
		return strings.TrimSuffix("*, "+r.Selectors(vary, sent), ", ") // force_ttl may store it all the same
	}
	return r.Selectors(vary, sent)
}

// Variant identifies the variant that selectors pick for a request. It is stored and shown, so
// it holds only a digest of a credential or a long value.
func (r *Rules) Variant(selectors string, sent Fields) string {
	var lines []string
	for name := range listItems(selectors) {
		value := sent.Get(name)
		switch {
		case r.Site && name[0] == ':': // see the store's format
			value = "site"
		case len(value) > MaxForwarded, value != "" && slices.Contains(r.ForwardHeaders, name) && hasAnyWord(name, credentialWords):
			sum := sha256.Sum256([]byte(value))
			value = hex.EncodeToString(sum[:16])
		}
		lines = append(lines, name+": "+value)
	}
	return strings.Join(lines, "\n")
}

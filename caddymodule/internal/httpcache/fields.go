package httpcache

import (
	"cmp"
	"iter"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// Field is one header, its name in Go's canonical form.
type Field struct{ Name, Value string }

// Fields is a short list of headers. Only a name that no rule reads may repeat, and then in a row.
type Fields []Field

// Get returns the value of the named field, or "".
func (fields Fields) Get(name string) string {
	for _, f := range fields {
		if f.Name == name {
			return f.Value
		}
	}
	return ""
}

// Has reports whether a field is listed, even without a value.
func (fields Fields) Has(name string) bool {
	return slices.ContainsFunc(fields, func(f Field) bool { return f.Name == name })
}

// Header returns the fields that have a value.
func (fields Fields) Header() http.Header {
	header := make(http.Header, len(fields))
	for _, f := range fields {
		if f.Value != "" {
			header[f.Name] = append(header[f.Name], f.Value)
		}
	}
	return header
}

// StatusField holds the status among the headers of a site's reply or copy. No origin can send it.
const StatusField = ":status"

// cookieField marks a site's reply or copy that came with Set-Cookie, which is itself never kept.
const cookieField = ":cookie"

// Status is that of the response. A bucket's objects all have 200.
func (fields Fields) Status() int {
	if status, err := strconv.Atoi(cmp.Or(fields.Get(StatusField), "200")); err == nil && status >= http.StatusOK && status <= 999 {
		return status
	}
	return http.StatusBadGateway
}

func listHas(list, member string) bool {
	for item := range listItems(list) {
		if strings.EqualFold(item, member) {
			return true
		}
	}
	return false
}

// listItems yields the trimmed members of comma-separated lists. Commas inside
// quotes do not separate.
func listItems(values ...string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, rest := range values {
			for rest != "" {
				end := itemEnd(rest)
				if item := strings.TrimSpace(rest[:end]); item != "" && !yield(item) {
					return
				}
				rest = rest[min(end+1, len(rest)):]
			}
		}
	}
}

func itemEnd(s string) int {
	for i := 0; i < len(s); i++ {
		switch s[i] {
		case ',':
			return i
		case '"':
			i += strings.IndexByte(s[i+1:], '"') + 1 // an unclosed quote hides nothing
		}
	}
	return len(s)
}

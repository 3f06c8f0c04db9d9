// Package urllist reads the URLs that people type, paste and save.
package urllist

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/url"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFaults is how many bad lines an error lists.
const maxFaults = 10

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Read returns a list's URLs, one a line, each as Clean gives it. It skips empty lines
// and # comments. Any bad line fails the whole list, so that nothing is half done.
func Read(r io.Reader) ([]string, error) {
	text, err := io.ReadAll(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, err
	}
	var urls []string
	var faults []error
	for i, line := range strings.Split(lineEnds.Replace(string(text)), "\n") {
		if trim(line) == "" {
			continue
		}
		cleaned, err := Clean(line)
		if err != nil {
			faults = append(faults, fmt.Errorf("line %d: %w", i+1, err))
		}
		urls = append(urls, cleaned)
	}
	if extra := len(faults) - maxFaults; extra > 0 {
		faults = append(faults[:maxFaults], fmt.Errorf("and %d more lines", extra))
	}
	if len(faults) > 0 {
		return nil, errors.Join(faults...)
	}
	return urls, nil
}

// trim drops a fragment or a comment, and then padding and quotes.
func trim(text string) string {
	text, _, _ = strings.Cut(text, "#")
	return strings.Trim(strings.TrimSpace(text), `"`)
}

// noPartOfURL finds what is not text, does not show, passes for a hyphen, or ends one URL or starts
// the next. A purge of the wrong name would succeed, and leave the object where it is.
var noPartOfURL = regexp.MustCompile(`[\pC\x{FFFD}"−]|[^\PZ ]|[^\P{Pd}-]| /| https?://`)

// Clean returns a URL or a bare path in the form that a browser would send.
func Clean(text string) (string, error) {
	text = trim(text)
	if found := noPartOfURL.FindString(text); found != "" {
		return "", fmt.Errorf("%+.200q has %+q; give one URL a line, in UTF-8, and percent-encode that if the name has it", text, found)
	}
	u, err := Parse(text)
	if err != nil {
		return "", err
	}
	// The path keeps its spelling, since a site tells %2F from a slash, and a purge %2A from a star.
	cleaned := escapeAsBrowser(cmp.Or(u.RawPath, u.EscapedPath()))
	if u.Host != "" {
		cleaned = u.Scheme + "://" + strings.ToLower(u.Host) + cleaned
	}
	if u.RawQuery != "" {
		cleaned += "?" + escapeAsBrowser(u.RawQuery)
	}
	return cleaned, nil
}

func escapeAsBrowser(part string) string {
	var escaped strings.Builder
	for _, c := range []byte(part) {
		if c <= ' ' || c > '~' || c == '<' || c == '>' {
			fmt.Fprintf(&escaped, "%%%02X", c)
		} else {
			escaped.WriteByte(c)
		}
	}
	return escaped.String()
}

// Parse reads an http or https URL, or a path.
func Parse(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if _, bad := errors.AsType[url.EscapeError](err); bad {
		return nil, fmt.Errorf("%+q has a %% that starts no escape; write %%25 for the character itself", text)
	}
	switch {
	case err == nil && u.User != nil:
		return nil, errors.New("a URL must not hold a user name or password")
	case err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "":
	case err == nil && strings.HasPrefix(text, "/") && u.Host == "":
	default:
		return nil, fmt.Errorf("%+q is not a URL like https://media.example.org/a.jpg, or a path like /a.jpg", text)
	}
	return u, nil
}

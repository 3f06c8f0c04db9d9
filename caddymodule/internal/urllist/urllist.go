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
	"unicode"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFaults is how many bad lines an error lists.
const maxFaults = 10

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Read returns a list's URLs, one a line, each as Clean gives it. It skips empty lines
// and # comments. Any bad line fails the whole list, so that nothing is half done.
func Read(r io.Reader) ([]string, error) {
	text, err := io.ReadAll(transform.NewReader(r, textunicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, err
	}
	var urls []string
	var faults []error
	for i, line := range strings.Split(lineEnds.Replace(string(text)), "\n") {
		if line = trim(line); strings.Trim(line, ",;") == "" || line[0] == '#' {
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

func trim(s string) string {
	const endOfFile = '\x1a' // DOS
	return strings.TrimFunc(s, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) || r == endOfFile })
}

var quotes = [][2]string{{`"`, `"`}, {"'", "'"}, {"<", ">"}, {"“", "”"}, {"‘", "’"}}

func unquote(s string) string {
	for _, pair := range quotes {
		if inner, opens := strings.CutPrefix(s, pair[0]); opens && strings.HasSuffix(inner, pair[1]) {
			return trim(strings.TrimSuffix(inner, pair[1]))
		}
	}
	return s
}

// Clean returns a URL or a bare path in the form that a browser would send.
func Clean(text string) (string, error) {
	text = unquote(trim(text))
	if err := checkCharacters(text); err != nil {
		return "", fmt.Errorf("%+.200q %w", text, err)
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

var (
	// A query may rightly hold a URL after a comma, but never a bare space before one.
	secondColumn = regexp.MustCompile(`(?i)\t|"| /| https?://|^[^?]*[,;|]https?://|[,;]$`)
	lineComment  = regexp.MustCompile(`\s#`)
)

// checkCharacters refuses what is more often an accident than part of a name. A purge of
// the wrong name would succeed, and leave the object where it is.
func checkCharacters(text string) error {
	switch {
	case strings.ContainsAny(text, "\x00\uFFFD"): // the second also matches invalid bytes
		return errors.New("is not UTF-8, or UTF-16 with a byte-order mark; save the list as UTF-8")
	case secondColumn.MatchString(text):
		return errors.New("seems to have several columns; give one URL a line, and percent-encode what is part of it")
	case lineComment.MatchString(text):
		return errors.New("seems to end in a comment; put that on its own line, or write %23 for a # in the name")
	}
	for _, r := range text {
		if r > unicode.MaxASCII && (r == '−' || unicode.In(r, unicode.Pd, unicode.Z, unicode.Cf)) {
			return fmt.Errorf("has %U, which editors put for a plain hyphen or space, or for nothing; "+
				"retype it, or write %s if the name has it", r, url.PathEscape(string(r)))
		}
	}
	return nil
}

package httpcache

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dunglas/httpsfv"
)

// directives are those of Cache-Control that a shared cache acts on. Each duration may be Unstated.
type directives struct {
	public, private, noStore, noCache, mustRevalidate, mustUnderstand bool
	maxAge, sharedMaxAge, whileRevalidate, ifError                    time.Duration

	expires string // the Expires header, if it counts
}

var noDirectives = directives{maxAge: Unstated, sharedMaxAge: Unstated, whileRevalidate: Unstated, ifError: Unstated}

const targetedField = "Cdn-Cache-Control"

// edgeDirectives are those meant for us. A sound CDN-Cache-Control replaces both Cache-Control
// and Expires (RFC 9213, 2.1).
func edgeDirectives(header Fields) directives {
	if d, ok := parseTargeted(header.Get(targetedField)); ok {
		return d
	}
	return browserDirectives(header)
}

func browserDirectives(header Fields) directives {
	d := noDirectives
	d.expires = header.Get("Expires")
	control := header.Get("Cache-Control")
	d.noCache = control == "" && d.expires == "" && listHas(header.Get("Pragma"), "no-cache") // as browsers take it
	for item := range listItems(control) {
		name, argument, _ := strings.Cut(item, "=")
		switch flag, duration := d.field(strings.ToLower(strings.TrimSpace(name))); {
		case flag != nil:
			*flag = true
		case duration != nil && *duration == Unstated:
			*duration = seconds(argument)
		}
	}
	return d
}

func parseTargeted(value string) (d directives, ok bool) {
	if value == "" {
		return d, false
	}
	dictionary, err := httpsfv.UnmarshalDictionary([]string{strings.ToLower(value)})
	if err != nil {
		return d, false
	}
	d = noDirectives
	for _, name := range dictionary.Names() {
		member, _ := dictionary.Get(name)
		item, _ := member.(httpsfv.Item)
		number, isNumber := item.Value.(int64)
		switch flag, duration := d.field(name); {
		case flag != nil:
			on, isBool := item.Value.(bool)
			*flag = on || !isBool
		case duration != nil && !isNumber:
			return d, false
		case duration != nil:
			*duration = time.Duration(min(max(0, number), maxSeconds)) * time.Second
		}
	}
	return d, true
}

// field returns where a directive goes, if anywhere.
func (d *directives) field(name string) (flag *bool, duration *time.Duration) {
	switch name {
	case "public":
		return &d.public, nil
	case "private":
		return &d.private, nil
	case "no-store":
		return &d.noStore, nil
	case "no-cache":
		return &d.noCache, nil
	case "must-revalidate", "proxy-revalidate":
		return &d.mustRevalidate, nil
	case "must-understand":
		return &d.mustUnderstand, nil
	case "max-age":
		return nil, &d.maxAge
	case "s-maxage":
		return nil, &d.sharedMaxAge
	case "stale-while-revalidate":
		return nil, &d.whileRevalidate
	case "stale-if-error":
		return nil, &d.ifError
	}
	return nil, nil
}

// forbidSharing follows RFC 9111, 3 and 5.2.2.3.
func (d directives) forbidSharing(status int) bool {
	if d.mustUnderstand {
		return d.private || http.StatusText(status) == ""
	}
	return d.private || d.noStore
}

func (d directives) stateLifetime() bool {
	return d.sharedMaxAge != Unstated || d.maxAge != Unstated || d.expires != ""
}

// httpDate has the three forms of RFC 9110, 5.6.7, of which net/http also takes near misses.
var httpDate = regexp.MustCompile(`^(\w+, \d\d( \w+ |-\w+-)\d+ \d\d:\d\d:\d\d GMT|\w+ \w+ [ \d]\d \d\d:\d\d:\d\d \d+)$`)

func (d directives) lifetime(date time.Time) time.Duration {
	switch {
	case d.noCache:
		return 0
	case d.sharedMaxAge != Unstated:
		return d.sharedMaxAge
	case d.maxAge != Unstated:
		return d.maxAge
	case d.expires == "":
		return Unstated
	}
	expires := strings.ToUpper(d.expires)
	at, err := http.ParseTime(expires)
	if err != nil || !httpDate.MatchString(expires) {
		return 0 // an invalid date is in the past
	}
	return min(max(0, at.Sub(date)), maxSeconds*time.Second)
}

const maxSeconds = 1 << 31 // RFC 9111, 1.2.2

// seconds reads delta-seconds. Nonsense is zero.
func seconds(text string) time.Duration {
	n, _ := strconv.ParseUint(strings.Trim(text, `" `), 10, 64) // overflow gives the maximum
	return time.Duration(min(n, maxSeconds)) * time.Second
}

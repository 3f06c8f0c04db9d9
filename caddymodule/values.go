package caddymodule

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/dustin/go-humanize"

	"github.com/geoedge/geoedge/caddymodule/internal/peers"
)

// Size is a number of bytes.
type Size int64

// sizePattern is stricter than humanize, which would read "1,5GB" as 15 GB.
var sizePattern = regexp.MustCompile(`(?i)^(\d+(?:\.\d+)?) ?(|b|[kmgt](?:i?b|i)?)$`)

func (s *Size) set(text string) error {
	if match := sizePattern.FindStringSubmatch(text); match != nil {
		number, unit := match[1], strings.ToLower(match[2])
		if len(unit) == 1 && unit != "b" {
			unit += "ib" // nginx's units are binary
		}
		if n, err := humanize.ParseBytes(number + unit); err == nil && n <= math.MaxInt64/4 {
			*s = Size(n)
			return nil
		}
	}
	return fmt.Errorf("%+q is not a size like 30GB, 30GiB or 30g", text)
}

// UnmarshalJSON takes a number or a string.
func (s *Size) UnmarshalJSON(raw []byte) error { return s.set(jsonText(raw)) }

func (s *Size) or(fallback int64) int64 {
	if s == nil {
		return fallback
	}
	return int64(*s)
}

// ReplicateSize is the largest object to replicate whole. Zero is off.
type ReplicateSize Size

func (s *ReplicateSize) set(text string) error {
	switch strings.ToLower(text) {
	case "", "on", "true":
		*s = peers.DefaultReplicate
		return nil
	case "off", "false":
		*s = 0
		return nil
	}
	if err := (*Size)(s).set(text); err != nil {
		return err
	}
	if *s > 0 && *s < 1000 {
		return errors.New(text + " is under 1kB, and is the size of the largest object to replicate; is its unit missing?")
	}
	return nil
}

// UnmarshalJSON takes a boolean besides a size.
func (s *ReplicateSize) UnmarshalJSON(raw []byte) error { return s.set(jsonText(raw)) }

// Duration is Caddy's duration, but never negative.
type Duration time.Duration

// nginxUnits are those that Caddy lacks, in days.
var (
	nginxUnits    = map[string]int{"y": 365, "Y": 365, "M": 30, "w": 7, "W": 7}
	nginxDuration = regexp.MustCompile(`^(\d{1,3})([yYMwW])$`)
)

func (d *Duration) set(text string) error {
	if match := nginxDuration.FindStringSubmatch(text); match != nil {
		count, _ := strconv.Atoi(match[1])
		return fmt.Errorf("%q has a unit that Caddy does not know; write %dd", text, count*nginxUnits[match[2]])
	}
	value, err := caddy.ParseDuration(text)
	if err != nil || value < 0 {
		return fmt.Errorf("%+q is not a duration like 0, 90s, 10m, 48h or 7d", text)
	}
	*d = Duration(value)
	return nil
}

// UnmarshalJSON takes a string, or nanoseconds as Caddy's durations do.
func (d *Duration) UnmarshalJSON(raw []byte) error {
	if n, err := strconv.ParseInt(string(raw), 10, 64); err == nil && n >= 0 {
		*d = Duration(n)
		return nil
	}
	return d.set(jsonText(raw))
}

func (d *Duration) or(fallback time.Duration) time.Duration {
	if d == nil {
		return fallback
	}
	return time.Duration(*d)
}

// DurationOrOff is a Duration for which zero, also written "off", turns a feature off.
type DurationOrOff Duration

func (d *DurationOrOff) set(text string) error {
	if isOff(text) {
		*d = 0
		return nil
	}
	if err := (*Duration)(d).set(text); err != nil {
		return fmt.Errorf("%w, or off", err)
	}
	return nil
}

// UnmarshalJSON takes "off" besides a duration.
func (d *DurationOrOff) UnmarshalJSON(raw []byte) error {
	if text := jsonText(raw); isOff(text) {
		return d.set(text)
	}
	return (*Duration)(d).UnmarshalJSON(raw)
}

func isOff(text string) bool { return strings.EqualFold(text, "off") }

// jsonText returns a JSON string's content, or any other value as it is written.
func jsonText(raw []byte) string {
	var text string
	if json.Unmarshal(raw, &text) != nil {
		return string(raw)
	}
	return text
}

// expand resolves {env.X} and {file.X}. Its errors never hold the result, which may be
// a secret.
func expand(text string) (string, error) {
	if strings.Contains(text, "${") || variableLike.MatchString(placeholder.ReplaceAllString(text, "-")) {
		// Taken as it stands, a mistyped placeholder would be a secret that anyone can guess.
		return "", errors.New("the value looks like a variable, but is not {env.NAME} or {file.PATH}")
	}
	var failure error
	replacer := caddy.NewReplacer()
	expanded := placeholder.ReplaceAllStringFunc(text, func(name string) string {
		value, _ := replacer.GetString(strings.Trim(name, "{}"))
		value = strings.TrimSpace(strings.TrimPrefix(value, "\uFEFF"))
		if value == "" {
			failure = fmt.Errorf("%s is empty, unset or unreadable", name)
		}
		return value
	})
	return expanded, failure
}

var (
	placeholder  = regexp.MustCompile(`\{(env|file|system)\.[^{}]+\}`)
	variableLike = regexp.MustCompile(`(?i)^(\$[a-z_]\w*(/.*)?|%\w+%|\{+\$?\w+([.:].*)?\}*|env\.\w+\}?)$|\{(env|file)\.`)
)

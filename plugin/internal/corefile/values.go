package corefile

import (
	"fmt"
	"math"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/net/idna"

	"github.com/geoedge/geoedge/plugin/internal/config"
)

const (
	kmPerMile = 1.609344
	// maxKm is far more than the way round the Earth, and keeps sums of distances exact.
	maxKm = 1_000_000
)

var (
	// invisible and dashes undo what comes with text that is pasted from a web page.
	invisible = strings.NewReplacer("\u200b", "", "\u200e", "", "\u200f", "", "\u2060", "", "\ufeff", "")
	dashes    = strings.NewReplacer("\u2212", "-", "\u2010", "-", "\u2011", "-", "\u2012", "-", "\u2013", "-")

	numberPattern  = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)$`)
	labelPattern   = regexp.MustCompile(`^[a-z0-9_]([a-z0-9_-]{0,61}[a-z0-9_])?$`)
	unitPattern    = regexp.MustCompile(`(?i)^(km|mi|[NSEW],?)$`)
	alpnPattern    = regexp.MustCompile(`^h[a-z0-9./-]{1,30}$`)
	addressPattern = regexp.MustCompile(`:|^[-+\d.,/]+$|^(\d+\.){3}[^.]*$`)
)

func appendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

func isOff(args []string) bool { return len(args) == 1 && strings.EqualFold(args[0], "off") }

// splitCommas lets commas separate the items of a list, as spaces do.
func splitCommas(args []string) []string {
	return strings.FieldsFunc(strings.Join(args, ","), func(r rune) bool { return r == ',' })
}

// parseNumber accepts plain decimals only: no exponent, infinity or separator.
func parseNumber(text string) (float64, bool) {
	text = dashes.Replace(text)
	number, err := strconv.ParseFloat(text, 64)
	return number, err == nil && numberPattern.MatchString(text)
}

func parseCount(text string, limit int) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > limit {
		return 0, fmt.Errorf("%q is not a whole number from 1 to %d", text, limit)
	}
	return n, nil
}

func parseDuration(text string) (time.Duration, error) {
	withUnit := strings.ToLower(text)
	if numberPattern.MatchString(text) {
		withUnit += "s"
	}
	d, err := time.ParseDuration(withUnit)
	if err != nil || d < 0 {
		return 0, fmt.Errorf("%q is not a duration, such as 30 (seconds), 500ms, 2m or 24h", text)
	}
	return d, nil
}

// joinUnits turns "500 km" into "500km", and "8.68° E" into "8.68°E".
func joinUnits(args []string) []string {
	var joined []string
	for _, arg := range args {
		if len(joined) > 0 && unitPattern.MatchString(arg) {
			joined[len(joined)-1] += arg
		} else {
			joined = append(joined, arg)
		}
	}
	return joined
}

// parseDistance returns kilometres.
func parseDistance(text string) (float64, error) {
	for unit, km := range map[string]float64{"km": 1, "mi": kmPerMile} {
		digits, hasUnit := strings.CutSuffix(strings.ToLower(text), unit)
		if n, ok := parseNumber(digits); ok && (hasUnit || n == 0) && math.Abs(n*km) <= maxKm {
			return n * km, nil
		}
	}
	return 0, fmt.Errorf("%q is not a distance of up to %dkm with its unit, such as 1500km or 62.5mi", text, maxKm)
}

// looksLikeAddress keeps a mistyped address from being taken for a host name.
func looksLikeAddress(text string) bool {
	return addressPattern.MatchString(text) && !strings.Contains(text, "://")
}

func parseAddress(text string) (netip.Addr, error) {
	bare := text
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		bare = text[1 : len(text)-1]
	}
	addr, err := netip.ParseAddr(bare)
	addr = addr.Unmap()
	if err != nil || addr.Zone() != "" || addr.IsUnspecified() || addr.IsMulticast() {
		return netip.Addr{}, fmt.Errorf("%q is not a server's IP address without port or length, such as 192.0.2.1 or 2001:db8::1", text)
	}
	return addr, nil
}

func isLabel(text string) bool { return labelPattern.MatchString(text) }

// parseHost returns a name in lower case with its final dot, and in Punycode if need be.
func parseHost(text string) (string, error) {
	name := dns.CanonicalName(text)
	if strings.ContainsFunc(text, func(r rune) bool { return r > '~' }) {
		if ascii, err := idna.Lookup.ToASCII(dashes.Replace(text)); err == nil {
			name = dns.CanonicalName(ascii)
		}
	}
	labels := strings.Split(strings.TrimSuffix(name, "."), ".")
	if len(name) > config.MaxNameLength || slices.ContainsFunc(labels, func(label string) bool { return !isLabel(label) }) {
		return "", fmt.Errorf("%q is not a host name, such as media.example.org", text)
	}
	return name, nil
}

// parseServerName is parseHost for a server. It refuses what is more likely a stray word, a name
// meant to be relative or a mistyped address.
func parseServerName(text string) (string, error) {
	name, err := parseHost(text)
	if err != nil {
		return "", err
	}
	labels := dns.SplitDomainName(name)
	switch {
	case strings.Trim(labels[len(labels)-1], "0123456789") == "":
		return "", fmt.Errorf("%q is neither an IP address nor a host name, which cannot end in a number", text)
	case len(labels) == 1 && name != "localhost." && !strings.HasSuffix(text, "."):
		return "", fmt.Errorf("%q is not a whole host name, such as %sexample.org; if it has only one label, write %[2]q", text, name)
	}
	return name, nil
}

package fleetfile

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize"

	"golang.org/x/net/idna"

	"github.com/geoedge/geoedge/internal/atlas"
)

const (
	label = `[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?`
	size  = `(\d{1,15}(?:\.\d+)?) ?([kmgt](?:i?b|i)?)`

	// maxHostLength leaves room for the names that are made below the fleet's.
	maxHostLength = 230
)

var (
	idPattern    = regexp.MustCompile(`^` + label + `$`)
	hostPattern  = regexp.MustCompile(`^(` + label + `\.)+[a-z][a-z0-9-]{0,61}[a-z0-9]$`)
	emailPattern = regexp.MustCompile(`^[\w.+=%'-]+@[\w.-]+\.[\w-]+$`)
	sshPattern   = regexp.MustCompile(`^(\w[\w.-]*@)?\w[\w.-]*$|^(\w[\w.-]*@)?[\da-fA-F]*:[\da-fA-F]*:[\da-fA-F:.]*$|` +
		`^ssh://(\w[\w.-]*@)?(\w[\w.-]*|\[[\da-fA-F:.]+\])(:\d{1,5})?$`)
	sizePattern    = regexp.MustCompile(`(?i)^` + size + `$`)
	trafficPattern = regexp.MustCompile(`(?i)^` + size + `(?: +(\d{1,2}))?( +stop)?$`)
	notAnObject    = regexp.MustCompile(`[?#*]|//|/\.\.(/|$)`)
)

// ParseHost returns a host name in lower case, without a final dot, and in Punycode if need be.
func ParseHost(text string) (string, error) {
	host, err := idna.Lookup.ToASCII(strings.TrimSuffix(text, "."))
	if err != nil || len(host) > maxHostLength || !hostPattern.MatchString(host) {
		return "", fmt.Errorf("%+q is not a whole host name without scheme or port, such as media.example.org", text)
	}
	return host, nil
}

func parseID(text string) (string, error) {
	id := strings.ToLower(text)
	if !idPattern.MatchString(id) || id == "to" {
		return "", fmt.Errorf(`%+q cannot be an ID; use up to 63 letters, digits and inner hyphens, other than the word "to"`, text)
	}
	return id, nil
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, fmt.Errorf("%+q is neither true nor false", text)
}

func parsePlace(text string) (*atlas.Position, error) {
	position, err := atlas.Find(text)
	return &position, err
}

func parseAddress(text string) (netip.Addr, error) {
	addr, err := netip.ParseAddr(strings.Trim(text, "[]"))
	if addr = addr.Unmap(); err != nil || addr.Zone() != "" || !addr.IsGlobalUnicast() && !addr.IsLoopback() {
		return addr, fmt.Errorf(`%+q is not a server's IP address without port or length; write a list such as [192.0.2.1, "2001:db8::1"]`, text)
	}
	return addr, nil
}

// isSyntax reports whether a Caddyfile would take a character as more than text, even within quotes.
func isSyntax(r rune) bool { return !unicode.IsPrint(r) || strings.ContainsRune("{}\"`\\", r) }

func parseURL(text, example string) (string, error) {
	if strings.Contains(text, "@") {
		return "", errors.New("the URL must not hold a user name or password; write an @ in its path as %40")
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" ||
		strings.ContainsFunc(text, isSyntax) || strings.ContainsAny(text, " ?#") {
		return "", fmt.Errorf("%+q is not a URL without spaces or a query, such as %s", text, example)
	}
	return text, nil
}

func parseOrigin(text string) (string, error) {
	return parseURL(text, "https://s3.example.net/my-bucket")
}

func parseProxy(text string) (string, error) {
	text, err := parseURL(strings.TrimSuffix(text, "/"), "https://origin.example.net")
	if strings.Count(text, "/") > len("//") {
		return "", fmt.Errorf("%+q has a path, but an application gets each path as it came; write only the scheme, host and port", text)
	}
	return strings.ToLower(text), err
}

func parsePathPattern(text string) (string, error) {
	if text[0] != '/' && text[0] != '*' || strings.ContainsFunc(text, isSyntax) || strings.ContainsAny(text, " ?#") {
		return "", fmt.Errorf(`%+q is not a path without spaces or a query; write a list such as ["/assets/*", "*.css"]`, text)
	}
	if strings.HasSuffix(text, "/") && text != "/" {
		return "", fmt.Errorf(`%+q would match none of the files in that folder; write "%[1]s*"`, text)
	}
	return text, nil
}

// parsePath reads the path of a file or folder on the operator's machine. It may hold any character.
func (f *Fleet) parsePath(text string) (string, error) {
	switch {
	case strings.HasPrefix(text, "~"):
		return "", fmt.Errorf("only a shell knows the ~ in %+q; write the whole path, or one from this file's folder", text)
	case filepath.IsAbs(text):
		return filepath.Clean(text), nil
	}
	return filepath.Join(f.dir, text), nil
}

func parseDestination(text string) (string, error) {
	if !sshPattern.MatchString(text) {
		return "", fmt.Errorf("%+q is not a destination such as admin@192.0.2.1, ssh://admin@192.0.2.1:2222 or a Host of ~/.ssh/config, where options belong", text)
	}
	return text, nil
}

func parseCA(text string) (string, error) { return parseURL(text, "https://ca.example.net/directory") }

func parseObjectPath(text string) (string, error) {
	path := "/" + strings.ReplaceAll(strings.TrimPrefix(text, "/"), " ", "%20")
	_, err := url.PathUnescape(path)
	if err != nil || strings.ContainsFunc(path, isSyntax) || notAnObject.MatchString(path) {
		return "", fmt.Errorf("%+q is not an object's path below the origin, written as in a URL, such as /health.txt", text)
	}
	return path, nil
}

func parseEmail(text string) (string, error) {
	if !emailPattern.MatchString(text) {
		return "", fmt.Errorf("%+q is not one address, such as admin@example.org", text)
	}
	return text, nil
}

func parseSize(text string) (string, error) {
	match := sizePattern.FindStringSubmatch(text)
	if match == nil || isZero(match[1]) {
		return "", fmt.Errorf("%+q is not a size with its unit, such as 30GB or 1.5TiB", text)
	}
	return match[1] + match[2], nil
}

func parseTrafficLimit(text string) (string, error) {
	if match := trafficPattern.FindStringSubmatch(text); match != nil && !isZero(match[1]) {
		if day, _ := strconv.Atoi(match[3]); match[3] == "" || day >= 1 && day <= 31 {
			return strings.Join(strings.Fields(match[1]+match[2]+" "+match[3]+strings.ToLower(match[4])), " "), nil
		}
	}
	return "", fmt.Errorf(`%+q is not a size with its unit, such as 2TB, or "2TB 15" for a month that starts on the 15th; either may end in "stop"`, text)
}

// parseCeiling refuses what an edge would.
func parseCeiling(text string) (string, error) {
	size, err := parseSize(text)
	if bytes, _ := humanize.ParseBytes(size); err == nil && bytes < 64<<10 {
		return "", fmt.Errorf("%+q is less than the 64KiB that one request counts as; give a size such as 10GB", text)
	}
	return size, err
}

func isZero(number string) bool { return strings.Trim(number, "0.") == "" }

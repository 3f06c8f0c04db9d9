package status

import (
	"errors"
	"net/netip"
	"regexp"
	"strings"

	"github.com/geoedge/geoedge/internal/atlas"
)

// wrappings find an address or subnet as other programs write it.
var wrappings = []*regexp.Regexp{
	regexp.MustCompile(`^(?:\w+://)?([\d.]+)(?::\d+)?(?:/\D.*|/)?$`),                          // 192.0.2.1:443, in a URL too
	regexp.MustCompile(`^(?:\w+://)?\[([[:xdigit:]:.]+)(?:%[^\]]*)?\](?::\d+)?(?:/\D.*|/)?$`), // [2001:db8::1]:443
	regexp.MustCompile(`^([[:xdigit:]:.]+)[%#@].*$`),                                          // a zone, or a port as BIND and Unbound log it
	regexp.MustCompile(`^([[:xdigit:]:.]+)\.\d+:?$`),                                          // a port as tcpdump prints it
	regexp.MustCompile(`^([[:xdigit:]:.]+/\d+)/\d+$`),                                         // a subnet and its scope, as dig prints them
}

// parseClient reads whatever someone typed or pasted: a subnet if it is valid, or else a place.
func parseClient(text string) (netip.Prefix, atlas.Place, error) {
	bare := strings.Trim(text, " \t\u00a0\u200b\ufeff\"'“”‘’(),;")
	bare = strings.TrimSuffix(bare, ".")
	addresses := []string{bare}
	for _, wrapping := range wrappings {
		if match := wrapping.FindStringSubmatch(bare); match != nil {
			addresses = append(addresses, match[1])
		}
	}
	for _, address := range addresses {
		if subnet, err := parseSubnet(address); err == nil {
			return subnet, atlas.Place{}, nil
		}
	}
	place, err := atlas.Lookup(bare)
	if _, named := errors.AsType[*atlas.UnsureError](err); named {
		err = badRequest{err}
	} else if err != nil {
		err = badRequestf("%q is not an address or subnet, such as 192.0.2.1 or 2001:db8::/56. As a place, %w", text, err)
	}
	return netip.Prefix{}, place, err
}

// failure is the reply to a request that has no answer.
type failure struct {
	Error   string   `json:"error"`
	Choices []choice `json:"choices,omitzero"`
}

// choice is a place that may have been meant.
type choice struct {
	Q     string `json:"q"`
	Label string `json:"label"`
}

func failureOf(err error) failure {
	unsure, ok := errors.AsType[*atlas.UnsureError](err)
	if !ok {
		return failure{Error: err.Error()}
	}
	f := failure{Error: unsure.Reason}
	for _, place := range unsure.Choices {
		f.Choices = append(f.Choices, choice{place.Query(), place.String()})
	}
	return f
}

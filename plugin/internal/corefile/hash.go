package corefile

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// hash sums the block's meaning, not its spelling. It leaves out what may rightly differ between name
// servers: paths, databases, resolvers and the status address.
func (p *blockParser) hash() string {
	b, steering, check := p.block, p.steering, p.check
	if u, err := url.Parse(check.URL); err == nil {
		u.Host = strings.ToLower(u.Host)
		check.URL = u.String()
	}
	var routes []string
	for _, route := range steering.Routes {
		routes = append(routes, fmt.Sprintln(route.Match, route.Edges))
	}
	slices.Sort(routes)
	digest := sha256.New()
	if steering.Policy != nil {
		fmt.Fprint(digest, steering.Policy.Text())
	}
	fmt.Fprintln(digest, b.Name, slices.Sorted(slices.Values(b.Names)))
	fmt.Fprintln(digest, steering.Edges, steering.Nearest, steering.Spread, steering.LongTTL, steering.ShortTTL)
	fmt.Fprintln(digest, b.Targets, check, b.ALPN, b.Whoami, routes, b.Measure != nil && b.Measure.Steer)
	for _, ns := range b.Nameservers {
		fmt.Fprintln(digest, ns.Host, ns.Addrs)
	}
	return hex.EncodeToString(digest.Sum(nil)[:6])
}

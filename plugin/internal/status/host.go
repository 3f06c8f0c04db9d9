package status

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// refuseForeignHosts keeps a web site from reading the page by DNS rebinding, which needs a name
// that the site's owner controls. A listener for other machines, which has a proxy with a login
// before it, takes any name unless some are given.
func refuseForeignHosts(address netip.Addr, blocks func() []Block, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var named []string
		for _, b := range blocks() {
			named = append(named, b.Hosts...)
		}
		host := strings.TrimSuffix(strings.ToLower((&url.URL{Host: r.Host}).Hostname()), ".")
		_, err := netip.ParseAddr(host)
		if err == nil || host == "localhost" || slices.Contains(named, host) || len(named) == 0 && !address.IsLoopback() {
			next.ServeHTTP(w, r)
			return
		}
		http.Error(w, fmt.Sprintf(`This page is not served as %.254q. Open it by its address or as localhost, `+
			`or add the name to the Corefile's line "status ADDRESS HOST...".`, host), http.StatusMisdirectedRequest)
	})
}

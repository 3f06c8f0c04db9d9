package peers

import (
	"crypto/hmac"
	"net"
	"net/http"
	"strings"

	"github.com/geoedge/geoedge/internal/report"
)

// OpensReport reports whether a request has the secret, or its pass for the address that it came to.
func (s *Secret) OpensReport(r *http.Request) bool {
	sent := r.Header.Get("Authorization")
	local, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	if s == nil || !ok {
		return s.Matches(sent)
	}
	pass := report.Pass(strings.TrimPrefix(s.header, bearer), local.AddrPort().Addr())
	return s.Matches(sent) || hmac.Equal([]byte(sent), []byte(pass))
}

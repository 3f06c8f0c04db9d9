package status

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
)

func TestOnlyTheOperatorsNamesOpenThePage(t *testing.T) {
	const served, refused = http.StatusNotFound, http.StatusMisdirectedRequest
	for _, c := range []struct {
		listener, named, host string
		want                  int
	}{
		{"127.0.0.1", "", "127.0.0.1:9000", served},
		{"127.0.0.1", "", "[::1]:8053", served},
		{"127.0.0.1", "", "192.0.2.1", served},
		{"127.0.0.1", "", "LocalHost.:8053", served},
		{"127.0.0.1", "", "evil.example", refused},
		{"::1", "", "localhost.evil.example:8053", refused},
		{"127.0.0.2", "", "127.0.0.1.evil.example", refused},
		{"127.0.0.1", "status.example.org", "Status.Example.org.:443", served},
		{"127.0.0.1", "status.example.org", "a.status.example.org", refused},
		{"192.0.2.53", "", "status.example.org", served},
		{"192.0.2.53", "status.example.org", "evil.example", refused},
	} {
		blocks := func() []Block { return []Block{{}, {Hosts: strings.Fields(c.named)}} }
		recorder, request := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/api/v1/status", nil)
		request.Host = c.host
		refuseForeignHosts(netip.MustParseAddr(c.listener), blocks, http.NotFoundHandler()).ServeHTTP(recorder, request)
		if recorder.Code != c.want {
			t.Errorf("%+v: got %d", c, recorder.Code)
		}
	}
}

package reports

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/geoedge/geoedge/internal/report"
	"github.com/geoedge/geoedge/plugin/internal/health"
	"github.com/geoedge/geoedge/plugin/internal/pool/logtest"
)

const secret = "a-secret-of-enough-length"

// sourceOf names the host of httptest's certificate, and returns the address to dial in its place.
func sourceOf(server *httptest.Server) (Source, netip.Addr) {
	addr := netip.MustParseAddrPort(server.Listener.Addr().String()).Addr()
	url := strings.Replace(server.URL, addr.String(), "probe:password@example.com", 1) + "/up?x=1"
	return Source{Check: health.Check{URL: url, Interval: time.Millisecond, Timeout: time.Minute, Fails: 2}, Secret: secret}, addr
}

func reply(code int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(code)
		fmt.Fprint(w, body)
	}
}

func TestWhyThereIsNoReport(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") }))
	defer elsewhere.Close()
	for _, c := range []struct {
		edge http.HandlerFunc
		want string
	}{
		{reply(404, ""), "it has none"},
		{reply(403, ""), "it refuses the secret"},
		{reply(502, "{}"), "status 502"},
		{reply(200, "<html>"), "it is malformed"},
		{reply(200, "null"), "it is malformed"},
		{reply(200, `{"days":7}`), "it is malformed"},
		{reply(200, `{"version":"1"`), "it is malformed"},
		{http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect).ServeHTTP, "status 307"},
		{func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			packer := gzip.NewWriter(w)
			defer packer.Close()
			fmt.Fprint(packer, "{}", strings.Repeat(" ", 4*report.MaxSize))
		}, "larger than the limit of 1024 KiB"},
		{func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, "{")
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		}, "did not arrive within 20ms"},
	} {
		server := httptest.NewServer(c.edge)
		client := newClient(sourceOf(server))
		if strings.Contains(c.want, "arrive") {
			client.timeout = 20 * time.Millisecond
		}
		if _, err := client.fetch(t.Context()); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
		server.Close()
	}
}

func TestTheSecretGoesOnlyToATrustedEdge(t *testing.T) {
	seen := make(chan string, 2)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		seen <- fmt.Sprint(r.TLS.ServerName, " ", r.RequestURI, " ", r.Header["Authorization"])
		fmt.Fprint(w, `{"version":"v2","of_a_later_release":[1]}`)
	}))
	defer server.Close()
	source, addr := sourceOf(server)
	if _, err := newClient(source, addr).fetch(t.Context()); err == nil || len(seen) > 0 {
		t.Fatalf("an unknown certificate gave %v and %d requests", err, len(seen))
	}
	source.Check.CA = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	fetched, err := newClient(source, addr).fetch(t.Context())
	if err != nil || fetched.Report.Version != "v2" || fetched.At.Before(fetched.Asked) {
		t.Fatalf("got %+v, %v", fetched, err)
	}
	if got, want := <-seen, "example.com "+report.Path+" ["+secret+"]"; got != want {
		t.Errorf("the edge saw %q, want %q", got, want)
	}
}

func TestAReportOutlastsOneFailure(t *testing.T) {
	// Results: + arrives, - fails. States: C is current, o is old, n is none.
	for results, want := range map[string]string{"+-+--+": "CCCCoC", "--+": "nnC"} {
		var status Status
		got := ""
		for _, r := range results {
			status = status.after(Fetched{Report: &report.Report{}}, map[rune]error{'-': io.EOF}[r], 2)
			switch {
			case status.Current() != nil:
				got += "C"
			case status.Report != nil:
				got += "o"
			case errors.Is(status.Err, io.EOF):
				got += "n"
			}
		}
		if got != want {
			t.Errorf("%s gives %s, want %s", results, got, want)
		}
	}
}

func TestListenersHearEachReportOnce(t *testing.T) {
	var fetches atomic.Int32
	listening := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		<-listening
		switch n := fetches.Add(1); {
		case n > 6:
			<-r.Context().Done()
		case n < 2 || n > 4:
			fmt.Fprintf(w, `{"version":"%d"}`, n)
		}
	}))
	defer server.Close()
	source, addr := sourceOf(server)
	log, heard := new(logtest.Log), make(chan string, 6)
	old, reloaded := Watch(source, "fra", addr, log), Watch(source, "fra", addr, log)
	defer reloaded.Release()
	old.Worker.Listen(func(Fetched) { t.Error("a listener that stopped was called") })()
	old.Release()
	defer reloaded.Worker.Listen(func(f Fetched) { heard <- f.Report.Version })()
	close(listening)
	if got := []string{<-heard, <-heard, <-heard}; !slices.Equal(got, []string{"1", "5", "6"}) {
		t.Errorf("heard %v", got)
	}
	if log.Count("gives no report") != 1 || log.Count("gives its report") != 1 {
		t.Errorf("the log is:\n%s", log)
	}
}

// FuzzRead checks that whatever is accepted is bounded, and can be given out again as JSON.
func FuzzRead(f *testing.F) {
	f.Add([]byte(`{"version":"v1","state":"ok","time":"2026-01-02T03:04:05Z","peers":[{"url":"https://192.0.2.1","up":true}],` +
		`"hours":[{"start":"2026-01-02T03:00:00Z","requests":5,"hits":4}],"hot":[{"path":"/a","requests":3}]}`))
	f.Add([]byte(`{"time":"0000-01-01T00:00:00+01:00","certificate_end":"9999-12-31T23:59:59-01:00","traffic":{"sent_bytes":-1}}`))
	f.Add([]byte(`{"days":[` + strings.Repeat("{},", 2*maxDays) + `{"start":"9999-12-31T23:59:59-01:00","hits":9223372036854775807}]}`))
	f.Add([]byte(`{"hot":[{"path":"` + strings.Repeat("é", 2*maxText) + `","requests":-4}` + strings.Repeat(",{}", maxHot) + `]}`))
	f.Add([]byte(`{"cursor":"1","connections":[{"age_ms":9223372036854775807,"rtt_us":-1,"tag":"9f2c41d07a"}]}`))
	f.Fuzz(func(t *testing.T, content []byte) {
		r, err := read(bytes.NewReader(content))
		if err != nil {
			return
		}
		connections, _ := takeConnections(r)
		for _, c := range connections {
			if c.Age < 0 || c.RTT < 0 {
				t.Fatalf("got %+v", c)
			}
		}
		if _, err := json.Marshal(r); err != nil {
			t.Fatal(err)
		}
		if len(r.Hours) > maxHours || len(r.Days) > maxDays || len(r.Hot) > maxHot || r.Traffic.SentBytes < 0 {
			t.Fatalf("got %+v", r)
		}
		for _, p := range slices.Concat(r.Hours, r.Days) {
			if p.Hits < 0 || p.Hits > p.Requests || p.Requests > maxCount {
				t.Fatalf("got %+v", p)
			}
		}
		for _, file := range r.Hot {
			if len([]rune(file.Path)) > maxText || file.Requests < 0 {
				t.Fatalf("got %+v", file)
			}
		}
	})
}

package notify

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/geoedge/geoedge/internal/diagnose"
	"github.com/geoedge/geoedge/plugin/internal/overview"
)

func finding(server, problem string) overview.Finding {
	return overview.Finding{Finding: diagnose.Finding{Server: server, Problem: problem, Remedy: "Run `fix`"}, Names: []string{"example.org"}}
}

func TestOneRequestSuitsSlackAndNtfy(t *testing.T) {
	got := make(chan [5]string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var body map[string]string
		if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
			t.Error(err)
		}
		got <- [5]string{r.Header.Get("X-Template"), r.Header.Get("X-Message"), r.Header.Get("X-Title"), body["message"], body["text"]}
	}))
	defer server.Close()
	m := message{begun: []overview.Finding{finding("sin", "sin says <!channel> & @all\r\n{{.x}}")}, sender: "ns1"}
	if err := hook(server.URL).post(t.Context(), m); err != nil {
		t.Fatal(err)
	}
	want := [5]string{
		"yes", "{{.message}}", "geoedge: 1 fault",
		"🔴 sin says <!channel> & @all {{.x}} (example.org)\nRun `fix`.\n\nSeen from ns1",
		"geoedge: 1 fault\n🔴 sin says &lt;!channel&gt; &amp; @\u200ball {{.x}} (example.org)\nRun `fix`.\n\nSeen from ns1",
	}
	if sent := <-got; sent != want {
		t.Errorf("got  %q\nwant %q", sent, want)
	}
}

func TestALongMessageIsCutAndCounted(t *testing.T) {
	m := message{lasted: 14 * time.Minute}
	for i := range 100 {
		m.ended = append(m.ended, finding(fmt.Sprint(i), strings.Repeat("日", 1000)))
	}
	if body := m.body(); len(body) > 2000 || !strings.Contains(body, "And 99 more") || m.title() != "geoedge: 100 faults ended after 14 minutes" {
		t.Errorf("got %q and %q", m.title(), body)
	}
}

func TestAFailureNeverQuotesTheURL(t *testing.T) {
	server := httptest.NewServer(http.RedirectHandler("/elsewhere", http.StatusFound))
	h := hook(server.URL + "/secret-topic")
	if err := h.post(t.Context(), message{}); err == nil || err.Error() != "status 302" {
		t.Errorf("a redirect gives %v", err)
	}
	server.Close()
	if err := h.post(t.Context(), message{}); err == nil || strings.Contains(err.Error(), "secret-topic") {
		t.Errorf("got %v", err)
	}
}

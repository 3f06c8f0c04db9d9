package cli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/geoedge/geoedge/caddymodule/internal/admin"
	"github.com/geoedge/geoedge/caddymodule/internal/peers"
)

// fakeAPI gives each URL the result that its folder names, and refuses a request with one in /refused/.
type fakeAPI struct {
	mu    sync.Mutex
	sizes []int // of the requests
}

func (a *fakeAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var list admin.URLList
	var report admin.URLReport
	if err := json.NewDecoder(r.Body).Decode(&list); err != nil || slices.Contains(list.URLs, "/refused/a") {
		http.Error(w, `{"error":"not now"}`, http.StatusBadRequest)
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.sizes = append(a.sizes, len(list.URLs))
	for _, url := range list.URLs {
		result := admin.URLResult{URL: url, Result: path.Dir(url)[1:], Confirmed: []peers.Address{"b", "c"}}
		switch result.Result {
		case admin.Queued:
			result.Confirmed, result.Queued = result.Confirmed[:1], result.Confirmed[1:]
		case admin.Failed:
			result.Confirmed, result.Error = nil, "no\x1b[2J\u202e"
		}
		report.Results = append(report.Results, result)
	}
	_ = json.NewEncoder(w).Encode(report) // the client would tell
}

func newCommander(t *testing.T, input string) (*commander, *fakeAPI, *strings.Builder) {
	t.Helper()
	api, out := new(fakeAPI), new(strings.Builder)
	server := httptest.NewServer(api)
	t.Cleanup(server.Close)
	return &commander{address: server.Listener.Addr().String(), in: strings.NewReader(input), out: out, notes: new(strings.Builder)}, api, out
}

func TestTheWorstResultIsTheExitCode(t *testing.T) {
	for _, c := range []struct {
		urls, printed string
		code          int
	}{
		{"/purged/a /purged/b", "2 purged from every edge in peers\nconfirmed by this edge, b, c\n", exitDone},
		{"/purged/a /queued/b", "1 purged from every edge in peers\n1 purged here, and queued for c\nconfirmed by this edge, b\n", exitQueued},
		{"/failed/a /queued/b", "/failed/a: no\\x1b[2J\\u202e\n1 purged here, and queued for c\n1 failed\nconfirmed by this edge, b\n", exitURLFailed},
	} {
		command, _, out := newCommander(t, "")
		code, err := command.purge(strings.Fields(c.urls))
		if err != nil || code != c.code || out.String() != c.printed {
			t.Errorf("%s: got %d, %v and %q; want %d and %q", c.urls, code, err, out, c.code, c.printed)
		}
	}
}

func TestALongListGoesInParts(t *testing.T) {
	list := strings.Repeat("/purged/a\n", admin.MaxURLs+1)
	command, api, _ := newCommander(t, list)
	code, err := command.purge([]string{"-", "/purged/b"})
	if err != nil || code != exitDone || !slices.Equal(api.sizes, []int{admin.MaxURLs, 2}) || !strings.HasSuffix(fmt.Sprint(command.notes), "1002 of 1002 URLs\n") {
		t.Errorf("got %d and %v after requests of %v, and the notes %q", code, err, api.sizes, command.notes)
	}

	command, _, out := newCommander(t, list+"/refused/a")
	code, err = command.purge([]string{"-"})
	if code != exitError || fmt.Sprint(err) != "stopped after 1000 of 1002 URLs: not now" || !strings.HasPrefix(out.String(), "1000 purged") {
		t.Errorf("when the second part is refused, got %d, %v and %q", code, err, out)
	}
}

func TestBadInputSendsNothing(t *testing.T) {
	for _, c := range []struct{ input, arg, want string }{
		{"/purged/a\na.png\n", "-", "line 2"}, {"# none\n", "-", "no URLs"}, {"", "urls.txt", "- < FILE"},
	} {
		command, api, _ := newCommander(t, c.input)
		code, err := command.purge([]string{c.arg})
		if code != exitError || !strings.Contains(fmt.Sprint(err), c.want) || len(api.sizes) > 0 {
			t.Errorf("%+v: got %d and %v after %d requests", c, code, err, len(api.sizes))
		}
	}
}

func TestJSONKeepsItsMeaningAndActsOnNoTerminal(t *testing.T) {
	command, _, out := newCommander(t, "")
	command.json = true
	_, err := command.purge([]string{"/failed/a"})
	var report admin.URLReport
	if err == nil {
		err = json.Unmarshal([]byte(out.String()), &report)
	}
	if err != nil || report.Results[0].Error != "no\x1b[2J\u202e" || strings.ContainsAny(out.String(), "\x1b\u202e") {
		t.Errorf("got %q, %v", out, err)
	}
}

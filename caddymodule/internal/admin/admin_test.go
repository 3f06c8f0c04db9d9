package admin

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/instance"
	"github.com/geoedge/geoedge/caddymodule/internal/instance/instancetest"
	"github.com/geoedge/geoedge/caddymodule/internal/peers"
)

// only leads every path to one handler.
type only struct{ *instance.Instance }

func (o only) Key(path string) (*instance.Instance, httpcache.Key, error) {
	key, err := o.Cache.Key(&url.URL{Path: path})
	return o.Instance, key, err
}

func (o only) Targets(path string) ([]instance.Target, error) {
	_, key, err := o.Key(path)
	return []instance.Target{{Instance: o.Instance, Target: peers.Target{Path: key.Path}}}, err
}

func start(t *testing.T) API {
	t.Helper()
	group, handlers := instancetest.Start(t, instancetest.Config(t, t.TempDir(), "media"))
	t.Cleanup(func() {
		if err := group.Close(); err != nil {
			t.Error(err)
		}
	})
	return API{Group: group, Locator: only{handlers[0]}}
}

func post(body string) *http.Request {
	return httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body))
}

func wantResults(t *testing.T, report URLReport, err error, want string) {
	t.Helper()
	var got []string
	for _, result := range report.Results {
		got = append(got, strings.TrimSpace(result.URL+" "+result.Result+" "+result.Error))
	}
	if text := strings.Join(got, "; "); err != nil || text != want {
		t.Errorf("got %q, %v; want %q", text, err, want)
	}
}

func inspect(t *testing.T, api API, path string) InspectReport {
	t.Helper()
	report, err := api.inspect(httptest.NewRequest(http.MethodGet, "/?url="+path, nil))
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func TestAURLThatFailsHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := start(t)
		report, err := api.warm(post(`{"urls": ["/a", "/", "/missing", "/b"]}`))
		wantResults(t, report, err, "/a warmed; / failed the root is not an object; /missing failed this edge: no such object; /b warmed")
		report, err = api.purge(post(`{"urls": ["/", "/a"]}`))
		wantResults(t, report, err, "/ failed the root is not an object; /a purged")

		purged, kept, missing := inspect(t, api, "/a"), inspect(t, api, "/b"), inspect(t, api, "/missing")
		if len(purged.Copies) != 0 || purged.Missing || !missing.Missing || len(kept.Copies) != 1 || kept.Copies[0].StoredBytes != int64(len("/media/b")) {
			t.Errorf("got %+v, %+v and %+v", purged, kept, missing)
		}
		stats, _ := api.stats(nil)
		if len(stats.Caches) != 1 || stats.Caches[0].Objects != 1 || stats.Caches[0].Purges.Purged != 1 || stats.Caches[0].Health != "ok" {
			t.Errorf("got %+v", stats)
		}
	})
}

func TestABadBodyIsTheCallersMistake(t *testing.T) {
	for body, want := range map[string]string{
		`["/a"]`: "must be like", `{"url": "/a"}`: `unknown field "url"`, `{"urls": []}`: "has 0 entries",
		`{"urls": [` + strings.Repeat(`"/a",`, MaxURLs) + `"/a"]}`: "has 1001 entries",
	} {
		_, err := readURLs(post(body))
		if _, bad := errors.AsType[BadRequestError](err); !bad || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %q", body, err, want)
		}
	}
}

func TestTheWorstOutcomeOfAPurgeIsItsResult(t *testing.T) {
	waiting := peers.Receipt{Queued: []peers.Address{"https://192.0.2.1"}}
	for want, purged := range map[string]instance.Purged{
		Purged: {Receipt: peers.Receipt{Confirmed: waiting.Queued}},
		Queued: {Receipt: waiting},
		Failed: {Receipt: waiting, Err: errors.New("the disk is full")},
	} {
		var got URLResult
		got.describe(purged)
		if got.Result != want || len(got.Queued)+len(got.Confirmed) != 1 || strings.Contains(got.Error, "the disk is full") != (want == Failed) {
			t.Errorf("got %+v, want %s", got, want)
		}
	}
}

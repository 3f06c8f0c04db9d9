// Package instancetest runs handlers without a web server or a network, for tests.
package instancetest

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/geoedge/geoedge/caddymodule/internal/cache"
	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/instance"
	"github.com/geoedge/geoedge/caddymodule/internal/origin"
	"github.com/geoedge/geoedge/caddymodule/internal/peers"
	"github.com/geoedge/geoedge/caddymodule/internal/store"
)

// Secret is every Config's purge secret.
const Secret = "correct-horse-battery-staple"

// bucket has an object at every path that does not end in "missing". Its body is its path.
type bucket struct{}

func (bucket) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	w.Header().Set("Etag", `"1"`)
	if strings.HasSuffix(r.URL.Path, "missing") {
		w.WriteHeader(http.StatusNotFound)
	} else {
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(r.URL.Path))
	}
	return w.Result(), nil
}

// Config describes a handler with a folder and a namespace.
func Config(t *testing.T, dir, namespace string) instance.Config {
	t.Helper()
	first, originErr := origin.Parse("http://bucket.test/" + namespace)
	secret, secretErr := peers.NewSecret(Secret)
	if err := errors.Join(originErr, secretErr); err != nil {
		t.Fatal(err)
	}
	log := zap.NewNop()
	return instance.Config{
		Dir: dir, Namespace: namespace, Log: log, Limits: store.Limits{MaxSize: 1 << 30, Inactive: time.Hour},
		Peers: peers.Config{Secret: secret, Log: log},
		Cache: cache.Config{
			Origins: origin.Client{Origins: []origin.Origin{first}, Transport: bucket{}, HeaderTimeout: time.Minute, StallTimeout: time.Minute},
			Rules:   httpcache.Rules{Lifetimes: httpcache.Lifetimes{Default: time.Hour, Max: time.Hour}, MissingTTL: time.Hour},
			Log:     log, Context: context.Background(),
		},
		Hooks: instance.Hooks{
			SkipLog:     func(context.Context) {},
			OriginalURL: func(context.Context) *url.URL { return nil },
			Exiting:     func() bool { return false },
			Reached:     func(*url.URL) []instance.Target { return nil },
		},
	}
}

// Start runs handlers as one site. The caller must Close the group.
func Start(t *testing.T, configs ...instance.Config) (*instance.Group, []*instance.Instance) {
	t.Helper()
	group := instance.NewGroup(zap.NewNop())
	var instances []*instance.Instance
	for _, config := range configs {
		in, err := group.Add(config)
		if err != nil {
			t.Fatal(err)
		}
		instances = append(instances, in)
	}
	if err := group.Start(nil); err != nil {
		t.Fatal(err)
	}
	return group, instances
}

// Ask returns the answer to a request, with an error's code as its status.
func Ask(in *instance.Instance, method, target, authorization string) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequest(method, target, nil)
	if authorization != "" {
		r.Header.Set("Authorization", authorization)
	}
	if failure, ok := errors.AsType[*cache.Error](in.Serve(w, r)); ok {
		w.WriteHeader(failure.Code)
	}
	return w
}

// Status returns the cache status of a GET.
func Status(in *instance.Instance, path string) string {
	return Ask(in, http.MethodGet, path, "").Header().Get("X-Cache-Status")
}

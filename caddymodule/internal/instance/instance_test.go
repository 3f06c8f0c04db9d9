package instance_test

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"go.uber.org/zap"

	"github.com/geoedge/geoedge/caddymodule/internal/instance"
	"github.com/geoedge/geoedge/caddymodule/internal/instance/instancetest"
	"github.com/geoedge/geoedge/caddymodule/internal/peers"
	"github.com/geoedge/geoedge/caddymodule/internal/presign"
	"github.com/geoedge/geoedge/caddymodule/internal/store"
)

const (
	secret = instancetest.Secret
	health = "/_media_cache/health"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, configs ...instance.Config) []*instance.Instance {
	t.Helper()
	group, instances := instancetest.Start(t, configs...)
	t.Cleanup(func() { must(t, group.Close()) })
	return instances
}

// warm returns once the objects are stored.
func warm(in *instance.Instance, paths ...string) {
	for _, path := range paths {
		instancetest.Status(in, path)
	}
	synctest.Wait()
}

func TestWhatARequestIsTakenFor(t *testing.T) {
	open, private := instancetest.Config(t, t.TempDir(), "open"), instancetest.Config(t, t.TempDir(), "private")
	private.Presigned = presign.Keys{"id": "key"}
	handlers := start(t, open, private)
	for _, c := range []struct {
		method, path, authorization string
		open, private               int
		body                        string // from the open one
		essential                   bool
	}{
		{"GET", "/a", "", 200, 403, "/open/a", false},
		{"GET", "/a", "wrong", 200, 403, "/open/a", false},
		{"GET", "/a", secret, 200, 200, "purged\n", true},
		{"PURGE", "/a", "Bearer " + secret, 200, 200, "purged\n", true},
		{"PURGE", "/a", "wrong", 403, 403, "", false},
		{"PURGE", "/", secret, 400, 400, "", true},
		{"OPTIONS", "/a", "", 204, 204, "", false},
		{"GET", health, "", 200, 200, "ok\n", true},
		{"GET", "/_media_cache/other", secret, 404, 404, "", false},
	} {
		got, gotPrivate := instancetest.Ask(handlers[0], c.method, c.path, c.authorization), instancetest.Ask(handlers[1], c.method, c.path, c.authorization)
		r := httptest.NewRequest(c.method, c.path, nil)
		r.Header.Set("Authorization", c.authorization)
		if essential := handlers[0].Essential(r); got.Code != c.open || got.Body.String() != c.body || gotPrivate.Code != c.private || essential != c.essential {
			t.Errorf("got %d %q, %d from the private one, and essential is %v; want %+v", got.Code, got.Body, gotPrivate.Code, essential, c)
		}
	}
}

func TestOnlyPurgeNamesAPrefix(t *testing.T) {
	for request, want := range map[string][]string{
		"PURGE /a/*": {"/a/1", "/a/*"}, "PURGE /a/%2A": {"/a/*"}, "GET /a/*": {"/a/*"}, "PURGE /a/1?v=2": {"/a/1"},
	} {
		synctest.Test(t, func(t *testing.T) {
			in := start(t, instancetest.Config(t, t.TempDir(), "media"))[0]
			paths := []string{"/a/1", "/a/*", "/b"}
			warm(in, paths...)
			method, target, _ := strings.Cut(request, " ")
			instancetest.Ask(in, method, target, secret)
			if gone := slices.DeleteFunc(paths, func(path string) bool { return instancetest.Status(in, path) == "HIT" }); !slices.Equal(gone, want) {
				t.Errorf("%s removed %v, want %v", request, gone, want)
			}
		})
	}
}

func TestAPurgeReachesOnlyTheCachesThatItsSecretOpens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		first, same, other := instancetest.Config(t, dir, "first"), instancetest.Config(t, dir, "same"), instancetest.Config(t, dir, "other")
		other.Peers.Secret = nil
		var handlers []*instance.Instance
		first.Hooks.Reached = func(*url.URL) (targets []instance.Target) {
			for _, in := range handlers {
				targets = append(targets, instance.Target{Instance: in, Target: peers.Target{Path: "/rewritten"}})
			}
			return targets
		}
		handlers = start(t, first, same, other)
		for _, in := range handlers {
			warm(in, "/rewritten")
		}
		instancetest.Ask(handlers[0], "PURGE", "/a", secret)
		for i, want := range []string{"MISS", "MISS", "HIT"} {
			if got := instancetest.Status(handlers[i], "/rewritten"); got != want {
				t.Errorf("%s gives a %s, want a %s", handlers[i].Config.Namespace, got, want)
			}
		}
	})
}

func TestHandlersThatShareSomethingMustAgree(t *testing.T) {
	for want, change := range map[string]func(*instance.Config){
		"share the folder":    func(c *instance.Config) { c.Limits.MaxSize++ },
		"share the namespace": func(c *instance.Config) { c.OriginSettings = "other" },
		"":                    func(c *instance.Config) { c.OriginSettings, c.Namespace = "other", "other" },
	} {
		group, config := instance.NewGroup(zap.NewNop()), instancetest.Config(t, "/cache", "media")
		_, err := group.Add(config)
		must(t, err)
		change(&config)
		if _, err := group.Add(config); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAFolderLastsAsLongAsAConfigurationUsesIt(t *testing.T) {
	dir, link := t.TempDir(), filepath.Join(t.TempDir(), "link")
	must(t, os.Symlink(dir, link))
	old, handlers := instancetest.Start(t, instancetest.Config(t, dir, "media"))
	smaller := instancetest.Config(t, link, "media")
	smaller.Limits.MaxSize = 1 << 20
	maxSize := func() int64 { return handlers[0].Cache.Stats().Store.MaxBytes }

	failed, reloaded := instancetest.Start(t, smaller)
	if !reloaded[0].SharesObjects(handlers[0]) || maxSize() != 1<<20 {
		t.Errorf("a reload has objects of its own, or max_size is %d", maxSize())
	}
	must(t, failed.Close())
	if maxSize() != 1<<30 || instancetest.Ask(handlers[0], "PURGE", "/a", secret).Code != http.StatusOK {
		t.Errorf("after a reload that failed, max_size is %d, or purges fail", maxSize())
	}
	must(t, old.Close())
	unlocked, err := store.Open(dir, smaller.Limits, zap.NewNop())
	must(t, err)
	must(t, unlocked.Close())
}

func TestAConfigurationThatFailedToStartAnswers503(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(file, nil, 0o600))
	group := instance.NewGroup(zap.NewNop())
	in, err := group.Add(instancetest.Config(t, file, "media"))
	must(t, err)
	err = group.Start(nil)
	if code := instancetest.Ask(in, "GET", "/a", "").Code; err == nil || code != http.StatusServiceUnavailable {
		t.Errorf("the start gave %v, and a request %d", err, code)
	}
	must(t, group.Close())
}

func TestDrainingFailsHealthAndServesOn(t *testing.T) {
	dir := t.TempDir()
	must(t, peers.MarkDraining(dir, true)) // as before a restart
	group, handlers := instancetest.Start(t, instancetest.Config(t, dir, "media"))
	defer func() { must(t, group.Close()) }()
	for _, want := range []string{"draining\n", "ok\n"} {
		got, object := instancetest.Ask(handlers[0], "GET", health, ""), instancetest.Ask(handlers[0], "GET", "/a", "")
		if got.Body.String() != want || (got.Code == http.StatusOK) == peers.MarkedDraining(dir) || object.Code != http.StatusOK {
			t.Errorf("health is %d %q, want %q; an object gets %d", got.Code, got.Body, want, object.Code)
		}
		must(t, group.SetDraining(false))
	}
}

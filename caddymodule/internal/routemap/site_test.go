package routemap

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/instance"
)

// probe is the directive `cache NAME [site]`. It stands in for media_cache, and answers with its name and the key.
type probe struct {
	Name string
	Site bool

	mode httpcache.Mode
}

// loading is the map that probes join.
var loading *Map

func init() {
	caddy.RegisterModule(probe{})
	httpcaddyfile.RegisterHandlerDirective("cache", func(h httpcaddyfile.Helper) (caddyhttp.MiddlewareHandler, error) {
		args := h.RemainingArgs()
		return &probe{Name: args[1], Site: len(args) > 2}, nil
	})
	httpcaddyfile.RegisterDirectiveOrder("cache", httpcaddyfile.After, "respond")
}

func (probe) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.handlers.probe", New: func() caddy.Module { return new(probe) }}
}

func (p *probe) Provision(ctx caddy.Context) error {
	in := &instance.Instance{Config: instance.Config{Namespace: p.Name}}
	p.mode = httpcache.Bucket
	if p.Site {
		p.mode = httpcache.Site
	}
	in.Config.Cache.Mode = p.mode
	loading.Add(ctx, p, in)
	return nil
}

func (p *probe) ServeHTTP(w http.ResponseWriter, r *http.Request, _ caddyhttp.Handler) error {
	if key, err := p.mode.Key(r.URL, nil); err == nil {
		w.Header().Set("Key", p.Name+":"+key.Path)
	}
	return nil
}

const base = "http://media.example.org"

// load provisions a Caddyfile's sites, and opens no port.
func load(t *testing.T, sites string) *Map {
	t.Helper()
	t.Setenv("XDG_DATA_HOME", t.TempDir())
	const global = "{\nadmin off\nauto_https off\nlog {\noutput discard\n}\n}\n"
	text, _, err := caddyconfig.GetAdapter("caddyfile").Adapt([]byte(global+sites), nil)
	if err != nil {
		t.Fatal(err)
	}
	config := new(caddy.Config)
	if err := json.Unmarshal(text, config); err != nil {
		t.Fatal(err)
	}
	loading = new(Map)
	if _, err := caddy.ProvisionContext(config); err != nil {
		t.Fatal(err)
	}
	loading.FindSites()
	return loading
}

func loadSite(t *testing.T, body string) *Map {
	t.Helper()
	return load(t, base+" {\n"+strings.ReplaceAll(body, ";", "\n")+"\n}")
}

// served returns "NAME:KEY" as Caddy itself routes a request, or "" if it reaches no object.
func (m *Map) served(target string, header http.Header) string {
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, target, nil)
	r.Host, r.Header = strings.TrimPrefix(base, "http://"), header.Clone()
	m.servers[0].ServeHTTP(w, r)
	return w.Header().Get("Key")
}

// purged returns a URL's targets, each as "NAME:KEY" or "NAME:PREFIX*".
func purged(t *testing.T, m *Map, url string) (texts []string) {
	t.Helper()
	targets, err := m.Targets(url)
	if err != nil {
		t.Fatalf("%s: %v", url, err)
	}
	for _, target := range targets {
		text := target.Instance.Config.Namespace + ":" + target.Path
		if target.Prefix {
			text += "*"
		}
		texts = append(texts, text)
	}
	slices.Sort(texts)
	return texts
}

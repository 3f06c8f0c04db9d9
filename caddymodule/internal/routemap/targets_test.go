package routemap

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
)

// In these sites, a semicolon ends a line.
var layouts = []struct{ site, purge, want string }{
	{"cache a", "/a/1.png?v=2", "a:/a/1.png"},
	{"cache a", "/a%2A/*", "a:/a*/*"},
	{"rewrite * {path}.webp;cache a", "/a/1.png", "a:/a/1.png.webp"},
	{"rewrite * /v2{uri};cache a", "/a/*", "a:/v2/a/*"},
	{"rewrite * {dir}thumb/{file};cache a", "/a/1.png", "a:/a/thumb/1.png"},
	{"rewrite * {dir}thumb/{file};cache a", "/a/*", "a:/a/*"},
	{"rewrite * /by/{path.2}/{path.0};cache a", "/a/*", "a:/by/*"},
	{"rewrite * /resize?src={path};cache a", "/a/*", "a:/resize"},
	{"rewrite /a/big/1.png /n.png;cache a", "/a/*", "a:/a/* a:/n.png"},
	{"rewrite /a/big/1.png /n.png;cache a", "/files/*", "a:/files/*"},
	{"@png path *.png;rewrite @png /img{path};cache a", "/a/*", "a:/a/* a:/img/a/*"},
	{"uri strip_prefix /a/big;cache a", "/a/*", "a:/*"},
	{"uri strip_prefix /a/big;cache a", "/a/big/x*", "a:/x*"},
	{"uri strip_prefix /a/big;cache a", "/files/*", "a:/files/*"},
	{"uri strip_suffix .png;cache a", "/a/1.p*", "a:/a/1 a:/a/1.p*"},
	{"uri replace /a/big/ /big/;cache a", "/a/*", "a:/a/* a:/big/*"},

	// Nothing is inferred through an expression.
	{`@n path_regexp ^/a/(\d+)\.png$;rewrite @n /n/{re.1};cache a`, "/a/1.png", "a:/n/1"},
	{`@n path_regexp ^/a/(\d+)\.png$;rewrite @n /n/{re.1};cache a`, "/a/*", "a:/a/* a:/n/*"},
	{`uri path_regexp ^/a/(\d+) /m/$1;cache a`, "/a/1.png", "a:/m/1.png"},
	{`uri path_regexp ^/a/(\d+) /m/$1;cache a`, "/a/*", "a:/*"},

	// What viewers differ in.
	{"@webp header Accept *webp*;rewrite @webp {path}.webp;cache a", "/a/1.png", "a:/a/1.png a:/a/1.png.webp"},
	{"@old not header Accept *webp*;rewrite @old /old{path};cache a", "/a/1.png", "a:/a/1.png a:/old/a/1.png"},
	{"rewrite * {path}/w{query.w};cache a", "/a/1.png", "a:/a/1.png/w*"},
	{"rewrite * /{header.X-1}{path};cache a", "/a/1.png", "a:/*"},
	{"@f header_regexp Accept image/(\\w+);rewrite @f {path}.{re.1};cache a", "/a/1.png", "a:/a/1.png a:/a/1.png.*"},
	{"@webp header Accept *webp*;vars @webp end .webp;rewrite * {path}{vars.end};cache a", "/a/1.png", "a:/a/1.png a:/a/1.png.webp"},
	{"vars width {query.w};rewrite * {path}/{vars.width};cache a", "/a/1.png", "a:/a/1.png/*"},
	{"map {header.Accept} {kind} {;~webp webp;default png;};rewrite * /{kind}{path};cache a", "/a/1.png", "a:/png/a/1.png a:/webp/a/1.png"},
	{"map {query.w} {size} {;~(\\d+) w$1;};rewrite * {path}{size};cache a", "/a/1.png", "a:/a/1.png a:/a/1.pngw*"},
	{"map {host} {folder} {;default first;};rewrite * /{folder}{uri};cache a", "/a/*", "a:/first/a/*"},
	{"uri replace big {query.w};cache a", "/a/big/1.png", "a:/*"},

	// A site tells an encoded slash from a slash, and a bucket does not.
	{"cache a", "/a/big%2F1.png", "a:/a/big/1.png"},
	{"cache a site", "/a/big%2f1.png", "a:/a/big%2F1.png"},
	{"cache a site", "/é%2Fb*", "a:/é%2Fb*"},
	{"cache a site", "/%40ana//x", "a:/@ana/x"},
	{"uri strip_prefix /a;cache a site", "/a/big%2F*", "a:/big%2F*"},

	// Several handlers.
	{"handle_path /files/* {;cache b;};cache a", "/files/x*", "b:/x*"},
	{"handle_path /files/* {;cache b;};cache a", "/f*", "a:/f* b:/*"},
	{"handle_path /files/* {;cache b;};cache a", "/a/*", "a:/a/*"},
	{"@some path /a/[a-c]ig/*;cache @some b;cache a", "/a/*", "a:/a/* b:/a/*"},
	{"@some path_regexp big;cache @some b;cache a", "/a/*", "a:/a/* b:/a/*"},
	{"@some expression `{path}.endsWith('.png')`;cache @some b;cache a", "/a/*", "a:/a/* b:/a/*"},
	{"@some query w=80;cache @some b;cache a", "/a/1.png", "a:/a/1.png b:/a/1.png"},
	{"@some query w=80;handle @some {;vars x y;};handle {;rewrite * /r{path};};cache a", "/a/1.png", "a:/a/1.png a:/r/a/1.png"},
}

func TestTargetsAreNoWiderThanNeeded(t *testing.T) {
	for _, c := range layouts {
		if got := strings.Join(purged(t, loadSite(t, c.site), base+c.purge), " "); got != c.want {
			t.Errorf("%s: a purge of %s removes %s, want %s", c.site, c.purge, got, c.want)
		}
	}
}

// Caddy's own routing says what each viewer gets.
func TestTargetsCoverWhatAnyViewerGets(t *testing.T) {
	sites := map[string]bool{}
	for _, c := range layouts {
		sites[c.site] = true
	}
	for _, site := range slices.Sorted(maps.Keys(sites)) {
		m := loadSite(t, site)
		for _, path := range []string{"/a/1.png", "/a/big/1.png", "/A/Big/x/y/2.PNG", "/files/a/b.gif", "/a//big/1.png", "/a/big%2F1.png"} {
			for _, header := range []http.Header{{}, {"Accept": {"image/webp"}, "X-1": {"y"}}} {
				wantCovered(t, m, site, path, m.served(path, header))
				wantCovered(t, m, site, path, m.served(path+"?w=80", header))
			}
		}
	}
}

// wantCovered checks the purges of a path and of each of its prefixes.
func wantCovered(t *testing.T, m *Map, site, path, key string) {
	t.Helper()
	if key == "" {
		return
	}
	purges := []string{path}
	for end := range len(path) {
		if !strings.Contains(path[max(0, end-1):end+1], "%") { // no escape is cut in two
			purges = append(purges, path[:end+1]+"*")
		}
	}
	for _, purge := range purges {
		targets := purged(t, m, base+purge)
		if !slices.ContainsFunc(targets, func(target string) bool {
			prefix, open := strings.CutSuffix(target, "*")
			return target == key || open && strings.HasPrefix(key, prefix)
		}) {
			t.Errorf("%s: %s is served from %s, but a purge of %s removes %s", site, path, key, purge, targets)
		}
	}
}

func TestRewritesThatCombineFreely(t *testing.T) {
	site := func(rewrites int) (text string) {
		for i := range rewrites {
			text += fmt.Sprintf("@h%d header X-%[1]d y;route @h%[1]d {;rewrite * {path}.%[1]x;};", i)
		}
		return text + "cache a"
	}
	if got := purged(t, loadSite(t, site(8)), base+"/a"); len(got) != 256 || !slices.Contains(got, "a:/a.0.1.2.3.4.5.6.7") {
		t.Errorf("8 rewrites gave %d targets: %.10s", len(got), got)
	}
	if got := purged(t, loadSite(t, site(40)), base+"/a"); !slices.Equal(got, []string{"a:/*"}) {
		t.Errorf("40 rewrites gave %.10s, want everything", got)
	}
}

func TestABarePathIsAKeyAndAURL(t *testing.T) {
	got := purged(t, loadSite(t, "rewrite * /v2{path};cache a"), "/a.png")
	if want := []string{"a:/a.png", "a:/v2/a.png"}; !slices.Equal(got, want) {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestHostAndPortChooseTheSite(t *testing.T) {
	m := load(t, "http://a.example.org {\ncache a\n}\nhttp://a.example.org:8080 {\ncache port\n}\nhttp://*.example.net {\ncache any\n}")
	for url, want := range map[string]string{
		"http://a.example.org/x": "a:/x", "http://a.example.org:8080/x": "port:/x", "https://b.example.net/x": "any:/x",
	} {
		if got := purged(t, m, url); !slices.Equal(got, []string{want}) {
			t.Errorf("%s: got %s, want %s", url, got, want)
		}
	}
}

func TestPurgesThatNameNoObjectAreRefused(t *testing.T) {
	m := loadSite(t, "cache a")
	for url, want := range map[string]string{
		base + "/dir/*.gif": "only a final *", base + "/": "the root", base + "/a/../b": "double-dot",
		"http://other.example.org/a": "no site with media_cache has the host other.example.org", "a.png": "is not a URL",
	} {
		if got, err := m.Targets(url); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, %v; want an error with %q", url, got, err, want)
		}
	}
}

package origin

import (
	"net/url"
	"strings"
	"testing"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
)

func FuzzRelocate(f *testing.F) {
	for _, seed := range []string{"/blog//other.example", `/blog/\other.example`, "https://origin.test/blog/a?b#c", "/blog%2F/x"} {
		f.Add(seed)
	}
	o, err := Parse("https://origin.test/blog")
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, location string) {
		moved := new(Client).relocate(location, o)
		if moved == location {
			return
		}
		moved = strings.TrimPrefix(moved, httpcache.ThisSite)
		if u, err := url.Parse(moved); err != nil || u.Host != "" || moved[0] != '/' || strings.HasPrefix(moved, `/\`) {
			t.Errorf("%q became %q, which leaves the site", location, moved)
		}
	})
}

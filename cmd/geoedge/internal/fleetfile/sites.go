package fleetfile

import (
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// ETagSuffix names the file that holds the ETag of its neighbour in a published folder.
const ETagSuffix = ".geoedge-etag"

const maxSites = 100

// Site is one name, and what is served under it. It has exactly one of Origins, Folder and Proxy.
type Site struct {
	Name    string
	Aliases []string // redirected to Name

	Origins []string
	WebSite bool   // the origins are a web site, not a bucket
	Folder  string // on the operator's machine
	Proxy   string
	Cache   []string // the paths of Proxy that are cached

	HealthObject string

	// Further lines for its media_cache block, and for its site block.
	MediaCache, Caddy []string

	line int
}

// Names returns the site's name, and then its aliases.
func (s Site) Names() []string { return append([]string{s.Name}, s.Aliases...) }

// Root is where an edge has a folder site: a symbolic link, so that it can be switched at once.
func (s Site) Root() string { return "/srv/geoedge/" + s.Name + "/current" }

// HealthFile is what an edge must have of a folder site to be healthy.
func (s Site) HealthFile() string {
	path, _ := url.PathUnescape(s.HealthObject) // It has been checked.
	return s.Root() + path
}

// IsBucket reports whether the site serves a bucket's objects.
func (s Site) IsBucket() bool { return len(s.Origins) > 0 && !s.WebSite }

// Names returns the names and aliases of all sites.
func (f *Fleet) Names() (names []string) {
	for _, s := range f.Sites {
		names = append(names, s.Names()...)
	}
	return names
}

// siteKeys may also stand at the top of a file that has one site.
func (f *Fleet) siteKeys(s *Site) map[string]reader {
	return map[string]reader{
		"name":          one(&s.Name, ParseHost),
		"aliases":       several(&s.Aliases, ParseHost),
		"origin":        several(&s.Origins, parseOrigin),
		"site":          one(&s.WebSite, parseBool),
		"folder":        one(&s.Folder, f.parsePath),
		"proxy":         one(&s.Proxy, parseProxy),
		"cache":         several(&s.Cache, parsePathPattern),
		"health_object": one(&s.HealthObject, parseObjectPath),
		"media_cache":   lines(&s.MediaCache),
		"caddy":         linesAndBlanks(&s.Caddy),
	}
}

func (f *Fleet) readSites(list *yaml.Node) error {
	return readList(list, "name", maxSites, func(node *yaml.Node) error {
		s := Site{line: node.Line}
		err := readKeys(node, f.siteKeys(&s))
		f.Sites = append(f.Sites, s)
		return err
	})
}

// takeShortForm makes a site of the keys at the top of the file.
func (f *Fleet) takeShortForm(s Site) error {
	switch {
	case len(f.Sites) > 0 && !reflect.DeepEqual(s, Site{line: s.line}):
		return errorAt(f.Sites[0].line, "with sites, a site's keys such as name, origin and health_object belong in one of its entries, not at the top of the file")
	case len(f.Sites) > 0:
	case s.Name == "":
		return errors.New("name is missing; write the name that viewers use, as in `name: media.example.org`, or a list of sites")
	default:
		f.Sites = []Site{s}
	}
	f.Name = f.Sites[0].Name
	return nil
}

func (f *Fleet) checkSites() error {
	lineOf := map[string]int{}
	for _, s := range f.Sites {
		if err := f.checkSite(s); err != nil {
			return lineError{s.line, err}
		}
		for _, name := range s.Names() {
			if line, twice := lineOf[name]; twice {
				return errorAt(s.line, "%s is already a name of the site on line %d", name, line)
			}
			lineOf[name] = s.line
		}
	}
	return nil
}

func (f *Fleet) checkSite(s Site) error {
	kinds := slices.DeleteFunc([]bool{len(s.Origins) > 0, s.Folder != "", s.Proxy != ""}, func(given bool) bool { return !given })
	switch {
	case s.Name == "":
		return errors.New("this site has no name; write the one that viewers use, as in `name: media.example.org`")
	case len(kinds) != 1:
		return fmt.Errorf("%s needs exactly one of origin (a bucket's URL), folder (of files) and proxy (an application's URL)", s.Name)
	case len(s.Cache) > 0 && s.Proxy == "":
		return fmt.Errorf("%s has cache, which lists paths of a proxy; an origin is cached whole, and a folder needs no cache", s.Name)
	case s.Folder != "" && (strings.ContainsFunc(s.HealthFile(), isSyntax) || notAnObject.MatchString(s.HealthFile())):
		return fmt.Errorf("the health_object of %s, %+q, is not a plain file's path within its folder, such as /index.html", s.Name, s.HealthObject)
	}
	for _, upstream := range append([]string{s.Proxy}, s.Origins...) {
		// A proxy sends its own Host, so it comes back to itself even by a folder's name.
		if name := hostOf(upstream); f.fetches(name) || s.Proxy != "" && slices.Contains(f.Names(), name) {
			return fmt.Errorf("%s would be fetched from %s, so the edges would ask themselves; give the bucket's or the server's own URL", s.Name, name)
		}
	}
	return nil
}

// fetches reports whether a request for a name makes the edges ask further.
func (f *Fleet) fetches(name string) bool {
	return slices.ContainsFunc(f.Sites, func(s Site) bool {
		return slices.Contains(s.Aliases, name) || s.Name == name && name != "" && s.Folder == ""
	})
}

func hostOf(text string) string {
	u, err := url.Parse(text)
	if err != nil {
		return ""
	}
	return strings.TrimSuffix(strings.ToLower(u.Hostname()), ".")
}

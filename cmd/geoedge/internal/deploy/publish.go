package deploy

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/geoedge/geoedge/cmd/geoedge/internal/fleetfile"
	"github.com/geoedge/geoedge/cmd/geoedge/internal/folder"
	"github.com/geoedge/geoedge/cmd/geoedge/internal/secrets"
	"github.com/geoedge/geoedge/internal/diagnose"
)

// Publish copies the named folder sites, or all, to every edge.
func Publish(options Options, names []string) error {
	r, err := begin(options)
	if err != nil {
		return err
	}
	sites, err := r.folderSites(names)
	if err != nil {
		return err
	}
	folders := map[string]*folder.Folder{}
	for _, site := range sites {
		if folders[site.Name], err = r.readFolder(site); err != nil {
			return err
		}
	}
	for _, server := range r.fleet.Servers {
		if server.Edge && !slices.Contains(r.Skip, server.ID) {
			r.Only = append(r.Only, server.ID)
		}
	}
	if len(r.Only) == 0 {
		return errors.New("every edge is skipped")
	}
	defer r.close()
	r.say("Looking at the servers")
	if err := r.untouched(r.reach()); err != nil {
		return err
	}
	edges := r.where(func(m *machine) bool { return m.live != nil && m.serving().Edge })
	for _, site := range sites {
		r.say("Publishing %s", site.Name)
		if err := r.publish(site, folders[site.Name], edges); err != nil {
			return r.masked(err)
		}
	}
	for _, m := range r.where(func(m *machine) bool { return !m.chosen && m.Edge }) {
		r.say("%s was skipped, and serves its former files. Publish again when it can be reached.", m.ID)
	}
	if r.awaitsDeploy(edges[0]) {
		r.say("%s has changes that are not live. Run `geoedge deploy` for those.", r.File)
	}
	return nil
}

// awaitsDeploy is false if it cannot tell, since publishing needs no secrets/.
func (r *run) awaitsDeploy(edge *machine) bool {
	var err error
	r.secrets, err = secrets.Read(secrets.Folder(r.File), r.fleet.SignedZones()...)
	return err == nil && r.files(edge, caddy)[0].Content != edge.live.text(caddy.configuration())
}

func (r *run) folderSites(names []string) ([]fleetfile.Site, error) {
	all := slices.DeleteFunc(slices.Clone(r.fleet.Sites), func(site fleetfile.Site) bool { return site.Folder == "" })
	if len(all) == 0 {
		return nil, fmt.Errorf("%s has no site with a folder, so there is nothing to publish", r.File)
	} else if len(names) == 0 {
		return all, nil
	}
	var sites []fleetfile.Site
	for _, name := range names {
		host, _ := fleetfile.ParseHost(name)
		i := slices.IndexFunc(all, func(site fleetfile.Site) bool { return slices.Contains(site.Names(), host) })
		if i < 0 {
			var known []string
			for _, site := range all {
				known = append(known, site.Name)
			}
			return nil, fmt.Errorf("%q is no folder site; %s has %s", name, r.File, diagnose.List(known))
		}
		sites = append(sites, all[i])
	}
	return sites, nil
}

func (r *run) readFolder(site fleetfile.Site) (*folder.Folder, error) {
	for _, private := range []string{r.File, secrets.Folder(r.File)} {
		if holds(site.Folder, private) {
			return nil, fmt.Errorf("the folder of %s holds %s, which must stay private; give the site a folder of its own", site.Name, private)
		}
	}
	files, err := folder.Read(site.Folder)
	if err != nil {
		return nil, err
	}
	for name := range files.ETags {
		if strings.Contains(name, "/"+keysFolder) || strings.HasSuffix(name, "/"+caddyEnv) {
			return nil, fmt.Errorf("the folder of %s holds %q of `geoedge render`, which must stay private; move render's files out of it", site.Name, name)
		}
	}
	return files, nil
}

// holds reports whether a path is a folder, or lies within it.
func holds(dir, path string) bool {
	outer, err := os.Stat(dir)
	path, linkErr := filepath.EvalSymlinks(path)
	if path, _ = filepath.Abs(path); err != nil || linkErr != nil {
		return false
	}
	for ; ; path = filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil && os.SameFile(outer, info) {
			return true
		} else if path == filepath.Dir(path) {
			return false
		}
	}
}

// publish switches no edge before all have the files.
func (r *run) publish(site fleetfile.Site, files *folder.Folder, edges []*machine) error {
	var ready []*machine
	var mu sync.Mutex
	err := onEach(edges, func(m *machine) error {
		prepared, err := r.prepare(m, site, files)
		mu.Lock()
		defer mu.Unlock()
		if prepared {
			ready = append(ready, m)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("no edge was switched to the new files of %s, because of this:\n%s", site.Name, indent(err.Error()))
	}
	if len(ready) == 0 {
		r.say("  Every edge has these %d files already.", len(files.ETags))
		return nil
	}
	if err := onEach(ready, func(m *machine) error { return m.switchTo(site) }); err != nil {
		return fmt.Errorf("these edges may still serve the former files of %s, so publish again:\n%s", site.Name, indent(err.Error()))
	}
	r.say("  The new files are live.")
	return nil
}

func (r *run) prepare(m *machine, site fleetfile.Site, files *folder.Folder) (bool, error) {
	listing, err := m.call("etags", site.Name, []byte(fleetfile.ETagSuffix+"\n"))
	d := files.Against(folder.ParseETags([]byte(listing)))
	if err != nil || !d.Any() {
		return false, err
	}
	const blocksOfAFile = 2 * 4096 // its last, and its ETag's
	if err := errors.Join(m.live.room("/var/lib", 2*d.Bytes), m.live.room("/srv", d.Bytes+blocksOfAFile*int64(len(d.Changed)))); err != nil {
		return false, err
	}
	r.say("  %s: %d to send (%s), %d unchanged, %d removed", m.ID, len(d.Changed), humanize.Bytes(uint64(d.Bytes)), len(d.Same), d.Removed)
	if err := m.session.Upload(func(to io.Writer) error { return files.Pack(to, d.Changed) }); err != nil {
		return false, err
	}
	var same []byte
	for _, name := range d.Same {
		same = fmt.Appendf(same, "./%s\x00./%[1]s%s\x00", name, fleetfile.ETagSuffix)
	}
	_, err = m.call("prepare", site.Name, same)
	return err == nil, err
}

func (m *machine) switchTo(site fleetfile.Site) error {
	_, err := m.call("switch", site.Name, nil)
	m.live.folders = append(m.live.folders, site.Root())
	return err
}

// needing returns the edges that must get a site's folder before they serve it, and one that has it, if any does.
// An edge that is not running may have missed a publication.
func (r *run) needing(site fleetfile.Site) (edges []*machine, source *machine) {
	if site.Folder == "" {
		return nil, nil
	}
	has := func(m *machine) bool { return slices.Contains(m.live.folders, site.Root()) }
	if sources := r.where(func(m *machine) bool { return m.runs(caddy) && has(m) }); len(sources) > 0 {
		source = sources[0]
	}
	return r.where(func(m *machine) bool {
		return m.chosen && m.serving().Edge && (!has(m) || !m.runs(caddy) && source != nil)
	}), source
}

func (r *run) checkFolders() error {
	var faults []error
	for _, site := range r.fleet.Sites {
		if edges, source := r.needing(site); len(edges) > 0 && source == nil {
			_, err := r.readFolder(site)
			faults = append(faults, err)
		}
	}
	return errors.Join(faults...)
}

// planFolders prefers another edge's copy, since the operator's may be missing, or hold drafts.
func (r *run) planFolders() (steps []step) {
	for _, site := range r.fleet.Sites {
		edges, source := r.needing(site)
		switch {
		case len(edges) == 0:
		case source != nil:
			steps = append(steps, step{what: site.Name + ": from " + source.ID + " to " + ids(edges), do: func() error { return copyFolder(site, source, edges) }})
		default:
			steps = append(steps, step{what: site.Name + ": from " + site.Folder + " to " + ids(edges), do: func() error {
				files, err := r.readFolder(site)
				if err != nil {
					return err
				}
				return r.publish(site, files, edges)
			}})
		}
	}
	return steps
}

func ids(machines []*machine) string {
	var list []string
	for _, m := range machines {
		list = append(list, m.ID)
	}
	return strings.Join(list, ", ")
}

func copyFolder(site fleetfile.Site, source *machine, edges []*machine) error {
	if _, err := source.call("pack", site.Name, nil); err != nil {
		return source.blame(err)
	}
	return onEach(edges, func(m *machine) error {
		for piece := 0; ; piece++ {
			data, err := source.call("read", strconv.Itoa(piece), nil)
			if err != nil {
				return source.blame(err)
			} else if data == "" {
				break
			}
			if _, err := m.call("append", "", []byte(data)); err != nil {
				return err
			}
		}
		if _, err := m.call("prepare", site.Name, nil); err != nil {
			return err
		}
		return m.switchTo(site)
	})
}

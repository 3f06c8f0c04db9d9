package render

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/geoedge/geoedge/cmd/geoedge/internal/fleetfile"
	"github.com/geoedge/geoedge/cmd/geoedge/internal/secrets"
)

// Result is what a run did.
type Result struct {
	fleet       *fleetfile.Fleet
	file, out   string
	secrets     *secrets.Secrets
	madeSecrets []string
	changes     map[string]change // by server, those that are gone included
	gone        []string
	wroteAll    bool
}

// Run writes the files of every server in a fleet's file to out/ID, making any secret that is missing.
// With all, even a file that is already right counts as changed.
func Run(fleetFile, out string, all bool) (*Result, error) {
	fleet, err := fleetfile.Load(fleetFile)
	if err != nil {
		return nil, err
	}
	r := &Result{fleet: fleet, file: fleetFile, out: filepath.Clean(out), changes: map[string]change{}, wroteAll: true}
	earlier, err := renderedIDs(r.out)
	if err != nil {
		return nil, err
	}
	for _, s := range fleet.Servers {
		if err := r.folder(s.ID).refuseHandWritten(); err != nil {
			return nil, err
		}
	}
	if err := r.loadSecrets(earlier); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(r.out, 0o700); err != nil {
		return nil, err
	}
	for _, s := range fleet.Servers {
		files := Files(fleet, s, r.secrets)
		if r.changes[s.ID], err = r.folder(s.ID).update(files, all); err != nil {
			return nil, err
		}
		r.wroteAll = r.wroteAll && len(r.changes[s.ID].written) == len(files)
	}
	r.gone = slices.DeleteFunc(earlier, func(id string) bool { _, kept := r.changes[id]; return kept })
	for _, id := range r.gone {
		if r.changes[id], err = r.folder(id).update(nil, false); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func (r *Result) folder(id string) folder { return folder(filepath.Join(r.out, id)) }

func (r *Result) loadSecrets(earlierIDs []string) (err error) {
	dir, zones := secrets.Folder(r.file), r.fleet.SignedZones()
	// A new key would make a live zone fail validation, and overwrite what may be the old one's last copy.
	for _, id := range earlierIDs {
		copies := r.folder(id).path(keys)
		if i := slices.IndexFunc(zones, func(zone string) bool { return !secrets.HasKey(dir, zone) && secrets.HasKey(copies, zone) }); i >= 0 {
			return fmt.Errorf("%s has no key for %s, but %s has one that the parent's DS record may name; "+
				"restore that folder, or remove %s to start again with new keys", dir, zones[i], copies, r.out)
		}
	}
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) && Ignores(r.file) {
		return fmt.Errorf("%s/ is missing, though .gitignore names it, so servers may have its keys; restore that folder, "+
			"or if the fleet has never run, make it an empty one to get new keys", dir)
	}
	if r.madeSecrets, err = secrets.Complete(dir, zones...); err != nil {
		return err
	}
	if err := IgnoreSecrets(r.file); err != nil && len(r.madeSecrets) > 0 { // A checkout that only holds old keys may be read-only.
		return err
	}
	r.secrets, err = secrets.Read(dir, zones...)
	return err
}

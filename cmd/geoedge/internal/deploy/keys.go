package deploy

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/cmd/geoedge/internal/fleetfile"
	"github.com/geoedge/geoedge/cmd/geoedge/internal/render"
	"github.com/geoedge/geoedge/cmd/geoedge/internal/secrets"
)

// loadSecrets makes what secrets/ lacks, once it is sure that this replaces no live key. Until
// then, and in a run that will change nothing, it makes that in a folder of its own.
func (r *run) loadSecrets(proceeds bool) (err error) {
	folder, zones := secrets.Folder(r.File), r.fleet.SignedZones()
	for _, m := range r.reached() {
		r.learnSecrets(m.live.allFiles()...)
		zones = append(zones, slices.Collect(maps.Values(m.live.signedZones()))...)
	}
	if r.secrets, err = trySecrets(folder, slices.Compact(slices.Sorted(slices.Values(zones)))); err != nil {
		return err
	}
	if err := r.guardKeys(folder); err != nil {
		return err
	}
	if err := r.guardUnseenKeys(folder); err != nil && proceeds {
		return err
	}
	lasting := proceeds && !r.DryRun
	if lasting {
		if err := r.completeSecrets(folder); err != nil {
			return err
		}
	}
	err = r.keepPurgeSecret(lasting)
	r.learnSecrets(slices.Concat(r.files(r.machines[0], coredns), r.files(r.machines[0], caddy))...)
	return err
}

func trySecrets(folder string, zones []string) (kept *secrets.Secrets, err error) {
	trial, err := mirror(folder)
	defer os.RemoveAll(trial)
	if err != nil {
		return nil, err
	}
	if _, err = secrets.Complete(trial, zones...); err == nil {
		kept, err = secrets.Read(trial, zones...)
	}
	if err != nil {
		return nil, errors.New(strings.ReplaceAll(err.Error(), trial, folder))
	}
	kept.Folder = folder
	return kept, nil
}

func (r *run) completeSecrets(folder string) error {
	made, err := secrets.Complete(folder, r.fleet.SignedZones()...)
	if err != nil {
		return err
	}
	if len(made) > 0 {
		r.say("  Made new keys or secrets in %s/. Back that folder up, and keep it private.", folder)
		if err := render.IgnoreSecrets(r.File); err != nil {
			return err
		}
	}
	r.secrets, err = secrets.Read(folder, r.fleet.SignedZones()...)
	return err
}

// mirror returns a temporary folder with a link to each file of another, which need not exist.
func mirror(folder string) (string, error) {
	absolute, err := filepath.Abs(folder)
	if err != nil {
		return "", err
	}
	entries, _ := os.ReadDir(folder)
	temporary, err := os.MkdirTemp("", "geoedge-")
	for _, entry := range entries {
		if err == nil {
			err = os.Symlink(filepath.Join(absolute, entry.Name()), filepath.Join(temporary, entry.Name()))
		}
	}
	return temporary, err
}

// signedZones returns the zone of each signing key that a server has, by the path of the key's public half.
func (l *live) signedZones() map[string]string {
	zones := map[string]string{}
	for name := range l.files {
		base, public := strings.CutSuffix(name, ".key")
		if !public || !l.has(base+".private") || l.publicKey(name) == nil {
			continue
		}
		if zone, err := fleetfile.ParseHost(l.publicKey(name).Hdr.Name); err == nil && base == keysFolder+zone {
			zones[name] = zone
		}
	}
	return zones
}

func (l *live) publicKey(name string) *dns.DNSKEY {
	record, _ := dns.NewRR(l.text(name))
	key, _ := record.(*dns.DNSKEY)
	return key
}

// guardKeys refuses a secrets/ that is not the live fleet's. A new signing key would take the
// zone off the air, since the parent's DS record names the old one.
func (r *run) guardKeys(folder string) error {
	entries, _ := fs.Glob(os.DirFS(folder), "[^.]*")
	var faults []error
	for _, m := range r.reached() {
		if len(entries) == 0 && (m.live.has(caddyEnv) || m.live.has(coredns.configuration())) {
			faults = append(faults, m.blame(fmt.Errorf("it has live keys or secrets, but %s/ is missing or empty; restore that folder from its backup", folder)))
		} else if zone, name := r.foreignKey(m.live); zone != "" {
			faults = append(faults, m.blame(fmt.Errorf("it signs %s with a key that %s/ does not have. Restore that folder, or copy the key into it. "+
				"To replace the key, take its DS record out, wait for that record's TTL, and remove /%s on each name server", zone, folder, name)))
		}
	}
	return errors.Join(faults...)
}

// foreignKey finds a zone of which a server has keys, under whatever names, but not the one in secrets/.
func (r *run) foreignKey(l *live) (zone, name string) {
	for _, zone := range slices.Sorted(maps.Keys(r.secrets.Keys)) {
		names := slices.DeleteFunc(slices.Sorted(maps.Keys(l.files)), func(name string) bool {
			return !strings.HasSuffix(name, ".key") || l.publicKey(name) == nil || dns.CanonicalName(l.publicKey(name).Hdr.Name) != zone+"."
		})
		if len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return l.publicKey(name).PublicKey == r.secrets.Keys[zone].Record.PublicKey }) {
			return zone, names[0]
		}
	}
	return "", ""
}

// guardUnseenKeys refuses to make a key while the only name servers that could have one are left out.
func (r *run) guardUnseenKeys(folder string) error {
	unseen := r.where(func(m *machine) bool { return m.live == nil && coredns.on(m.Server) })
	if len(unseen) == 0 || slices.ContainsFunc(r.machines, func(m *machine) bool { return m.runs(coredns) }) {
		return nil
	}
	for _, zone := range r.fleet.SignedZones() {
		if !secrets.HasKey(folder, zone) {
			return fmt.Errorf("%s/ has no key for %s, and %s, which was not reached, may sign with one; restore that folder, or let the run reach that server", folder, zone, unseen[0].ID)
		}
	}
	return nil
}

var purgeSecretLine = regexp.MustCompile(`(?m)^(?:OTHER_)?PURGE_SECRET=(.+)$`)

// keepPurgeSecret keeps the live secret beside a wholly new one. Mastodon still sends it, and
// ignores a refusal; and edges that have no secret in common cannot purge each other.
func (r *run) keepPurgeSecret(lasting bool) error {
	file := r.secrets.Path(secrets.PurgeFile)
	for _, m := range r.where(func(m *machine) bool { return m.runs(caddy) && m.Edge }) {
		lines := purgeSecretLine.FindAllStringSubmatch(m.live.text(caddyEnv), -1)
		if len(lines) == 0 || slices.ContainsFunc(lines, func(line []string) bool { return slices.Contains(r.secrets.Purge, line[1]) }) {
			continue
		}
		if len(r.secrets.Purge) > 1 {
			return m.blame(fmt.Errorf("it accepts neither secret in %s; leave only the new one there", file))
		}
		r.secrets.Purge = append(r.secrets.Purge, lines[0][1])
		if lasting {
			if err := renameio.WriteFile(file, []byte(strings.Join(r.secrets.Purge, "\n")+"\n"), 0o600); err != nil {
				return err
			}
		}
	}
	if len(r.secrets.Purge) > 1 {
		r.todo = append(r.todo, fmt.Sprintf("Give the first line of %s to Mastodon, and whatever else purges. "+
			"Then remove the second line, which is the former secret, and run `geoedge deploy` again.", file))
	}
	return nil
}

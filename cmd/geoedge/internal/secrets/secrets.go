// Package secrets keeps a fleet's keys in the folder beside fleet.yaml. It only ever adds files to
// it. docs/command.md gives the format.
package secrets

import (
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const version = "1"

// The files that hold one secret each.
const (
	versionFile = "version"
	TSIGFile    = "tsig.secret"
	PurgeFile   = "purge.secret"
	ReportFile  = "report.secret"
)

// Secrets is the content of a folder.
type Secrets struct {
	Folder string
	TSIG   string   // in base64
	Purge  []string // the one that edges send, and while it is being changed, a second that they accept
	Report string
	Keys   map[string]ZoneKey // by zone
}

// Folder returns where the secrets of a fleet's file are.
func Folder(fleetFile string) string { return FolderIn(filepath.Dir(fleetFile)) }

// FolderIn is Folder for the directory that holds the fleet's file.
func FolderIn(dir string) string { return filepath.Join(dir, "secrets") }

// Complete makes whatever a folder lacks, and returns those files' names.
func Complete(folder string, zones ...string) (made []string, err error) {
	if err := checkVersion(folder); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	fresh := []file{
		{versionFile, version + "\n"},
		{TSIGFile, base64.StdEncoding.EncodeToString(randomBytes()) + "\n"},
		{PurgeFile, hex.EncodeToString(randomBytes()) + "\n"},
		{ReportFile, hex.EncodeToString(randomBytes()) + "\n"},
	}
	for _, zone := range zones {
		// Half a key is for Read to refuse: a new one would not match the parent's DS record.
		if !HasKey(folder, zone) {
			key, err := newZoneKey(zone)
			if err != nil {
				return nil, err
			}
			fresh = append(fresh, file{zone + privateSuffix, key.Private}, file{zone + publicSuffix, key.Public})
		}
	}
	for _, f := range fresh {
		if err := f.create(folder); err == nil {
			made = append(made, f.name)
		} else if !errors.Is(err, fs.ErrExist) {
			return made, err
		}
	}
	return made, nil
}

func randomBytes() []byte {
	bytes := make([]byte, 32)
	rand.Read(bytes)
	return bytes
}

type file struct{ name, content string }

func (f file) create(folder string) error {
	path := filepath.Join(folder, f.name)
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = out.WriteString(f.content)
	if err = errors.Join(err, out.Sync(), out.Close()); err != nil {
		os.Remove(path) // so that the next run makes it whole
	}
	return err
}

// Read reads a folder. Its errors never quote a secret.
func Read(folder string, zones ...string) (*Secrets, error) {
	if err := checkVersion(folder); err != nil {
		return nil, err
	}
	s := &Secrets{Folder: folder, Keys: map[string]ZoneKey{}}
	tsig, err := readLines(s.Path(TSIGFile), 1)
	if err != nil {
		return nil, err
	}
	if _, err := base64.StdEncoding.DecodeString(tsig[0]); err != nil {
		return nil, fmt.Errorf("%s is not in base64; %s", s.Path(TSIGFile), restoreHint)
	}
	report, err := readLines(s.Path(ReportFile), 1)
	if err != nil {
		return nil, err
	}
	s.TSIG, s.Report = tsig[0], report[0]
	if s.Purge, err = readLines(s.Path(PurgeFile), 2); err != nil {
		return nil, err
	}
	if slices.Contains(s.Purge, s.Report) {
		return nil, fmt.Errorf("%s and %s hold the same secret, so name servers could purge; remove the first to get a new one", s.Path(ReportFile), PurgeFile)
	}
	for _, zone := range zones {
		if s.Keys[zone], err = readZoneKey(folder, zone); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// Certificate returns the secret with which edges give each other their private keys. It is derived from two others,
// because only edges hold both: name servers lack the purge secret, and Mastodon lacks the TSIG key.
func (s *Secrets) Certificate() string {
	key, _ := hkdf.Key(sha256.New, []byte(s.TSIG+"\n"+s.Purge[0]), nil, "geoedge certificate secret", sha256.Size) // It fails only for a huge length.
	return hex.EncodeToString(key)
}

// Path returns the path of one of the folder's files.
func (s *Secrets) Path(name string) string { return filepath.Join(s.Folder, name) }

const restoreHint = "restore it from a backup, or remove it to get a new one"

// secretPattern is what needs no quoting in systemd's environment files or in a header.
var secretPattern = regexp.MustCompile(`^[\w+/=.~-]{16,}$`)

func readLines(path string, most int) ([]string, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
	if len(lines) == 0 || len(lines) > most || slices.ContainsFunc(lines, func(line string) bool { return !secretPattern.MatchString(line) }) {
		return nil, fmt.Errorf("%s must hold one line of 16 or more letters, digits and +/=._~-; %s", path, restoreHint)
	}
	return lines, nil
}

// readText undoes what an editor or a checkout on Windows adds.
func readText(path string) (string, error) {
	content, err := os.ReadFile(path)
	return strings.TrimSpace(strings.NewReplacer("\ufeff", "", "\r", "").Replace(string(content))), err
}

func checkVersion(folder string) error {
	path := filepath.Join(folder, versionFile)
	found, err := readText(path)
	if err == nil && found != version {
		return fmt.Errorf("%s says %.20q, but this geoedge knows only version %s; use the release that wrote it", path, found, version)
	}
	return err
}

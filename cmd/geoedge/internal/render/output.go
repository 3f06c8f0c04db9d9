package render

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2/maybe"
)

// ownPatterns matches all that any run may have written for a server. Other files are left alone.
var ownPatterns = []string{
	etc + "*.zone", keys + "*.key", keys + "*.private", keys + "acme.tsig", keys + "report.secret", keys + "notify.url",
	caddyEnv, sysctlFile, caddyfile, corefile,
}

// Wrote reports whether a configuration or a zone is one that Files gave.
func Wrote(content string) bool { return strings.Contains(content, headerMark) }

// folder is one server's part of the output.
type folder string

func (f folder) path(name string) string { return filepath.Join(string(f), filepath.FromSlash(name)) }

// holds reports whether the folder has a configuration, and whether a run of this command wrote it.
func (f folder) holds(configuration string) (exists, rendered bool) {
	content, err := os.ReadFile(f.path(configuration))
	return err == nil, Wrote(string(content))
}

func (f folder) rendered() bool {
	_, nameserver := f.holds(corefile)
	_, edge := f.holds(caddyfile)
	return nameserver || edge
}

func (f folder) refuseHandWritten() error {
	for _, configuration := range []string{corefile, caddyfile} {
		if exists, rendered := f.holds(configuration); exists && !rendered {
			return fmt.Errorf("%s was not written by geoedge render; move it away, or choose another folder with -o", f.path(configuration))
		}
	}
	return nil
}

func (f folder) ownFiles() []string {
	var names []string
	for _, pattern := range ownPatterns {
		matches, _ := fs.Glob(os.DirFS(string(f)), pattern) // Only a bad pattern fails.
		names = append(names, matches...)
	}
	return names
}

// change is what a run did to a folder, as paths within it.
type change struct{ before, written, removed []string }

func (c change) any() bool { return len(c.written)+len(c.removed) > 0 }

// update makes files the folder's own files. It leaves one that is already right untouched, unless all is set.
func (f folder) update(files []File, all bool) (change, error) {
	var c change
	if f.rendered() {
		c.before = f.ownFiles()
	}
	for _, file := range files {
		if old, err := os.ReadFile(f.path(file.Path)); all || err != nil || string(old) != file.Content {
			if err := f.write(file); err != nil {
				return c, err
			}
			c.written = append(c.written, file.Path)
		}
		if err := os.Chmod(f.path(file.Path), file.Mode); err != nil {
			return c, err
		}
	}
	for _, name := range c.before {
		if !slices.ContainsFunc(files, func(kept File) bool { return kept.Path == name }) {
			if err := os.Remove(f.path(name)); err != nil {
				return c, err
			}
			c.removed = append(c.removed, name)
		}
	}
	if len(c.removed) > 0 {
		for _, dir := range []string{keys, etc, filepath.Dir(sysctlFile), "etc", "."} {
			os.Remove(f.path(dir)) // It fails unless the folder is empty.
		}
	}
	return c, nil
}

func (f folder) write(file File) error {
	path := f.path(file.Path)
	if err := makeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	return maybe.WriteFile(path, []byte(file.Content), 0o600)
}

// makeFolder sets modes whatever the umask is, since a copy may carry them to a server's / and /etc.
func makeFolder(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	mode := fs.FileMode(0o755)
	if strings.HasSuffix(filepath.ToSlash(path)+"/", keys) {
		mode = 0o700
	}
	if err := os.Mkdir(path, mode); err != nil {
		return err
	}
	return os.Chmod(path, mode)
}

// renderedIDs lists the servers for which earlier runs left a folder.
func renderedIDs(out string) ([]string, error) {
	entries, err := os.ReadDir(out)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var ids []string
	for _, entry := range entries {
		if entry.IsDir() && folder(filepath.Join(out, entry.Name())).rendered() {
			ids = append(ids, entry.Name())
		}
	}
	return ids, err
}

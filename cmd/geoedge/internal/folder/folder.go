// Package folder reads a folder site on the operator's machine, and packs what an edge lacks of it.
package folder

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/geoedge/geoedge/cmd/geoedge/internal/fleetfile"
)

// ETags has each file's ETag, by its path within the site. An edge keeps each beside its file.
type ETags map[string]string

// ParseETags reads what `grep -HZ` prints of an edge's ETag files.
func ParseETags(listing []byte) ETags {
	tags := ETags{}
	for len(listing) > 0 {
		name, rest, _ := bytes.Cut(listing, []byte{0})
		tag, rest, _ := bytes.Cut(rest, []byte("\n"))
		tags[strings.TrimSuffix(strings.TrimPrefix(string(name), "./"), fleetfile.ETagSuffix)], listing = string(tag), rest
	}
	return tags
}

// Folder is a site's files at the time of Read.
type Folder struct {
	ETags ETags

	dir   string
	sizes map[string]int64
	read  time.Time
}

// Read hashes a folder's files, but for dot files other than .well-known. It follows a symbolic link only within the folder.
func Read(dir string) (*Folder, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	f := &Folder{ETags: ETags{}, dir: dir, sizes: map[string]int64{}, read: time.Now()}
	if err := f.walk(root, "."); err != nil {
		return nil, err
	}
	if len(f.ETags) == 0 {
		return nil, fmt.Errorf("%s has no files, so it would take the whole site away; build the site first", dir)
	}
	return f, nil
}

func (f *Folder) walk(root *os.Root, dir string) error {
	entries, err := fs.ReadDir(root.FS(), dir)
	if err != nil {
		return f.fault(dir, err)
	}
	for _, entry := range entries {
		if name := entry.Name(); name[0] == '.' && name != ".well-known" || strings.HasSuffix(name, fleetfile.ETagSuffix) {
			continue
		}
		name := path.Join(dir, entry.Name())
		info, err := root.Stat(name)
		switch {
		case err != nil && entry.Type() == fs.ModeSymlink:
			err = f.fault(name, errors.New("a symbolic link must be relative, and lead to something else inside the folder"))
		case err != nil:
			err = f.fault(name, err)
		case info.IsDir():
			err = f.walk(root, name)
		case !info.Mode().IsRegular():
			err = f.fault(name, errors.New("it is neither a file nor a folder"))
		default:
			f.sizes[name] = info.Size()
			f.ETags[name], err = f.copy(io.Discard, root, name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *Folder) fault(name string, err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return fmt.Errorf("%q cannot be published: %w", filepath.Join(f.dir, name), err)
}

func (f *Folder) copy(to io.Writer, root *os.Root, name string) (etag string, err error) {
	file, err := root.Open(name)
	if err != nil {
		return "", f.fault(name, err)
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(io.MultiWriter(to, hash), file)
	return fmt.Sprintf(`"%.16x"`, hash.Sum(nil)), err
}

// Difference is what sets a folder apart from an edge's copy.
type Difference struct {
	Changed, Same []string
	Removed       int
	Bytes         int64 // of the changed files
}

// Any reports whether the two differ.
func (d Difference) Any() bool { return len(d.Changed)+d.Removed > 0 }

// Against compares the folder with an edge's copy.
func (f *Folder) Against(live ETags) (d Difference) {
	for _, name := range slices.Sorted(maps.Keys(f.ETags)) {
		if live[name] == f.ETags[name] {
			d.Same = append(d.Same, name)
		} else {
			d.Changed, d.Bytes = append(d.Changed, name), d.Bytes+f.sizes[name]
		}
	}
	for name := range live {
		if f.ETags[name] == "" {
			d.Removed++
		}
	}
	return d
}

// Pack writes files and their ETags as a gzipped tar archive. Their time is that of Read, since
// an older one would tell a browser that its copy is still good.
func (f *Folder) Pack(to io.Writer, names []string) error {
	root, err := os.OpenRoot(f.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	packed := gzip.NewWriter(to)
	archive := tar.NewWriter(packed)
	for _, name := range names {
		if err := f.add(archive, root, name); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), packed.Close())
}

func (f *Folder) add(archive *tar.Writer, root *os.Root, name string) error {
	header := tar.Header{Name: "./" + name, Mode: 0o644, Size: f.sizes[name], ModTime: f.read.Truncate(time.Second), Format: tar.FormatGNU}
	if err := archive.WriteHeader(&header); err != nil {
		return err
	}
	etag, err := f.copy(archive, root, name)
	if errors.Is(err, tar.ErrWriteTooLong) || err == nil && etag != f.ETags[name] {
		return f.fault(name, errors.New("it changed while it was being sent"))
	} else if err != nil {
		return err
	}
	header.Name, header.Size = header.Name+fleetfile.ETagSuffix, int64(len(etag))
	if err := archive.WriteHeader(&header); err != nil {
		return err
	}
	_, err = io.WriteString(archive, etag)
	return err
}

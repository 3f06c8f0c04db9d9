package store

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
)

var roomy = Limits{MaxSize: 1 << 30, Inactive: 100 * 365 * 24 * time.Hour}

// folder is a store under test.
type folder struct {
	*Store
	t testing.TB
}

func openFolder(t testing.TB, dir string, limits Limits) *folder {
	t.Helper()
	f := &folder{t: t}
	f.open(dir, limits)
	t.Cleanup(func() { f.must(f.Close()) })
	return f
}

func (f *folder) open(dir string, limits Limits) {
	f.t.Helper()
	var err error
	f.Store, err = Open(dir, limits, zap.NewNop())
	f.must(err)
}

func (f *folder) reopen() {
	f.t.Helper()
	f.must(f.Close())
	f.open(f.dir, f.limits)
}

func (f *folder) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func keyOf(path string) Key { return Key{Namespace: "test", Key: httpcache.Key{Path: path}} }

func content(size int) []byte {
	body := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size), byte(size >> 8)}).Read(body)
	return body
}

func (f *folder) metaFor(key Key, size int) *Meta {
	return &Meta{Key: key, Epoch: f.Epoch(), Size: int64(size), Header: httpcache.Fields{{Name: "Etag", Value: `"1"`}}}
}

// write stores a span of content(meta.Size).
func (f *folder) write(meta *Meta, span httpcache.Span) error {
	o, w, err := f.Create(meta, span)
	if err != nil {
		return err
	}
	defer o.Release()
	for part := range slices.Chunk(content(int(meta.Size))[span.Start:span.End], PartSize) {
		f.must(w.Write(part))
	}
	return w.Close()
}

func (f *folder) put(key Key, size int) {
	f.t.Helper()
	f.must(f.write(f.metaFor(key, size), httpcache.Span{End: int64(size)}))
}

func readAll(o *Object) ([]byte, error) {
	var body []byte
	for buf := new([PartSize]byte); int64(len(body)) < o.Meta().Size; {
		data, err := o.Read(int64(len(body)), buf)
		if err != nil {
			return nil, err
		}
		body = append(body, data...)
	}
	return body, nil
}

// has reports whether key can be read in full, and fails the test if the bytes are wrong.
func (f *folder) has(key Key) bool {
	f.t.Helper()
	o := f.Get(key, time.Now())
	if o == nil {
		return false
	}
	defer o.Release()
	body, err := readAll(o)
	if err == nil && !bytes.Equal(body, content(len(body))) {
		f.t.Fatalf("%v has wrong bytes", key)
	}
	return err == nil
}

func (f *folder) files() []string {
	files, err := filepath.Glob(filepath.Join(f.dir, formatDir, "*", "*"+suffix))
	f.must(err)
	return files
}

func TestAnyDamageIsAMiss(t *testing.T) {
	for _, size := range []int{100, PartSize, 2*PartSize + 100} {
		t.Run(fmt.Sprint(size), func(t *testing.T) { testDamage(t, size) })
	}
}

func testDamage(t *testing.T, size int) {
	f, key := openFolder(t, t.TempDir(), roomy), keyOf("/a")
	f.put(key, size)
	path := f.path(key.id())
	good, err := os.ReadFile(path)
	f.must(err)
	f.put(keyOf("/other"), size)
	other, err := os.ReadFile(f.path(keyOf("/other").id()))
	f.must(err)

	damaged := [][]byte{make([]byte, len(good)), other}
	headerLen, _ := headerLen(good)
	bodyAt := len(good) - size - partCount(int64(size))*sumLen
	for at := range good {
		if at < headerLen || at >= bodyAt && at%9973 == 0 || at >= len(good)-20 {
			flipped := bytes.Clone(good)
			flipped[at] ^= 0x10
			damaged = append(damaged, flipped, good[:at])
		}
	}
	for i, file := range damaged {
		f.put(key, size)
		f.must(os.WriteFile(path, file, 0o600))
		if f.has(key) {
			t.Fatalf("damaged file %d, of %d bytes, was read", i, len(file))
		}
	}
}

func TestTheSecondHitMovesAnObjectIntoMemory(t *testing.T) {
	limits := roomy
	limits.Memory = 1 << 20
	f, key := openFolder(t, t.TempDir(), limits), keyOf("/a")
	f.put(key, 1000)
	for hit, want := range [][]byte{nil, content(1000)} {
		o := f.Get(key, time.Now())
		if !bytes.Equal(o.Body(), want) || o.InMemory() != (want != nil) {
			t.Errorf("after hit %d, %d bytes are in memory, want %d", hit+1, len(o.Body()), len(want))
		}
		o.Release()
	}
}

func TestAnOffsetPastAnyObjectIsMissing(t *testing.T) {
	f := openFolder(t, t.TempDir(), roomy)
	meta := f.metaFor(keyOf("/a"), 2*PartSize)
	f.must(f.write(meta, httpcache.Span{End: PartSize}))
	o := f.Peek(meta.Key)
	defer o.Release()
	for _, part := range []int64{1 << 31, 1 << 32} { // in 32 bits, a negative number and zero
		if o.Has(part * PartSize) {
			t.Errorf("it has part %d", part)
		}
	}
}

func TestPartsWithoutAStrongValidatorAreNotKept(t *testing.T) {
	f := openFolder(t, t.TempDir(), roomy)
	meta := f.metaFor(keyOf("/weak"), 2*PartSize)
	meta.Header = httpcache.Fields{{Name: "Etag", Value: `W/"1"`}}
	f.must(f.write(meta, httpcache.Span{End: PartSize}))
	f.reopen()
	if f.Get(meta.Key, time.Now()) != nil || len(f.files()) != 0 {
		t.Error("the part was kept")
	}
}

func TestOnlyItsOwnFilesAreDeleted(t *testing.T) {
	dir, outside := t.TempDir(), filepath.Join(t.TempDir(), "precious")
	name := id{path: 1}.fileName()
	foreign := []string{outside}
	for _, path := range []string{"notes.txt", name, "v1/0/notes.obj", "v1/1/" + name, "v2/0/" + name, "v1/0/" + id{path: 2}.fileName() + "/x"} {
		foreign = append(foreign, filepath.Join(dir, path))
	}
	for _, path := range foreign {
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte("keep"), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	link := filepath.Join(dir, "v1/0", name)
	if err := os.Symlink(outside, link); err != nil {
		t.Fatal(err)
	}
	f := openFolder(t, dir, Limits{MaxSize: 256 << 10, Inactive: time.Second})
	for i := range 100 {
		f.put(keyOf(fmt.Sprint("/", i)), 10_000)
	}
	f.must(f.Purge(Target{Namespace: "test", Path: "/", Prefix: true}))
	f.awaitSweep()
	for _, path := range append(foreign, link) {
		if text, err := os.ReadFile(path); string(text) != "keep" {
			t.Errorf("%s holds %q, %v", path, text, err)
		}
	}
}

func TestSecondOpenIsRefused(t *testing.T) {
	f := openFolder(t, t.TempDir(), roomy)
	if _, err := Open(f.dir, roomy, zap.NewNop()); err == nil || !strings.Contains(err.Error(), "in use by another process") {
		t.Errorf("got %v", err)
	}
}

func TestFolderDeletedWhileOpen(t *testing.T) {
	f := openFolder(t, filepath.Join(t.TempDir(), "cache"), roomy)
	<-f.Indexed()
	f.put(keyOf("/a"), 100)
	f.must(os.RemoveAll(f.dir))
	if f.has(keyOf("/a")) {
		t.Error("a deleted file was read")
	}
	f.put(keyOf("/a"), 100)
	f.must(f.Purge(Target{Namespace: "test", Path: "/b"}))
	if f.reopen(); !f.has(keyOf("/a")) {
		t.Error("the folder did not come back")
	}
}

func TestMemoryHoldsHotObjectsWithinItsLimit(t *testing.T) {
	limits := roomy
	limits.Memory = 1 << 20
	f := openFolder(t, t.TempDir(), limits)
	for i := range 40 {
		f.put(keyOf(fmt.Sprint("/", i)), 100_000)
		for range 3 {
			f.has(keyOf(fmt.Sprint("/", i)))
		}
	}
	late := keyOf("/39")
	for range 2 * admitEvery {
		f.has(late)
	}
	f.must(os.Remove(f.path(late.id())))
	if stats := f.Stats(); !f.has(late) || stats.MemoryBytes > limits.Memory || stats.MemoryObjects != 10 {
		t.Errorf("the hottest object is not in memory, or the limit does not hold: %+v", stats)
	}
	limits.Memory = 0
	if f.Configure(limits, zap.NewNop()); f.Stats().MemoryBytes != 0 {
		t.Errorf("memory 0 left %+v", f.Stats())
	}
}

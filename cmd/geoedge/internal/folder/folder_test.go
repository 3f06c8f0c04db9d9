package folder

import (
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func site(t *testing.T, names ...string) string {
	dir := filepath.Join(t.TempDir(), "public")
	for _, name := range names {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(name), 0o600))
	}
	return dir
}

func TestOnlyWhatIsServedAndChangedIsSent(t *testing.T) {
	dir := site(t, "index.html", "a\nb", ".env", ".git/config", "post/.draft", "post/x", ".well-known/keys", "index.html.geoedge-etag")
	must(t, os.Symlink("post", filepath.Join(dir, "latest")))
	f, err := Read(dir)
	must(t, err)
	if got := slices.Sorted(maps.Keys(f.ETags)); !slices.Equal(got, []string{".well-known/keys", "a\nb", "index.html", "latest/x", "post/x"}) {
		t.Errorf("the site is %q", got)
	}
	live := ParseETags([]byte("./a\nb.geoedge-etag\x00" + f.ETags["a\nb"] + "\n./index.html.geoedge-etag\x00\"old\"\n./gone.geoedge-etag\x00\"x\"\n"))
	if d := f.Against(live); !slices.Equal(d.Same, []string{"a\nb"}) || len(d.Changed) != 4 || d.Removed != 1 {
		t.Errorf("the difference is %+v", d)
	}
}

func TestLinkThatLeavesTheFolderOrLoopsIsRefused(t *testing.T) {
	for _, target := range []string{"../private", "/", ".", "nowhere"} {
		dir := site(t, "index.html", "../private")
		must(t, os.Symlink(target, filepath.Join(dir, "link")))
		if _, err := Read(dir); err == nil || !strings.Contains(err.Error(), "link") {
			t.Errorf("a link to %s gave %v", target, err)
		}
	}
}

func TestEmptyFolderIsRefused(t *testing.T) {
	if _, err := Read(site(t, ".gitkeep")); err == nil || !strings.Contains(err.Error(), "has no files") {
		t.Errorf("got %v", err)
	}
}

func TestFileThatChangesMeanwhileIsRefused(t *testing.T) {
	for _, content := range []string{"", "INDEX.HTML", "longer than before"} {
		dir := site(t, "index.html")
		f, err := Read(dir)
		must(t, err)
		must(t, os.WriteFile(filepath.Join(dir, "index.html"), []byte(content), 0o600))
		if err := f.Pack(io.Discard, []string{"index.html"}); err == nil || !strings.Contains(err.Error(), "changed while") {
			t.Errorf("%q gave %v", content, err)
		}
	}
}

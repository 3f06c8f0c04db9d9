package secrets

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const zone = "media.example.org"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// version1 copies a folder as the first release wrote it, with some files replaced, or removed if their text is "-".
func version1(t testing.TB, replaced map[string]string) string {
	folder := t.TempDir()
	must(t, os.CopyFS(folder, os.DirFS("testdata/v1")))
	for name, text := range replaced {
		must(t, os.Remove(filepath.Join(folder, name)))
		if text != "-" {
			must(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
		}
	}
	return folder
}

func fixture(t testing.TB, name string) string {
	content, err := os.ReadFile(filepath.Join("testdata/v1", name))
	must(t, err)
	return string(content)
}

func TestVersion1OpensWhole(t *testing.T) {
	fromWindows := map[string]string{}
	for _, name := range []string{versionFile, TSIGFile, PurgeFile, ReportFile, zone + ".key", zone + ".private"} {
		fromWindows[name] = "\ufeff" + strings.ReplaceAll(fixture(t, name), "\n", "\r\n")
	}
	for _, folder := range []string{version1(t, nil), version1(t, fromWindows)} {
		if made, err := Complete(folder, zone, "acme."+zone); err != nil || len(made) > 0 {
			t.Errorf("made %q, %v; want nothing", made, err)
		}
		s, err := Read(folder, zone, "acme."+zone)
		must(t, err)
		got := []string{s.TSIG, s.Purge[0], s.Report, s.Keys[zone].DS().Digest, s.Keys[zone].Private}
		want := []string{
			"U+PWbODPQIw7UQ44o0+dO22+I7ZKI/q4oUnxI/vdAYQ=",
			"4561f2af378081f6619290cc99014e92193f2c3f44a35a678cc474867659616b",
			"75b1617b3f3b88213ceae6f6043203eb690f492aee18a8d406f8113f573f3dbc",
			"36350fd531c78aa9fbba232a9792780c4b8932ed597b38107219c6b9ebdb4c40",
			fixture(t, zone+".private"),
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTheCertificateSecretNeedsBothOfItsSources(t *testing.T) {
	// Edges of two releases must agree on it.
	const want = "418712abee2368419b06c726ee7b664c6fc4d4159737e9ca838c99b44937dec1"
	for replaced, same := range map[string]bool{ReportFile: true, TSIGFile: false, PurgeFile: false} {
		s, err := Read(version1(t, map[string]string{replaced: "YW5vdGhlciBzZWNyZXQgb2YgdGhlIGZsZWV0"}))
		must(t, err)
		if got := s.Certificate(); (got == want) != same {
			t.Errorf("with another %s it is %s", replaced, got)
		}
	}
}

func TestOnlyWhatIsMissingIsMade(t *testing.T) {
	made, err := Complete(version1(t, map[string]string{ReportFile: "-"}), zone)
	if err != nil || !slices.Equal(made, []string{ReportFile}) {
		t.Errorf("made %q, %v", made, err)
	}
}

// withBINDKeys has keys as dnssec-keygen names and writes them, in place of the zone's own.
func withBINDKeys(t *testing.T, flags ...uint16) (folder string, keys []ZoneKey) {
	folder = version1(t, map[string]string{zone + ".key": "-", zone + ".private": "-"})
	for i, flag := range flags {
		key, err := newZoneKey(zone)
		must(t, err)
		key.Record.Flags = flag
		base := filepath.Join(folder, fmt.Sprintf("K%s.+013+%05d", zone, i))
		must(t, os.WriteFile(base+".key", []byte("; This is a key-signing key\n; Created: 20260101000000\n"+key.Record.String()+"\n"), 0o644))
		must(t, os.WriteFile(base+".private", []byte(key.Private+"Created: 20260101000000\nActivate: 20260101000000\n"), 0o600))
		must(t, os.WriteFile(base+".state", nil, 0o644))
		keys = append(keys, key)
	}
	return folder, keys
}

func TestKeysUnderBINDsNamesAreUsed(t *testing.T) {
	const zsk, ksk = 256, 257
	for _, c := range []struct {
		flags []uint16
		want  int
	}{{[]uint16{ksk}, 0}, {[]uint16{zsk}, 0}, {[]uint16{zsk, ksk, zsk}, 1}} {
		folder, keys := withBINDKeys(t, c.flags...)
		if made, err := Complete(folder, zone); err != nil || len(made) > 0 {
			t.Errorf("%v: made %q, %v; want nothing", c.flags, made, err)
		}
		s, err := Read(folder, zone)
		must(t, err)
		if got, want := s.Keys[zone].DS().String(), keys[c.want].DS().String(); got != want {
			t.Errorf("%v: got %s, want %s", c.flags, got, want)
		}
		if HasKey(folder, "example.org") || HasKey(folder, "media.example") {
			t.Error("the key counts for another zone")
		}
	}

	folder, _ := withBINDKeys(t, ksk, ksk)
	if _, err := Read(folder, zone); err == nil || !strings.Contains(err.Error(), "+013+00001") {
		t.Errorf("two entry points gave %v", err)
	}
	// Keys that were made beside BIND's are the live ones.
	for _, name := range []string{zone + ".key", zone + ".private"} {
		must(t, os.WriteFile(filepath.Join(folder, name), []byte(fixture(t, name)), 0o600))
	}
	if s, err := Read(folder, zone); err != nil || s.Keys[zone].Public != fixture(t, zone+".key") {
		t.Errorf("beside the zone's own key: %v", err)
	}
}

func TestDamageIsNamedAndLeftAlone(t *testing.T) {
	for _, c := range []struct{ file, text, want string }{
		{versionFile, "2\n", "knows only version 1"},
		{PurgeFile, "", "purge.secret must hold one line"},
		{PurgeFile, "a secret with spaces in it", "purge.secret must hold one line"},
		{TSIGFile, "not-base64-at-all-", "not in base64"},
		{ReportFile, fixture(t, PurgeFile), "the same secret"},
		{zone + ".private", "-", "is not whole"},
		{zone + ".key", "-", "is not whole"},
		{zone + ".key", "", "not the two halves"},
		{zone + ".private", fixture(t, "acme."+zone+".private"), "not the two halves"},
		{zone + ".private", "Private-key-format: v1.3\nAlgorithm: 13 (ECDSAP256SHA256)\n", "not the two halves"},
	} {
		folder := version1(t, map[string]string{c.file: c.text})
		made, err := Complete(folder, zone)
		if err == nil {
			_, err = Read(folder, zone)
		}
		if len(made) > 0 || err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s as %q: made %q, %v; want an error with %q", c.file, c.text, made, err, c.want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(fixture(f, PurgeFile), fixture(f, zone+".key"), fixture(f, zone+".private"))
	f.Fuzz(func(t *testing.T, purge, public, private string) {
		s, err := Read(version1(t, map[string]string{PurgeFile: purge, zone + ".key": public, zone + ".private": private}), zone)
		if err == nil && (strings.ContainsAny(s.Purge[0], " \n\"'$") || s.Keys[zone].DS() == nil) {
			t.Errorf("accepted %+v", s)
		}
	})
}

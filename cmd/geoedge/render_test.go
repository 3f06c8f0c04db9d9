package main

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

const fleet = `name: media.example.org
origin: https://s3.example.net/my-bucket
servers:
  - {id: fra, at: Frankfurt, addresses: [192.0.2.1, "2001:db8::1"], nameserver: ns1.example.org, shield: true}
  - {id: dns, addresses: [198.51.100.1], nameserver: ns2.media.example.org, edge: false}
  - {id: sin, at: Singapore, addresses: [203.0.113.1], max_size: 30GB}
`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(args ...string) (string, error) {
	var printed strings.Builder
	cmd := newCommand()
	cmd.SetArgs(args)
	cmd.SetOut(&printed)
	err := cmd.Execute()
	return printed.String(), err
}

func rendered(t *testing.T, text string) (printed string) {
	t.Helper()
	must(t, os.WriteFile("fleet.yaml", []byte(text), 0o644))
	printed, err := run("render")
	must(t, err)
	return printed
}

// tree returns the files below a folder.
func tree(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var content []byte
			content, err = os.ReadFile(path)
			files[path] = string(content)
		}
		return err
	}))
	return files
}

// wantText wants each of texts, but none of those that begin with "!".
func wantText(t *testing.T, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if bare, unwanted := strings.CutPrefix(text, "!"); strings.Contains(got, bare) == unwanted {
			t.Errorf("want %q, in:\n%s", text, got)
		}
	}
}

func TestInitWritesAFleetThatRendersAndNeverOverwrites(t *testing.T) {
	t.Chdir(t.TempDir())
	_, err := run("init")
	must(t, err)
	printed, err := run("render")
	must(t, err)
	wantText(t, printed, "ash: 40 km from Washington, US\n", "media.example.org. IN NS ns3.example.org.\n", "S3_ALIAS_HOST=media.example.org\n")

	rendered(t, fleet)
	if _, err := run("init"); err == nil || tree(t, "fleet.yaml")["fleet.yaml"] != fleet {
		t.Errorf("a second init gave %v", err)
	}
}

func TestEachServerGetsOnlyItsSecretsWithSafeModes(t *testing.T) {
	t.Chdir(t.TempDir())
	defer syscall.Umask(syscall.Umask(0))
	printed, files := rendered(t, fleet), tree(t, ".")
	for file, want := range map[string][]string{
		"purge.secret":              {"fra", "sin"},
		"tsig.secret":               {"dns", "fra", "sin"},
		"report.secret":             {"dns", "fra", "sin"},
		"media.example.org.private": {"dns", "fra"},
	} {
		secret, holders := strings.TrimSpace(files["secrets/"+file]), map[string]bool{}
		wantText(t, printed, "!"+secret)
		for path, content := range files {
			if !strings.Contains(content, secret) {
				continue
			}
			if info, err := os.Stat(path); err != nil || info.Mode() != 0o600 {
				t.Errorf("%s has the mode %v, %v", path, info.Mode(), err)
			}
			if inOut, ok := strings.CutPrefix(path, "out/"); ok {
				holders[inOut[:3]] = true
			}
		}
		if got := slices.Sorted(maps.Keys(holders)); !slices.Equal(got, want) {
			t.Errorf("%s went to %q, want %q", file, got, want)
		}
	}
	for dir, want := range map[string]fs.FileMode{"secrets": 0o700, "out": 0o700, "out/fra/etc": 0o755, "out/fra/etc/geoedge/keys": 0o700} {
		if info, err := os.Stat(dir); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s has the mode %v, %v", dir, info.Mode(), err)
		}
	}
}

func TestOutputIsTheSameEachTime(t *testing.T) {
	t.Chdir(t.TempDir())
	rendered(t, fleet)
	first := tree(t, ".")
	wantText(t, rendered(t, fleet), "No server's files changed", " IN DS ", "!Copy", "!geoedge-caddy", "!Made", "--all")
	printed, err := run("render", "--all")
	must(t, err)
	wantText(t, printed, "dns: out/dns/etc", "dns: reload geoedge-coredns", "sin: restart geoedge-caddy", "!--all")
	must(t, os.RemoveAll("out"))
	rendered(t, fleet)
	if !maps.Equal(first, tree(t, ".")) {
		t.Error("the files differ")
	}
}

func TestStepsAreForTheServersThatChanged(t *testing.T) {
	t.Chdir(t.TempDir())
	rendered(t, fleet)
	smaller := strings.Replace(fleet, "30GB", "20GB", 1)
	wantText(t, rendered(t, smaller), "sin: out/sin/etc\n", "sin: reload geoedge-caddy", "!fra: out", "!fra: re", "!dns: ")
	smaller += "acme_ca: https://ca.example.net/directory\n"
	wantText(t, rendered(t, smaller), "fra: restart geoedge-caddy", "sin: restart geoedge-caddy")

	must(t, os.WriteFile("secrets/purge.secret", []byte("the-new-purge-secret\nthe-old-purge-secret\n"), 0o600))
	wantText(t, rendered(t, smaller), "sin: restart geoedge-caddy", "!geoedge-coredns\n")
	files := tree(t, "out/sin")
	wantText(t, files["out/sin/etc/geoedge/caddy.env"], "\nPURGE_SECRET=the-new-purge-secret\nOTHER_PURGE_SECRET=the-old-purge-secret\n")
	wantText(t, files["out/sin/etc/geoedge/Caddyfile"], "purge_secret {env.PURGE_SECRET} {env.OTHER_PURGE_SECRET}\n")

	printed := rendered(t, strings.Replace(smaller, "servers:\n", "servers:\n  - {id: syd, at: Sydney, addresses: [\"2001:db8::4\"]}\n", 1))
	if strings.Index(printed, "syd: start geoedge-caddy") <= strings.LastIndex(printed, "reload geoedge-caddy") {
		t.Errorf("the new edge starts before the others send it purges:\n%s", printed)
	}
	wantText(t, tree(t, "out")["out/syd/etc/geoedge/Caddyfile"], "shield https://[2001:db8::1]\n", "servers 2001:db8::1 198.51.100.1\n")
}

func TestOnlyItsOwnFilesGo(t *testing.T) {
	t.Chdir(t.TempDir())
	rendered(t, fleet)
	own := []string{"out/dns/etc/geoedge/eu.expr", "out/notes/etc/geoedge/Corefile"}
	for _, path := range own {
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte("mine"), 0o644))
	}
	lone, _, _ := strings.Cut(fleet, "  - {id: dns")
	wantText(t, rendered(t, lone), "Removed the files of sin", "out/dns stays", "With one name server")
	if _, err := os.Stat("out/sin"); err == nil || len(tree(t, "out/dns")) != 1 || tree(t, "out")[own[1]] != "mine" {
		t.Errorf("out holds %q", slices.Sorted(maps.Keys(tree(t, "out"))))
	}
}

func TestRefusalsChangeNothing(t *testing.T) {
	for want, mistake := range map[string]func() error{
		"secrets has no key for media.example.org": func() error { return os.RemoveAll("secrets") },
		"Caddyfile was not written by geoedge":     func() error { return os.WriteFile("out/sin/etc/geoedge/Caddyfile", nil, 0o644) },
		`fleet.yaml:7: unknown key "sevrers"`:      func() error { return os.WriteFile("fleet.yaml", []byte(fleet+"sevrers: []"), 0o644) },
	} {
		t.Chdir(t.TempDir())
		rendered(t, fleet)
		must(t, mistake())
		before := tree(t, ".")
		if _, err := run("render"); err == nil || !strings.Contains(err.Error(), want) || !maps.Equal(before, tree(t, ".")) {
			t.Errorf("got %v; want an error with %q, and no change", err, want)
		}
	}
}

func TestEverythingIsReadyToUse(t *testing.T) {
	t.Chdir(t.TempDir())
	rendered(t, strings.Replace(fleet, "30GB", "30GB, traffic_limit: 2 TB 15", 1)+"health_object: is up.txt\n")
	files := tree(t, "out")
	wantText(t, files["out/dns/etc/geoedge/Corefile"], "\tstatus ", "\twhoami\n", "\treports ", "TCP.\n\t\trate_limit 1000\n", "geoedge {\n\t\trate_limit 1000\n\t}\n\ttsig", "\tmeasure observe ", "!edge dns")
	wantText(t, files["out/sin/etc/geoedge/Caddyfile"], "\treport_secret ", "\thealth_object /is%20up.txt\n", "\ttraffic_limit 2TB 15\n")
	wantText(t, files["out/fra/etc/geoedge/Caddyfile"], "!traffic_limit")
}

func TestOwnLinesReplaceThoseWrittenUnasked(t *testing.T) {
	t.Chdir(t.TempDir())
	rendered(t, fleet+"geoedge: |\n  status off\n  database builtin\n  health tcp://:443\nmedia_cache: |\n  max_size 5GB\n  served_by off\n  replicate\n")
	files := tree(t, "out")
	wantText(t, files["out/fra/etc/geoedge/Corefile"], "\t\tstatus off\n", "!8053", "!geoedge-dbip", "!reports", "!measure", "whoami")
	wantText(t, files["out/fra/etc/geoedge/Caddyfile"], "max_size 5GB", "\t\treplicate\n", "!served_by fra")
	wantText(t, files["out/sin/etc/geoedge/Caddyfile"], "max_size 30GB", "!max_size 5GB")
}

func TestOwnLinesReplaceRepeatableOptionsToo(t *testing.T) {
	t.Chdir(t.TempDir())
	rendered(t, fleet+`health_object: /a
geoedge: |
  edge SIN 1 2 203.0.113.9
  edge other 3 4 cdn.example.net
media_cache: |
  peers https://10.0.0.1
  Peers https://10.0.0.2
  shield https://10.0.0.1
  health_object /b
`)
	files := tree(t, "out")
	wantText(t, files["out/fra/etc/geoedge/Corefile"], "\tedge fra ", "!\tedge sin ", "\tedge SIN 1 2 ", "\tedge other ")
	wantText(t, files["out/sin/etc/geoedge/Caddyfile"], "peers https://10.0.0.1\n", "Peers https://10.0.0.2\n", "shield https://10.0.0.1\n",
		"!https://192.0.2.1", "health_object /b", "!health_object /a")
}

func TestOnlyWhatTheEdgesServeIsAdvertised(t *testing.T) {
	t.Chdir(t.TempDir())
	for line, want := range map[string]string{
		"https": "https h2", "HTTPS # for Chrome": "https h2", "https h3": "https h2", "https H3,h2 http/1.1": "https h2 http/1.1", "https off": "https off",
	} {
		rendered(t, fleet+"geoedge: |\n  "+line+"\n")
		wantText(t, tree(t, "out")["out/fra/etc/geoedge/Corefile"], "\t"+want+"\n", "!h3")
	}
}

func TestSite(t *testing.T) {
	t.Chdir(t.TempDir())
	wantText(t, rendered(t, fleet+"site: true\nhealth_object: /\n"), "!Mastodon")
	wantText(t, tree(t, "out")["out/sin/etc/geoedge/Caddyfile"], "\tsite\n", "\thealth_object /\n")
}

func TestServerBehindNAT(t *testing.T) {
	t.Chdir(t.TempDir())
	rendered(t, strings.Replace(fleet, "shield: true", "shield: true, bind: 10.0.0.5", 1))
	files := tree(t, "out")
	wantText(t, files["out/fra/etc/geoedge/Corefile"], "bind 10.0.0.5\n", "8.68 192.0.2.1 2001:db8::1\n")
	wantText(t, files["out/fra/etc/geoedge/Caddyfile"], "default_bind systemd/10.0.0.5\n", "servers 10.0.0.5 198", "peers https://10.0.0.5 https://203")
	wantText(t, files["out/sin/etc/geoedge/Caddyfile"], "!10.0.0.5")
}

func TestFreshCloneGetsNoNewKeys(t *testing.T) {
	for _, first := range []string{"init", "render"} {
		t.Chdir(t.TempDir())
		must(t, os.WriteFile(".gitignore", []byte("*.bak"), 0o644))
		if first == "render" {
			must(t, os.WriteFile("fleet.yaml", []byte(fleet), 0o644))
		}
		_, err := run(first)
		must(t, err)
		rendered(t, fleet)
		if got := tree(t, ".")[".gitignore"]; got != "*.bak\n/secrets/\n/out/\n" {
			t.Errorf("after %s, .gitignore is %q", first, got)
		}
		must(t, os.RemoveAll("secrets"))
		must(t, os.RemoveAll("out"))
		if _, err := run("render"); err == nil || !strings.Contains(err.Error(), "restore that folder") || len(tree(t, ".")) != 2 {
			t.Errorf("in a clone, render gave %v", err)
		}
		must(t, os.Mkdir("secrets", 0o700))
		wantText(t, rendered(t, fleet), "Made the keys")
	}
}

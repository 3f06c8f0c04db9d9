package status_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/geoedge/geoedge/test/rig"
)

func TestNotifyInAFleetFile(t *testing.T) {
	const url = "https://ntfy.example.org/topic?auth={secret}"
	render := func(notify string) (dir, printed string, code int) {
		dir = t.TempDir()
		rig.WriteFile(t, filepath.Join(dir, "hook.txt"), "\ufeff"+url+"\r\n")
		fleet := rig.WriteFile(t, filepath.Join(dir, "fleet.yaml"), "name: "+name+"\norigin: https://s3.example.net/bucket\nnotify: "+notify+
			"\nservers:\n  - {id: fra, at: Frankfurt, addresses: [192.0.2.1], nameserver: ns1.example.org}\n")
		printed, code = rig.Run(t, exec.Command(rig.Binary(t, "geoedge"), "render", "-f", fleet, "-o", dir))
		return filepath.Join(dir, "fra/etc/geoedge"), printed, code
	}
	for _, notify := range []string{url, "hook.txt"} {
		dir, printed, code := render(notify)
		if code != 0 {
			t.Fatal(printed)
		}
		corefile, secret := rig.ReadFile(t, filepath.Join(dir, "Corefile")), filepath.Join(dir, "keys/notify.url")
		info, err := os.Stat(secret)
		rig.Check(t, err)
		if !strings.Contains(corefile, "notify /etc/geoedge/keys/notify.url\n") || strings.Contains(corefile+printed, "topic") ||
			rig.ReadFile(t, secret) != url+"\n" || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s gives %q with mode %v, and:\n%s", notify, rig.ReadFile(t, secret), info.Mode(), corefile)
		}
	}
	for _, notify := range []string{"ntfy.example.org/topic", "ftp://example.org/", "fleet.yaml"} {
		if _, printed, code := render(notify); code == 0 || !strings.Contains(printed, "fleet.yaml:3: notify:") || !strings.Contains(printed, "a webhook's whole URL") {
			t.Errorf("%s gives %d: %s", notify, code, printed)
		}
	}
}

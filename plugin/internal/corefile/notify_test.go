package corefile

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/geoedge/geoedge/plugin/internal/config"
)

func TestTheWebhookAsPeopleSaveIt(t *testing.T) {
	const url = "https://ntfy.example/topic?auth=x"
	root := t.TempDir()
	for _, content := range []string{url, url + "\n", "\ufeff " + url + "\u00a0\r\n\r\n"} {
		writeFile(t, filepath.Join(root, "hook"), []byte(content))
		for line, after := range map[string]time.Duration{"notify hook": 2 * time.Minute, "notify hook 10m": 10 * time.Minute} {
			if got := mustParse(t, withEdge(line), root).Blocks[0].Notify; *got != (config.Notify{URL: url, After: after}) {
				t.Errorf("%q and %q give %+v", content, line, got)
			}
		}
	}
	expectError(t, withEdge("notify hook 1ms"), root, 3, `"1ms" is too short`)
	expectError(t, withEdge("notify "+url), root, 3, "put it in a file")
	for _, content := range []string{"", "ntfy.example/topic", `"` + url + `"`, url + " # ours", url + "\n" + url, "ftp://example.org/"} {
		writeFile(t, filepath.Join(root, "hook"), []byte(content))
		expectError(t, withEdge("notify hook"), root, 3, "hook must hold a")
	}
}

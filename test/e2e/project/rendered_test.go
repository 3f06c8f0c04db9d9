package project

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/geoedge/geoedge/test/rig"
	"github.com/geoedge/geoedge/test/rig/recipe"
)

// The rendered files are run in test/interop/fleet, which needs root. Here Caddy only has to accept them.
func TestRenderedCaddyfilesLoad(t *testing.T) {
	t.Parallel()
	starter := recipe.File(t, "cmd/geoedge/internal/fleetfile/starter.yaml")
	everything := starter
	for _, commented := range []string{"site:", "health_object:", "email:", "acme_ca:", "shield:", "max_size:", "traffic_limit:", "origin_limit:", "client_limit:", "bind:", "media_cache:", "  replicate"} {
		everything = strings.Replace(everything, "# "+commented, commented, 1)
	}
	loads := func(t *testing.T, fleet string) {
		dir := t.TempDir()
		render := exec.Command(rig.Binary(t, "geoedge"), "render", "-f", rig.WriteFile(t, filepath.Join(dir, "fleet.yaml"), fleet), "-o", dir)
		rig.MustRun(t, render)
		edge := rig.NewEdge(t, "127.0.0.1", rig.Port(t))
		edge.Env = strings.Fields(rig.ReadFile(t, filepath.Join(dir, "fra/etc/geoedge/caddy.env")))
		rig.WriteFile(t, filepath.Join(edge.Dir, "Caddyfile"), rig.Localize(t, rig.ReadFile(t, filepath.Join(dir, "fra/etc/geoedge/Caddyfile"))))
		rig.MustRun(t, edge.Command("validate", "--config", "Caddyfile"))
	}
	t.Run("init's file with its options on", func(t *testing.T) { loads(t, everything) })
	_, readme, _ := strings.Cut(recipe.File(t, "README.md"), "```yaml\n")
	readme, _, _ = strings.Cut(readme, "```")
	t.Run("the README's", func(t *testing.T) { loads(t, readme) })
	t.Run("the tutorial's", func(t *testing.T) { loads(t, recipe.Blocks(t, "tutorial.md", "3. Describe your CDN", "yaml")[0]) })
}

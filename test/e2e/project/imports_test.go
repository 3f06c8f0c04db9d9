// Package project checks the checkout as a whole: its import rules, demo, examples and docs.
package project

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/geoedge/geoedge/test/rig"
)

const (
	module   = "github.com/geoedge/geoedge"
	inPlugin = module + "/plugin/internal/"
	inModule = module + "/caddymodule/internal/"
	coreDNS  = "github.com/coredns/"
	caddy    = "github.com/caddyserver/"
)

// importRules maps a package's path prefix to those that it may not depend on, even indirectly.
var importRules = map[string][]string{
	module + "/internal/":   {module + "/plugin", module + "/caddymodule", coreDNS, caddy},
	module + "/cmd/":        {module + "/plugin", module + "/caddymodule", coreDNS, caddy},
	module + "/plugin":      {module + "/caddymodule", caddy},
	inPlugin:                {coreDNS},
	inPlugin + "geo":        {inPlugin + "steer", inPlugin + "health"},
	inPlugin + "steer":      {inPlugin + "status", inPlugin + "planner", inPlugin + "monitor", inPlugin + "measure"},
	inPlugin + "measure":    {inPlugin + "status", inPlugin + "monitor", inPlugin + "reports"},
	inPlugin + "planner":    {inPlugin + "status"},
	module + "/caddymodule": {module + "/plugin", coreDNS},
	inModule:                {caddy},
	inModule + "httpcache":  {inModule},
	inModule + "store":      {inModule + "cache", inModule + "origin"},
	inModule + "origin":     {inModule + "cache", inModule + "store"},
	inModule + "cache":      {inModule + "peers", inModule + "instance"},
}

// hostReaders read a host's syntax, routes or storage, and so may import that host as the glue does.
var hostReaders = map[string]string{
	inPlugin + "corefile": coreDNS, inModule + "routemap": caddy, inModule + "cli": caddy, inModule + "certshare": caddy,
	inModule + "host": caddy,
}

func TestImportsPointInward(t *testing.T) {
	list := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./...")
	list.Dir = rig.Root(t)
	packages := rig.MustRun(t, list)

	for importer, forbidden := range importRules {
		matched := false
		for line := range strings.Lines(packages) {
			path, dependencies, _ := strings.Cut(line, " ")
			if !strings.HasPrefix(path, importer) {
				continue
			}
			matched = true
			for _, prefix := range forbidden {
				if prefix != hostReaders[path] && strings.Contains(" "+dependencies, " "+prefix) {
					t.Errorf("%s depends on %s", path, prefix)
				}
			}
		}
		if !matched {
			t.Errorf("the rule for %s matches no package", importer)
		}
	}
}

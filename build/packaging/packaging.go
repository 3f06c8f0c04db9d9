// Package packaging gives `geoedge deploy` the units and scripts that the packages install.
package packaging

import "embed"

// Files has a folder for each host, and sandbox.conf, which ends every service's unit.
//
//go:embed sandbox.conf caddy/geoedge-* coredns/geoedge-*
var Files embed.FS

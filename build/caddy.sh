#!/bin/sh
# Builds Caddy with media_cache through xcaddy.
# Usage: build/caddy.sh OUTPUT [XCADDY_ARGUMENT...]
# Reads CADDY_VERSION, VERSION, GOOS and GOARCH.
set -eu
# shellcheck source=build/common.sh
. "$(dirname "$0")/common.sh"

output=$(absolute "${1:?usage: build/caddy.sh OUTPUT [XCADDY_ARGUMENT...]}")
shift
caddy=github.com/caddyserver/caddy/v2
release=${CADDY_VERSION:-$(pinned $caddy)}

native go -C "$ROOT" build -modfile=build/tools/xcaddy.mod -o "$SCRATCH/xcaddy" github.com/caddyserver/xcaddy/cmd/xcaddy

# Go asks a proxy even about a replaced module, and stops if the proxy answers 403 for it.
# An empty proxy in front says "not found", which lets the replacement stand.
mkdir "$SCRATCH/proxy"
GOPROXY="file://$SCRATCH/proxy,$(go env GOPROXY)"
export GOPROXY

export XCADDY_GO_BUILD_FLAGS="-trimpath -tags nobadger,nomysql,nopgx -ldflags '-s -w -X $caddy.CustomVersion=geoedge-$VERSION'"

"$SCRATCH/xcaddy" build "$release" --output "$output" --with "$MODULE/caddymodule" --replace "$MODULE=$ROOT" "$@"

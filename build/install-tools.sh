#!/bin/sh
# Installs the programs that `make lint`, `make interop`, `make machines` and `make soak` need. Run it as root on Debian.
# Further Debian packages may be given as arguments.
set -eu
cd "$(dirname "$0")/.."

debian="awscli bind9-dnsutils bind9-utils buildah chromium curl e2fsprogs iproute2 lego mmdebstrap openssh-client prometheus qemu-system-x86 shellcheck systemd unbound $*"

missing=
for package in $debian; do
	[ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing="$missing $package"
done
command -v npm >/dev/null || missing="$missing npm"

if [ -n "$missing" ]; then
	# Debian starts a server as it installs it, on every address, unless this file forbids it.
	if [ ! -e /usr/sbin/policy-rc.d ]; then
		trap 'rm -f /usr/sbin/policy-rc.d' EXIT
		printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
		chmod +x /usr/sbin/policy-rc.d
	fi
	apt-get update -q
	# shellcheck disable=SC2086 # One word per package.
	DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends $missing
fi

# Debian's rclone is too old to serve S3, and it has no MinIO.
if [ ! -x .work/conda/bin/rclone ] || [ ! -x .work/conda/bin/minio ]; then
	command -v micromamba >/dev/null || { echo "micromamba is missing; it installs rclone and MinIO from conda-forge" >&2 && exit 1; }
	micromamba create --yes --quiet --prefix "$PWD/.work/conda" --channel conda-forge rclone minio-server
fi

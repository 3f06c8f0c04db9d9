# shellcheck shell=sh
# Tries a program on new files. It runs in network and mount namespaces of its own.
# Usage: try.sh UNIT PROGRAM FOLDER
set -e
unit=$1 program=$2 trial=$3

mount --bind "$trial/etc/geoedge" /etc/geoedge
mount -t tmpfs trial "/var/lib/$unit"
[ ! -d /var/log ] || mount -t tmpfs trial /var/log
# A second copy of the full database might not fit in memory.
[ ! -d /var/lib/geoedge-dbip ] || mount -t tmpfs trial /var/lib/geoedge-dbip
for family in ipv4 ipv6; do
	[ ! -e /proc/sys/net/$family/ip_nonlocal_bind ] || echo 1 >/proc/sys/net/$family/ip_nonlocal_bind
done
cd "/var/lib/$unit"
export HOME="$PWD" XDG_DATA_HOME="$PWD" XDG_CONFIG_HOME="$PWD"

environment=/etc/geoedge/${unit#geoedge-}.env
if [ -e "$environment" ]; then
	while IFS= read -r line; do
		case $line in [A-Za-z_]*=*) export "${line?}" ;; esac
	done <"$environment"
fi

[ "$unit" != geoedge-caddy ] || exec "$program" validate --config /etc/geoedge/Caddyfile 2>&1

# CoreDNS can only be started. It prints its version once it serves.
mkfifo log
"$program" -conf /etc/geoedge/Corefile >log 2>&1 &
while IFS= read -r line; do
	case $line in CoreDNS-*) kill -KILL $! && exit ;; esac
	printf '%s\n' "$line"
done <log
exit 1

#!/bin/sh
# Builds the Debian disk and kernel that tests boot in qemu, unless FOLDER has them. Run it as root.
# Usage: build/machine-image.sh FOLDER
set -eu

folder=${1:?usage: build/machine-image.sh FOLDER}
recipe=$(sha256sum <"$0")
[ "$(cat "$folder/recipe" 2>/dev/null)" != "$recipe" ] || exit 0
command -v mmdebstrap >/dev/null || { echo "mmdebstrap is missing; install it with: apt-get install mmdebstrap" >&2 && exit 1; }

rm -rf "$folder/recipe" "$folder/root" "$folder/disk"
mkdir -p "$folder"
root=$folder/root

# Like a small provider's image, it has no rsync, curl or D-Bus.
mmdebstrap --quiet --variant=minbase \
	--include=linux-image-cloud-amd64,tiny-initramfs,systemd-sysv,openssh-server,iproute2,sudo,opendoas \
	--dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' --dpkgopt=force-unsafe-io \
	bookworm "$root"

# A test gives each machine its own files, as a tar archive on a second disk, and its addresses in one of them.
cat >"$root/etc/systemd/system/provider.service" <<'UNIT'
[Unit]
Description=What a provider sets up
Before=network-online.target ssh.service

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=sh -ec 'test -e /etc/addresses || tar -xf /dev/vdb -C /; modprobe virtio_net; ip -batch /etc/addresses'

[Install]
WantedBy=multi-user.target
UNIT
# shellcheck disable=SC2016 # For the inner shell.
chroot "$root" sh -ec '
	systemctl --quiet enable provider
	systemctl --quiet mask getty.target serial-getty@ttyS0.service timers.target e2scrub_reap.service systemd-logind.service ldconfig.service
	useradd --create-home --password "*" admin
	useradd --create-home --password "*" puffy
	useradd --create-home --password "*" guest
	echo "admin ALL=(ALL) NOPASSWD: ALL" >/etc/sudoers.d/admin
	echo "permit nopass puffy" >/etc/doas.conf
	rm /etc/ssh/ssh_host_*
	mktirfs -o /initrd -M no -m no --include-modules=virtio_pci,virtio_blk "$(ls /lib/modules)"'

mv "$root"/boot/vmlinuz-* "$folder/kernel"
mv "$root/initrd" "$folder/initrd"
mkfs.ext4 -q -d "$root" "$folder/disk" 3G
rm -rf "$root"
echo "$recipe" >"$folder/recipe"

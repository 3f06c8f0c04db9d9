# shellcheck shell=sh
# shellcheck disable=SC2317,SC2086 # Requests call the functions by name. What is left unquoted is a constant.
# The server's end of a session, which sh reads from ssh. A request is the line "VERB SIZE ARGUMENT"
# and SIZE bytes, which do_VERB gets as its input. The reply is the line "STATUS SIZE" and its output.
# The session holds the lock, and ends when the operator falls silent.

PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
export PATH LC_ALL=C
umask 022
state=/var/lib/geoedge-deploy
work=$state/work
change=$state/change
lock=/run/geoedge-deploy.lock

do_nothing() { :; }

do_lock() {
	flock -n 9 || { cat "$lock" && exit 75; }
	cat >"$lock"
	: >"$spool/locked"
	rm -rf "$work"
}

# nearest prints a folder, or the closest one above it that exists.
nearest() {
	if [ -d "$1" ]; then echo "$1"; else nearest "$(dirname "$1")"; fi
}

# digest prints a program's SHA-256. It reads the program again only if that has been touched.
digest() {
	stamp=$(stat -L -c '%i %s %z' "/usr/local/bin/$1") known='' sum=''
	[ ! -e "$lock.$1" ] || { read -r known && read -r sum; } <"$lock.$1" || :
	if [ "$known" != "$stamp" ] || [ -z "$sum" ]; then
		sum=$(sha256sum <"/usr/local/bin/$1")
		printf '%s\n' "$stamp" "$sum" >"$lock.$1"
	fi
	echo "$sum"
}

do_clock() { date +%s; }

do_survey() {
	echo "machine $(uname -m)"
	[ ! -d /run/systemd/system ] || echo systemd
	for tool in curl flock gzip journalctl mount sha256sum systemd-run tar unshare useradd xargs; do
		command -v $tool >/dev/null || echo "lacks $tool"
	done
	for folder in /etc /usr/local /var/lib /srv; do
		stat -f -c "space $folder %a %S" "$(nearest $folder)"
	done
	for unit in geoedge-caddy geoedge-coredns; do
		echo "unit $unit $(id -u $unit 2>/dev/null || echo none)" \
			"$(systemctl show -p ActiveState -p UnitFileState -p NFileDescriptorStore $unit 2>/dev/null | tr '\n' ' ')"
		[ ! -f /usr/local/bin/$unit ] || echo "program $unit $(digest $unit)"
	done
	for site in /srv/geoedge/*/current; do
		[ ! -d "$site" ] || echo "folder $site"
	done
	grep -B 1 '/32 host LOCAL' /proc/net/fib_trie | sed -n 's/.*-- \(.*\)/address \1/p'
	sed 's/^/address6 /' /proc/net/if_inet6 2>/dev/null || :
	grep -HsE ':0000 0[7A] ' /proc/net/tcp /proc/net/tcp6 /proc/net/udp /proc/net/udp6 | sed 's/^/socket /'
}

# do_files packs the files that its input lists, and those that an earlier run may have left.
do_files() {
	cd /
	{
		cat
		printf '%s\n' etc/geoedge/*.zone etc/geoedge/keys/*
	} | while read -r path; do
		[ ! -f "$path" ] || printf './%s\0' "$path"
	done | tar --create --dereference --hard-dereference --null --files-from - --file -
}

make_work() {
	[ -d "$work" ] || (umask 077 && mkdir -p "$work")
}

# do_append adds to the file that the next unpack or program takes.
do_append() {
	make_work
	cat >>"$work/upload"
}

# unpack extracts what has been appended into a folder.
unpack() {
	mkdir -p "$1"
	tar --extract --gzip --no-same-owner --warning=no-timestamp --file "$work/upload" --directory "$1"
	rm "$work/upload"
}

do_program() {
	gzip -d <"$work/upload" >"$work/$1"
	chmod 755 "$work/$1"
	rm "$work/upload"
}

# do_try runs a program on the files in its input, with no network and in place of the live folders.
do_try() {
	make_work
	rm -rf "$work/trial"
	mkdir -p "$work/trial/etc"
	[ ! -d /etc/geoedge ] || cp -RL /etc/geoedge "$work/trial/etc"
	tar --extract --no-same-owner --touch --file - --directory "$work/trial"
	program=/usr/local/bin/$1
	[ ! -e "$work/$1" ] || program=$work/$1
	for folder in /etc/geoedge "/var/lib/$1"; do
		[ -d "$folder" ] || { mkdir "$folder" && echo "$folder" >>"$spool/borrowed"; }
	done
	timeout 180 unshare --net --mount sh "$work/trial/try.sh" "$1" "$program" "$work/trial" 9>&-
}

do_record() {
	make_work
	cat >"$work/record.json"
	sync "$work/record.json"
	mv "$work/record.json" "$state/record.json"
}

do_forget() { rm -f "$state/record.json"; }

# do_begin starts the change in its input. systemd runs it, so that it outlives this session.
do_begin() {
	make_work
	rm -rf "$change" "$work/change"
	mkdir "$work/change"
	tar --extract --no-same-owner --touch --file - --directory "$work/change"
	! grep -q ' program /' "$work/change/installs" || mv "$work/$1" "$work/change/program"
	echo $$ >"$work/change/session.pid"
	mv "$work/change" "$change"
	run_change
}

# do_resume undoes a change that a reboot cut short.
do_resume() {
	do_verdict undo
	run_change
}

run_change() {
	systemd-run --quiet --collect --unit geoedge-deploy --description 'A change by geoedge deploy' /bin/sh "$change/change.sh"
}

# do_progress prints the change's stage, and what it has to say. It waits a while for one other than the argument.
do_progress() {
	[ -d "$change" ] || { echo none && exit; }
	for _ in 1 2 3 4 5 6 7 8 9 10; do
		stage=begun
		[ ! -e "$change/stage" ] || read -r stage <"$change/stage"
		[ "$stage" = "$1" ] || break
		sleep 1
	done
	if systemctl --quiet is-active geoedge-deploy; then
		case $stage in kept | undone | stuck) stage=ending ;; esac
	else
		[ ! -e "$change/stage" ] || read -r stage <"$change/stage"
		case $stage in kept | undone | stuck) ;; *) stage=abandoned ;; esac
	fi
	echo "$stage"
	[ ! -e "$change/log" ] || tail -n 20 "$change/log"
}

do_verdict() { : >"$change/$1"; }

do_finish() { rm -rf "$change"; }

do_reload() { systemctl reload "$1"; }

do_log() { journalctl --unit "$1" --since=-10min --lines 200 --output cat --quiet; }

do_purge() { geoedge-caddy media-cache purge -; }

# do_etags prints the path and the content of each file with the suffix in its input.
do_etags() {
	read -r suffix
	cd "/srv/geoedge/$1/current" 2>/dev/null || exit 0
	find . -type f -name "*$suffix" -print0 | xargs -0r grep -HZ ''
}

# do_prepare makes a site's next version of what has been appended, and the live files that its input lists.
do_prepare() {
	site=/srv/geoedge/$1
	rm -rf "$site/next"
	unpack "$site/next"
	if cd "$site/current" 2>/dev/null; then xargs -0r cp --link --parents --target-directory "$site/next"; fi
	sync --file-system "$site"
}

# do_switch keeps the former version until the next one, for the requests that are under way.
do_switch() {
	cd "/srv/geoedge/$1"
	former=$(readlink current || :)
	version=$(mktemp -d version.XXXXXX)
	mv -T next "$version"
	ln -sfT "$version" link
	[ -L current ] || [ ! -d current ] || mv current version.first
	mv -T link current
	for old in version.*; do
		[ "$old" = "$version" ] || [ "$old" = "$former" ] || rm -rf "$old"
	done
}

do_pack() {
	make_work
	tar --create --gzip --hard-dereference --file "$work/download" --directory "/srv/geoedge/$1/current" .
}

# do_read prints one MiB of what was packed.
do_read() { dd if="$work/download" bs=1M skip="$1" count=1 status=none; }

leave() {
	if [ -e "$spool/locked" ]; then
		rm -rf "$work"
		rmdir "$state"
	fi
	rm -rf "$spool"
} 2>/dev/null

return_folders() {
	[ ! -e "$spool/borrowed" ] || { xargs rmdir <"$spool/borrowed"; rm "$spool/borrowed"; }
} 2>/dev/null

serve() {
	spool=$(mktemp -d /run/geoedge-deploy.XXXXXX) || exit
	trap 'return_folders; leave' EXIT
	trap exit HUP INT PIPE TERM
	(umask 077 && : >>"$lock")
	exec 9>>"$lock"
	echo geoedge session
	# shellcheck disable=SC2016 # For the inner shell, which reads no further than the line's end.
	while request=$(timeout 45 sh -c 'read -r line && printf %s "$line"'); do
		verb=${request%% *} request=${request#* }
		size=${request%% *} argument=${request#* }
		: >"$spool/input"
		if [ "$size" != 0 ]; then
			timeout 120 head -c "$size" >"$spool/input" && [ "$(wc -c <"$spool/input")" -eq "$size" ] || exit
		fi
		(
			set -e
			"do_$verb" "$argument"
		) <"$spool/input" >"$spool/output" 2>"$spool/errors"
		status=$?
		return_folders
		[ $status = 0 ] || cat "$spool/errors" >>"$spool/output"
		echo "$status $(wc -c <"$spool/output")"
		[ ! -s "$spool/output" ] || cat "$spool/output"
	done
	exit
}

serve

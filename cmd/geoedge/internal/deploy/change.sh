# shellcheck shell=sh
# Changes one service of a server, and goes back unless the operator's session says "keep".
# Run again after a reboot, it only goes back. Its folder holds:
#   plan         UNIT ACTION LEAST MOST: start, reload, restart or stop, and the seconds to drain before it
#   installs     lines of MODE OWNER SOURCE PATH
#   removals     lines of PATH
#   session.pid  the process that waits for the result

PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
export LC_ALL=C HOME=/root
cd "${0%/*}" || exit
exec >>log 2>&1
read -r unit action least most <plan
read -r session <session.pid
timer=
[ "$unit" != geoedge-coredns ] || timer=geoedge-dbip.timer

stage() { echo "$1" >stage.new && mv stage.new stage; }

wanted() { [ ! -e undo ] && kill -0 "$session" 2>/dev/null; }

property() { systemctl show --value --property "$1" "$unit"; }

# sending reports whether any viewer's download is under way, or has its end still to be sent.
sending() {
	geoedge-caddy media-cache stats --json | grep -q '^  "responses": [1-9]' ||
		grep -sE '^ *[0-9]+: [0-9A-F]+:01BB [^ ]+ 01 ' /proc/net/tcp /proc/net/tcp6 | grep -qv ' 01 00000000:'
}

drain() {
	[ "$most" != 0 ] && { [ "$least" != 0 ] || sending; } || return 0
	stage draining
	if ! geoedge-caddy media-cache stats --json | grep -q '"draining": true'; then
		: >drained
		geoedge-caddy media-cache drain >/dev/null
	fi
	began=$(date +%s)
	while wanted; do
		waited=$(($(date +%s) - began))
		[ $waited -lt "$most" ] && { [ $waited -lt "$least" ] || sending; } || return 0
		sleep 1
	done
	return 1
}

undrain() { [ ! -e drained ] || geoedge-caddy media-cache undrain >/dev/null; }

# beside sets former and fresh. They lie in a file's own folder, so that one rename does it, even on a full disk.
beside() {
	former=${1%/*}/.${1##*/}.former
	fresh=${1%/*}/.${1##*/}.new
}

# remember notes how to bring back each file, before any is touched.
remember() {
	{ cut -d ' ' -f 4- installs && cat removals; } | while read -r path; do
		beside "$path"
		if [ -e "$path" ]; then
			ln -f "$path" "$former" && echo "had $path" || exit
		else
			echo "lacked $path"
		fi
	done >journal.new && mv journal.new journal
}

switch_files() {
	[ "$action" = stop ] || id "$unit" >/dev/null 2>&1 ||
		useradd --system --user-group --no-create-home --home-dir "/var/lib/$unit" --shell /usr/sbin/nologin "$unit" || return
	remember || return
	while read -r mode owner source path; do
		beside "$path"
		install -D -m "$mode" -o "$owner" "$source" "$fresh" || return
		[ "${path%/*}" != /etc/geoedge/keys ] || { chown "$owner" "${path%/*}" && chmod 700 "${path%/*}"; }
	done <installs
	sync
	while read -r _ _ _ path; do
		beside "$path"
		mv -f "$fresh" "$path" || return
	done <installs
	while read -r path; do rm -f "$path"; done <removals
	sync
}

restore_files() {
	while read -r was path; do
		beside "$path"
		rm -f "$fresh"
		if [ "$was" = lacked ]; then
			rm -f "$path"
		elif [ -e "$former" ]; then
			ln -f "$former" "$fresh" && { mv -f "$fresh" "$path" 2>/dev/null || rm "$fresh"; }
		fi
	done <journal
	sync
}

forget_files() {
	[ ! -e journal ] || while read -r _ path; do
		beside "$path"
		rm -f "$former"
	done <journal
}

mark_log() { cursor=$(journalctl --quiet --lines 1 --show-cursor | sed -n 's/^-- cursor: //p'); }

new_log() { journalctl --quiet --unit "$unit" --output cat ${cursor:+--after-cursor "$cursor"}; }

# reload reads CoreDNS's log, since the signal succeeds whatever becomes of it.
reload() {
	mark_log
	systemctl reload "$unit" || return
	[ "$unit" = geoedge-coredns ] && [ -n "$cursor" ] || return 0
	for _ in $(seq 120); do
		sleep 1
		case $(new_log | grep -E '^\[INFO\] Reloading complete|^\[ERROR\] (Restart failed|SIGUSR1)') in
		'[INFO]'*) return 0 ;;
		'[ERROR]'*) return 1 ;;
		esac
	done
	return 1
}

read_units() { ! grep -q ' /etc/systemd/' journal || systemctl daemon-reload; }

apply() {
	read_units
	# A container may refuse some of the settings, and serves without them.
	sed -n 's|.* \(/etc/sysctl.d/.*\)|\1|p' installs | PATH=$PATH:/usr/lib/systemd:/lib/systemd xargs -r systemd-sysctl 2>/dev/null
	[ "$(property UnitFileState)" = enabled ] || systemctl --quiet enable "$unit" || return
	if [ -n "$timer" ] && [ "$action" != reload ]; then
		systemctl --quiet enable --now "$timer"
		# If the download fails, the built-in database serves.
		[ "$action" != start ] || timeout 300 systemctl start geoedge-dbip 2>/dev/null
	fi
	if [ "$action" = reload ]; then reload; else systemctl restart "$unit"; fi
}

stop() { systemctl --quiet disable --now "$unit" $timer 2>/dev/null || ! systemctl --quiet is-active "$unit"; }

await_verdict() {
	process=$(property MainPID)
	stage waiting
	until [ -e keep ]; do
		wanted || return
		[ "$process" != 0 ] && kill -0 "$process" 2>/dev/null || return
		sleep 1
	done
}

go_forward() {
	[ "$(property NFileDescriptorStore)" = 0 ] || : >held
	wanted && drain || return
	stage switching
	mark_log
	if [ "$action" = stop ]; then
		stop && switch_files && read_units
	else
		switch_files && apply && undrain && await_verdict
	fi
}

go_back() {
	[ -e journal ] || { undrain; return; }
	[ "$action" != start ] || stop
	restore_files
	read_units
	case $action in
	reload) reload || systemctl restart "$unit" ;;
	restart | stop)
		# A release that takes no sockets from systemd must not find them held.
		[ -e held ] || systemctl stop "$unit"
		systemctl --quiet enable "$unit" $timer && systemctl reset-failed "$unit" && systemctl restart "$unit"
		;;
	esac && undrain
}

if [ -e kept ] || { [ ! -e stage ] && go_forward; }; then
	: >kept
	sync kept
	forget_files
	stage kept
	exit
fi
[ -z "${cursor:-}" ] || new_log | grep -Ev '"level":"(info|warn)"|^\[INFO\]' | tail -n 8
stage undoing
if go_back; then result=undone; else result=stuck; fi
forget_files
stage $result

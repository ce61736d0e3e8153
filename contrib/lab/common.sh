# shellcheck shell=bash
# What the lab's commands share.
lab=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
PATH=$PATH:/usr/sbin

die() {
	echo "${0##*/}: $*" >&2
	exit 1
}

usage() {
	echo "usage: $0 $*" >&2
	exit 2
}

# WORKDIR: builds the lab there, or brings it up to date, and sets $work.
prepare_lab() {
	"$lab/build" "$1"
	work=$(readlink -f "$1")
}

# [PROGRAM]: puts schedwatch where the emulated host finds it.
install_program() {
	local program=${1:-$lab/../../build/schedwatch}
	[ -x "$program" ] || die "there is no $program; build schedwatch first"
	install -m 755 "$program" "$work/schedwatch"
}

# SCRIPT: runs it, and again if the emulation hangs, as about one boot in ten does.
boot() {
	local attempt name
	name=$(basename "$1" .sh)
	for attempt in 1 2 3; do
		echo "booting $name (attempt $attempt); the console is in $work/$name.console" >&2
		"$lab/run" "$work" "$1" >"$work/$name.console" 2>&1 && return
	done
	die "$name never finished; read its console"
}

# shellcheck shell=bash
# What the lab's commands share.
lab=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
PATH=$PATH:/usr/sbin
trap 'exit 130' INT

die() {
	echo "${0##*/}: $*" >&2
	exit 1
}

usage() {
	echo "usage: $0 [12|13|testing|here] WORKDIR${1:+ $1}" >&2
	exit 2
}

# SUITE: prints its code name, and fails if it is not one of the lab's.
code_name() {
	case $1 in
	12 | bookworm) echo bookworm ;;
	13 | trixie) echo trixie ;;
	testing | forky) echo forky ;;
	here) echo here ;;
	*) return 1 ;;
	esac
}

# SUITE: sets $suite, and $root to the folder of its system.
choose_suite() {
	suite=$(code_name "$1")
	root=$workdir/$suite
}

# SCRIPT KEY: prints what the script asks for in a comment "# KEY: VALUE".
asked_by() {
	sed -n "s/^# $2: //p" "$1"
}

# SCRIPT: prints the code name of the suite that it asks for, or else of 12.
suite_of() {
	local asked
	asked=$(asked_by "$1" Suite)
	code_name "${asked:-12}" || die "$1 asks for the unknown suite $asked"
}

# SYNOPSIS LEAST MOST [SUITE] WORKDIR ARGUMENT...: reads a command line with LEAST to MOST (or
# "any") ARGUMENTs, into $named_suite, $workdir and $arguments. The suite is 12 if none is named.
read_command_line() {
	local synopsis=$1 least=$2 most=$3
	shift 3
	if named_suite=$(code_name "${1:-}"); then shift; fi
	[[ $# -gt $least && $1 != -* ]] || usage "$synopsis"
	[ "$most" = any ] || [ $# -le $((most + 1)) ] || usage "$synopsis"
	[ "$(id -u)" = 0 ] || die "the lab mounts and enters a system of its own; run this as root"
	workdir=$(readlink -m "$1")
	# shellcheck disable=SC2034
	arguments=("${@:2}")
	choose_suite "${named_suite:-12}"
}

# COMMAND...: runs it in the suite's system.
inside() {
	"$lab/enter" "$suite" "$workdir" "$@"
}

# Builds the suite's lab, or brings it up to date.
prepare_lab() {
	"$lab/build" "$suite" "$workdir" >&2
}

# TARGET: builds it from the checkout, for the suite.
build_checkout() {
	[ "$suite" = here ] || inside contrib/install-packages build
	inside cmake -S . -B build -DBUILD_TESTING=OFF >/dev/null
	inside cmake --build build --parallel "$(nproc)" --target "$1" >/dev/null
}

# [PROGRAM]: puts it where the emulated host finds it, or else builds the checkout for the suite.
install_program() {
	if [ -n "${1:-}" ]; then
		[ -x "$1" ] || die "there is no program $1"
		[ "$suite" = here ] || inside contrib/install-packages build
		install -m 755 "$1" "$root/built/schedwatch"
	else
		build_checkout schedwatch
		inside cp build/schedwatch /built/
	fi
	inside /built/schedwatch --version >/dev/null || die "that program was not built for $suite"
}

# Does the same with the checkout's Debian package.
install_package() {
	inside sh -c 'rm -f build/schedwatch_*.deb'
	build_checkout package
	inside sh -c 'cp build/schedwatch_*.deb /built/schedwatch.deb'
}

# SCRIPT: runs it, and again if the emulation hangs. The console of each hang is kept.
boot() {
	local attempt name
	name=$(basename "$1" .sh)
	for attempt in 1 2 3; do
		echo "booting $name (attempt $attempt); the console is in $root/out/$name-console" >&2
		"$lab/run" "$suite" "$workdir" "$1" >"$root/out/$name-console" 2>&1 && return
		cp "$root/out/$name-console" "$root/out/$name-hung-$attempt-console"
	done
	die "$name never finished; read its console"
}

# RESULTS: whether that half of a trial ran to its end, and each of its claims held.
passed() {
	cat "$1" && ! grep -qv '^ok ' "$1" && grep -q '^ok .*the trial ran to its end' "$1"
}

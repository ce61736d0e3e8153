# shellcheck shell=dash source-path=SCRIPTDIR/../guest source=trial.sh
# Counts all that the machine does for each context switch of a ping-pong, under each tracer. An
# instruction takes 1 ns, and the one CPU is never idle, so the time between switches is that count.
# CPUs: 1
# QEMU: -icount shift=0,sleep=off
. /lab/guest/trial.sh

sample() {
	grep ^ctxt /proc/stat | stamp
}

# NAME: the load begins before the count, so that a reader has as much left to do at either end.
count() {
	local player
	load player pingpong 100 >/dev/null &
	player=$!
	sleep 0.5
	sample >/tmp/samples
	sleep 3
	sample >>/tmp/samples
	kill $player
	wait $player 2>/dev/null
	xargs </tmp/samples |
		awk -v name="$1" '{ printf "%.0f %s\n", ($4 - $1) * 1e9 / ($6 - $3), name }' | tee -a "$OUT.counts"
}

# TRACER [OPTION...]
count_schedwatch() {
	watch_with "$@" --summary
	expect "it traces with $*" eventually logged watching
	sleep 2
	count "watch --local --tracer $*"
	sleep 1
	stop_watcher TERM
	expect 'and has read every event' recorded '.type == "summary" and .lost_events + .lost_packets == 0'
}

runqslower=$(find /usr/sbin/ -name runqslower -o -name runqslower-libbpf)
count untraced
"$runqslower" >/dev/null &
reference=$!
expect 'runqslower traces' eventually sh -c 'bpftool link show | grep -q .'
sleep 1
count runqslower
kill $reference
wait $reference

count_schedwatch ebpf
if [ -z "${brief:-}" ]; then
	count_schedwatch ebpf --no-interrupts
	count_schedwatch lttng
fi
expect 'the trial ran to its end' true

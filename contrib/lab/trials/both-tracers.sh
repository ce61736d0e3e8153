# shellcheck shell=dash source-path=SCRIPTDIR/../guest source=trial.sh
# The scenario `tour`, under two watchers at once: one with each tracer. The clock counts
# instructions, so the machine's load does not show.
# QEMU: -icount shift=2,sleep=off
. /lab/guest/trial.sh

# These two take the place of the words with which the scenario makes a session of its own.
trace() {
	watch_with lttng --socket none
	expect 'LTTng traces' eventually logged watching
	lttng_watcher=$watcher lttng_stamper=$stamper lttng_records=$records
	watch_with ebpf --socket none
	expect 'and so does eBPF' eventually logged watching
}

finish() {
	expect 'SIGTERM ends one' stop_watcher TERM
	watcher=$lttng_watcher stamper=$lttng_stamper
	expect 'and the other' stop_watcher TERM
}

# FILE: each alert's subject, its cause and who leads its culprits. Two threads that play ping-pong
# may lead in either order.
list_alerts() {
	records_in "$1" | jq -c '.[] | select(.state == "firing") |
		{rule, vm, vcpu, tid, cpus, cause, culprit: .culprits[0].comm, culprit_tids:
			([.culprits[:if .rule == "context_switch_spike" then 2 else 1 end][]?.tid] | sort)}'
}

has_the_scenarios_alerts() {
	jq -en --slurpfile found "$OUT.ebpf" 'all(inputs | del(.during); . as $wanted |
		any($found[]; contains($wanted)))' "$OUT.alerts" >/dev/null
}

# shellcheck source=/dev/null
. /lab/scenarios/tour.sh
list_alerts "$lttng_records" >"$OUT.lttng"
list_alerts "$records" >"$OUT.ebpf"
expect 'both give the same alerts and culprits' diff "$OUT.lttng" "$OUT.ebpf"
expect "the scenario's are among them" has_the_scenarios_alerts
expect 'the trial ran to its end' true

# shellcheck shell=dash source-path=SCRIPTDIR/../guest source=trial.sh
# The daemons are someone else's, the kvm_x86 probe is missing, as it is from an ordinary
# install, and the guest starts after the watcher.
. /lab/guest/trial.sh

start_sessiond() {
	lttng-sessiond &
	sessiond=$!
	eventually lttng --no-sessiond create theirs --snapshot 2>/dev/null
}

start_relay() {
	lttng-relayd --output=/tmp/relay &
	relay=$!
}

uninstall lttng-probe-kvm-x86
start_relay
start_sessiond
expect 'check passes' check_says 0 'lttng-probe-sched is loaded'

watch_local
eventually is_tracing
vm web busy 1
resume
expect 'the neighbour is reported' reports_neighbour
expect 'SIGTERM ends it' stop_watcher TERM
expect 'its session is gone' eventually not has_session schedwatch
expect 'the other session stays' has_session theirs
expect 'no process is left' runs_only $relay $sessiond

watch_local --kvm-events
expect 'the neighbour is reported with --kvm-events' reports_neighbour
expect 'the missing probe is named' grep -q 'warning.*kvm_x86_entry' "$log"
kill -KILL $relay
wait $relay
start_relay
expect 'the loss of the relay is noticed' eventually grep -q 'relay.*went away' "$log"
expect 'the neighbour is reported after that' reports_neighbour
kill -KILL $sessiond
wait $sessiond
start_sessiond
expect 'the neighbour is reported after a restart of lttng-sessiond' reports_neighbour
stop_watcher KILL
expect 'its session is gone after SIGKILL' eventually not has_session schedwatch
expect 'no process is left' eventually runs_only $relay $sessiond

uninstall lttng-probe-sched
expect 'the sched probe is unloaded' eventually rmmod lttng_probe_sched
expect 'check fails without it' check_says 1 'lttng-probe-sched is not installed'
watch_local
expect 'watch turns to eBPF' eventually logged 'the tracer is ebpf, since LTTng failed.*sched_switch'
tracer=ebpf
expect 'the neighbour is reported with that' reports_neighbour
stop_watcher TERM
watch_with lttng
expect 'told to use LTTng, it names the remedy' eventually logged 'modprobe lttng-probe-sched'
stop_watcher TERM
# After SIGKILL, a slow destruction may leave the lock's folder for the next watcher to remove.
expect 'no file is left' leaves_no_files
expect 'the trial ran to its end' true

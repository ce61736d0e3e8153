# shellcheck shell=dash source-path=SCRIPTDIR/../guest source=trial.sh
# No LTTng daemon runs, the kvm_x86 probe is installed, and the guest is there before the watcher.
. /lab/guest/trial.sh
vm web busy 1
resume

expect 'check passes' check_says 0 'lttng-probe-kvm-x86 is installed'
expect 'check loads no module' [ ! -d /sys/module/lttng_tracer ]

watch_local
expect 'the neighbour is reported' reports_neighbour
expect 'KVM entries are not traced unasked' not has_event kvm_x86_entry
echo "LTTng interrupts an idle CPU $(interrupt_rate 3) times a second."
expect 'its processes can be seen' not runs_only
expect 'SIGTERM ends it' stop_watcher TERM
expect 'no process is left' runs_only
expect 'no file is left' leaves_no_files

watch_local --kvm-events
expect 'the neighbour is reported with --kvm-events' reports_neighbour
expect 'KVM entries are traced' has_event kvm_x86_entry
for daemon in lttng-relayd lttng-sessiond; do
	kill -KILL "$(own_daemon $daemon)"
	expect "a killed $daemon is noticed" eventually grep -q "$daemon was ended" "$log"
	expect "the neighbour is reported after that" reports_neighbour
done
stop_watcher KILL
expect 'no process is left after SIGKILL' eventually runs_only
expect 'the trial ran to its end' true

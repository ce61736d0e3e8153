# shellcheck shell=dash source-path=SCRIPTDIR/../guest source=trial.sh
# The eBPF recorder against the kernel's own accounting, and in its hard cases. The clock counts
# instructions, so the machine's load does not show.
# QEMU: -icount shift=2,sleep=off
# Kernel: isolcpus=3 irqaffinity=0
. /lab/guest/trial.sh

# Whether each vCPU's switch-ins are those of schedstat, and its steal within 1% and 0.25 ms a slice.
agrees_with_schedstat() {
	paste -d' ' "$OUT.before" "$OUT.after" | while read -r name _ _ tid _ wait slices _ _ _ _ _ wait2 slices2; do
		wait=$((wait2 - wait)) slices=$((slices2 - slices))
		recorded ".vcpus[]? | .tid == $tid and .vm == \"$name\" and .slices == $slices and
			(.steal_ns - $wait | fabs) <= $wait / 100 + 250000 * $slices" || exit
	done
}

# The programs, maps and links in the kernel.
count_objects() {
	for kind in prog map link; do bpftool $kind show; done | grep -v libbpf_ | grep -c '^[0-9]'
}

has_objects() {
	[ "$(count_objects)" -gt "$objects" ]
}

# plug CPU 0|1
plug() {
	echo "$2" >"/sys/devices/system/cpu/cpu$1/online"
}

# From Linux 6.12, a starved thread is otherwise given a turn each second.
stop_fair_server() {
	local runtime=/sys/kernel/debug/sched/fair_server/cpu1/runtime
	mount -t debugfs debug /sys/kernel/debug
	[ ! -e $runtime ] || echo 0 >$runtime
}

web_slices() {
	cut -d' ' -f3 "/proc/$(cat /tmp/web.tids)/schedstat"
}

stock_kernel
objects=$(count_objects)
THREAD_NAMES=off vm web busy 1
THREAD_NAMES=off vm db ticking 2

watch_local --summary
expect 'events flow' eventually is_tracing
accounting >"$OUT.before"
resume
expect 'web and backup are named' reports_neighbour
# The watcher reads forty times a second.
expect 'an isolated CPU is not interrupted to be read' [ "$(interrupt_rate 3)" -lt 5 ]
on 2 load chatty pingpong 1
for name in web db; do monitor $name stop; done
sleep 1
accounting >"$OUT.after"
expect 'SIGTERM ends it' stop_watcher TERM
expect 'the summary is of eBPF, with nothing lost' recorded '.reader == "ebpf" and .lost_events == 0'
expect 'switch-ins and steal are those of schedstat' agrees_with_schedstat

resume
watch_local --kvm-events
expect 'web and backup are named with --kvm-events' reports_neighbour
expect 'time in the guest, halts and exits are counted' answers \
	'any(.vcpus[]; .vm == "db" and .guest_ns > 0 and .halted_ns > 0 and (.exits | add) > 0)' vcpus
expect 'its objects can be seen in the kernel' has_objects
stop_watcher KILL
expect 'none is left after SIGKILL' eventually not has_objects
expect 'nor any process' runs_only
monitor db stop

plug 3 0
watch_local
expect 'it starts with a CPU offline' eventually is_tracing
plug 2 0
expect 'it goes on when another is taken away' reports_neighbour
for cpu in 2 3; do
	plug $cpu 1
	pin web $cpu
	expect "it sees CPU $cpu once that is back" reports_neighbour $cpu
done
pin web 1
expect 'none of that is a loss' not recorded '.rule == "trace_loss"'
kill -STOP "$watcher"
on 3 load chatty pingpong 10
kill -CONT "$watcher"
expect 'overflow is a counted loss on its CPU' eventually fired trace_loss '.cpus == [3] and .lost_events > 0'
expect 'SIGTERM ends it' stop_watcher TERM

watch_local --set slow_function.function=run_query
expect 'with LTTng for calls, web and backup are named' reports_neighbour
instrumented /built/app
expect "and a slow call has the kernel's account of its time" \
	eventually fired slow_function '.function == "run_query" and .run_ns + .wait_ns + .blocked_ns > 9e8'
expect 'SIGTERM ends it' stop_watcher TERM
expect 'no process is left' runs_only

watch_local
expect 'events flow' eventually is_tracing
date -s "@$(($(date +%s) - 3600))" >/dev/null
expect 'it notices that the clock was set back' eventually logged 'the clock was set'
expect 'and goes on' reports_neighbour
expect 'SIGTERM ends it' stop_watcher TERM

allow_starvation
stop_fair_server
taskset -c 1 load rt-hog seize 100 &
hog=$!
sleep 1
slices=$(web_slices)
watch_local
expect 'a stall that is under way at the start is reported' \
	eventually fired vcpu_stall '.vm == "web" and .culprits[0].comm == "rt-hog"'
expect 'though its vCPU has not run since' [ "$(web_slices)" = "$slices" ]
kill $hog
expect 'SIGTERM ends it' stop_watcher TERM
expect 'the trial ran to its end' true

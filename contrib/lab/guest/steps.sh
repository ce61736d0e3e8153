# shellcheck shell=dash
# The words that scenarios and trials are written in. The kernel's command line sets $scenario,
# $control and $data.
OUT=/out/${scenario:?}
export SCHED=sched_switch,sched_waking,sched_wakeup,sched_wakeup_new,sched_migrate_task
SCHED=$SCHED,sched_process_fork,sched_process_exec,sched_process_exit,sched_process_free
export DUMP=lttng_statedump_start,lttng_statedump_end,lttng_statedump_process_state
export KVM=kvm_x86_entry,kvm_x86_exit,kvm_userspace_exit
guests=

# QEMU is read from the share before anything is timed.
/usr/bin/qemu-system-x86_64 --version >/dev/null

# on CPUS COMMAND...
on() {
	taskset -c "$@"
}

# note MARK: records the time.
note() {
	echo "$1" | stamp >>"$OUT.notes"
}

# during MARK COMMAND...: runs it between the marks MARK-start and MARK-end.
during() {
	local mark="$1"
	shift
	note "$mark-start"
	"$@"
	note "$mark-end"
}

# vm NAME busy|ticking CPUS...: a paused guest, with one vCPU on each list of host CPUs.
vm() {
	local name="$1" rom="$2" tid
	shift 2
	mkfifo "/tmp/$name.in" "/tmp/$name.out"
	/usr/bin/qemu-system-x86_64 -name "guest=$name,debug-threads=on" -enable-kvm \
		-cpu host,+x2apic -smp $# -m 16 -bios "/built/$rom.rom" -nodefaults -display none -S \
		-monitor "pipe:/tmp/$name" -pidfile "/tmp/$name.pid" -daemonize 2>/dev/null
	monitor "$name" 'info cpus'
	grep -m $# -o 'thread_id=[0-9]*' "/tmp/$name.out" | cut -d= -f2 >"/tmp/$name.tids"
	while read -r tid; do
		taskset -pc "$1" "$tid" >/dev/null
		shift
	done <"/tmp/$name.tids"
	guests="$guests $name"
}

# monitor NAME COMMAND: speaks to a guest's QEMU.
monitor() {
	echo "$2" >"/tmp/$1.in"
}

resume() {
	local name
	for name in $guests; do monitor "$name" cont; done
	note guests-resumed
}

# Lets a real-time task keep its CPU for as long as it likes.
allow_starvation() {
	echo -1 >/proc/sys/kernel/sched_rt_runtime_us
}

# For each vCPU: guest, pid, index, tid, and the kernel's run_ns, wait_ns and slices.
accounting() {
	local name tid index
	for name in $guests; do
		index=0
		while read -r tid; do
			echo "$name $(cat "/tmp/$name.pid") $index $tid $(cat "/proc/$tid/schedstat")"
			index=$((index + 1))
		done <"/tmp/$name.tids"
	done
}

# prepare EVENTS [SUBBUFFER_SIZE SUBBUFFER_COUNT]: a live session to the relay outside.
prepare() {
	lttng-sessiond --daemonize --quiet --kmod-probes=sched,statedump,kvm,kvm-x86,irq
	lttng create "$scenario" --live=200000 --set-url="net://10.0.2.100:${control:?}:${data:?}"
	lttng enable-channel -k ch --subbuf-size="${2:-1M}" --num-subbuf="${3:-8}"
	lttng enable-event -k -c ch "$1"
}

start() {
	accounting >"$OUT.before"
	lttng start
	sleep 1
	note trace-start
}

trace() {
	prepare "$@"
	start
}

# alerts JSON: one alert that the default rules must raise, or null if they are not judged.
alerts() {
	echo "$1" >>"$OUT.alerts"
}

finish() {
	local name
	for name in $guests; do monitor "$name" stop; done
	note guests-paused
	sleep 1
	accounting >"$OUT.after"
	lttng stop
	lttng destroy
}

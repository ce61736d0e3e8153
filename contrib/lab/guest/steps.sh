# shellcheck shell=dash
# The words that scenarios and trials are written in. The kernel's command line sets $scenario,
# $control and $data, and in a Linux guest $host.
OUT=/out/${scenario:?}
export SCHED=sched_switch,sched_waking,sched_wakeup,sched_wakeup_new,sched_migrate_task
SCHED=$SCHED,sched_process_fork,sched_process_exec,sched_process_exit,sched_process_free
export DUMP=lttng_statedump_start,lttng_statedump_end,lttng_statedump_process_state
export KVM=kvm_x86_entry,kvm_x86_exit,kvm_userspace_exit
export IRQ='irq_handler_entry,irq_handler_exit,irq_softirq_entry,irq_softirq_exit,x86_irq_vectors_*'
guests=

# QEMU is read from the share before anything is timed.
[ -n "${host:-}" ] || /usr/bin/qemu-system-x86_64 --version >/dev/null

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

# launch NAME VCPUS QEMU_OPTION...: starts a guest, and finds the threads of its vCPUs. It heeds
# THREAD_NAMES=off, UUID and OWNER, the id of a user to run it as.
launch() {
	local name="$1" vcpus="$2"
	shift 2
	mkfifo -m 666 "/tmp/$name.in" "/tmp/$name.out"
	${OWNER:+/usr/bin/setpriv --reuid="$OWNER" --regid="$OWNER" --clear-groups} \
		/usr/bin/qemu-system-x86_64 -name "guest=$name,debug-threads=${THREAD_NAMES:-on}" -enable-kvm \
		-cpu host,+x2apic -smp "$vcpus" -nodefaults -display none -monitor "pipe:/tmp/$name" \
		-pidfile "/tmp/$name.pid" -daemonize ${UUID:+-uuid "$UUID"} "$@" 2>"$OUT.$name-errors"
	monitor "$name" 'info cpus'
	grep -m "$vcpus" -o 'thread_id=[0-9]*' "/tmp/$name.out" | cut -d= -f2 >"/tmp/$name.tids"
	guests="$guests $name"
}

# pin NAME CPUS...: puts each of a guest's vCPUs on one list of host CPUs.
pin() {
	local name="$1" tid
	while read -r tid; do
		shift
		taskset -pc "$1" "$tid" >/dev/null
	done <"/tmp/$name.tids"
}

# vm NAME busy|ticking CPUS...: a paused guest, with one vCPU on each list of host CPUs.
vm() {
	local name="$1" rom="$2"
	shift 2
	launch "$name" $# -m 16 -bios "/built/$rom.rom" -S
	pin "$name" "$@"
}

# linux_vm NAME UUID CPUS...: a running Linux guest. It runs this same script with $host set, and
# its /out is /tmp/NAME.
linux_vm() {
	local name="$1" uuid="$2" share=local,security_model=none,multidevs=remap
	local options="console=ttyS0 quiet panic=-1 mitigations=off host=$1 network=10.0.3"
	shift 2
	mkdir "/tmp/$name"
	cp "$OUT.script" "/tmp/$name/"
	launch "$name" $# -uuid "$uuid" -m 512 -kernel /built/vmlinuz -initrd /built/initrd -no-reboot \
		-append "$options scenario=$scenario control=${control:?} data=${data:?}" \
		-serial "file:$OUT.$name-console" -nic user,model=virtio-net-pci,net=10.0.3.0/24 \
		-virtfs "$share,path=/usr,mount_tag=usr" -virtfs "$share,path=/lab,mount_tag=lab" \
		-virtfs "$share,path=/built,mount_tag=built" -virtfs "$share,path=/tmp/$name,mount_tag=out"
	pin "$name" "$@"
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

# steer_packets_to CPU: has that CPU receive what is sent over loopback.
steer_packets_to() {
	printf '%x\n' $((1 << $1)) >/sys/class/net/lo/queues/rx-0/rps_cpus
}

# cgroup PATH: makes it and its parents, each with the CPU controller.
cgroup() {
	local folder=/sys/fs/cgroup name
	for name in $(echo "$1" | tr / ' '); do
		echo +cpu >"$folder/cgroup.subtree_control"
		folder=$folder/$name
		mkdir -p "$folder"
	done
}

# within PATH COMMAND...: runs it in that cgroup.
within() {
	sh -c 'echo $$ >"/sys/fs/cgroup$0/cgroup.procs" && exec "$@"' "$@"
}

# throttled_ns PATH: prints the kernel's count for that cgroup's own quota.
throttled_ns() {
	awk '/^throttled_usec/ { print $2 "000" }' "/sys/fs/cgroup$1/cpu.stat"
}

# counters NAME: keeps the kernel's own counts of time and softirqs.
counters() {
	cat /proc/stat /proc/softirqs >"$OUT.counters-$1"
}

# ship FILE PATH: copies a file to that path, both here and in the recording's sysroot.
ship() {
	mkdir -p "${2%/*}" "$OUT.sysroot${2%/*}"
	cp "$1" "$2"
	cp "$1" "$OUT.sysroot$2"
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

# An empty live session to the relay outside, in the default format of the suite's LTTng.
create_session() {
	lttng-sessiond --daemonize --quiet
	lttng create "$scenario" --live=200000 --set-url="net://10.0.2.100:${control:?}:${data:?}"
}

# trace_calls [CONTEXT_OPTION...]: adds the function calls of instrumented programs to the session.
trace_calls() {
	lttng enable-event -u 'lttng_ust_cyg_profile:*,lttng_ust_statedump:*,lttng_ust_lib:*'
	lttng add-context -u -t vpid -t vtid "$@"
}

# instrumented PROGRAM: runs it so that its calls are traced.
instrumented() {
	on 1-2 env LD_PRELOAD=liblttng-ust-cyg-profile.so.1 LTTNG_UST_REGISTER_TIMEOUT=-1 "$1"
}

# prepare EVENTS [SUBBUFFER_SIZE SUBBUFFER_COUNT]: such a session, with those kernel events.
prepare() {
	create_session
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

# stream TRACER [OPTION...]: in place of `trace`, has schedwatch stream this host and its inventory.
stream() {
	accounting >"$OUT.before"
	: >"$OUT.log"
	cp /built/schedwatch /bb/
	taskset -c 0 schedwatch watch --local --local-session "$scenario" \
		--stream-to "net://10.0.2.100:${control:?}:${data:?}" --tracer "$@" 2>"$OUT.log" &
	streamer=$!
	until grep -q streaming "$OUT.log"; do sleep 1; done
	sleep 2
	note trace-start
}

# alerts JSON: one alert that the default rules must raise, or null if they are not judged.
alerts() {
	echo "$1" >>"$OUT.alerts"
}

# answer KEY JSON: a further member of expected.json.
answer() {
	echo "{\"$1\": $2}" >>"$OUT.answers"
}

finish() {
	local name
	for name in $guests; do monitor "$name" stop; done
	note guests-paused
	sleep 1
	accounting >"$OUT.after"
	if [ -n "${streamer:-}" ]; then
		kill "$streamer"
		wait "$streamer"
	else
		lttng stop
		lttng destroy
	fi
}

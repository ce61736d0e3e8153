# shellcheck shell=dash
# Suite: 13
# A Linux guest with a wrong clock is traced too. postgres works on its vCPU 1, whose CPU backup takes.

# await FOLDER FILE: lists the folder, because a share remembers that a file was missing.
await() {
	until find "$1" -name "$2" | grep -q .; do sleep 1; done
}

guest() {
	date -s "@$(($(date +%s) + 37))" >/dev/null
	prepare "$SCHED,$DUMP" 512K 8
	touch /out/ready
	sleep 10
	lttng start
	touch /out/started
	on 1 load postgres spin 18
	lttng stop
	lttng destroy
	touch /out/over
	sleep 100 # the hypervisor still reads its vCPUs' accounts
}

hypervisor() {
	prepare "$SCHED,$DUMP"
	linux_vm shop 3b1f6a52-7c0e-4d19-9a64-52e8c1d07f33 1 2
	vm other ticking 3
	resume
	await /tmp/shop ready
	start
	await /tmp/shop started
	sleep 5
	during backup on 2 load backup spin 6
	await /tmp/shop over
	finish
	alerts '{"rule": "vcpu_preemption", "vm": "shop", "vcpu": 1, "during": "backup", "cause": "host_task", "culprit": "backup"}'
}

if [ -n "${host:-}" ]; then guest; else hypervisor; fi

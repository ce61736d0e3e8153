# shellcheck shell=dash source-path=SCRIPTDIR/../guest source=trial.sh
# A Linux guest with a wrong clock streams to the relay outside with each tracer in turn, and so does
# its hypervisor. postgres works on vCPU 1, whose CPU backup takes. guest.outside watches both.
. /lab/guest/trial.sh
relay=net://10.0.2.100:${control:?}:${data:?}

# heard FOLDER WORD: lists the folder, because a share remembers that a file was missing.
heard() {
	until find "$1" -name "${scenario:?}.told-$2" | grep -q .; do sleep 1; done
}

guest() {
	date -s "@$(($(date +%s) + 86400))" >/dev/null
	on 1 load postgres spin 900 &
	for each in ebpf lttng; do
		watch_with $each --local-session $each --stream-to "$relay"
		heard /out "$each-watched"
		stop_watcher TERM
	done
	sleep 100
}

hypervisor() {
	linux_vm shop 3b1f6a52-7c0e-4d19-9a64-52e8c1d07f33 1 2
	vm other ticking 3
	resume
	watch_with ebpf --stream-to "$relay"
	for each in ebpf lttng; do
		await "$each-joined"
		taskset -c 2 load backup spin 900 &
		await "$each-fired"
		kill $!
		await "$each-watched"
		touch "/tmp/shop/$scenario.told-$each-watched"
	done
	await finished
	expect 'the trial ran to its end' true
}

if [ -n "${host:-}" ]; then guest; else hypervisor; fi

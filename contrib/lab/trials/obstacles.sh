# shellcheck shell=dash source-path=SCRIPTDIR/../guest source=trial.sh
# What `check` and `watch` say of each thing that keeps a tracer out. Lockdown cannot be undone, so
# it comes last.
# CPUs: 2
. /lab/guest/trial.sh

# CAPABILITIES COMMAND...: runs it with a bounding set such as "-all,+bpf".
limited_to() {
	/usr/bin/setpriv --bounding-set "$@"
}

# WHAT REMEDY [PREFIX...]: both commands fail, and say so.
expect_refusal() {
	local what="$1" remedy="$2"
	shift 2
	expect "check names the remedy for $what" says 1 "$remedy" "$@" schedwatch check --tracer ebpf
	expect 'and so does watch' says 1 "$remedy" "$@" timeout 60 schedwatch watch --local --tracer ebpf
}

lock_down() {
	echo "$1" >/sys/kernel/security/lockdown
}

mount -t securityfs security /sys/kernel/security
vm web busy 1
resume

expect 'check passes with --tracer ebpf' check_says 0 ebpf --tracer ebpf
expect 'and with CAP_BPF and CAP_PERFMON alone' \
	says 0 ebpf limited_to -all,+bpf,+perfmon schedwatch check --tracer ebpf
expect_refusal 'no capabilities' CAP_BPF limited_to -all
expect_refusal 'no CAP_PERFMON' CAP_PERFMON limited_to -all,+bpf
mount -t tmpfs none /sys/kernel/btf
expect_refusal 'a kernel without BTF' CONFIG_DEBUG_INFO_BTF
umount /sys/kernel/btf

# As under Secure Boot: LTTng's modules are installed, but have no signature.
lock_down integrity
expect 'under lockdown=integrity, check chooses eBPF' check_says 0 'ebpf'
expect 'and says why LTTng cannot be used' check_says 1 'lockdown' --tracer lttng
tracer=ebpf
watch_local
expect 'and watch names web and backup' reports_neighbour
expect 'SIGTERM ends it' stop_watcher TERM
expect 'no process is left' runs_only

lock_down confidentiality
expect_refusal lockdown=confidentiality lockdown
expect 'the trial ran to its end' true

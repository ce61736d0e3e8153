# shellcheck shell=dash source-path=SCRIPTDIR/../guest source=trial.sh
# The guests of `overcommit` share a CPU, while each tracer in turn streams to the relay outside.
# central.outside watches there.
. /lab/guest/trial.sh

UUID=11111111-2222-4333-8444-555555555555 vm web busy 1 2
UUID=66666666-7777-4888-8999-000000000000 vm batch busy 2
resume
for each in ebpf lttng; do
	watch_with $each --local-session $each --stream-to "net://10.0.2.100:${control:?}:${data:?}"
	await "$each-watched"
	expect "SIGTERM ends the stream of $each" stop_watcher TERM
	tell "$each-ended"
done
await finished
expect 'the trial ran to its end' true

# shellcheck shell=dash
# Buffers far too small for a burst on the vCPU's CPU: the tracer discards events.
vm db ticking 2
trace "$SCHED,$DUMP,$KVM" 16k 2
resume
sleep 6
consumer=$(pgrep -P "$(cat /var/run/lttng/lttng-sessiond.pid)" consumerd)
note gap-start
kill -STOP "$consumer"
sleep 4
kill -CONT "$consumer"
note gap-end
sleep 8
finish
alerts '{"rule": "trace_loss"}'

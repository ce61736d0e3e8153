# shellcheck shell=dash
# Suite: 13
# Two busy guests move onto the CPU of a mostly idle one, under EEVDF's delayed dequeue.
vm web busy 1
vm db ticking 2
vm batch busy 3
trace "$SCHED,$DUMP"
resume
sleep 4
note batch-start
pin batch 2
pin web 2
sleep 6
pin batch 3
pin web 1
note batch-end
sleep 6
finish
for name in web db batch; do
	alerts '{"rule": "vcpu_preemption", "vm": "'$name'", "vcpu": 0, "during": "batch", "cause": "other_vm", "culprit": "CPU 0/KVM"}'
done

# shellcheck shell=dash
# A real-time task holds the vCPU's CPU for seconds on end: the vCPU has no event until it is over.
allow_starvation
vm web busy 1
trace "$SCHED,$DUMP,$KVM"
resume
sleep 6
during rt on 1 load rt-hog seize 6
sleep 8
finish
alerts '{"rule": "vcpu_stall", "vm": "web", "vcpu": 0, "during": "rt", "cause": "host_task", "culprit": "rt-hog"}'
alerts '{"rule": "vcpu_preemption", "vm": "web", "vcpu": 0, "during": "rt", "cause": "host_task", "culprit": "rt-hog"}'

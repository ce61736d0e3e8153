# shellcheck shell=dash
# One of each, for the demo: a noisy neighbour, a stalled vCPU, then a switch storm.
allow_starvation
vm web busy 1
vm db ticking 2
trace "$SCHED,$DUMP,$KVM"
resume
sleep 3
during backup on 1 load backup spin 6
sleep 9
during rt on 1 load rt-hog seize 0.6
sleep 14
during storm on 3 load chatty pingpong 4
sleep 6
finish
alerts '{"rule": "vcpu_preemption", "vm": "web", "vcpu": 0, "during": "backup", "cause": "host_task", "culprit": "backup"}'
alerts '{"rule": "vcpu_stall", "vm": "web", "vcpu": 0, "during": "rt", "cause": "host_task", "culprit": "rt-hog"}'
alerts '{"rule": "context_switch_spike", "cpus": [3], "during": "storm", "culprit": "chatty"}'

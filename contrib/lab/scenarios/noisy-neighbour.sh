# shellcheck shell=dash
# A host process takes half of one vCPU's CPU for a while; a mostly idle guest is left alone.
vm web busy 1
vm db ticking 2
trace "$SCHED,$DUMP,$KVM"
resume
sleep 8
during backup on 1 load backup spin 5
sleep 8
finish
alerts '{"rule": "vcpu_preemption", "vm": "web", "vcpu": 0, "during": "backup", "cause": "host_task", "culprit": "backup"}'

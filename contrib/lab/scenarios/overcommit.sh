# shellcheck shell=dash
# As packaged lttng-modules sees it, without kvm_x86_* events: a second guest lands on web's vCPU 1.
vm web busy 1 2
vm batch busy 2
trace "$SCHED,$DUMP"
monitor web cont
note web-resumed
sleep 8
monitor batch cont
note batch-start
sleep 6
monitor batch stop
note batch-end
sleep 8
finish
alerts '{"rule": "vcpu_preemption", "vm": "web", "vcpu": 1, "during": "batch", "cause": "other_vm", "culprit": "CPU 0/KVM"}'
alerts '{"rule": "vcpu_preemption", "vm": "batch", "vcpu": 0, "during": "batch", "cause": "other_vm", "culprit": "CPU 1/KVM"}'

# shellcheck shell=dash
# Suite: 13
# More packets are steered to a vCPU's CPU than it can take, so ksoftirqd runs most of them.
vm web busy 1
steer_packets_to 1
trace "$SCHED,$DUMP,$IRQ"
resume
sleep 4
counters before
during flood on 3 load sender flood 5
counters after
sleep 6
finish
alerts '{"rule": "vcpu_preemption", "vm": "web", "vcpu": 0, "during": "flood", "cause": "host_task", "culprit": "ksoftirqd/1"}'
alerts '{"rule": "vcpu_interrupts", "vm": "web", "vcpu": 0, "during": "flood", "source": "NET_RX", "optional": true}'

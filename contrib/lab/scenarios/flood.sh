# shellcheck shell=dash
# The scene of `softirq`, as schedwatch itself records it.
# Suite: 13
vm web busy 1
steer_packets_to 1
stream "${tracer:-ebpf}" --interrupts
resume
sleep 1
during flood on 3 load sender bursts 4
sleep 4
finish
alerts '{"rule": "vcpu_interrupts", "vm": "web", "vcpu": 0, "during": "flood", "source": "NET_RX"}'
alerts '{"rule": "vcpu_preemption", "vm": "web", "during": "flood", "culprit": "ksoftirqd/1", "optional": true}'

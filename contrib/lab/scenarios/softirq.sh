# shellcheck shell=dash
# Suite: 13
# Received packets are steered to a vCPU's CPU. The vCPU is hardly switched out, but softirqs take its time.
vm web busy 1
steer_packets_to 1
trace "$SCHED,$DUMP,$IRQ"
resume
sleep 4
counters before
during flood on 3 load sender bursts 5
counters after
sleep 6
finish
alerts '{"rule": "vcpu_interrupts", "vm": "web", "vcpu": 0, "during": "flood", "source": "NET_RX"}'

# shellcheck shell=dash
# Two processes bounce a byte on CPU 3 after a calm stretch.
vm db ticking 2
trace "$SCHED,$DUMP,$KVM"
resume
sleep 35
during storm on 3 load chatty pingpong 4
sleep 10
finish
alerts '{"rule": "context_switch_spike", "cpus": [3], "during": "storm", "culprit": "chatty"}'

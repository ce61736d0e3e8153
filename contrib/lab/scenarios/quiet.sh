# shellcheck shell=dash
# Every vCPU has a CPU to itself: nothing should fire.
vm web busy 1 2
vm db ticking 3
trace "$SCHED,$DUMP,$KVM"
resume
sleep 25
finish

# shellcheck shell=dash
# Everything at once, for throughput: unpinned guests, switch storms and process churn.
vm web busy 1-3 1-3
vm db ticking 1-3
vm cache ticking 1-3
trace "$SCHED,$DUMP,$KVM" 4M 16
resume
on 1 load chatty1 pingpong 45 &
on 2 load chatty2 pingpong 45 &
on 3 load chatty3 pingpong 45 &
on 1-3 load forker fork 45
sleep 3
finish
alerts null

# shellcheck shell=dash
# A high but steady switch rate, which moves from CPU 1 to CPU 3: not a spike.
on 1 load chatty pingpong 100 &
trace "sched_switch,$DUMP" 4M 8
sleep 36
for pid in $(pidof chatty); do taskset -pc 3 "$pid" >/dev/null; done
note moved
sleep 8
finish

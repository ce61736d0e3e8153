# shellcheck shell=dash
# A cgroup quota holds the vCPU back while its CPU idles: there is no neighbour to blame.
cgroup /web
vm web busy 1
cat /tmp/web.pid >/sys/fs/cgroup/web/cgroup.procs
trace "$SCHED,$DUMP,$KVM"
resume
sleep 6
echo 30000 100000 >/sys/fs/cgroup/web/cpu.max
note quota-start
sleep 6
echo max 100000 >/sys/fs/cgroup/web/cpu.max
note quota-end
sleep 8
finish
answer kernel_throttled_ns "$(throttled_ns /web)"
alerts '{"rule": "vcpu_preemption", "vm": "web", "vcpu": 0, "during": "quota", "cause": "idle_cpu", "culprit": null}'

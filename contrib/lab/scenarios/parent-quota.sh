# shellcheck shell=dash
# A guest shares its CPU twice: with a neighbour while its parent's quota is out of reach, and then
# with a bystander while that quota holds it back.
# Suite: 13
cgroup /tenant/web
echo 200000 100000 >/sys/fs/cgroup/tenant/cpu.max
UUID=11111111-2222-4333-8444-555555555555 vm web busy 1
cat /tmp/web.pid >/sys/fs/cgroup/tenant/web/cgroup.procs
stream "${tracer:-ebpf}" --no-interrupts
resume
sleep 1
during neighbour on 1 load neighbour spin 4
sleep 5
note quota-start
echo 20000 100000 >/sys/fs/cgroup/tenant/cpu.max
on 1 load bystander spin 5
echo 200000 100000 >/sys/fs/cgroup/tenant/cpu.max
note quota-end
sleep 4
finish
answer kernel_throttled_ns "$(throttled_ns /tenant)"
alerts '{"rule": "vcpu_preemption", "vm": "web", "during": "neighbour", "cause": "host_task", "culprit": "neighbour", "throttled_ns": 0}'
alerts '{"rule": "vcpu_preemption", "vm": "web", "during": "quota", "cause": "idle_cpu", "throttled_by": "/tenant"}'

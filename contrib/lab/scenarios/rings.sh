# shellcheck shell=dash
# Not for `record`: makes tests/fixtures/rings.bin, as that folder's README says. A real-time task
# has a nameless vCPU's CPU as recording begins, and a process starts and ends on the other CPU.
# Suite: 13
# CPUs: 2
# QEMU: -icount shift=2,sleep=off
THREAD_NAMES=off vm web busy 1
resume
sleep 1
cp /built/capture_rings /bb/
capture_rings 0 >/dev/null
allow_starvation
taskset -c 1 load rt-hog seize 100 &
hog=$!
mount -t debugfs debug /sys/kernel/debug
echo 0 >/sys/kernel/debug/sched/fair_server/cpu1/runtime
capture_rings 1 >/tmp/rings &
capture=$!
until bpftool link show | grep -q spurious_apic_exit; do sleep 0.1; done
sleep 0.5
load brief spin 0.01
kill $hog
wait $capture
cp /tmp/rings "$OUT.bin"

# shellcheck shell=dash
# Suite: 13
# db waits for a disk that allows 20 reads a second, and sleep for a timer. Switches have a channel
# of their own, with kernel stacks.
prepare "${SCHED#sched_switch,},$DUMP,$IRQ,block_rq_issue,block_rq_complete"
lttng enable-channel -k stacks --subbuf-size=1M --num-subbuf=8
lttng add-context -k -c stacks -t callstack-kernel
lttng enable-event -k -c stacks sched_switch
start
on 2 /bb/sleep 4 &
during disk on 1 load db read 4
wait
sleep 2
finish
mkdir -p "$OUT.sysroot/proc"
grep -i ' t ' /proc/kallsyms >"$OUT.sysroot/proc/kallsyms"

# shellcheck shell=dash
# Suite: 13
# api waits for a lock that flusher holds, while gzip keeps flusher off CPU 2. api's own CPU is idle.
trace "$SCHED,$DUMP,$IRQ"
on 1 load api contend 14 &
sleep 4
during gzip on 2 load gzip spin 5
wait
sleep 2
finish

# shellcheck shell=dash source-path=SCRIPTDIR/../guest source=trial.sh
# Gathers what figures.py needs.
. /lab/guest/trial.sh

# Prints the kernel's count of switches, the bytes in the relay's files, and the time.
sample() {
	echo "$(awk '/^ctxt/ { print $2 }' /proc/stat)" \
		"$(find /var/cache/schedwatch -type f -exec stat -c %s {} + | awk '{ n += $1 } END { print n }')" |
		stamp >>"$OUT.samples"
}

allow_starvation
vm web busy 1
resume

watch_local
eventually is_tracing
lttng --mi=xml list | sed 's/.*<live_timer_interval>\([0-9]*\).*/\1/;t;d' >"$OUT.timer"
sleep 3
for _ in $(seq 10); do
	on 1 load rt-hog seize 0.6 >>"$OUT.starts"
	sleep 3.5
done
for _ in $(seq 10); do
	on 1 load backup spin 3.5 >>"$OUT.starts"
	sleep 4.5
done
stop_watcher TERM

monitor web stop
watch_local --summary
eventually is_tracing
sleep 3
sample
sleep 10
sample
on 3 load chatty pingpong 20
sleep 0.3
sample
sleep 3
stop_watcher TERM

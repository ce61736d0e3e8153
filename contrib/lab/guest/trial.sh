# shellcheck shell=dash
# More words, for the trials that run schedwatch inside the emulated host, and for their halves
# beside the relay, which have $live set to its port for viewers.
[ -n "${live:-}" ] || cp /built/schedwatch /bb/
runs=0 tracer=lttng

# expect CLAIM COMMAND...: notes whether the command succeeds, and ends the trial if not.
expect() {
	local claim="$1" verdict=ok
	shift
	"$@" || verdict=FAILED
	echo "$verdict ${scenario:?}: $claim" | tee -a "$OUT.results"
	[ $verdict = ok ] && return
	[ -n "${live:-}" ] || diagnose >"$OUT.diagnosis" 2>&1
	tell failed
	exit
}

# eventually COMMAND...: tries for a minute.
eventually() {
	local deadline=$(($(date +%s) + 60))
	until "$@"; do
		[ "$(date +%s)" -lt $deadline ] || return 1
		sleep 1
	done
}

not() {
	! "$@"
}

# tell WORD: lets the trial's other half go on.
tell() {
	touch "/out/$scenario.told-$1"
}

# await WORD: waits until the other half tells that, and ends this one if that has failed.
await() {
	until [ -e "/out/$scenario.told-$1" ]; do
		[ ! -e "/out/$scenario.told-failed" ] || exit
		sleep 1
	done
}

# Names the files $records and $log for one more run of the watcher.
next_run() {
	runs=$((runs + 1))
	records=$OUT.$runs.records log=$OUT.$runs.log
	touch "$records" "$log"
}

# Starts `schedwatch watch ARGUMENT...` as $watcher, with its output in $records and $log.
start_watcher() {
	next_run
	mkfifo /dev/shm/records.$runs
	stamp </dev/shm/records.$runs >"$records" &
	stamper=$!
	schedwatch watch "$@" >/dev/shm/records.$runs 2>"$log" &
	watcher=$!
}

watch_local() {
	start_watcher --local "$@"
}

# watch_with TRACER ARGUMENT...
watch_with() {
	tracer=$1
	watch_local --tracer "$@"
}

# logged PATTERN
logged() {
	grep -qi "$1" "$log"
}

# FILE: the records that a watcher has printed, as one JSON array.
records_in() {
	cut -d' ' -f2- "$1" | jq -cnR '[inputs | fromjson? | objects]'
}

# recorded CONDITION: whether one of the watcher's records meets it, in jq's words.
recorded() {
	records_in "$records" | jq -e "any($1)" >/dev/null
}

# fired RULE CONDITION
fired() {
	recorded ".rule == \"$1\" and .state == \"firing\" and ($2)"
}

# answers CONDITION QUESTION...: whether the answer of `schedwatch query` meets it.
answers() {
	local condition="$1"
	shift
	schedwatch query "$@" 2>&1 | tee -a "$OUT.queries" | jq -en "input | $condition" >/dev/null
}

# stop_watcher SIGNAL: succeeds if it exits with 0.
stop_watcher() {
	local status=0
	kill -s "$1" "$watcher"
	wait "$watcher" || status=$?
	wait "$stamper"
	return $status
}

# own_daemon PROGRAM: the pid of the one that the watcher started.
own_daemon() {
	pgrep -P "$watcher" "$1"
}

# listed [SESSION]: what `lttng list` has, one session or event to a line. Only its XML is the same
# in every release.
listed() {
	timeout 10 lttng --no-sessiond --mi=xml list "$@" 2>/dev/null | sed 's/<name>/\n/g'
}

has_session() {
	listed | grep -q "^$1</name>"
}

# Whether the watcher's session, or else the one that $session names, is active.
is_tracing() {
	if [ "$tracer" = ebpf ]; then
		logged watching
		return
	fi
	listed | grep -q "^${session:-schedwatch}</name>.*<enabled>true"
}

has_event() {
	listed schedwatch | grep -q "^$1</name>.*<enabled>true"
}

# The times that the watcher has raised the alert about web and backup.
count_neighbour() {
	grep '"rule":"vcpu_preemption"' "$records" | grep '"state":"firing"' | grep '"vm":"web"' |
		grep -c '"culprits":\[{[^}]*"comm":"backup"'
}

more_neighbours_than() {
	[ "$(count_neighbour)" -gt "$1" ]
}

web_is_calm() {
	! grep '"rule":"vcpu_preemption"' "$records" | grep '"vm":"web"' | tail -n 1 |
		grep -q '"state":"firing"'
}

# [CPU]: sets backup on web's CPU until the watcher says so, then waits for the all-clear.
reports_neighbour() {
	local before backup status=0
	eventually is_tracing && eventually web_is_calm || return 1
	before=$(count_neighbour)
	taskset -c "${1:-1}" load backup spin 100 &
	backup=$!
	eventually more_neighbours_than "$before" || status=1
	kill $backup
	eventually web_is_calm && return $status
}

# runs_only PID...: no other LTTng or schedwatch process runs, but for these and their offspring.
runs_only() {
	local pid
	for pid in $(pgrep '^lttng|^schedw'); do
		until echo " $* " | grep -q " $pid "; do
			[ "$pid" -gt 1 ] || return 1
			pid=$(awk '/^PPid/ { print $2 }' "/proc/$pid/status" 2>/dev/null) || continue 2
		done
	done
}

leaves_no_files() {
	[ -z "$(ls -A /var/cache/schedwatch)" ]
}

# says STATUS PATTERN COMMAND...: whether it exits with that, and prints a line that matches.
says() {
	local expected="$1" pattern="$2" status=0
	shift 2
	"$@" >/tmp/said 2>&1 || status=$?
	echo "$* exited with $status" | cat - /tmp/said >>"$OUT.said"
	[ $status = "$expected" ] && grep -qi "$pattern" /tmp/said
}

# check_says STATUS PATTERN [OPTION...]
check_says() {
	local status="$1" pattern="$2"
	shift 2
	says "$status" "$pattern" schedwatch check "$@"
}

# CPU: prints, and notes, how many interrupts of any kind it has in a second.
interrupt_rate() {
	{ cat /proc/interrupts && echo && sleep 5 && cat /proc/interrupts; } |
		awk -v column=$(($1 + 2)) '!NF { sum = -sum } { sum += $column } END { print int(sum / 5) }' |
		tee -a "$OUT.interrupts"
}

# uninstall MODULE
uninstall() {
	rm /lib/modules/*/extra/"$1".ko
	sed -i "/\/$1.ko:/d" /lib/modules/*/modules.dep
}

# Leaves the kernel as Debian ships it, with no LTTng module to load.
stock_kernel() {
	rm -f /mod/lib/modules/*/extra/lttng*
	sed -i /lttng/d /mod/lib/modules/*/modules.dep
	tracer=ebpf
}

# Where each LTTng thread waits, and what the kernel has said.
diagnose() {
	local pid task
	for pid in $(pgrep '^lttng|^schedw'); do
		for task in "/proc/$pid"/task/*; do
			echo "$task $(cut -d' ' -f2,3 "$task/stat") $(awk '{ print $2 }' "$task/stack" | head -n 5 | xargs)"
		done
	done
	dmesg | tail -n 40
}

# shellcheck shell=dash
# More words, for the trials that run schedwatch inside the emulated host.
cp /built/schedwatch /bb/
runs=0

# expect CLAIM COMMAND...: notes whether the command succeeds, and ends the trial if not.
expect() {
	local claim="$1" verdict=ok
	shift
	"$@" || verdict=FAILED
	echo "$verdict ${scenario:?}: $claim" | tee -a "$OUT.results"
	[ $verdict = ok ] && return
	diagnose >"$OUT.diagnosis" 2>&1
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

# Starts `schedwatch watch ARGUMENT...` as $watcher, with its output in $records and $log.
start_watcher() {
	runs=$((runs + 1))
	records=$OUT.$runs.records log=$OUT.$runs.log
	touch "$records" "$log"
	mkfifo /tmp/records.$runs
	stamp </tmp/records.$runs >"$records" &
	stamper=$!
	schedwatch watch "$@" >/tmp/records.$runs 2>"$log" &
	watcher=$!
}

watch_local() {
	start_watcher --local "$@"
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

# Sets backup on web's CPU until the watcher says so, then waits for the all-clear.
reports_neighbour() {
	local before backup status=0
	eventually is_tracing && eventually web_is_calm || return 1
	before=$(count_neighbour)
	taskset -c 1 load backup spin 100 &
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

# check_says STATUS PATTERN: runs `schedwatch check`.
check_says() {
	local status=0
	schedwatch check >/tmp/check 2>&1 || status=$?
	cat /tmp/check >>"$OUT.check"
	[ $status = "$1" ] && grep -q "$2" /tmp/check
}

# uninstall MODULE
uninstall() {
	rm /lib/modules/*/extra/"$1".ko
	sed -i "/\/$1.ko:/d" /lib/modules/*/modules.dep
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

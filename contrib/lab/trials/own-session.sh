# shellcheck shell=dash source-path=SCRIPTDIR/../guest source=trial.sh
# The sessions are the user's, made as the manual says and in LTTng's default format, which from
# 2.15 on is CTF 2. `format=ctf-1.8` on the kernel's command line asks for the other.
. /lab/guest/trial.sh

lttng() {
	[ "$1" != create ] || set -- "$@" ${format:+"--trace-format=$format"}
	command lttng "$@"
}

follow_the_manual() (
	set -e
	# shellcheck source=/dev/null
	. /built/recipe.sh
)

# Only a session that appears after the watcher's first look is read from its beginning.
watch_relay() {
	start_watcher net://localhost "$@"
	eventually grep -q 'waiting for a live session' "$log"
}

reports_slow_query() {
	grep '"rule":"slow_function"' "$records" | grep '"state":"firing"' | grep -q '"function":"run_query"'
}

echo '127.0.0.1 localhost relay' >/etc/hosts
# The default buffers are small, so the daemons may use the idle CPUs too.
on 0,2-3 lttng-relayd --daemonize --output=/tmp/relay
on 0,2-3 lttng-sessiond --daemonize --quiet
vm web busy 1
resume

session=mine
expect 'the relay is watched' watch_relay
expect "the manual's session starts" follow_the_manual
expect 'the neighbour is reported' reports_neighbour
expect 'SIGTERM ends it' stop_watcher TERM
lttng destroy $session
monitor web stop

expect 'the relay is watched for slow calls' watch_relay --set slow_function.function=run_query
lttng create calls --live=100000 --set-url=net://relay
trace_calls
lttng start
instrumented /built/app
expect 'the slow function is reported' eventually reports_slow_query
expect 'SIGTERM ends it' stop_watcher TERM
expect 'the trial ran to its end' true

# shellcheck shell=dash
# One session with both domains: scheduler events, and function entries and exits of a two-thread service.
ship /built/app /opt/app
prepare "$SCHED,$DUMP"
trace_calls -t procname
start
during app instrumented /opt/app
finish

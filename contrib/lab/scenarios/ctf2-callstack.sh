# shellcheck shell=dash
# Suite: testing
# User space alone, in CTF 2: function entries and exits of a two-thread service.
ship /built/app /opt/app
create_session
trace_calls -t procname
start
during app instrumented /opt/app
finish

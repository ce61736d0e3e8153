# shellcheck shell=dash
# The scene of `flood`, traced by LTTng with the inventory beside it.
# Suite: 13
# shellcheck disable=SC2034
tracer=lttng
# shellcheck source=/dev/null
. /lab/scenarios/flood.sh

# shellcheck shell=dash
# Suite: testing
# The same scene as throttled, in CTF 2.
# shellcheck source=/dev/null
. /lab/scenarios/throttled.sh

# shellcheck shell=dash
# Suite: testing
# The same scene as tour, in CTF 2.
# shellcheck source=/dev/null
. /lab/scenarios/tour.sh

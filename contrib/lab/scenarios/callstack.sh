# shellcheck shell=dash
# One session with both domains: scheduler events, and function entries and exits of a two-thread service.
mkdir -p /opt "$OUT.sysroot/opt"
cp /built/app /opt/app
cp /built/app "$OUT.sysroot/opt/app"
prepare "$SCHED,$DUMP"
lttng enable-event -u 'lttng_ust_cyg_profile:*,lttng_ust_statedump:*,lttng_ust_lib:*'
lttng add-context -u -t vpid -t vtid -t procname
start
during app on 1-2 env LD_PRELOAD=liblttng-ust-cyg-profile.so.1 /opt/app
finish

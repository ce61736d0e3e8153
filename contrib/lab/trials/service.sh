# shellcheck shell=dash source-path=SCRIPTDIR/../guest source=trial.sh
# The Debian package's service under systemd, with each tracer. The guest and its neighbour belong
# to other users, as they do under libvirt.
# CPUs: 2
# Kernel: manager=systemd
. /lab/guest/trial.sh
rm /bb/schedwatch
config=/etc/schedwatch/schedwatch.conf
drop_ins=/etc/systemd/system/schedwatch.service.d

dpkg() {
	PATH=/usr/sbin:/usr/bin /usr/bin/dpkg "$@" >>"$OUT.dpkg" 2>&1
}

property() {
	systemctl show --value -p "$1" schedwatch
}

# start|restart: does that to the service, and follows what it says from then on.
launch_service() {
	next_run
	log=$records
	systemctl "$1" schedwatch || return
	journalctl -f -n all -o cat "_SYSTEMD_INVOCATION_ID=$(property InvocationID)" | stamp >"$records" &
}

has_rule() {
	fired vcpu_preemption ".name == \"vcpu_preemption:$1\" and .severity == \"critical\""
}

knows_all_about_them() {
	answers 'any(.vcpus[]; .vm == "web" and .vcpu == 0 and .vm_uuid != null and (.culprits[0] |
		.executable == "/bb/load" and .container == "backup.service" and .priority != null))' vcpus
}

has_carried_on() {
	recorded '.state == "resolved" and .reason == "recovered"' && not fired vcpu_preemption '.vm == "web"'
}

# TRACER LABEL: takes the service through a start, a reload, a restart and a stop.
try_service() {
	local pid
	tracer=$1
	cp /usr/share/schedwatch/schedwatch.conf $config
	expect "$2: the service starts" launch_service start
	expect 'it names web and backup' reports_neighbour
	expect "its tracer is $1" answers "(.sessions[0].reader == \"ebpf\") == (\"$1\" == \"ebpf\")" status

	pid=$(property MainPID)
	printf '[vcpu_preemption:added]\nseverity = critical\n' >>$config
	expect 'it is reloaded' systemctl reload schedwatch
	systemd-run --quiet --unit=backup -p User=nobody -p CPUAffinity=1 /bb/load backup spin 500
	expect 'a new rule is in force' eventually has_rule added
	expect 'in the same process' [ "$(property MainPID)" = "$pid" ]

	expect 'it is restarted' launch_service restart
	expect 'its sandbox hides nothing of a neighbour that was there first' eventually knows_all_about_them
	expect 'its journal has the alerts' eventually sh -c 'schedwatch log --vm web | grep -q backup'
	systemctl stop backup
	expect 'the alerts were carried over the restart' eventually has_carried_on
	expect 'it is stopped' systemctl stop schedwatch
	rm /var/lib/schedwatch/journal.db*
	expect 'and never failed' [ "$(property Result) $(property NRestarts)" = 'success 0' ]
}

# Whether the service, with daemons of its own, reports a slow call in another user's program.
traces_calls() {
	printf '[slow_function]\nfunction = run_query\n' >>$config
	launch_service start && eventually is_tracing || return
	systemd-run --quiet -p User=nobody -E LD_PRELOAD=liblttng-ust-cyg-profile.so.1 \
		-E LTTNG_UST_REGISTER_TIMEOUT=-1 /built/app
	eventually fired slow_function '.function == "run_query"' && systemctl stop schedwatch
}

systemctl stop lttng-sessiond
expect 'the package installs without lttng-modules-dkms' dpkg --install /built/schedwatch.deb
expect 'that starts nothing' [ "$(property ActiveState)" = inactive ]
chmod 666 /dev/kvm
OWNER=64055 UUID=11111111-2222-4333-8444-555555555555 THREAD_NAMES=off vm web busy 1
resume

try_service lttng 'with daemons of its own'
expect "it traces the calls of another user's program" traces_calls
expect 'no process is left' runs_only
systemctl start lttng-sessiond
try_service lttng "with the system's lttng-sessiond"
expect 'no session is left' not has_session schedwatch
systemctl stop lttng-sessiond

stock_kernel
expect "LTTng's modules are unloaded" eventually [ ! -d /sys/module/lttng_tracer ]
systemctl start lttng-sessiond
try_service ebpf 'on a stock kernel'
install -Dm644 /usr/share/schedwatch/systemd/ebpf-only.conf $drop_ins/ebpf-only.conf
systemctl daemon-reload
try_service ebpf 'with ebpf-only.conf'

expect 'the package is purged' dpkg --purge schedwatch
expect 'the trial ran to its end' true

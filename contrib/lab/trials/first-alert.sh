# shellcheck shell=dash source-path=SCRIPTDIR/../guest source=trial.sh
# The README's first command, on a stock kernel, beside a guest that is already running and whose
# threads have no names. Every claim holds on a busy machine too.
# CPUs: 2
. /lab/guest/trial.sh

# Every file but the lab's own, and the query socket.
list_files() {
	find / /dev/shm -xdev -type f ! -path /tmp/files
}

# The list is made first, since diff keeps its input in a file.
writes_no_file() {
	files=$(list_files)
	echo "$files" | diff /tmp/files -
}

has_no_children() {
	[ -z "$(cat /proc/"$watcher"/task/*/children)" ]
}

stock_kernel
THREAD_NAMES=off vm web busy 1
resume
echo "This QEMU calls the vCPU's thread $(cat "/proc/$(cat /tmp/web.tids)/comm")."
list_files >/tmp/files

watch_local
expect 'web and backup are named' reports_neighbour
expect 'the log says that eBPF was chosen' logged ebpf
expect 'no daemon is started' runs_only "$watcher"
expect 'nor any other process' has_no_children
expect 'no file is written' writes_no_file
expect 'SIGTERM ends it' stop_watcher TERM
expect 'the trial ran to its end' true

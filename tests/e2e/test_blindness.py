"""Traces that a rule cannot see all of: none may pass in silence."""
import shutil

import pytest

from alerts import fired
from harness import ask, free_port, recording, run, scratch_directory, wait_until, watch
from web import fetch


def copy_of(name):
    return shutil.copytree(recording(name) / 'trace', scratch_directory() / name)


def without_event(name, event):
    """The recording as if that event had been of no use. Its metadata keeps its length."""
    trace = copy_of(name)
    metadata = trace / 'kernel/metadata'
    metadata.write_bytes(metadata.read_bytes().replace(f'"{event}"'.encode(),
                                                       f'"{event.upper()}"'.encode()))
    return trace


@pytest.mark.parametrize('reader', ['native', 'babeltrace'])
def test_a_missing_stream_file_is_a_loss(reader):
    trace = copy_of('starved')
    (trace / 'kernel/ch_1').unlink()
    result = run('analyze', trace, '--fail-on-alert', '--reader', reader, status=3)
    assert [(alert['rule'], alert['cpus']) for alert in fired(result.records)] == [('trace_loss', [1])]
    assert '(ch_1); copy the trace again' in result.log[0]

    for stream in (trace / 'kernel').glob('ch_*'):
        stream.unlink()
    assert '(ch_0, ch_1, ch_2, ch_3)' in run('analyze', trace, '--reader', reader, status=1).log[0]


def test_a_trace_with_nothing_in_it_says_so():
    trace = scratch_directory()
    shutil.copy(recording('starved') / 'trace/kernel/metadata', trace)
    warning, = run('analyze', trace).log
    assert 'holds no event' in warning


def test_a_file_is_not_a_directory():
    error, = run('analyze', recording('starved') / 'trace/kernel/ch_0', status=1).log
    assert 'Not a directory' in error


def test_no_alerts_is_said_in_text_only():
    assert run('analyze', recording('quiet'), '--format=text').lines == ['No alerts.']
    assert run('analyze', recording('quiet'), '--format=json').lines == []
    assert 'No alerts.' not in run('analyze', recording('starved'), '--format=text').lines


def test_with_no_migrations_an_open_wait_blames_nobody():
    trace = without_event('starved', 'sched_migrate_task')
    result = run('analyze', trace)
    stall = fired(result.records, rule='vcpu_stall')[0]
    assert (stall['cause'], stall['culprits']) == (None, [])
    for warning, in result.log, run('query', 'vcpus', '--trace', trace).log:
        assert warning.endswith('--session=starved --channel=ch sched_migrate_task')
    assert run('query', 'switches', '--trace', trace).log == []


def test_a_blind_spot_is_in_the_log_the_status_and_the_metrics(relay):
    port = free_port()
    watcher = watch(relay.url, '--listen', port, '--set', 'vcpu_preemption.enabled=no')
    relay.feed(without_event('quiet', 'sched_wakeup_new'), '--hold', 600)
    warning = watcher.wait_for_log('sched_wakeup_new')
    spot, = wait_until(lambda: ask(watcher, 'status')['sessions'][0].get('blind_spots'))
    assert (spot['reason'], spot['rules']) == ('missing_kernel_events', ['vcpu_stall'])
    assert warning.endswith(spot['message'])
    assert f'BLIND hv1/test: {spot["message"]}' in run(
        'query', 'status', '--socket', watcher.socket, '--format=text').lines
    series, = (line for line in fetch(port, '/metrics')[1].splitlines()
               if line.startswith('schedwatch_rule_blind'))
    assert series.endswith('reason="missing_kernel_events",rule="vcpu_stall"} 1')
    assert watcher.stop() == 0
    assert watcher.stderr.count('sched_wakeup_new') == 1

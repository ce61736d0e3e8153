"""`analyze` against the kernel's own accounting, published answers, and bad input."""
import json
import os
import pty
import shutil

import pytest

from alerts import assert_paired, fired, seconds, summary_of, vm_names
from harness import (RECORDINGS, SHARED, analyze, expected, index_rows, needs_shared, recording, run,
                     scratch_directory, version_of)
from made_up import IDLE, MS, S, MadeUp

PUBLIC = SHARED / 'public-traces'
ANSWERS = json.loads((PUBLIC / 'answers.json').read_text()) if PUBLIC.is_dir() else {'traces': {}}


@pytest.mark.parametrize('name', RECORDINGS)
def test_recording_gives_its_alerts_and_the_kernels_figures(name):
    truth = expected(name)
    records = analyze(recording(name), '--summary', *vm_names(truth))
    assert_paired(records)
    wanted_alerts = [wanted for wanted in truth['alerts'] or []
                     if not wanted.get('optional') or fired(records, rule=wanted['rule'])]
    assert len(fired(records)) == len(wanted_alerts) or truth['alerts'] is None
    for wanted in wanted_alerts:
        alert, = fired(records, **{key: value for key, value in wanted.items()
                                   if key not in ('during', 'culprit', 'optional')})
        if 'during' in wanted:
            start, end = (truth['marks'][f'{wanted["during"]}-{edge}'] for edge in ('start', 'end'))
            assert start < seconds(alert['time']) < end
        if wanted.get('culprit'):
            assert alert['culprits'][0]['comm'] == wanted['culprit']

    summary = summary_of(records)
    assert summary['reader'] == 'native'
    assert [cpu['switches'] for cpu in summary['cpus']] == truth['switches_per_cpu']
    # expected.json counts the kernel's events only.
    assert summary['events'] == truth['events'] + (2433 if name == 'callstack' else 0)
    assert summary['lost_events'] == (3641 if name == 'lossy' else 0)
    assert [vcpu['tid'] for vcpu in summary['vcpus']] == [
        vcpu['tid'] for vcpu in truth['kernel_accounting']]
    for ours, kernels in zip(summary['vcpus'], truth['kernel_accounting'] * (name != 'lossy')):
        assert all(ours[key] == kernels[key] for key in ('vm', 'vm_pid', 'vcpu'))
        assert ours['slices'] == kernels['slices'] + ((name, ours['vm']) == ('ctf2-tour', 'db'))
        tolerance = kernels['steal_ns'] / 100 + 250_000 * kernels['slices']
        assert abs(ours['steal_ns'] - kernels['steal_ns']) <= tolerance


@pytest.mark.parametrize('name', RECORDINGS)
def test_records_depend_on_neither_the_reader_nor_the_history(name):
    if name.startswith('ctf2') and version_of('babeltrace2') < (2, 1):
        pytest.skip('Babeltrace is older than 2.1')
    flags = [recording(name), '--summary', '--set', 'run_queue_latency.above=20ms']
    # Blame under a quota waits for a sample, which takes more history than the least memory holds.
    memory = [] if 'kernel_throttled_ns' in expected(name) else ['--history-memory=0']
    native = analyze(*flags, '--history=0', *memory)
    reference = analyze(*flags, '--reader=babeltrace', '--history=60s')
    assert summary_of(reference).pop('reader') == 'babeltrace'
    assert summary_of(native).pop('reader') == 'native'
    assert native == reference


@pytest.mark.parametrize('name', RECORDINGS)
def test_keeping_only_the_history_that_rules_need_changes_no_record(name):
    keys = ('long_block.comm=*', 'long_block.above=20ms', 'long_block.clear_after=5s', 'run_queue_latency.above=5ms',
            'vcpu_stall.cause=host_task', 'cgroup_preemption.cgroup=*', 'cgroup_preemption.above=2%')
    flags = [recording(name), '--summary', *(f'--set={key}' for key in keys)]
    assert analyze(*flags) == analyze(*flags, '--history=60s')


def test_a_long_delay_is_explained_from_its_start():
    """A block is explained again as it resolves, and a wait with a `cause` at every tick."""
    trace, holder, hog = MadeUp(), (b'holder', 400), (b'backup', 500)
    blocked, waiting = trace.vcpu(0, 1000), trace.vcpu(1, 2000)
    trace.run(0, MS, blocked)
    trace.fork(0, 2 * MS, holder, pid=1000)
    trace.run(0, S, holder, blocks=True)
    for time in range(S + MS, 30 * S, 2 * MS):
        trace.run(0, time, (b'other', 401), preempts=True)
        trace.run(0, time + MS, holder, preempts=True)
        if time == 9 * S + MS:
            trace.waking(0, time + MS + 500, blocked)
            trace.wake(0, time + MS + 1000, blocked)
            trace.run(0, time + MS + 2000, blocked, preempts=True)
            trace.run(0, time + MS + 3000, holder)
    trace.run(1, MS, IDLE)
    trace.hog(1, 16 * S, 26 * S, hog)
    trace.wake(1, 17 * S, waiting)
    trace.run(1, 26 * S, waiting)
    flags = [trace.save(30 * S), '--set=long_block.clear_after=5s', '--set=vcpu_stall.cause=host_task']
    records = analyze(*flags)
    assert records == analyze(*flags, '--history=60s') != analyze(*flags, '--history=0')
    resolved = {each['rule']: each for each in records if each['state'] == 'resolved'}
    assert resolved['long_block']['blocked_ns'] > 8 * S
    assert {cause['kind']: round(cause['ns'] / S) for cause in resolved['long_block']['causes']} == {
        'running': 4, 'preempted': 4}
    stall = resolved['vcpu_stall']
    assert (stall['wait_ns'], stall['culprits'][0]['comm']) == (9 * S, 'backup')


@needs_shared
@pytest.mark.parametrize('name', ANSWERS['traces'])
def test_public_trace(name):
    truth = ANSWERS['traces'][name]
    records = analyze(PUBLIC / name, '--summary', '--set', 'run_queue_latency.above=500ms')
    summary = summary_of(records)
    assert (summary['events'], summary['lost_events']) == (truth['events'], truth['lost_events'])
    assert {str(cpu['cpu']): cpu['switches'] for cpu in summary['cpus']} == truth['switches_per_cpu']
    assert {str(cpu['cpu']): cpu['tid'] for cpu in summary['cpus']} == truth['last_tid_per_cpu']
    assert not fired(records, rule='run_queue_latency')
    if truth['switches_per_cpu']:
        # An exited or idle thread that is taken for runnable waits from then until the end.
        usage, = run('query', 'usage', '--trace', PUBLIC / name, '--from=-20ms').records
        assert [thread for thread in usage['threads'] if thread['wait_ns'] == 20_000_000] == []


def test_a_loss_says_where_and_how_many():
    firing, resolved = analyze(recording('lossy'))
    assert '--subbuf-size' in firing['summary'] and 2 in resolved['cpus']
    assert firing['lost_events'] < resolved['lost_events'] == resolved['peak'] == 3641


def test_exit_status_and_text():
    run('analyze', recording('quiet'), '--fail-on-alert')
    text = run('analyze', recording('starved'), '--fail-on-alert', '--format=text', '--summary',
               '--vm-name', 'hv1/152=w\033[2Jeb', status=3).stdout
    assert r'FIRING   vcpu_stall on hv1: w\x1b[2Jeb vCPU 0 has been waiting 266 ms for CPU 1; ' \
           'real-time task rt-hog (192) held it\n' in text
    assert '\033' not in text


def test_several_recordings_are_kept_apart():
    records = analyze(recording('starved'), recording('throttled'), '--summary')
    assert sorted(alert['session'] for alert in fired(records)) == ['starved', 'starved', 'throttled']


def test_run_queue_latency_follows_its_glob():
    alerts = fired(analyze(recording('noisy-neighbour'), '--set', 'run_queue_latency.above=5ms',
                           '--set', 'run_queue_latency.comm=back*'), rule='run_queue_latency')
    assert [(alert['comm'], alert['vm'], alert['cause']) for alert in alerts] == [
        ('backup', None, 'other_vm')]


def test_missing_events_get_one_warning_with_the_command():
    warning, = run('analyze', recording('callstack') / 'trace/ust').log
    assert 'lttng enable-event --kernel --session=callstack sched_switch,sched_wakeup' in warning
    assert run('analyze', recording('overcommit')).log == []


def test_progress_is_shown_on_a_terminal_only():
    master, slave = pty.openpty()
    run('analyze', recording('tour'), '--reader=babeltrace', stderr=slave)
    os.close(slave)
    assert b'reading: ' in os.read(master, 4096)
    os.close(master)


def test_a_closed_pipe_ends_it_quietly_and_a_full_disk_does_not():
    reading, writing = os.pipe()
    os.close(reading)
    assert run('analyze', recording('tour'), stdout=writing).log == []
    os.close(writing)
    with open('/dev/full', 'w') as full:
        error, = run('analyze', recording('tour'), stdout=full, status=1).log
    assert 'No space left' in error


@pytest.mark.parametrize('arguments, status, words', [
    (['analyze'], 2, 'no trace was given'),
    (['analyse', '.'], 2, "did you mean 'analyze'"),
    (['analyze', '/nonexistent'], 1, '/nonexistent'),
    (['analyze', '.', '--sumary'], 2, 'did you mean --summary'),
    (['analyze', '.', '--history'], 2, 'needs a value'),
    (['analyze', '.', '--history=60'], 2, 'such as 250ms'),
    (['analyze', '.', '--format=xml'], 2, 'text|json'),
    (['analyze', '.', '--vm-name=web'], 2, 'PID=NAME'),
    (['analyze', '.', '--set', 'vcpu_stall.above=10%'], 2, 'not a duration'),
    (['analyze', '.', '--set', 'vcpu_stal.above=1s'], 2, "did you mean 'vcpu_stall'"),
    (['analyze', '.', '--set', 'vcpu_preemption.below=50%'], 2, "lower 'below'"),
    (['analyze', '.', '--set', 'callstack.entry=a:b'], 2, 'set both'),
    (['watch'], 2, 'nothing to watch'),
    (['watch', 'tcp://localhost'], 2, 'net://RELAY'),
    (['watch', 'net://localhost:99999'], 2, 'port'),
    (['watch', 'net://localhost/hv1/tour'], 2, '/host/HOST/SESSION'),
])
def test_bad_input_gets_one_message(arguments, status, words):
    process = run(*arguments, status=status, cwd=scratch_directory())
    message, = process.log
    assert words in message and not process.lines


@pytest.mark.parametrize('reader', ['auto', 'babeltrace'])
def test_damaged_metadata_gets_one_message(reader):
    trace = shutil.copytree(recording('starved') / 'trace', scratch_directory() / 'trace')
    (trace / 'kernel/metadata').write_text('/* CTF 1.8 */ trace { major = ')
    message, = run('analyze', trace, '--reader', reader, status=1).log
    assert 'metadata' in message


@pytest.mark.parametrize('command', ['analyze', 'watch', 'demo', 'query', 'check'])
def test_help_has_examples(command):
    assert f'Examples:\n  schedwatch {command}' in run(command, '--help').stdout.replace('sudo ', '')


def cut_stream(name, cpu, keep):
    """A copy of a recording with only those of one CPU's packets that `keep(seconds)` wants."""
    trace = shutil.copytree(recording(name) / 'trace', scratch_directory() / 'trace')
    stream, index = trace / f'kernel/ch_{cpu}', trace / f'kernel/index/ch_{cpu}.idx'
    rows, data = index_rows(stream), stream.read_bytes()
    stream.write_bytes(b''.join(data[offset:offset + bits // 8] for offset, bits, _, begin, *_ in rows
                                if keep((begin - rows[0][3]) / 1e9)))
    index.unlink()
    return trace


@pytest.mark.parametrize('reader', ['native', 'babeltrace'])
def test_a_cpu_whose_stream_ends_early_or_begins_late_raises_no_alarm(reader):
    for seconds_kept in 8.0, 8.2, 8.4:
        crashed = cut_stream('throttled', 1, lambda time: time < seconds_kept)
        assert not fired(analyze(crashed, '--reader', reader), rule='vcpu_stall')
    overwritten = cut_stream('steady-chatter', 1, lambda time: time > 33)
    assert analyze(overwritten, '--reader', reader) == []


@pytest.mark.parametrize('reader', ['native', 'babeltrace'])
def test_waits_start_at_sched_waking_only_without_sched_wakeup(reader):
    def steal(*hidden):
        trace = shutil.copytree(recording('noisy-neighbour') / 'trace', scratch_directory() / 'trace')
        metadata = trace / 'kernel/metadata'
        for name in hidden:
            metadata.write_bytes(metadata.read_bytes().replace(name, name.upper()))
        records = analyze(trace, '--summary', '--reader', reader)
        assert [alert['culprits'][0]['comm'] for alert in fired(records, vm_pid=152)] == ['backup']
        return summary_of(records)['vcpus'][1]['steal_ns']

    wakeup, waking = b'"sched_wakeup"', b'"sched_waking"'
    assert steal(wakeup, waking) < steal() == steal(waking) < steal(wakeup)

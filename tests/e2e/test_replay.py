"""schedwatch replay and schedwatch sessions, against a real relay."""
import os
import pty
import shutil
import signal
import socket
import time

import pytest

from alerts import fired, summary_of
from harness import (SHARED, TOOLS, Process, Relay, analyze, expected, free_port, index_rows, needs_shared,
                     recording, run, schedwatch, wait_until, watch)
from made_up import MS, S, stalls

EVENTS = 9682   # in both domains of `callstack`


def trace(name='callstack'):
    return recording(name) / 'trace'


def aimed_at(relay):
    return '--relay', relay.feed_url, '--live-port', relay.live_port


def sessions(url):
    return run('sessions', url).records


def view(url):
    return Process(TOOLS / 'dump_events', '--reader', 'babeltrace', '--quiet', '--verbose', url)


def totals(viewer):
    """The number of events, and the newest time."""
    fields = dict(word.split('=') for word in viewer.finish().lines[-1].split()[2:])
    return int(fields['events']), int(fields['time'])


def error_of(process):
    """The one line that a failure must be, with its cause and its remedy."""
    line, = (line for line in process.log if 'schedwatch watch' not in line)
    assert line.startswith('schedwatch: error: ') and '; ' in line
    return line


def test_the_relay_stores_what_was_recorded(relay):
    run('replay', trace(), *aimed_at(relay), '--speed', 'max', '--no-wait')

    def text(directory):
        """Sorted, since Babeltrace 2.1 may order two traces' simultaneous events either way."""
        return sorted(Process('babeltrace2', '--no-delta', directory).finish().lines)
    stored = text(relay.output)
    assert len(stored) == EVENTS
    assert stored == text(trace())


def test_it_waits_for_a_viewer_under_the_recorded_names(relay):
    replay = schedwatch('replay', trace(), '--relay', '127.0.0.1',
                     '-C', relay.control_port, '-D', relay.data_port, '-L', relay.live_port,
                     '--speed', 'max', '--live-timer', '50000')
    url = replay.wait_for_log('waiting for a viewer').split()[-1]
    assert sessions(relay.url) == [dict(
        version=1, type='session', url=relay.session_url('hv1', 'callstack'), host='hv1',
        session='callstack', live_timer_ns=50_000_000, streams=10, viewers=0)]
    assert totals(view(url))[0] == EVENTS
    replay.finish()
    assert sessions(relay.url) == []


def test_it_is_never_faster_than_its_speed(relay):
    marks = expected('callstack')['marks']
    replay = relay.replay(trace(), speed='8x')
    start = time.monotonic()
    assert totals(view(replay.url))[0] == EVENTS
    assert time.monotonic() - start >= (marks['app-end'] - marks['app-start']) / 8


def test_holding_the_session_open_does_not_move_time_past_the_end(relay):
    _, end = totals(view(relay.replay(trace(), session='brief').url))
    replay = relay.replay(trace(), '--hold', 'inf', '--live-timer', '10ms', speed='1000')
    viewer = view(replay.url)
    wait_until(lambda: viewer.log.count(f'caught up at {end}') >= 5)
    assert replay.stop(signal.SIGINT) == 0
    assert totals(viewer) == (EVENTS, end)


@pytest.mark.parametrize('reader', ['native', 'babeltrace'])
def test_a_cpu_whose_stream_ends_early_is_not_vouched_for(relay, reader):
    """The second guest's short wait is open where its CPU's stream is cut."""
    crashed = stalls([(250 * MS, 950 * MS), (250 * MS, 350 * MS)], 2 * S)
    offset, *_ = index_rows(crashed / 'kernel/ch_1')[3]
    os.truncate(crashed / 'kernel/index/ch_1.idx', 16 + 3 * 72)
    os.truncate(crashed / 'kernel/ch_1', offset)
    live = watch(relay.replay(crashed, speed=2).url, '--until-end', '--summary', '--reader', reader).finish().records
    assert [alert['tid'] for alert in fired(live, rule='vcpu_stall')] == [1001]
    assert summary_of(live)['events'] == summary_of(analyze(crashed, '--summary'))['events']


@pytest.mark.parametrize('number', [signal.SIGINT, signal.SIGTERM])
def test_a_signal_closes_the_session_in_order(relay, number):
    replay = relay.replay(trace('quiet'), speed='3')
    viewer = view(replay.url)
    viewer.wait_for_log(r'caught up at [1-9]')
    assert replay.stop(number) == 0
    assert 0 < totals(viewer)[0] < expected('quiet')['events']
    assert sessions(relay.url) == []


def test_a_signal_ends_the_wait_for_a_viewer(relay):
    assert relay.replay(trace()).stop() == 0
    assert sessions(relay.url) == []


def test_a_signal_is_obeyed_with_the_relay_frozen(relay):
    replay = relay.replay(trace('quiet'), '--no-wait', speed='1')
    relay.freeze()
    assert replay.stop(timeout=20) == 1
    assert 'timed out' in replay.log[-1]


def test_a_relay_that_dies_is_reported(relay):
    replay = relay.replay(trace('quiet'), '--no-wait', speed='1')
    relay.kill()
    assert 'lttng-relayd is running' in replay.finish(1).log[-1]


def test_quiet_says_nothing(relay):
    assert not run('replay', trace(), *aimed_at(relay), '--speed=max', '--no-wait', '--quiet').log


def test_wrong_ports_are_named(relay):
    for flag, port, words in [('-C', free_port(), 'control port'), ('-D', free_port(), 'data port'),
                              ('-L', free_port(), 'cannot wait for a viewer'),
                              ('-L', Relay().live_port, '--live-port')]:
        assert words in error_of(run('replay', trace(), *aimed_at(relay), flag, port, status=1))


@pytest.mark.parametrize('flag', ['-C', '-D'])
def test_the_port_for_viewers_is_not_fed(relay, flag):
    refused = run('replay', trace(), *aimed_at(relay), flag, relay.live_port, status=2)
    assert 'port for viewers' in error_of(refused)
    assert sessions(relay.url) == []


@pytest.mark.parametrize('arguments', [
    ['--speed', '0'], ['--speed', 'fast'], ['--live-timer', '5'], ['--hold', '-1'], ['-C', '70000'],
    ['--relay', 'http://127.0.0.1'], ['--host', 'a/b'], ['--session', ''], ['--sped', '2'], ['more']])
def test_bad_usage(arguments):
    line, = run('replay', trace(), *aimed_at(Relay(start=False)), *arguments, status=2).log
    assert line.startswith('schedwatch: error: ')


@pytest.mark.parametrize('spoil, words', [
    (lambda kernel: shutil.rmtree(kernel / 'index'), 'no index file'),
    (lambda kernel: os.truncate(kernel / 'ch_1', 5000), 'cut short'),
    (lambda kernel: (kernel / 'index/ch_1.idx').write_bytes(b'nonsense' * 20), 'damaged'),
    (lambda kernel: [os.truncate(path, 0) for path in kernel.glob('ch_*')], 'no packets'),
    (shutil.rmtree, 'no '),
])
def test_a_recording_that_cannot_be_replayed(tmp_path, spoil, words):
    shutil.copytree(trace('starved'), tmp_path / 'trace')
    spoil(tmp_path / 'trace/kernel')
    assert words in error_of(run('replay', tmp_path, *aimed_at(Relay(start=False)), status=1))


def test_several_recordings_are_refused(tmp_path):
    for name in 'starved', 'lossy':
        shutil.copytree(trace(name), tmp_path / name)
    assert '2 recordings' in error_of(run('replay', tmp_path, *aimed_at(Relay(start=False)), status=2))


@needs_shared
@pytest.mark.parametrize('name, events', [('tracefile-rotation', 12305), ('arm-bug446190', 31556)])
def test_split_files_and_old_indexes(relay, name, events):
    run('replay', SHARED / 'public-traces' / name, *aimed_at(relay), '--speed=max', '--no-wait')
    assert len(Process('babeltrace2', relay.output).finish().lines) == events


def test_sessions_merges_domains_and_honours_globs(relay):
    for host, session, domain in [('hv2', 'a', 'kernel'), ('db', 'b', 'kernel'), ('hv1', 'a', 'kernel'),
                                  ('hv2', 'a', 'ust')]:
        relay.replay(trace() / domain, '--hold=inf', host=host, session=session)
    view(relay.session_url('db', 'b')).wait_for_log('attached')

    def listed(path):
        return [(s['host'], s['session'], s['streams'], s['viewers']) for s in sessions(relay.url + path)]
    assert listed('') == [('db', 'b', 5, 1), ('hv1', 'a', 5, 0), ('hv2', 'a', 10, 0)]
    assert listed('/host/hv*/?') == [('hv1', 'a', 5, 0), ('hv2', 'a', 10, 0)]
    assert listed('/host/hv1/b') == []


def test_sessions_prints_a_safe_aligned_table_on_a_terminal(relay):
    for host, session in [('hv1', 'plain'), ('hôte', os.fsdecode(b'a\x1b[2J\n\xff'))]:
        relay.replay(trace(), host=host, session=session)
    ours, theirs = pty.openpty()
    with open(ours, 'rb', buffering=0) as terminal:
        run('sessions', relay.url, stdout=theirs)
        os.close(theirs)
        output = b''
        while output.count(b'\n') < 3:
            output += terminal.read(4096)
    title, *rows = output.decode().splitlines()
    assert title.split() == ['HOST', 'SESSION', 'TIMER', 'STREAMS', 'VIEWERS', 'URL']
    assert [row.index('net://') for row in rows] == [title.index('URL')] * 2
    assert rows[1].split()[:2] == ['hôte', r'a\x1b[2J\x0a\xff']
    assert run('sessions', relay.url, '--format', 'text').lines == [title, *rows]
    assert sessions(relay.url)[1]['session'] == 'a\x1b[2J\n\ufffd'


def test_sessions_explains_failures():
    assert 'refused' in error_of(run('sessions', Relay(start=False).url, status=1))
    assert 'bad URL' in error_of(run('sessions', 'net://127.0.0.1:0', status=2))
    with socket.create_server(('127.0.0.1', free_port())) as server:
        asker = schedwatch('sessions', 'net://%s:%d' % server.getsockname())
        with server.accept()[0] as connection:
            connection.sendall(b'HTTP/1.1 400 Bad Request\r\n\r\n')
            error_of(asker.finish(1))

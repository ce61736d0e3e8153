"""What LTTng writes from 2.14 on: plain metadata, CTF 2, and version 2.15 of the relay's protocols."""
import contextlib
import re
import shutil
import socket
import struct
import threading

import pytest

import harness
from alerts import fired, vm_names
from harness import (BINARY, SHARED, TOOLS, Process, analyze, expected, needs_shared, recording,
                     run, scratch_directory, version_of, wait_until, watch)
from test_local import RULE, assert_slow_call_is_seen

PUBLIC = SHARED / 'public-traces'
NEW_LTTNG, NEW_BABELTRACE = version_of('lttng-relayd') >= (2, 15), version_of('babeltrace2') >= (2, 1)
needs_new_lttng = pytest.mark.skipif(not NEW_LTTNG, reason='LTTng is older than 2.15')
READERS = ['native', pytest.param('babeltrace', marks=pytest.mark.skipif(
    not (NEW_LTTNG and NEW_BABELTRACE), reason='LTTng or Babeltrace has no live CTF 2'))]
SLOW_QUERY = '--set', 'slow_function.function=run_query', '--set', 'slow_function.above=1s'


def dump(source, reader='native'):
    return Process(TOOLS / 'dump_events', '--reader', reader, source).finish().lines


def events(lines):
    return [line for line in lines if not re.match(r'#|\d+ (time|stream_\w+) ', line)]


def listen(serve):
    """A loopback port, until the test ends. Each connection gets a thread that runs `serve`."""
    listener = socket.create_server(('127.0.0.1', 0))

    def accept():
        with listener, contextlib.suppress(OSError):
            while True:
                threading.Thread(target=serve, args=listener.accept()[:1], daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    harness.cleanups.append(lambda: listener.shutdown(socket.SHUT_RDWR))
    return listener.getsockname()[1]


def fake_relay(minor, sessions):
    """The URL of a live port that only lists these (host, name, format), in the layout of 2.15."""
    listing = struct.pack('>I', len(sessions)) + b''.join(
        struct.pack('>Q6I', number, 100000, 0, 1, len(host), len(name), kind) + host + name
        for number, (host, name, kind) in enumerate(sessions, 1))

    def serve(peer):
        with peer, peer.makefile('rb') as requests, contextlib.suppress(OSError):
            hidden = struct.unpack_from('>I', requests.read(36), 28)[0] < 15
            peer.sendall(struct.pack('>QIII', 1, 2, minor, 1))
            while requests.read(16):
                peer.sendall(bytes(4) if hidden else listing)

    return f'net://127.0.0.1:{listen(serve)}'


def test_guests_that_share_a_cpu_blame_each_other():
    alerts = fired(analyze(recording('eevdf-overcommit'), *vm_names(expected('eevdf-overcommit'))))
    culprits = {alert['vm']: [culprit['vm'] for culprit in alert['culprits']] for alert in alerts}
    assert (culprits['web'][0], culprits['batch'][0]) == ('batch', 'web')
    assert set(culprits['db'][:2]) == {'web', 'batch'}


def test_user_space_calls_are_named():
    folder = recording('ctf2-callstack')
    alerts = fired(analyze(folder / 'trace', '--sysroot', folder / 'sysroot', *SLOW_QUERY))
    assert len({alert['tid'] for alert in alerts}) == len(alerts) == 2
    for alert in alerts:
        assert alert.has(host='hv1', session='ctf2-callstack')
        assert alert['stack'][-1]['function'] == 'run_query'


@needs_shared
def test_the_format_makes_no_difference():
    old, new = PUBLIC / 'tracefile-rotation', PUBLIC / 'tracefile-rotation-ctf2'
    assert dump(new) == dump(old)
    records = [re.sub(r'tracefile-rotation(-ctf2)?', '', run('analyze', trace, '--summary').stdout)
               for trace in (old, new)]
    assert records[0] == records[1] and '"native"' in records[1]


@needs_shared
def test_another_tracers_trace_gets_one_message():
    message, = run('analyze', PUBLIC / 'ctf2-smalltrace', status=1).log
    assert ('libbabeltrace2 says' if NEW_BABELTRACE else 'Babeltrace 2.1 or later') in message
    message, = run('analyze', PUBLIC / 'ctf2-smalltrace', '--reader=native', status=1).log
    assert 'not written by lttng' in message


@pytest.mark.parametrize('name', ['ctf2-throttled', 'ctf2-callstack'])
def test_babeltrace_agrees_or_says_why_not(name):
    if NEW_BABELTRACE:
        assert dump(recording(name), 'babeltrace')[:-1] == dump(recording(name))[:-1]
    else:
        message, = run('analyze', recording(name), '--reader=babeltrace', status=1).log
        assert 'CTF 2' in message and 'Babeltrace 2.1 or later' in message


@pytest.mark.parametrize('change, words', [
    (lambda text: text[:5000], 'truncated'),
    (lambda text: text.replace(b'"name":', b'"name"', 1), 'not JSON'),
], ids=['truncated', 'syntax'])
def test_damaged_metadata_gets_one_message(change, words):
    trace = shutil.copytree(recording('ctf2-throttled') / 'trace/kernel', scratch_directory() / 'trace')
    (trace / 'metadata').write_bytes(change((trace / 'metadata').read_bytes()))
    message, = run('analyze', trace, status=1).log
    assert words in message and 'record the trace again' in message


@pytest.mark.parametrize('reader', READERS)
@pytest.mark.parametrize('name', ['ctf2-throttled', 'ctf2-callstack'])
def test_live_is_as_recorded(relay, name, reader):
    trace = recording(name) / 'trace'
    assert events(dump(relay.feed(trace).url, reader)) == events(dump(trace))


@needs_new_lttng
@pytest.mark.parametrize('reader', READERS)
def test_replay_gives_the_culprits(relay, reader):
    feeder = relay.replay(recording('ctf2-tour') / 'trace')
    watcher = watch(feeder.url, '--reader', reader)
    for alert in expected('ctf2-tour')['alerts']:
        assert watcher.wait_for(rule=alert['rule'])['culprits'][0]['comm'] == alert['culprit']
    feeder.finish()


@pytest.mark.skipif(NEW_LTTNG, reason='LTTng takes CTF 2')
def test_replay_says_that_the_relay_is_too_old(relay):
    message, = run('replay', recording('ctf2-throttled'), '--relay', relay.feed_url, status=1).log
    assert 'CTF 2' in message and 'lttng-relayd 2.15 or later' in message


@pytest.mark.parametrize('minor', [15, 99])
def test_a_new_relays_sessions_are_listed(minor):
    url = fake_relay(minor, [(b'hv1', b'old', 0), (b'hv2.example.org', b'n' * 254, 1)])
    assert [(each['host'], each['session']) for each in run('sessions', url).records] == [
        ('hv1', 'old'), ('hv2.example.org', 'n' * 254)]


@pytest.mark.skipif(NEW_BABELTRACE, reason='Babeltrace knows CTF 2')
def test_an_old_babeltrace_does_not_wait_for_what_it_cannot_see():
    url = fake_relay(15, [(b'hv1', b'night', 1)])
    watch(url, '--reader=babeltrace').wait_for_log('CTF 2.*use the native reader')


def old_relay_in_front_of(relay):
    """A control port that passes everything on, but offers and answers version 2.13."""
    old = struct.pack('>II', 2, 13)

    def pump(source, target, version=None):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                target.sendall(old if data == version else data)
            target.shutdown(socket.SHUT_WR)

    def serve(near):
        with near, socket.create_connection(('127.0.0.1', relay.control_port)) as far:
            far.sendall(near.recv(32, socket.MSG_WAITALL)[:24] + old)
            version = far.recv(8, socket.MSG_WAITALL)
            near.sendall(old)
            threading.Thread(target=pump, args=(near, far), daemon=True).start()
            pump(far, near, version)

    return f'net://127.0.0.1:{listen(serve)}:{relay.data_port}'


@needs_new_lttng
@pytest.mark.parametrize('old_relay', [False, True])
def test_local_takes_the_default_format_unless_the_relay_is_old(sessiond, relay, old_relay):
    watcher = sessiond.spawn(
        sessiond.install(BINARY), 'watch', '--local', '--domains=user', '--socket=none', *RULE,
        '--local-relay', old_relay_in_front_of(relay) if old_relay else relay.feed_url,
        '--local-live-port', relay.live_port)
    wait_until(lambda: '<enabled>true' in sessiond.lttng('--mi=xml', 'list').stdout)
    assert_slow_call_is_seen(sessiond, watcher)
    metadata, = relay.output.rglob('metadata')
    assert metadata.read_bytes().startswith(b'\x1e') != old_relay


@pytest.mark.parametrize('opening', [b'', b'\n\n', b'/* a note */\n'])
def test_plain_metadata_needs_no_first_line(relay, opening):
    original = recording('starved') / 'trace/kernel'
    trace = shutil.copytree(original, scratch_directory() / 'kernel')
    packets, text = (trace / 'metadata').read_bytes(), b''
    while packets:
        content, size = struct.unpack_from('<II', packets, 24)
        text, packets = text + packets[37:content // 8], packets[size // 8:]
    (trace / 'metadata').write_bytes(opening + text[text.index(b'typealias'):])
    assert analyze(trace, '--summary') == analyze(original, '--summary')
    assert events(dump(relay.replay(trace).url)) == events(dump(original))
    if not opening:
        message, = run('analyze', trace, '--reader=babeltrace', status=1).log
        assert '/* CTF 1.8 */' in message

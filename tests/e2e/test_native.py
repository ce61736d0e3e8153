"""The native reader on damaged, split and awkward traces, from files and through a relay."""
import collections
import os
import re
import resource
import shutil
import signal
import socket
import struct

import pytest

import traced_programs
from harness import TOOLS, Process, free_port, index_rows, recording, scratch_directory

BROKEN, REFUSED = 1, 5
# Offsets in the fixtures' packets.
MAGIC, STREAM_ID, BEGIN, END, CONTENT, SIZE, SEQUENCE, DISCARDED, CPU, EVENTS = (
    0, 20, 32, 40, 48, 56, 64, 72, 80, 84)
CLOCK = re.compile(rb'\n\toffset = (\d+);')
Packet = collections.namedtuple('Packet', 'offset size content begin end')


def dump(source, *options, reader='native', **popen):
    return Process(TOOLS / 'dump_events', '--reader', reader, *options, source, **popen)


def events(process):
    return [line for line in process.lines if line[0] != '#' and ' loss ' not in line]


def losses(process):
    return [line for line in process.lines if ' loss ' in line]


def time_of(line):
    return int(line.split()[0])


def packets(stream):
    return [Packet(*row[:5]) for row in index_rows(stream)]


def patch(path, offset, data):
    with open(path, 'r+b') as file:
        file.seek(offset)
        file.write(data)


def flip(path, offset, bit):
    offset += bit // 8
    patch(path, offset, bytes([path.read_bytes()[offset] ^ 1 << bit % 8]))


def edit_metadata(trace, old, new):
    """Keeps the length, so that the metadata's packets stay whole."""
    text = (trace / 'metadata').read_bytes()
    assert old in text and len(old) == len(new)
    (trace / 'metadata').write_bytes(text.replace(old, new))


@pytest.fixture(scope='module')
def original():
    return events(dump(recording('overcommit') / 'trace').finish())


@pytest.fixture
def trace(tmp_path):
    copy = tmp_path / 'run' / 'kernel'
    shutil.copytree(recording('overcommit') / 'trace' / 'kernel', copy,
                    copy_function=shutil.copyfile)
    for folder in copy, copy / 'index':
        folder.chmod(0o755)
    return copy


def assert_costs_only(process, original, trace, first, last):
    """Whatever is missing is CPU 1's, within these packets, and covered by its loss."""
    offset = int(CLOCK.search((trace / 'metadata').read_bytes())[1])
    missing = set(original) - set(events(process))
    assert events(process) == [line for line in original if line not in missing]
    [loss] = losses(process)
    assert ' cpu=1 ' in loss and 'cause=damage' in loss
    for line in missing:
        assert ' cpu=1 ' in line and first.begin <= time_of(line) - offset <= last.end
        assert time_of(loss) <= time_of(line) <= int(re.search(r'until=(\d+)', loss)[1])


DAMAGE = {
    'magic': (MAGIC, 3), 'stream': (STREAM_ID, 9), 'cpu': (CPU, 1),
    'early begin': (BEGIN, None), 'late begin': (BEGIN, 50), 'absurd begin': (BEGIN, 63),
    'early end': (END, None), 'late end': (END, 50), 'absurd end': (END, 63),
    'content': (CONTENT, 40), 'size': (SIZE, 17), 'odd size': (SIZE, 1), 'absurd size': (SIZE, 60),
    'event': (EVENTS, None),
}


def spoil(stream, packet, how):
    field, bit = DAMAGE[how]
    if bit is None:
        patch(stream, packet.offset + field, struct.pack('<Q', 30))
    else:
        flip(stream, packet.offset + field, bit)


@pytest.mark.parametrize('position', [0, 40, -1])
@pytest.mark.parametrize('how', DAMAGE)
def test_damage_in_a_file_costs_one_packet(trace, original, how, position):
    packet = [packet for packet in packets(trace / 'ch_1') if packet.content > 8 * EVENTS][position]
    spoil(trace / 'ch_1', packet, how)
    assert_costs_only(dump(trace).finish(), original, trace, packet, packet)


@pytest.mark.parametrize('how', ['magic', 'cpu', 'early begin', 'late end', 'size', 'event'])
def test_damage_from_a_relay_costs_one_packet(relay, trace, original, how):
    packet = packets(trace / 'ch_1')[40]
    spoil(trace / 'ch_1', packet, how)
    live = dump(relay.feed(trace, '--hold', 0).url).finish()
    assert_costs_only(live, original, trace, packet, packet)


@pytest.mark.parametrize('field', [SEQUENCE, DISCARDED])
def test_a_wild_counter_is_damage_and_not_a_huge_loss(trace, original, field):
    packet = packets(trace / 'ch_1')[40]
    flip(trace / 'ch_1', packet.offset + field, 40)
    assert_costs_only(dump(trace).finish(), original, trace, packet, packet)


@pytest.mark.parametrize('into', [0, 10, 200])
def test_a_truncated_file_costs_the_rest_of_its_stream(trace, original, into):
    rest = packets(trace / 'ch_1')[40:]
    with open(trace / 'ch_1', 'r+b') as file:
        file.truncate(rest[0].offset + into)
    assert_costs_only(dump(trace).finish(), original, trace, rest[0], rest[-1])


def test_a_wiped_file_of_a_ring_is_its_streams_damage(trace, original):
    data, rest = (trace / 'ch_1').read_bytes(), packets(trace / 'ch_1')[40:]
    (trace / 'ch_1').unlink()
    (trace / 'index/ch_1.idx').unlink()
    (trace / 'ch_1_0').write_bytes(data[:rest[0].offset])
    (trace / 'ch_1_3').write_bytes(bytes(8192))
    assert_costs_only(dump(trace).finish(), original, trace, rest[0], rest[-1])


def test_a_trace_with_no_sound_packet(trace):
    for stream in trace.glob('ch_*'):
        stream.write_bytes(b'junk' * 5000)
    [message] = dump(trace).finish(BROKEN).log
    assert 'holds no packet' in message


def test_a_stray_file_is_named_and_ignored(trace, original):
    (trace / 'notes.txt').write_text('recorded on a Friday')
    process = dump(trace).finish()
    assert events(process) == original and not losses(process)
    assert 'notes.txt' in process.stderr


@pytest.mark.parametrize('reader', ['auto', 'native', 'babeltrace'])
@pytest.mark.parametrize('change, status, words', [
    (lambda text: b'', BROKEN, 'empty'),
    (lambda text: text[:5000], BROKEN, 'truncated'),
    (lambda text: b'\x89PNG' * 99, BROKEN, 'does not begin as CTF does'),
], ids=['empty', 'truncated', 'garbage'])
def test_unusable_metadata_gets_one_message(trace, reader, change, status, words):
    (trace / 'metadata').write_bytes(change((trace / 'metadata').read_bytes()))
    [message] = dump(trace, reader=reader).finish(status).log
    assert words in message


def test_what_is_not_understood_goes_to_babeltrace(relay, trace, original):
    edit_metadata(trace, b'"lttng-modules"', b'"other-modules"')
    [message] = dump(trace).finish(REFUSED).log
    assert 'not written by lttng' in message and '--reader auto' in message

    process = dump(trace, '-v', reader='auto').finish()
    assert [line for line in events(process) if not re.search(r' (time|skipped|stream_\w+) ', line)] == original
    assert process.log[0].startswith('note: ') and 'reader=babeltrace' in process.lines[-1]

    live = dump(relay.feed(trace, '--pace', 'x4').url, reader='auto')
    live.wait_for_line(' switch ')
    assert live.log == ['attached']


def test_more_streams_than_descriptors(trace, original):
    first = (trace / 'ch_1').read_bytes()[:packets(trace / 'ch_1')[0].size // 8]
    for cpu in range(4, 1100):
        (trace / f'ch_{cpu}').write_bytes(first[:24] + struct.pack('<Q', cpu) + first[32:CPU]
                                          + struct.pack('<I', cpu) + first[EVENTS:])
    process = dump(trace, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)))
    by_cpu = collections.Counter(line.split()[2] for line in events(process.finish()))
    assert len(by_cpu) == 1100 and by_cpu['cpu=1099'] == by_cpu['cpu=4']
    assert [line for line in events(process) if re.match(r'\d+ \w+ cpu=[0-3]\b', line)] == original


def test_overlapping_snapshots_count_once(trace, original):
    later = shutil.copytree(trace, trace.parent.with_name('snapshot-2') / 'kernel')
    for stream in trace.glob('ch_*'):
        data, rows = stream.read_bytes(), packets(stream)
        stream.write_bytes(data[:rows[len(rows) * 2 // 3].offset])
        (later / stream.name).write_bytes(data[rows[len(rows) // 3].offset:])
    for folder in trace, later:
        shutil.rmtree(folder / 'index')
    process = dump(trace.parent.parent).finish()
    assert events(process) == original and not losses(process)


def test_from_start_reads_what_came_before(relay, trace, original):
    feeder = relay.feed(trace, '--hold', 'inf', wait_viewer=False)
    feeder.wait_for_line('^sent ')
    live = dump(feeder.url, '--from-start')
    live.wait_for_log('attached')
    feeder.stop()
    assert events(live.finish()) == original


def test_an_overwritten_ring_is_a_loss(relay, trace, original):
    feeder = relay.feed(trace, '--pace', 'x10', '--hold', 'inf',
                        '--tracefile-size', 65536, '--tracefile-count', 2)
    live = dump(feeder.url)
    live.wait_for_line(' switch ')
    live.send_signal(signal.SIGSTOP)
    feeder.wait_for_line('^sent ')
    live.send_signal(signal.SIGCONT)
    feeder.stop()
    live.finish()
    assert any('cause=packets' in line for line in losses(live))
    assert set(events(live)) < set(original) and events(live)[-1] == original[-1]


def test_a_relay_that_thaws_has_cost_nothing(relay, trace, original):
    feeder = relay.feed(trace, '--pace', 'x20', '--hold', 0)
    live = dump(feeder.url)
    live.wait_for_line(' switch ')
    relay.freeze()
    with pytest.raises(AssertionError, match='^no line'):
        live.wait_for_line('^# end', timeout=1)
    relay.thaw()
    assert events(live.finish()) == original and not losses(live)


def test_a_cleared_session_goes_on(relay, sessiond):
    program = traced_programs.build_program(scratch_directory(), 'few', 2)
    sessiond.lttng('create', 'test', '--live=20000', '--set-url', relay.feed_url)
    sessiond.lttng('enable-event', '-u', 'few:*')
    sessiond.lttng('start')
    live = dump(relay.session_url(os.uname().nodename, 'test'),
                '--entry', 'few:e0', '--exit', 'few:e1', '--field', 'addr')
    live.wait_for_log('attached')
    for rounds in 1, 2:
        sessiond.run(program, rounds)
        live.wait_for_line(f'call_exit .*address={traced_programs.address(rounds - 1):#x}')
        sessiond.lttng('clear')
    sessiond.run(program, 3)
    sessiond.lttng('destroy')
    assert sum(' call_exit ' in line for line in live.finish().lines) == 1 + 2 + 3
    assert not any('cause=damage' in line for line in losses(live))


def test_a_relay_is_found_by_name(relay, trace, original):
    url = relay.feed(trace, '--hold', 0).url.replace('127.0.0.1', 'localhost')
    assert events(dump(url).finish()) == original


def test_a_closed_port():
    [message] = dump(f'net://127.0.0.1:{free_port()}/host/a/b').finish(BROKEN).log
    assert 'Connection refused' in message


@pytest.mark.parametrize('answer, words', [(b'', 'hung up'),
                                           (b'HTTP/1.1 400 Bad Request\r\n\r\n', 'does not answer')])
def test_a_port_that_is_not_a_relay(answer, words):
    with socket.create_server(('127.0.0.1', 0)) as server:
        process = dump(f'net://127.0.0.1:{server.getsockname()[1]}/host/a/b')
        with server.accept()[0] as peer:
            peer.recv(100)
            peer.sendall(answer)
    [message] = process.finish(BROKEN).log
    assert words in message and 'live port' in message

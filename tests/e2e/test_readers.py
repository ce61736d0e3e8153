"""The two readers against each other, against known answers, and against faults."""
import collections
import json
import os
import re
import shutil
import signal
import struct
from pathlib import Path

import pytest

import traced_programs
from harness import (SHARED, TOOLS, Process, SessionDaemon, expected, index_rows, needs_shared, recording,
                     scratch_directory, wait_until)

BROKEN, BUSY, REFUSED = 1, 4, 5
PUBLIC = SHARED / 'public-traces'
ANSWERS = json.loads((PUBLIC / 'answers.json').read_text())['traces'] if PUBLIC.is_dir() else {}

each_reader = pytest.mark.parametrize('reader', ['native', 'babeltrace'])


class Dump(Process):
    """tests/tools/dump_events.c, whose lines are `TIME KIND KEY=VALUE...`."""

    def __init__(self, reader, source, *arguments):
        super().__init__(TOOLS / 'dump_events', '--reader', reader, source, *arguments)

    def events(self, kind=None):
        return [line for line in self.lines
                if line[0] != '#' and (not kind or line.split(' ', 2)[1] == kind)]

    def values(self, kind, key):
        return [fields(line)[key] for line in self.events(kind)]

    def traces(self):
        """The last description of each."""
        lines = (fields(line) for line in self.lines if line.startswith('# trace'))
        return {trace['uuid']: trace for trace in lines}

    def total(self, key):
        return int(fields(self.lines[-1])[key])


def fields(line):
    return dict(word.split('=', 1) for word in line.split() if '=' in word)


def assert_same(ours, theirs):
    """Fails at the first difference; pytest would take minutes to list them all."""
    for number, (one, other) in enumerate(zip(ours, theirs)):
        assert one == other, f'event {number}'
    assert len(ours) == len(theirs)


def assert_agree(native, babeltrace):
    assert_same(native.events(), babeltrace.events())
    assert native.traces() == babeltrace.traces()
    for key in 'events', 'time':
        assert native.total(key) == babeltrace.total(key)


def read_with_both(source, *arguments):
    native, babeltrace = Dump('native', source, *arguments), Dump('babeltrace', source, *arguments)
    assert_agree(native.finish(), babeltrace.finish())
    return babeltrace


def attach(reader, url, *arguments):
    viewer = Dump(reader, url, *arguments)
    viewer.wait_for_log('^attached')
    return viewer


def error_of(dump, status):
    line, = (line for line in dump.finish(status).log if line != 'attached')
    assert line.startswith('error: ') and '; ' in line and '0x' not in line
    return line


def trace(name):
    return recording(name) / 'trace'


# Recordings

@pytest.mark.parametrize('name', ['callstack', 'lossy', 'overcommit', 'starved'])
def test_fixtures(name):
    dump = read_with_both(trace(name))
    switches = collections.Counter(dump.values('switch', 'cpu'))
    assert [switches[str(cpu)] for cpu in range(4)] == expected(name)['switches_per_cpu']
    user_space_events = 2433 if name == 'callstack' else 0
    assert dump.total('events') == expected(name)['events'] + user_space_events
    assert sum(map(int, dump.values('loss', 'count'))) == (3641 if name == 'lossy' else 0)


@needs_shared
@pytest.mark.parametrize('name', ANSWERS)
def test_public_traces(name):
    native, dump = Dump('native', PUBLIC / name), Dump('babeltrace', PUBLIC / name).finish()
    cpus = dump.values('switch', 'cpu')
    assert ANSWERS[name] == {
        'events': dump.total('events'),
        'lost_events': sum(int(loss['count']) for loss in map(fields, dump.events('loss'))
                           if loss['cause'] == 'events'),
        'switches_per_cpu': collections.Counter(cpus),
        'last_tid_per_cpu': dict(zip(cpus, map(int, dump.values('switch', 'next_tid'))))}
    if native.wait() != REFUSED:
        assert_agree(native.finish(), dump)


def test_the_chunks_of_a_rotated_session_are_one_trace(tmp_path):
    kernel = trace('lossy') / 'kernel'
    for number, chunk in enumerate([tmp_path / 'archives/0/kernel', tmp_path / 'archives/1/kernel']):
        chunk.mkdir(parents=True)
        shutil.copy(kernel / 'metadata', chunk)
        for stream in kernel.glob('ch_*'):
            data, cut = stream.read_bytes(), index_rows(kernel / stream.name)[-10][0]
            (chunk / stream.name).write_bytes(data[cut:] if number else data[:cut])
    assert_same(read_with_both(tmp_path).events(), Dump('babeltrace', kernel).finish().events())


@pytest.mark.parametrize('domain', ['kernel', 'ust'])
def test_the_time_of_a_first_event_of_no_use_is_delivered(tmp_path, domain):
    original = Dump('native', trace('callstack') / domain, '--verbose').finish()
    start = next(line.split()[0] for line in original.events()
                 if line.split()[1] not in ('time', 'stream_begin', 'stream_end'))
    metadata, = shutil.copytree(trace('callstack') / domain, tmp_path / domain).rglob('metadata')
    metadata.write_bytes(re.sub(rb'"(?:s(?=ched_)|l(?=ttng_)|k(?=vm_))', b'"x', metadata.read_bytes()))
    native, babeltrace = (Dump(reader, tmp_path, '--verbose').finish()
                          for reader in ('native', 'babeltrace'))
    assert native.events('skipped') == babeltrace.events('skipped')
    assert native.events('skipped')[0] == f'{start} skipped cpu=-1'
    assert len(native.events('skipped')) <= 4
    assert native.total('events') == babeltrace.total('events') == original.total('events')


def test_missing_packets_are_a_loss(tmp_path):
    kernel = shutil.copytree(trace('starved') / 'kernel', tmp_path / 'kernel')
    index, data = index_rows(kernel / 'ch_0'), (kernel / 'ch_0').read_bytes()
    (kernel / 'ch_0').write_bytes(data[:index[10][0]] + data[index[13][0]:])
    shutil.rmtree(kernel / 'index')
    loss, = read_with_both(kernel).events('loss')
    until = int(loss.split()[0]) + index[13][3] - index[9][4]
    assert fields(loss) == dict(cpu='0', until=str(until), count='3', cause='packets', user_space='0')


# Offsets in a packet of the fixtures.
@pytest.mark.parametrize('offset, junk', [
    pytest.param(84, b'\xff' * 16, id='event id'),
    pytest.param(48, struct.pack('<Q', 1 << 40), id='content size'),
    pytest.param(56, struct.pack('<Q', (1 << 63) + 8), id='packet size'),
    pytest.param(32, b'\xfe' * 8, id='begin time'),
    pytest.param(20, b'\x07', id='stream class'),
])
def test_a_damaged_packet(tmp_path, offset, junk):
    kernel = shutil.copytree(trace('starved') / 'kernel', tmp_path / 'kernel')
    whole = Dump('native', kernel).finish().events()
    index, data = index_rows(kernel / 'ch_0'), bytearray((kernel / 'ch_0').read_bytes())
    data[index[10][0] + offset:index[10][0] + offset + len(junk)] = junk
    (kernel / 'ch_0').write_bytes(data)
    assert 'damaged' in error_of(Dump('babeltrace', kernel), BROKEN)

    damaged = Dump('native', kernel).finish()
    assert damaged.values('loss', 'cause') == ['damage']
    assert damaged.values('loss', 'cpu') == ['0']
    (kernel / 'ch_0').write_bytes(data[:index[10][0]] + data[index[11][0]:])
    shutil.rmtree(kernel / 'index')
    without = Dump('babeltrace', kernel).finish()
    survivors = [line for line in damaged.events() if ' loss ' not in line]
    assert_same(survivors, [line for line in without.events() if ' loss ' not in line])
    assert len(survivors) < len(whole)


@each_reader
def test_metadata_that_cannot_be_parsed(tmp_path, reader):
    kernel = shutil.copytree(trace('starved') / 'kernel', tmp_path / 'kernel')
    metadata = kernel / 'metadata'
    metadata.write_bytes(metadata.read_bytes().replace(b'fields := struct {', b'fields := struct ;'))
    error_of(Dump(reader, kernel), REFUSED if reader == 'native' else BROKEN)


# Live sessions

@each_reader
@pytest.mark.parametrize('feeder, name', [('replay', 'callstack'), ('replay', 'lossy'),
                                          ('feed', 'overcommit')])
def test_live_equals_recorded(relay, reader, feeder, name):
    arguments = ['--hold=0'] + (['--speed=40'] if feeder == 'replay' else [])
    live = Dump(reader, getattr(relay, feeder)(trace(name), *arguments).url)
    recorded = Dump('babeltrace', trace(name)).finish()
    assert_same(live.finish().events(), recorded.events())
    assert live.total('events') == recorded.total('events')
    assert live.traces().keys() == recorded.traces().keys()
    assert live.log == ['attached']


@each_reader
def test_two_domains_are_merged(relay, reader):
    for domain in 'kernel', 'ust':
        feeder = relay.feed(trace('callstack') / domain, '--hold=0')
    assert_same(Dump(reader, feeder.url).finish().events(),
                Dump('babeltrace', trace('callstack')).finish().events())


def processes_of(viewer):
    children = Path(f'/proc/{viewer.pid}/task/{viewer.pid}/children').read_text()
    return [viewer.pid, *map(int, children.split())]


def is_gone(pid):
    try:
        return Path(f'/proc/{pid}/stat').read_text().rpartition(')')[2].split()[0] == 'Z'
    except OSError:
        return True


@each_reader
def test_a_lagging_viewer_gets_the_tail_and_not_the_next_session(relay, reader):
    feeder = relay.feed(trace('starved'), '--hold=0')
    feeder.send_signal(signal.SIGSTOP)
    viewer = attach(reader, feeder.url)
    for pid in processes_of(viewer):
        os.kill(pid, signal.SIGSTOP)
    feeder.send_signal(signal.SIGCONT)
    feeder.finish()
    successor = relay.replay(trace('lossy'))
    for pid in processes_of(viewer):
        os.kill(pid, signal.SIGCONT)
    assert viewer.finish().total('events') == expected('starved')['events']
    assert 'playing' not in successor.stderr


@each_reader
def test_a_late_viewer_does_not_report_earlier_losses(relay, reader):
    feeder = relay.feed(trace('lossy'), '--pace=x12', '--hold=0', wait_viewer=False)
    kernel = trace('lossy') / 'kernel'

    def is_past_the_loss():
        for stream in kernel.glob('ch_*'):
            total = index_rows(kernel / stream.name)[-1][5]
            stored = [packet[5] for index in relay.output.rglob(f'{stream.name}.idx')
                      for packet in index_rows(index.parents[1] / stream.name)]
            if total and stored.count(total) < 2:
                return False
        return True
    wait_until(is_past_the_loss)
    feeder.send_signal(signal.SIGSTOP)
    viewer = attach(reader, feeder.url)
    feeder.send_signal(signal.SIGCONT)
    assert viewer.finish().events('switch') and not viewer.events('loss')


@each_reader
def test_a_second_viewer_is_turned_away(relay, reader):
    url = relay.replay(trace('callstack'), '--hold=inf').url
    attach(reader, url)
    second = Dump(reader, url)
    assert 'viewer' in error_of(second, BUSY)
    assert 'attached' not in second.log


@each_reader
def test_a_killed_relay(relay, reader):
    viewer = attach(reader, relay.replay(trace('callstack'), '--hold=inf').url)
    relay.kill()
    assert 'relay' in error_of(viewer, BROKEN)


@each_reader
def test_a_host_that_vanishes_ends_the_session(relay, reader):
    feeder = relay.replay(trace('quiet'), speed='3')
    viewer = Dump(reader, feeder.url)
    viewer.wait_for_line(' switch ')
    feeder.stop(signal.SIGKILL)
    assert 0 < viewer.finish().total('events') < expected('quiet')['events']


@pytest.mark.parametrize('number, status', [(signal.SIGTERM, 0), (signal.SIGKILL, -signal.SIGKILL)])
def test_babeltrace_leaves_no_child_waiting_for_a_frozen_relay(relay, number, status):
    viewer = attach('babeltrace', relay.replay(trace('callstack'), '--hold=inf').url)
    _, child = processes_of(viewer)
    relay.freeze()
    assert viewer.stop(number) == status
    wait_until(lambda: is_gone(child))
    relay.thaw()


def test_babeltrace_aborting(relay):
    viewer = attach('babeltrace', relay.replay(trace('callstack'), '--hold=inf').url)
    os.kill(processes_of(viewer)[1], signal.SIGABRT)
    assert 'signal 6' in error_of(viewer, BROKEN)


# Traces made by a real lttng-ust

CLASSES = 34
CONTEXTS = ['procname', 'vpid', 'pthread_id', 'vtid', 'ip', 'pid_ns', 'vuid']


@pytest.fixture(scope='module')
def programs():
    directory = scratch_directory()
    return {'many': traced_programs.build_program(directory, 'many', CLASSES),
            'few': traced_programs.build_program(directory, 'few', 2),
            'clock': traced_programs.build_fast_clock(directory)}


def set_up(daemon, destination, *channel_options, contexts=(), events='*'):
    daemon.lttng('create', 'test', *destination)
    daemon.lttng('enable-channel', '-u', 'varied', *channel_options)
    daemon.lttng('enable-event', '-u', '-c', 'varied', events)
    if contexts:
        daemon.lttng('add-context', '-u', *(f'--type={name}' for name in contexts))
    daemon.lttng('start')


def record(daemon, command, *channel_options, contexts=()):
    """Returns the trace, and the pid of the program."""
    set_up(daemon, ['--output', daemon.home / 'trace'], *channel_options, contexts=contexts)
    pid = daemon.run(*command).pid
    daemon.lttng('destroy')
    return daemon.home / 'trace', pid


def calls(entry, leave, field):
    return '--entry', entry, '--exit', leave, '--field', field


@pytest.mark.parametrize('contexts', [[], CONTEXTS], ids=['bare', 'contexts'])
def test_every_type_of_field(programs, contexts):
    rounds = 24
    daemon = SessionDaemon(start=False)
    daemon.env['LTTNG_UST_CLOCK_PLUGIN'] = programs['clock']
    daemon.start()
    directory, pid = record(daemon, [programs['many'], rounds, 1500], contexts=contexts)
    addresses = [hex(traced_programs.address(i)) for i in range(rounds)]
    names = [f'"{name}"' for name in traced_programs.NAMES * rounds][:rounds]

    for number in range(2 if contexts else 0, CLASSES, 4):
        pair = f'many:e{number}', f'many:e{number + 1}'
        by_address = read_with_both(directory, *calls(*pair, 'addr'))
        by_name = read_with_both(directory, *calls(*pair, 'name'))
        for kind in 'call_entry', 'call_exit':
            assert by_address.values(kind, 'address') == addresses
            assert by_name.values(kind, 'name') == names
            assert set(by_name.values(kind, 'tid')) == {str(pid) if contexts else '-1'}

    dump = read_with_both(directory, *calls('many:e0', 'many:bare', 'name'))
    assert dump.values('call_exit', 'fast') == ['1'] * rounds
    assert f'"{programs["many"]}"' in dump.values('load', 'data')
    times = [int(line.split()[0]) for line in dump.events('call_entry')]
    assert max(later - earlier for earlier, later in zip(times, times[1:])) > 1 << 33


def test_discarded_events(programs, sessiond):
    rounds = 20000
    # With a read timer, the buffers are emptied far less often than they fill.
    directory, _ = record(sessiond, [programs['few'], rounds], '--subbuf-size=4096', '--num-subbuf=4',
                          '--read-timer=200000')
    dump = read_with_both(directory, *calls('few:e0', 'few:e1', 'addr'))
    assert set(dump.values('loss', 'user_space')) == {'1'}
    assert 0 < len(dump.events('call_entry')) < rounds
    assert 3 * rounds <= dump.total('events') + sum(map(int, dump.values('loss', 'count'))) < 3 * rounds + 200


@each_reader
def test_metadata_that_grows_during_a_session(programs, sessiond, relay, reader):
    # libbabeltrace2 2.0.4 can overrun its heap here, and is spared the classes that ensure it.
    leave, events = {'native': ('few:e1', '*'),
                     'babeltrace': ('few:bare', 'many:e0,few:e0,few:bare,*:bin_info')}[reader]
    options = calls('few:e0', leave, 'name')
    set_up(sessiond, ['--live=20000', '--set-url', relay.feed_url], contexts=['vtid'], events=events)
    viewer = attach(reader, relay.session_url(os.uname().nodename, 'test'), *options)
    sessiond.run(programs['many'], 5)
    viewer.wait_for_line(' load .*/many"|^# end')
    before = viewer.traces()
    sessiond.run(programs['few'], 5)
    sessiond.lttng('destroy')
    if reader == 'babeltrace' and viewer.wait() == BROKEN:
        error_of(viewer, BROKEN)
        return
    (before,), (after,) = before.values(), viewer.finish().traces().values()
    assert int(after['kinds'], 16) > int(before['kinds'], 16)
    assert len(viewer.events('call_exit')) == 5
    stored = read_with_both(relay.output, *options)
    assert_same(viewer.events(), stored.events())
    assert viewer.total('events') == stored.total('events')

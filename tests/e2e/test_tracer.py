"""Setting up and keeping up a session, against real daemons in the user-space domain."""
import os
import re
import signal
import socket
import struct
import subprocess
from pathlib import Path

import pytest

from harness import TOOLS, Relay, SessionDaemon, free_port, is_listening, wait_until

CALLS = {f'lttng_ust_cyg_profile{fast}:func_{edge}' for fast in ('', '_fast')
         for edge in ('entry', 'exit')} | {'shop:begin', 'shop:end'}
OBJECTS = {'lttng_ust_statedump:bin_info', 'lttng_ust_lib:load'}


def drive(sessiond, relay, mode='local', kinds='co', name='watch', live=None, limit=0, disk=0,
          **options):
    program = sessiond.home / 'tracer_driver'
    if not program.exists():
        sessiond.install(TOOLS / program.name)
    return sessiond.spawn(program, mode, name, kinds, relay.control_port, relay.data_port,
                          relay.live_port if live is None else live, limit, disk,
                          stdin=subprocess.PIPE, bufsize=0, **options)


def ready(driver, times=1):
    driver.wait_for(lambda _: len(driver.find(type='ready')) >= times)
    return driver


def failure(driver, words):
    return driver.wait_for(lambda record: words in record['text'], type='failed')


def tell(driver, line):
    driver.popen.stdin.write(line.encode() + b'\n')


def enabled_events(sessiond):
    return {event.findtext('{*}name') for entry in sessiond.listing('watch')
            for event in entry.findall('.//{*}event') if event.findtext('{*}enabled') == 'true'}


def descendants(pid):
    children = [int(word) for path in Path(f'/proc/{pid}/task').glob('*/children')
                for word in path.read_text().split()]
    return children + [below for child in children for below in descendants(child)]


def is_running(pid):
    try:
        return Path(f'/proc/{pid}/stat').read_text().rpartition(') ')[2][0] != 'Z'
    except OSError:
        return False


def started_pid(driver, program):
    notes = [record['text'] for record in driver.find(warning=False) if program in record['text']]
    return int(notes[-1].split('pid ')[1].split(')')[0])


def leftovers(sessiond):
    return [*sessiond.home.glob('.cache/schedwatch/*'), *sessiond.home.glob('run/schedwatch/*')]


def start_traced_program(sessiond):
    program = sessiond.spawn('cat', stdin=subprocess.PIPE, bufsize=0,
                             env={'LD_PRELOAD': 'liblttng-ust.so.1'})
    tell(program, 'registered')
    program.wait_for_line('registered')


def statedumps(folder):
    """How often the traced program has described its own binary."""
    return sum(path.read_bytes().count(b'/bin/cat\0') for path in folder.rglob('schedwatch-uid*')
               if path.suffix != '.idx')


def attach_viewer(relay):
    """Attaches to the relay's only session, for as long as the socket that it returns is open."""
    viewer = socket.create_connection(('127.0.0.1', relay.live_port))

    def ask(command, payload, reply_size):
        viewer.sendall(struct.pack('>QII', len(payload), command, 0) + payload)
        return viewer.recv(reply_size, socket.MSG_WAITALL)

    minor, = struct.unpack_from('>I', ask(1, struct.pack('>QIII', 0, 2, 15, 1), 20), 12)
    session_id = ask(2, b'', 4 + 20)[4:12]
    # The session's two names follow: from 2.15 on after their lengths, and before that padded.
    lengths = (64, 255) if minor < 15 else struct.unpack('>II4x', viewer.recv(12, socket.MSG_WAITALL))
    viewer.recv(sum(lengths), socket.MSG_WAITALL)
    ask(8, b'', 4)
    assert ask(3, session_id + struct.pack('>QI', 0, 2), 4) == struct.pack('>I', 1)
    return viewer


def test_session_holds_what_was_asked_and_starts_for_a_viewer(sessiond, relay):
    driver = ready(drive(sessiond, relay))
    assert driver.find(type='ready')[0]['host'] == socket.gethostname()
    assert sessiond.sessions() == {'watch': False}
    assert enabled_events(sessiond) == CALLS | OBJECTS
    session, = sessiond.listing('watch')
    assert session.findtext('{*}live_timer_interval') == '100000'
    assert session.findtext('.//{*}buffer_type') == 'PER_UID'
    size, count = (int(session.findtext(f'.//{{*}}tracefile_{key}')) for key in ('size', 'count'))
    assert count >= 2 and 0 < size * count * os.cpu_count() <= 1 << 30

    start_traced_program(sessiond)
    for dumps, line in enumerate(['attached', 'attached'], 1):
        tell(driver, line)
        wait_until(lambda: statedumps(relay.output) == dumps)
    metadata = next(relay.output.rglob('metadata')).read_bytes()
    assert b'vpid' in metadata and b'vtid' in metadata

    tell(driver, 'kinds c')
    wait_until(lambda: enabled_events(sessiond) == CALLS)
    tell(driver, 'kinds o')
    wait_until(lambda: enabled_events(sessiond) == OBJECTS)
    assert driver.stop() == 0
    assert [record['type'] for record in driver.records] == ['ready'], str(driver)
    assert sessiond.sessions() == {} and not leftovers(sessiond)
    assert relay.process.status is None


def test_remote_session_starts_at_once_and_dumps_after_a_loss_or_a_viewer(sessiond, relay):
    start_traced_program(sessiond)
    driver = ready(drive(sessiond, relay, 'remote'))
    wait_until(lambda: statedumps(relay.output) == 1)
    for _ in range(20):
        tell(driver, 'lost')
    wait_until(lambda: statedumps(relay.output) == 2)
    with attach_viewer(relay):
        wait_until(lambda: statedumps(relay.output) == 3, timeout=20)  # before the periodic one


@pytest.mark.parametrize('ending, disk, place', [
    (signal.SIGTERM, 0, 'run'), (signal.SIGKILL, 0, 'run'), (signal.SIGTERM, 512, '.cache')])
def test_own_daemons_are_private_and_leave_nothing(ending, disk, place):
    sessiond, relay = SessionDaemon(start=False), Relay(start=False)
    sessiond.run('mkdir', 'run')
    driver = ready(drive(sessiond, relay, disk=disk, env={'XDG_RUNTIME_DIR': sessiond.home / 'run'}))
    assert not driver.find(type='failed')
    table = Path('/proc/net/tcp').read_text()
    for port in relay.control_port, relay.data_port, relay.live_port:
        assert f'0100007F:{port:04X} 00000000:0000 0A' in table
    start_traced_program(sessiond)
    tell(driver, 'attached')
    wait_until(lambda: statedumps(sessiond.home / place) == 1)
    assert statedumps(sessiond.home) == 1
    family = descendants(driver.pid)
    driver.stop(ending)
    wait_until(lambda: not any(map(is_running, family)))
    assert not leftovers(sessiond) and not is_listening(relay.live_port)


def test_own_daemons_are_started_again_and_dead_sessions_are_deleted():
    sessiond, relay = SessionDaemon(start=False), Relay(start=False)
    driver = ready(drive(sessiond, relay))
    for times, program in enumerate(['lttng-relayd', 'lttng-sessiond'], 2):
        tell(driver, 'attached')
        wait_until(lambda: sessiond.sessions() == {'watch': True})
        host_folder, = sessiond.home.glob('.cache/schedwatch/*/relay/*/')
        dead, other = host_folder / 'watch-20200101-000000', host_folder / 'watch-2-20200101-000000'
        dead.mkdir()
        other.mkdir()
        os.kill(started_pid(driver, program), signal.SIGKILL)
        ready(driver, times)
        assert sessiond.sessions() == {'watch': False}
        assert not dead.exists() and other.exists() == (program == 'lttng-sessiond')


def test_own_session_daemon_is_replaced_when_its_consumer_dies(relay):
    sessiond = SessionDaemon(start=False)
    driver = ready(drive(sessiond, relay, 'remote', live=0))
    start_traced_program(sessiond)
    wait_until(lambda: statedumps(relay.output) == 1)
    os.kill(next(pid for pid in descendants(driver.pid)
                 if Path(f'/proc/{pid}/comm').read_text() == 'lttng-consumerd\n'), signal.SIGKILL)
    tell(driver, 'lost')
    failure(driver, 'whose consumer has died')
    ready(driver, 2)


def test_session_comes_back_after_each_fault(sessiond):
    relay = Relay(start=False)
    driver = drive(sessiond, relay, 'remote', live=0)
    assert not failure(driver, 'cannot reach the relay')['lasting']
    faults = [relay.start, relay.restart, lambda: (sessiond.kill(), sessiond.start()),
              lambda: sessiond.lttng('stop', '--no-wait', 'watch'),
              lambda: sessiond.lttng('destroy', '--no-wait', 'watch'),
              lambda: os.kill(descendants(driver.pid)[0], signal.SIGABRT)]
    for times, fault in enumerate(faults, 1):
        fault()
        ready(driver, times)
        wait_until(lambda: sessiond.sessions() == {'watch': True})
    for words in 'went away', 'was stopped', 'controls LTTng was ended by signal 6':
        failure(driver, words)
    start_traced_program(sessiond)
    wait_until(lambda: statedumps(relay.output) == 1)


def test_hung_session_daemon_is_reported_and_holds_up_nothing(sessiond, relay):
    driver = ready(drive(sessiond, relay, limit=2000))
    sessiond.process.send_signal(signal.SIGSTOP)
    findings = drive(sessiond, relay, 'inspect', limit=1000).finish()
    assert 'does not answer' in findings.find(type='failure')[-1]['text']
    failure(driver, 'has not answered for 2 s')
    family = wait_until(lambda: descendants(driver.pid))
    assert driver.stop() == 0
    assert not any(map(is_running, family))


def test_name_is_refused_while_held_and_taken_over_after_a_kill(sessiond):
    relay = Relay(start=False)
    first = ready(drive(sessiond, relay))
    second = drive(sessiond, relay, kinds='o')
    assert failure(second, 'another schedwatch')['lasting']
    assert enabled_events(sessiond) == CALLS | OBJECTS

    stale = next(sessiond.home.glob('.cache/schedwatch/*/relay')) / 'stale'
    stale.touch()
    first.send_signal(signal.SIGSTOP)
    for pid in descendants(first.pid):
        os.kill(pid, signal.SIGKILL)
    first.stop(signal.SIGKILL)
    ready(second)
    assert enabled_events(sessiond) == OBJECTS and not stale.exists()

    second.stop(signal.SIGKILL)
    wait_until(lambda: sessiond.sessions() == {})


def test_sessions_of_others_are_left_alone(sessiond, relay):
    for name in 'watch', 'other':
        sessiond.lttng('create', name, '--live', f'--set-url={relay.feed_url}')
    sessiond.lttng('enable-event', '-u', '-s', 'other', 'theirs:*')
    for name in 'watch', 'other':
        driver = drive(sessiond, relay, name=name)
        assert failure(driver, f"someone else has an LTTng session named '{name}'")['lasting']
        assert driver.stop() == 0
    assert drive(sessiond, relay, 'inspect').finish().find(type='failure', subject='session daemon')
    assert ready(drive(sessiond, relay, name='mine')).stop() == 0
    assert sessiond.sessions() == {'watch': False, 'other': False}


def test_failures_name_their_remedy(sessiond, relay):
    assert failure(drive(sessiond, relay, kinds='s', name='a'), 'run as root')['lasting']
    assert failure(drive(sessiond, relay, kinds='-', name='b'), 'nothing to trace')['lasting']
    assert failure(drive(sessiond, relay, name='c/d'), 'another session name')['lasting']
    no_programs = drive(sessiond, Relay(start=False), name='e', env={'PATH': sessiond.home})
    assert failure(no_programs, 'install lttng-tools')['lasting']
    clashing = Relay(start=False)
    clashing.data_port = relay.data_port
    failure(drive(sessiond, clashing, name='h'), '(Failed to bind socket')
    relay.data_port = free_port()
    failure(drive(sessiond, relay, name='f'), 'control and data ports')
    relay.freeze()
    failure(drive(sessiond, relay, name='g'), 'does not answer as a relay')


def test_inspection_reports_and_changes_nothing():
    sessiond, relay = SessionDaemon(start=False), Relay(start=False)

    def inspect(**options):
        records = drive(sessiond, relay, 'inspect', **options).finish().records
        return {record['subject']: f'{record["type"]}: {record["text"]}' for record in records}

    findings = inspect()
    assert findings['LTTng'].startswith('ok: version 2.')
    assert findings['relay'] == 'ok: lttng-relayd is not running, and will be started'
    assert [path.name for path in sessiond.home.iterdir()] == ['tracer_driver']
    findings = inspect(env={'PATH': sessiond.home})
    assert findings['session daemon'].endswith('not installed; install lttng-tools')
    assert inspect(kinds='s')['permissions'].startswith('failure: this user cannot trace')

    sessiond.start()
    relay.start()
    findings = inspect()
    assert findings['session daemon'] == 'ok: lttng-sessiond is running'
    assert findings['relay'].startswith('ok: lttng-relayd answers')


def test_a_missing_library_is_named(sessiond, relay):
    [soname] = set(re.findall(r'liblttng-ctl\.so\.\d+', (TOOLS / 'tracer_driver').read_text('latin-1')))
    (sessiond.home / soname).write_text('not a library')
    failure(drive(sessiond, relay, env={'LD_LIBRARY_PATH': sessiond.home}), f'cannot load {soname}')

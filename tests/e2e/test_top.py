"""`schedwatch top` in a real terminal, and the `status` question that feeds it."""
import contextlib
import json
import os
import re
import shlex
import shutil
import signal
import socketserver
import subprocess
import threading
from pathlib import Path

import pytest

from harness import (BINARY, TIMEOUT, Process, cleanups, recording, run, schedwatch,
                     scratch_directory, wait_until)

pytestmark = pytest.mark.skipif(not shutil.which('tmux'), reason='tmux is not installed')


class Terminal:
    """`top` in a private tmux. Afterwards the pane says how it ended, and stays open."""

    def __init__(self, socket, *arguments, **environment):
        self.folder = scratch_directory()
        server = Process('tmux', '-f', '/dev/null', '-S', self.folder / 'tmux', '-D')
        wait_until(lambda: server.status is not None or not subprocess.run(
            ['tmux', '-N', '-S', self.folder / 'tmux', 'show', '-s'], capture_output=True).returncode)
        environment = {'LC_ALL': 'C.UTF-8', 'NO_COLOR': '', 'TERM': 'screen'} | environment
        # LeakSanitizer stops the process to check it, and under tmux can then spin for good.
        environment['ASAN_OPTIONS'] = os.environ.get('ASAN_OPTIONS', '') + ':detect_leaks=0'
        top = shlex.join(['env', *(f'{key}={value}' for key, value in environment.items()),
                          str(BINARY), 'top', '--socket', str(socket), '--interval', '100ms',
                          *arguments])
        (self.folder / 'run').write_text(
            f'trap : INT; modes=$(stty -g); sh -c \'echo $$ >pid; exec "$@"\' - {top}; status=$?\n'
            '[ "$modes" = "$(stty -g)" ] && echo "restored, status $status"; read -r _\n')
        self.tmux('set', '-g', 'status', 'off', ';', 'new-session', '-d', '-x', 80, '-y', 24, '-c',
                  self.folder, 'sh', 'run')
        cleanups.append(self.kill_top)

    def kill_top(self):
        """So that none outlives its test, however that ended."""
        with contextlib.suppress(OSError, ValueError):
            if Path(f'/proc/{self.pid}/cwd').resolve() == self.folder:
                os.kill(self.pid, signal.SIGKILL)

    def tmux(self, *arguments):
        return subprocess.run(['tmux', '-u', '-N', '-S', self.folder / 'tmux', *map(str, arguments)],
                              check=True, stdout=subprocess.PIPE, encoding='utf-8',
                              timeout=TIMEOUT).stdout

    @property
    def pid(self):
        return int((self.folder / 'pid').read_text())

    def press(self, *keys):
        self.tmux('send-keys', *keys)

    def resize(self, width, height):
        self.tmux('resize-window', '-x', width, '-y', height)

    def shows(self, *patterns, without=r'(?!)'):
        """Waits for a screen that has every pattern, and returns it."""
        screens = ['']

        def look():
            screens[0] = self.tmux('capture-pane', '-p')
            return (all(re.search(pattern, screens[0], re.M) for pattern in patterns)
                    and not re.search(without, screens[0], re.M))

        wait_until(look, what=screens)
        return screens[0]

    def has_colour(self):
        return bool(re.search(r'\x1b\[3[1-7]m', self.tmux('capture-pane', '-p', '-e')))


def vcpu(vm, index, steal, comm='backup'):
    return dict(vm=vm, vcpu=index, tid=1000 + index, cpu=index, steal_percent=steal, certain=True,
                culprit=dict(tid=7, comm=comm, kind='host_task'))


def session(host, vcpus, rates, alerts=()):
    return dict(host=host, session='s', url=f'net://relay/host/{host}/s', lag_ns=0, events=1,
                lost_events=12345, switch_rate=sum(rates), switch_rates=rates, vcpus=vcpus,
                vcpu_count=len(vcpus), alerts=list(alerts), firing=len(alerts))


def serve(*sessions):
    """A stand-in for a watcher of hosts that no fixture is large or odd enough to be."""
    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            self.rfile.readline()
            self.wfile.write(json.dumps(dict(type='answer', sessions=sessions)).encode())

    path = scratch_directory() / 'socket'
    server = socketserver.UnixStreamServer(str(path), Handler)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    cleanups.extend([server.server_close, server.shutdown])
    return path


def watch(relay, socket, *arguments):
    watcher = schedwatch('watch', relay.url, '--socket', socket, *arguments)
    wait_until(socket.exists)
    return watcher


def test_status_gives_the_last_second():
    ask = ('query', 'status', '--trace', recording('overcommit') / 'trace')
    (status,) = run(*ask).records[0]['sessions']
    steal = [vcpu['steal_percent'] for vcpu in status['vcpus']]
    assert len(steal) == status['vcpu_count'] > len(status['guests']) > 1
    assert steal == sorted(steal, reverse=True)
    assert sum(filter(None, status['switch_rates'])) == status['switch_rate'] > 0
    assert re.search(rf'^hv1 +overcommit +- +{status["events"]} ', run(*ask, '--format=text').stdout,
                     re.M)
    assert run(*ask, '--host', 'other').records[0]['sessions'] == []


def test_a_real_watcher_is_followed_through_a_freeze_and_a_restart(relay):
    socket = scratch_directory() / 'socket'
    watcher = watch(relay, socket, '--vm-name', '151=web')
    terminal = Terminal(socket)
    terminal.shows('Waiting for a session')
    relay.replay(recording('tour') / 'trace', session='tour', speed=1.5)
    terminal.shows(r'^schedwatch top  hv1/tour .* 12:19:\d\d UTC$', r'^lag .* lost 0 .* alerts 1$',
                   r'^vcpu_preemption \(warning, .*\) web vCPU 0 waited for CPU 1',
                   r'^cpu0 \d+ +cpu1 \d+ +cpu2 \d+ +cpu3 \d+$',
                   r'TOP CULPRIT\nweb +0 +154 +1 +[45]\d\.\d% .*[▄▅] backup \(208\)\npid-165 ')
    assert terminal.has_colour()

    watcher.send_signal(signal.SIGSTOP)
    terminal.shows(r'NOT LIVE .* has not answered for \d+ s', '^web ')
    terminal.press('c')
    terminal.shows('NOT LIVE', '^cpu0', without='^web ')
    watcher.send_signal(signal.SIGCONT)
    terminal.shows('^cpu0', without='NOT LIVE')

    assert watcher.stop() == 0
    terminal.shows('NOT LIVE +cannot reach a watcher')
    relay.kill()
    watch(relay, socket)
    terminal.shows('0 sessions', re.escape(relay.url), without='NOT LIVE')
    terminal.press('q')
    terminal.shows('^restored, status 0$', without='schedwatch top')


def test_256_cpus_at_any_size():
    alert = dict(name='vcpu_stall', severity='critical', summary='a long summary ' * 6)
    terminal = Terminal(serve(session('big', [vcpu('web', i, 90 - i) for i in range(90)],
                                      [50000 if cpu == 200 else 10 for cpu in range(256)],
                                      [alert] * 30)))
    terminal.shows('lost 12.3k', r'^\d+ more firing', '^cpu200 50.0k', '^cpu0 +▁{64}$',
                   '^cpu192 ▁{8}█▁{55}$', '^web +0 .* 90.0% ', r'^q quit .* \d+ more below$')
    terminal.press('End')
    terminal.shows('TOP CULPRIT', '^web +89 ', 'more above$')
    terminal.press('c', 'End')
    terminal.shows('cpu255 10$')
    terminal.press('g')
    terminal.resize(40, 12)
    terminal.shows('^GUEST VCPU +STEAL TOP CULPRIT$', r'^web +0 +90.0% backup \(7\)$')
    for size in (2, 2), (1, 30), (30, 1), (200, 60):
        terminal.resize(*size)
        terminal.press('a', 'h', 'c', 'g')
    terminal.shows('^cpu0 +▁{192}$', '^web +30 ')


def test_many_hosts():
    alert = dict(name='vcpu_stall', severity='critical', summary='stalled')
    terminal = Terminal(serve(*(session(f'hv{i}', [vcpu(f'guest{i}', 0, i)], [i], [alert] * (i == 70))
                                for i in range(100))))
    terminal.shows('100 sessions', r'GUEST\nhv70/s +1 .* 70.0% .* guest70\nhv0/s .*\nhv1/s .*\nhv2/s')
    terminal.press('End')
    terminal.shows('^hv99/s', without='^hv70/s')
    terminal.press('Up', 'Enter')
    terminal.shows(r'hv98/s \(99 of 100\)', '^guest98 ')
    terminal.press('n', 'n')
    terminal.shows(r'hv70/s \(1 of 100\)', '^vcpu_stall .* stalled$')


def test_blind_spots_are_marked_in_the_list_and_told_in_the_views():
    spots = [dict(message=f'spot{i} ' + 'and its remedy ' * 8) for i in range(3)]
    terminal = Terminal(serve(session('a', [vcpu('web', 0, 1)], [1]) | dict(blind_spots=spots),
                              session('b', [], [1])))
    terminal.shows('^a/s.*blind', '^b/s', without='^b/s.*blind')
    terminal.press('Enter')
    terminal.shows('^BLIND: spot0', 'more; press a', '^web ', without='spot2')
    terminal.press('a')
    terminal.shows('^BLIND: spot0', '^BLIND: spot2')


@pytest.mark.parametrize('locale, name', [('C.UTF-8', 'é日本'), ('C', r'\?\?\?')])
def test_text_stays_text_in_any_locale_and_without_colour(locale, name):
    odd = '\x1b[31m\x9b2J\n\u202e'
    terminal = Terminal(serve(session(odd, [vcpu('é日本', 0, 99, odd)], [1],
                                      [dict(name='rule', summary=odd)])),
                        LC_ALL=locale, NO_COLOR='1')
    screen = terminal.shows(rf'^{name} +0 .* 99.0% .*[█#] \\x1b\[31m\\xc2\\x9b2J',
                            r'^schedwatch top  \\x1b', r'^rule .* \\x1b.*\\x0a\\xe2\\x80\\xae$')
    assert not terminal.has_colour() and screen.isascii() == (locale == 'C')


@pytest.mark.parametrize('number', [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT])
def test_a_signal_restores_the_terminal(number):
    terminal = Terminal(serve())
    terminal.shows('q quit')
    os.kill(terminal.pid, number)
    terminal.shows('^restored, status 0$')
    assert terminal.tmux('display', '-p', '#{alternate_on} #{cursor_flag}') == '0 1\n'


def test_it_ends_with_its_terminal():
    terminal = Terminal(serve())
    terminal.shows('q quit')
    command = Path(f'/proc/{terminal.pid}/exe')
    terminal.tmux('kill-session')
    wait_until(lambda: not command.exists())


def test_what_is_missing_is_named():
    absent = scratch_directory() / 'socket'
    Terminal(absent).shows('^schedwatch: error: cannot reach a watcher', 'restored, status 1')
    for name in 'dumb', 'no-such-terminal':
        Terminal(serve(), TERM=name).shows(f"terminal of type '{name}'", 'restored, status 1')
    assert 'needs a terminal' in run('top', '--socket', absent, status=1).stderr
    assert '100ms to 1h' in run('top', '--socket', absent, '--interval', '1ms', status=2).stderr

"""What the end-to-end tests share: paths, recordings, processes and the real LTTng daemons.

Everything started here is ended, by its pid, when its test ends (see conftest.py).

    def test_stall(relay):
        feeder = relay.feed(recording('starved') / 'trace')
        watcher = schedwatch('watch', feeder.url)
        alert = watcher.wait_for(rule='vcpu_stall', state='firing')
"""
import contextlib
import fcntl
import json
import os
import pwd
import random
import re
import shutil
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get('SCHEDWATCH_BUILD', ROOT / 'build')).resolve()
BINARY = BUILD / 'schedwatch'
TOOLS = BUILD / 'tests'                 # the programs built from tests/tools/*.c
SCRIPTS = ROOT / 'tests' / 'tools'      # feed.py and widen.py
FIXTURES = ROOT / 'tests' / 'fixtures'
# Those of one host, with the kernel's own accounting.
RECORDINGS = sorted({path.name.removesuffix('.tar.xz') for path in FIXTURES.glob('*.tar.xz')} - {'fused'})

SANITIZED = (BUILD / 'CMakeCache.txt').exists() and 'SANITIZE:BOOL=ON' in (BUILD / 'CMakeCache.txt').read_text()

SHARED = ROOT.parent / 'shared'
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason='there is no ../shared')

TIMEOUT = 60    # seconds; only a failing test waits this long
INDEX_HEADER, INDEX_ROW = 16, struct.Struct('>9Q')    # of a stream's index file
SANITIZER_REPORT = re.compile(r'(ERROR|SUMMARY): \w+Sanitizer|: runtime error: ')

cleanups = []   # functions that tidy() calls, newest first


@contextlib.contextmanager
def tidy():
    """Undoes what was started within the block, all of it even if a step fails."""
    before = len(cleanups)
    try:
        yield
    finally:
        with contextlib.ExitStack() as stack:
            for cleanup in cleanups[before:]:
                stack.callback(cleanup)
            del cleanups[before:]


def wait_until(condition, timeout=TIMEOUT, what=None, period=0.02):
    """Polls until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f'timed out waiting for {what or condition}'
        time.sleep(period)
    return value


def scratch_directory():
    """A directory that other users can reach, with a path short enough for Unix sockets."""
    path = Path(tempfile.mkdtemp(prefix='schedwatch-', dir='/tmp'))
    path.chmod(0o755)
    cleanups.append(lambda: shutil.rmtree(path, ignore_errors=True))
    return path


def free_port():
    """A loopback port that neither an outgoing connection nor a parallel test will take."""
    while True:
        port, claim = random.SystemRandom().randrange(20000, 32000), socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f'\0schedwatch-test-port-{port}')
            with socket.socket() as probe:
                probe.bind(('127.0.0.1', port))
        except OSError:
            claim.close()
            continue
        cleanups.append(claim.close)
        return port


def is_listening(port):
    rows = (line.split() for line in Path('/proc/net/tcp').read_text().splitlines())
    return any(row[1].endswith(f':{port:04X}') and row[3] == '0A' for row in rows)


def version_of(program):
    """The major and minor version of an installed program."""
    text = subprocess.run([program, '--version'], capture_output=True, text=True).stdout
    return tuple(map(int, re.search(r'(\d+)\.(\d+)\.\d', text).groups()))


def index_rows(stream):
    """(offset, size in bits, content bits, begin, end, ...) of each packet of a stream's file."""
    return list(INDEX_ROW.iter_unpack((stream.parent / 'index' / f'{stream.name}.idx').read_bytes()[INDEX_HEADER:]))


def recording(name):
    """The unpacked fixture, with trace/ and expected.json. Copy it before changing it."""
    archive, cache = FIXTURES / f'{name}.tar.xz', BUILD / 'recordings'
    cache.mkdir(exist_ok=True)
    with open(cache / f'{name}.stamp', 'a+') as stamp:
        fcntl.flock(stamp, fcntl.LOCK_EX)
        stamp.seek(0)
        if stamp.read() != (version := str(archive.stat().st_mtime_ns)):
            shutil.rmtree(cache / name, ignore_errors=True)
            subprocess.run(['tar', '-xJf', archive, '-C', cache], check=True)
            stamp.truncate(0)
            stamp.write(version)
    return cache / name


def expected(name):
    return json.loads((recording(name) / 'expected.json').read_text())


class Record(dict):
    """A JSON object from stdout. `arrived` is its time.monotonic()."""
    arrived = None

    def has(self, **fields):
        return all(key in self and self[key] == value for key, value in fields.items())


class Process:
    """A child whose output is collected as it comes: `lines`, `records` and the stderr `log`.

    `env` adds to the environment. Other options go to Popen; give `stdout` to read it yourself.
    """

    def __init__(self, *argv, env=None, **options):
        self.argv = [str(word) for word in argv]
        self.lines, self.records, self.log = [], [], []
        self._changed = threading.Condition()
        streams = dict(stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self.popen = subprocess.Popen(
            self.argv, env=os.environ | {key: str(value) for key, value in (env or {}).items()},
            start_new_session=True, **streams | options)
        self.pid = self.popen.pid
        takers = {'stdout': self._take_line, 'stderr': self.log.append}
        self._open = set(takers) - set(options)
        for name in list(self._open):
            threading.Thread(target=self._collect, args=(name, takers[name]), daemon=True).start()
        cleanups.append(self.close)

    def _take_line(self, line):
        self.lines.append(line)
        if line.startswith('{'):
            with contextlib.suppress(ValueError):
                record = Record(json.loads(line))
                record.arrived = time.monotonic()
                self.records.append(record)

    def _collect(self, name, take):
        with getattr(self.popen, name) as stream:
            for line in stream:
                with self._changed:
                    take(line.decode(errors='surrogateescape').removesuffix('\n'))
                    self._changed.notify_all()
        with self._changed:
            self._open.remove(name)
            self._changed.notify_all()

    def __str__(self):
        return '\n'.join([' '.join(self.argv), *self.lines[-20:], *self.log[-40:]])

    @property
    def stdout(self):
        return ''.join(line + '\n' for line in self.lines)

    @property
    def stderr(self):
        return ''.join(line + '\n' for line in self.log)

    @property
    def status(self):
        """The exit status, minus the signal that ended it, or None while it runs."""
        return self.popen.poll()

    def find(self, **fields):
        """The records so far that have these fields."""
        return [record for record in self.records if record.has(**fields)]

    def _first(self, items, predicate, timeout, what):
        deadline, seen = time.monotonic() + timeout, 0
        with self._changed:
            while True:
                for item in items[seen:]:
                    if predicate(item):
                        return item
                seen, left = len(items), deadline - time.monotonic()
                assert self._open and left > 0, f'no {what} from {self}'
                self._changed.wait(left)

    def wait_for(self, predicate=lambda record: True, timeout=TIMEOUT, **fields):
        """The first record, past or future, that has these fields and satisfies `predicate`."""
        return self._first(self.records, lambda record: record.has(**fields) and predicate(record),
                           timeout, f'such record {fields}')

    def wait_for_line(self, pattern, timeout=TIMEOUT):
        """The first line on stdout that the regular expression is found in."""
        return self._first(self.lines, re.compile(pattern).search, timeout, f'line /{pattern}/')

    def wait_for_log(self, pattern, timeout=TIMEOUT):
        """The same on stderr."""
        return self._first(self.log, re.compile(pattern).search, timeout, f'log /{pattern}/')

    def wait(self, timeout=TIMEOUT):
        """Waits for the exit and the last of the output, and returns the status."""
        try:
            self.popen.wait(timeout)
        except subprocess.TimeoutExpired:
            pytest.fail(f'still running: {self}')
        with self._changed:
            self._changed.wait_for(lambda: not self._open, 5)
        return self.status

    def finish(self, status=0, timeout=TIMEOUT):
        """Waits, checks the status unless that is None, and returns the process."""
        assert self.wait(timeout) == status or status is None, f'status {self.status}: {self}'
        return self

    def send_signal(self, number):
        self.popen.send_signal(number)

    def stop(self, number=signal.SIGTERM, timeout=TIMEOUT):
        self.send_signal(number)
        return self.wait(timeout)

    def close(self):
        """Asks first, so that daemons tidy up and LeakSanitizer has its say."""
        self.send_signal(signal.SIGCONT)    # first: during the exit, it would hang LeakSanitizer
        self.send_signal(signal.SIGTERM)
        try:
            self.popen.wait(5)
        except subprocess.TimeoutExpired:
            os.killpg(self.pid, signal.SIGKILL)
        self.wait()
        assert not SANITIZER_REPORT.search(self.stderr), f'{self.argv}\n{self.stderr}'


def schedwatch(*arguments, **options):
    """Starts the program."""
    return Process(BINARY, *arguments, **options)


def run(*arguments, status=0, **options):
    """Runs the program to its end, which must have this status."""
    return schedwatch(*arguments, **options).finish(status)


def analyze(*arguments, **options):
    """The records of `schedwatch analyze`."""
    return run('analyze', *arguments, **options).records


class Relay:
    """A real lttng-relayd on loopback. It keeps its ports when it is restarted."""

    def __init__(self, start=True):
        self.control_port, self.data_port, self.live_port = free_port(), free_port(), free_port()
        self.url = f'net://127.0.0.1:{self.live_port}'
        self.feed_url = f'net://127.0.0.1:{self.control_port}:{self.data_port}'
        self.home = scratch_directory()
        self.output = self.home / 'traces'
        if start:
            self.start()

    def start(self):
        ports = {'control': self.control_port, 'data': self.data_port, 'live': self.live_port}
        self.process = Process(
            'lttng-relayd', f'--output={self.output}',
            *(f'--{name}-port=tcp://127.0.0.1:{port}' for name, port in ports.items()),
            env={'LTTNG_HOME': self.home, 'LTTNG_RELAYD_HEALTH': self.home / 'health'})
        wait_until(lambda: self.process.status is not None or all(map(is_listening, ports.values())))
        assert self.process.status is None, str(self.process)

    def kill(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def restart(self):
        self.kill()
        self.start()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def session_url(self, host, session):
        return f'{self.url}/host/{host}/{session}'

    def feed(self, trace, *arguments, host='hv1', session='test', wait_viewer=True):
        """Starts feed.py, at full speed unless given --pace, and returns once the session exists.

        The result has the session's `url`. Its later lines are `viewer`, `sent ...` and `closed`.
        """
        feeder = Process(sys.executable, '-B', SCRIPTS / 'feed.py', trace, '-C', self.control_port,
                         '-D', self.data_port, '-L', self.live_port, '-H', host, '-S', session,
                         *['--wait-viewer'] * wait_viewer, *arguments)
        feeder.wait_for_line('^ready ')
        feeder.url = self.session_url(host, session)
        return feeder

    def replay(self, trace, *arguments, host='hv1', session='test', speed='max'):
        """The same through `schedwatch replay`."""
        feeder = schedwatch('replay', trace, '--relay', self.feed_url, '--live-port', self.live_port,
                            '--host', host, '--session', session, '--speed', speed, *arguments)
        feeder.wait_for_log(re.escape(f'{self.url}/host/'))
        feeder.url = self.session_url(host, session)
        return feeder


class SessionDaemon:
    """A real lttng-sessiond for user space only, private to a test and never root's.

    Its user may be unable to reach the build folder: install() what it has to run.
    """

    def __init__(self, start=True):
        self.home = scratch_directory()
        self.env = {'LTTNG_HOME': self.home, 'HOME': self.home, 'LTTNG_UST_REGISTER_TIMEOUT': 30000,
                    'XDG_RUNTIME_DIR': ''}
        self._identity = {}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam('nobody')
            self._identity = dict(user=nobody.pw_uid, group=nobody.pw_gid, extra_groups=[])
            os.chown(self.home, nobody.pw_uid, nobody.pw_gid)
        if start:
            self.start()

    def start(self):
        self.process = self.spawn('lttng-sessiond', '--no-kernel')
        wait_until(lambda: self.process.status is not None
                   or self.lttng('list', status=None).status == 0)
        assert self.process.status is None, str(self.process)

    def kill(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def install(self, program):
        return Path(shutil.copy(program, self.home))

    def spawn(self, *argv, env=None, **options):
        """Starts a program as the daemon's user, and in its LTTNG_HOME."""
        return Process(*argv, env=self.env | (env or {}), cwd=self.home, **self._identity, **options)

    def run(self, *argv, status=0, **options):
        return self.spawn(*argv, **options).finish(status)

    def lttng(self, *arguments, status=0):
        return self.run('lttng', '--no-sessiond', *arguments, status=status)

    def listing(self, *name):
        """The sessions in the XML of `lttng list`, whose text differs between releases."""
        text = self.lttng('--mi=xml', 'list', *name, status=None).stdout
        return ElementTree.fromstring(text).findall('.//{*}session')

    def sessions(self):
        """Whether each session is started, by name."""
        return {entry.findtext('{*}name'): entry.findtext('{*}enabled') == 'true'
                for entry in self.listing()}


def watch(*arguments, **options):
    """Starts a watcher with a query socket of its own, which is its `socket`."""
    path = scratch_directory() / 'socket'
    watcher = schedwatch('watch', '--socket', path, *arguments, **options)
    watcher.socket = path
    return watcher


def ask(watcher, *arguments):
    """The answer of `schedwatch query`, or None if there is none."""
    return next(iter(run('query', '--socket', watcher.socket, *arguments, status=None).records), None)

#!/usr/bin/python3
"""Pushes forks and exits, and sessions that come and go, through one watcher on a real relay.

    tests/bench/soak.py [--forks 10000000] [--sessions 1000]

Prints the watcher's memory, descriptors and children along the way. The exit status is 1 unless
all three are level over the second half of each phase and every event arrived.
"""
import argparse
import shutil
import struct
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / 'e2e'))
import harness  # noqa: E402
from alerts import seconds  # noqa: E402
from processes import children, descriptors, memory_mib  # noqa: E402

FORKS_PER_PACKET, FORK_NS, EVENTS_PER_FORK = 2000, 40_000, 5
PID_MAX, PARENT, NAME = 1 << 22, 300, b'forker'
SESSIONS_AT_ONCE = 10
# The event ids and layouts of the fixtures' metadata, which the made-up trace borrows.
EXIT, FORK, WAKEUP_NEW, SWITCH = 7, 9, 11, 14
ONE_FORK = struct.Struct('<I16siiI16siBiiI' 'I16siii' 'I16siiq16sii' 'I16sii' 'I16siiq16sii')
PACKET_HEADER = struct.Struct('<I16sIQ6QI')


class Sample(NamedTuple):
    mib: float
    descriptors: int
    children: int


def fork_events(number: int, time: int) -> bytes:
    """A child is forked, woken, runs and exits. No sched_process_free follows."""
    def header(event: int, step: int) -> int:
        return (time + 5000 * step) % (1 << 27) << 5 | event

    child = PARENT + 1 + number % (PID_MAX - PARENT - 1)
    return ONE_FORK.pack(header(FORK, 0), NAME, PARENT, PARENT, 1, NAME, child, 1, child, child, 1,
                         header(WAKEUP_NEW, 1), NAME, child, 20, 0,
                         header(SWITCH, 2), NAME, PARENT, 20, 1, NAME, child, 20,
                         header(EXIT, 3), NAME, child, 20,
                         header(SWITCH, 4), NAME, child, 20, 16, NAME, PARENT, 20)


def write_fork_trace(forks: int) -> Path:
    source = harness.recording('tour') / 'trace/kernel'
    out = harness.scratch_directory() / 'kernel'
    (out / 'index').mkdir(parents=True)
    shutil.copy(source / 'metadata', out)
    magic, uuid = struct.unpack_from('<I16s', (source / 'ch_0').read_bytes())
    bits = 8 * (PACKET_HEADER.size + FORKS_PER_PACKET * ONE_FORK.size)
    with open(out / 'ch_0', 'wb') as data, open(out / 'index/ch_0.idx', 'wb') as index:
        index.write((source / 'index/ch_0.idx').read_bytes()[:16])
        for packet in range(forks // FORKS_PER_PACKET):
            numbers = range(packet * FORKS_PER_PACKET, (packet + 1) * FORKS_PER_PACKET)
            begin, end = numbers.start * FORK_NS, numbers.stop * FORK_NS
            index.write(struct.pack('>9Q', data.tell(), bits, bits, begin, end, 0, 0, 0, packet))
            data.write(PACKET_HEADER.pack(magic, uuid, 0, 0, begin, end, bits, bits, packet, 0, 0))
            data.write(b''.join(fork_events(number, number * FORK_NS) for number in numbers))
    return out.parent


def sample(watcher: harness.Process, label: str) -> Sample:
    taken = Sample(memory_mib(watcher.pid), descriptors(watcher.pid), len(children(watcher.pid)))
    print(f'{label:>20}: {taken.mib:6.1f} MiB, {taken.descriptors} descriptors, '
          f'{taken.children} children', flush=True)
    return taken


def is_level(samples: list[Sample]) -> bool:
    middle, last = samples[len(samples) // 2], samples[-1]
    return last.mib <= 1.05 * middle.mib + 1 and last[1:] == middle[1:]


def soak_forks(relay: harness.Relay, watcher: harness.Process, forks: int) -> bool:
    def newest() -> float:
        answer = harness.ask(watcher, 'running', '--cpu', 0)
        return seconds(answer['at']) if answer else 0

    trace = write_fork_trace(forks)
    start = seconds(harness.run('query', 'switches', '--trace', trace, '--history-memory=0',
                                '--from=now').records[0]['to']) - forks * FORK_NS / 1e9
    feeder = relay.replay(trace, '--hold=inf', speed=10)
    samples = []
    for done in range(forks // 10, forks + 1, forks // 10):
        harness.wait_until(lambda: newest() >= start + done * FORK_NS / 1e9 - 0.001)
        samples.append(sample(watcher, f'{done} forks'))
    feeder.stop()
    events = watcher.wait_for(type='summary')['events']
    print(f'{events} events of {EVENTS_PER_FORK * forks}')
    return is_level(samples) and events == EVENTS_PER_FORK * forks


def soak_sessions(relay: harness.Relay, watcher: harness.Process, sessions: int) -> bool:
    samples = []
    for first in range(0, sessions, SESSIONS_AT_ONCE):
        done = first + SESSIONS_AT_ONCE
        with harness.tidy():
            for number in range(first, done):
                relay.replay(harness.recording('overcommit') / 'trace', host=f'hv{number}')
            harness.wait_until(lambda: len(watcher.find(type='summary', events=10356)) == done)
        if done % (sessions // 10) == 0:
            harness.wait_until(lambda: not children(watcher.pid))
            samples.append(sample(watcher, f'{done} sessions'))
            subprocess.run(['find', relay.output, '-mindepth', '1', '-delete'], check=True)
    alerts = len(watcher.find(state='firing', cause='other_vm'))
    print(f'{alerts} alerts of {2 * sessions}')
    return is_level(samples) and alerts == 2 * sessions


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument('--forks', type=int, default=10_000_000, help='a multiple of 20,000')
    parser.add_argument('--sessions', type=int, default=1000, help='a multiple of 100')
    options = parser.parse_args()
    with harness.tidy():
        relay = harness.Relay()
        watcher = harness.watch(relay.url, '--summary', '--exec=true', '--listen', harness.free_port(),
                                '--state-dir', harness.scratch_directory())
        level = [soak_forks(relay, watcher, options.forks),
                 soak_sessions(relay, watcher, options.sessions)]
    print('level' if all(level) else 'NOT LEVEL, or events are missing')
    return not all(level)


if __name__ == '__main__':
    sys.exit(main())

"""Whether one watcher stays level while processes, guests, cgroups and sessions come and go."""
import subprocess
from argparse import Namespace
from collections.abc import Iterator
from typing import NamedTuple

import churn
import harness
from alerts import fired, seconds
from inputs import clock_offset
from processes import children, descriptors, memory_mib
from tables import Row
from web import fetch

FORKS, SESSIONS, SESSIONS_AT_ONCE, SAMPLES = 10_000_000, 1000, 10, 10
HEADING = 'After | MiB | Descriptors | Children'


class Sample(NamedTuple):
    after: str
    mib: float
    descriptors: int
    children: int


class Rig:
    """A relay, and a watcher with a hook, a journal and metrics."""

    def __init__(self) -> None:
        self.relay, self.port, self.home = harness.Relay(), harness.free_port(), harness.scratch_directory()
        self.watcher = harness.watch(self.relay.url, '--summary', '--exec=true', '--listen', self.port,
                                     '--state-dir', self.home)

    def sample(self, after: str) -> Sample:
        """The least of a few counts leaves out a client or a listing that is just closing."""
        pid = self.watcher.pid
        assert fetch(self.port, '/metrics')[0] == 200
        harness.wait_until(lambda: not children(pid))
        counts = []
        harness.wait_until(lambda: counts.append(descriptors(pid)) or len(counts) == 5)
        return Sample(after, memory_mib(pid), min(counts), len(children(pid)))

    def newest_time(self) -> float:
        answer = harness.ask(self.watcher, 'running', '--cpu', 0)
        return seconds(answer['at']) if answer else 0


def judge(samples: list[Sample]) -> Iterator[Row]:
    """A phase is level if its second half adds nothing."""
    middle, last = samples[len(samples) // 2 - 1], samples[-1]
    level = last.mib <= 1.05 * middle.mib + 1 and last[2:] == middle[2:]
    for sample in samples[0], middle, last:
        yield Row(HEADING, [sample.after, f'{sample.mib:.1f}', str(sample.descriptors), str(sample.children)],
                  level or sample is not last)


def soak_forks(rig: Rig, made: churn.Churn) -> Iterator[Sample]:
    start = clock_offset(made.trace)
    feeder = rig.relay.replay(made.trace, '--hold=inf', speed=10)
    for done in range(1, SAMPLES + 1):
        harness.wait_until(lambda: rig.newest_time() >= start + made.seconds * done / SAMPLES - 0.1, period=0.2)
        forks = FORKS * done // SAMPLES
        yield rig.sample(f'{forks:,} forks and {forks // churn.FORKS_PER_PACKET * churn.GUESTS_PER_PACKET:,} guests')
    feeder.stop()
    summary = rig.watcher.wait_for(type='summary')
    assert summary['events'] == made.events, f'{summary["events"]} events of {made.events} arrived'
    report = harness.wait_until(lambda: harness.run('report', '--state-dir', rig.home, '--format=json').records[0]['guests'])
    assert report[0]['vm'].startswith('vm'), f'the journal has no names from the inventory: {report[0]}'


def soak_sessions(rig: Rig) -> Iterator[Sample]:
    """Each is a scene with an inventory and two alerts."""
    def count_ended() -> int:
        return len(rig.watcher.find(type='summary', session='brief'))

    for done in range(SESSIONS_AT_ONCE, SESSIONS + 1, SESSIONS_AT_ONCE):
        with harness.tidy():
            for number in range(done - SESSIONS_AT_ONCE, done):
                rig.relay.replay(harness.recording('parent-quota') / 'trace', host=f'hv{number}', session='brief')
            harness.wait_until(lambda: count_ended() == done)
        if done % (SESSIONS // SAMPLES) == 0:
            yield rig.sample(f'Then {done:,} sessions')
            subprocess.run(['find', rig.relay.output, '-mindepth', '1', '-delete'], check=True)
    alerts = len(fired(rig.watcher.records, rule='vcpu_preemption', session='brief'))
    assert alerts == 2 * SESSIONS, f'{alerts} alerts of {2 * SESSIONS} arrived'


def soak(_: Namespace) -> Iterator[Row]:
    made, rig = churn.write(FORKS), Rig()
    yield from judge(list(soak_forks(rig, made)))
    yield from judge(list(soak_sessions(rig)))

#!/usr/bin/python3
"""Events per CPU-second and peak memory: schedwatch beside `babeltrace2 -c sink.utils.dummy`.

    tests/bench/throughput.py [--rounds N] [BUSY_HOST_TRACE]

CPU time is user and system time, children included. The two programs take turns, and each figure
is the median of the rounds. The exit status is 1 if a target is missed.
"""
import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Callable, NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / 'e2e'))
import harness  # noqa: E402

DUMMY = ['-c', 'sink.utils.dummy']


class Cost(NamedTuple):
    seconds: float
    mib: float
    events: int


def measure(*argv: object, then: Callable[[], object] = lambda: None) -> Cost:
    """Runs a command to its end. Peak memory is GNU time's, as this process's would count too."""
    with tempfile.NamedTemporaryFile('r') as peak, tempfile.TemporaryFile('w+') as output:
        child = subprocess.Popen(['time', '-f', '%M', '-o', peak.name, *map(str, argv)],
                                 stdout=output, stderr=subprocess.DEVNULL)
        then()
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = status
        if status:
            sys.exit(f'{argv} failed')
        output.seek(0)
        events = sum(json.loads(line).get('events', 0) for line in output)
        return Cost(usage.ru_utime + usage.ru_stime, int(peak.read()) / 1024, events)


def median(costs: list[Cost]) -> Cost:
    return Cost(*map(statistics.median_low, zip(*costs)))


def compare(name: str, rounds: int, ours: Callable[[], Cost], theirs: Callable[[], Cost],
            target: float) -> bool:
    cost, reference = map(median, zip(*[(ours(), theirs()) for _ in range(rounds)]))
    ratio = reference.seconds / cost.seconds
    print(f'{name:30}{cost.events:>10}{cost.events / cost.seconds / 1e6:>8.2f}{cost.mib:>6.0f}'
          f'{cost.events / reference.seconds / 1e6:>8.2f}{reference.mib:>6.0f}{ratio:>8.2f}x'
          f'{target:>7.2f}x', flush=True)
    return ratio >= target


def analyze(trace: Path, *options: str) -> Cost:
    return measure(harness.BINARY, 'analyze', trace, '--summary', *options)


def live(trace: Path, viewer: Callable[[str], list[object]]) -> Cost:
    relay = harness.Relay()
    # The session outlasts the slower viewer, which would otherwise end early and look cheap.
    feeder = relay.replay(trace, '--hold=5s')
    cost = measure(*viewer(feeder.url))
    feeder.finish()
    relay.kill()
    subprocess.run(['rm', '-rf', relay.output], check=True)
    return cost


def widen(trace: Path, cpus: int, seconds: float) -> Path:
    out = harness.scratch_directory() / 'trace'
    subprocess.run([sys.executable, harness.SCRIPTS / 'widen.py', trace, out, f'--cpus={cpus}',
                    f'--seconds={seconds}'], check=True)
    return out


def scaling(trace: Path, rounds: int) -> bool:
    """The window is small enough for the shorter trace to fill it."""
    small, large = (median([analyze(each, '--history-memory=8MiB') for _ in range(rounds)])
                    for each in (widen(trace, 64, 6.8), widen(trace, 64, 46)))
    events, time = large.events / small.events, large.seconds / small.seconds
    print(f'\n{events:.1f} times the events took {time:.1f} times the time, and {large.mib:.0f} MiB '
          f'against {small.mib:.0f} MiB (64 CPUs, --history-memory=8MiB)')
    return time <= 1.1 * events and large.mib <= 1.1 * small.mib


def run(trace: Path, rounds: int) -> bool:
    wide, wider = widen(trace, 64, 12), widen(trace, 256, 4)
    print(f'{"":40}{"schedwatch":>14}{"babeltrace2":>14}\n'
          f'{"trace":30}{"events":>10}{"M/s":>8}{"MiB":>6}{"M/s":>8}{"MiB":>6}{"ratio":>9}{"target":>8}')
    met = [compare(name, rounds, lambda: analyze(path, *options),
                   lambda: measure('babeltrace2', path, *DUMMY), target)
           for name, path, options, target in [
               ('busy-host', trace, [], 10), ('64 CPUs', wide, [], 10), ('256 CPUs', wider, [], 10),
               ('busy-host, --reader babeltrace', trace, ['--reader=babeltrace'], 1 / 1.3)]]
    met.append(compare(
        '64 CPUs, live', rounds,
        lambda: live(wide, lambda url: [harness.BINARY, 'watch', url, '--until-end', '--summary',
                                        '--socket=none']),
        lambda: live(wide, lambda url: ['babeltrace2', '-i', 'lttng-live', url, '--params',
                                        'session-not-found-action=end', *DUMMY]), 10))
    return all([*met, scaling(trace, rounds)])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument('trace', nargs='?', type=Path,
                        default=harness.SHARED / 'recordings/busy-host/trace')
    parser.add_argument('--rounds', type=int, default=5)
    options = parser.parse_args()
    if not options.trace.is_dir():
        parser.error(f'there is no {options.trace}; record busy-host with contrib/lab/record')
    with harness.tidy():
        return 0 if run(options.trace, options.rounds) else 1


if __name__ == '__main__':
    sys.exit(main())

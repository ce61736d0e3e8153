#!/usr/bin/python3
"""Shows whether saving incidents delays alerts: one live replay without --incident-dir, one with.

  tests/bench/incident_delay.py [--trace DIR] [--speed N] [--rounds N] [-- WATCH-OPTION...]

alert delay  From a trace time to the arrival of its alert, less the shortest delay with which any
             trace time reached the watcher. Most of it is the wait for the next packet.
loop wait    The round trip of a trivial query, asked every 5 ms: how long the loop keeps
             anything else waiting.
loop CPU     The processor time of the loop's thread, over the whole replay.
"""
import argparse
import contextlib
import json
import socket
import sys
import time
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / 'e2e'))

import harness  # noqa: E402


@dataclass
class Figures:
    """Times are in seconds."""
    delays: list[float] = field(default_factory=list)
    waits: list[float] = field(default_factory=list)
    cpu: float = 0
    files: int = 0


def seconds(stamp: str) -> float:
    return datetime.fromisoformat(stamp[:26] + '+00:00').timestamp()


def newest_time(path: Path) -> float | None:
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(path))
        client.sendall(b'{"question":"running","cpu":0}\n')
        answer = json.loads(client.makefile().readline())
    return seconds(answer['at']) if 'at' in answer else None


def measure(trace: Path, speed: float, options: list[str], saving: bool, figures: Figures) -> None:
    relay, folder = harness.Relay(), harness.scratch_directory()
    watcher = harness.schedwatch('watch', relay.url, '--until-end', '--socket', folder / 'socket',
                                 *options, *['--incident-dir', folder / 'incidents'] * saving)
    harness.wait_until((folder / 'socket').exists)
    relay.replay(trace, speed=speed)
    offsets, cpu = [], 0
    while watcher.status is None:
        with contextlib.suppress(OSError, ValueError):  # it exits once the session has ended
            cpu = int(Path(f'/proc/{watcher.pid}/schedstat').read_text().split()[0])
            asked = time.monotonic()
            if (newest := newest_time(folder / 'socket')) is not None:
                figures.waits.append(time.monotonic() - asked)
                offsets.append(asked - newest / speed)
        time.sleep(0.005)
    watcher.finish()
    figures.cpu += cpu / 1e9
    figures.delays += [alert.arrived - seconds(alert['time']) / speed - min(offsets)
                       for alert in watcher.find(state='firing') if 'url' not in alert]
    figures.files += len(list(folder.glob('incidents/*')))


def milliseconds(values: list[float], *fractions: float) -> str:
    ranked = sorted(values) or [float('nan')]
    return ''.join(f'{ranked[round(fraction * (len(ranked) - 1))] * 1000:8.2f}'
                   for fraction in fractions)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument('--trace', type=Path, help='a recording; the tour by default')
    parser.add_argument('--speed', type=float, default=4)
    parser.add_argument('--rounds', type=int, default=2)
    parser.add_argument('options', nargs='*', help="for 'schedwatch watch'")
    arguments = parser.parse_args()
    trace = arguments.trace or harness.recording('tour') / 'trace'
    results = {False: Figures(), True: Figures()}
    for saving in [False, True] * arguments.rounds:
        try:
            measure(trace, arguments.speed, arguments.options, saving, results[saving])
        finally:
            while harness.cleanups:
                harness.cleanups.pop()()
    print(f'{"":24}{"alert delay, ms":>16}{"loop wait, ms":>24}{"loop CPU":>10}')
    print('incidents  alerts  files  median   worst  median     99%   worst        ms')
    for saving, figures in results.items():
        print(f'{"saved" if saving else "off":9}{len(figures.delays):8}{figures.files:7}'
              f'{milliseconds(figures.delays, 0.5, 1)}{milliseconds(figures.waits, 0.5, 0.99, 1)}'
              f'{figures.cpu * 1000 / arguments.rounds:10.0f}')


if __name__ == '__main__':
    main()

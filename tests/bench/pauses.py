"""How long the loop keeps others waiting while alerts pour out, as a client sees it."""
import contextlib
import json
import socket
import statistics
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import harness
import inputs
from alerts import seconds
from made_up import MS, S, taking_turns
from processes import cpu_seconds
from tables import Row, Target, duration
from web import fetch

ASKING_PERIOD_S = 0.005
CPUS, GUESTS, STORM_S = 128, 4000, 8


def poll(ask: Callable[[], object], until: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 5 * harness.TIMEOUT
    while not until():
        assert time.monotonic() < deadline, 'the replay has not ended'
        ask()
        time.sleep(ASKING_PERIOD_S)


class Weather(NamedTuple):
    pauses: list[float]
    work: float     # the most CPU time that the loop took in one of them
    share: float    # of a core, for the whole watcher


def weather(trace: Path, in_storm: bool) -> Weather:
    """From the session's beginning until its last resolution is out."""
    def loop_seconds() -> float:
        return int(Path(f'/proc/{watcher.pid}/schedstat').read_text().split()[0]) / 1e9

    def ask() -> None:
        worked, asked = loop_seconds(), time.monotonic()
        assert fetch(port, '/healthz')[0], str(watcher)
        pauses.append(time.monotonic() - asked)
        works.append(loop_seconds() - worked)

    def is_over() -> bool:
        nonlocal lines
        lines += printed.read().count(b'\n')
        return lines >= 2 * GUESTS * in_storm and 'has ended' in watcher.stderr

    with harness.tidy():
        relay, port, home = harness.Relay(), harness.free_port(), harness.scratch_directory()
        with open(home / 'records', 'w') as records:
            watcher = harness.watch(relay.url, '--listen', port, '--state-dir', home,
                                    f'--set=vcpu_preemption.enabled={in_storm}', stdout=records)
        harness.wait_until(lambda: harness.is_listening(port))
        if in_storm:
            harness.Process('sh', '-c', f'while curl -so /dev/null --noproxy "*" 127.0.0.1:{port}/metrics; '
                            'do sleep 1; done')
        relay.replay(trace, speed=1)
        start, pauses, works, lines = time.monotonic(), [], [], 0
        with open(home / 'records', 'rb') as printed:
            poll(ask, is_over)
        share = cpu_seconds(watcher.pid) / (time.monotonic() - start)
        fired = (home / 'records').read_text().count('"name":"vcpu_preemption","state":"firing"')
    assert fired == GUESTS * in_storm, f'{fired} alerts fired'
    return Weather(pauses, max(works), share)


def storm(options: Namespace) -> Iterator[Row]:
    trace = taking_turns(CPUS, GUESTS, 3 * MS, STORM_S * S)
    calms, storms = zip(*[(weather(trace, False), weather(trace, True)) for _ in range(options.rounds or 3)])
    calm, stormy = (statistics.median(max(run.pauses) for run in runs) for runs in (calms, storms))
    yield Target("The loop's longest pause, with 4,000 alerts and a scrape each second", 100, 20, ' ms').row(
        duration(stormy), f'with neither: {duration(calm)}', stormy * 1e3)
    for case, runs in ('No alert and no scrape', calms), ('4,000 alerts, and a scrape each second', storms):
        pauses = [pause for run in runs for pause in run.pauses]
        yield Row("Case | 99% of pauses | The longest of all runs | The loop's most CPU time in one | Share of a core",
                  [case, duration(statistics.quantiles(pauses, n=100, method='inclusive')[-1]), duration(max(pauses)),
                   duration(statistics.median(run.work for run in runs)),
                   f'{statistics.median(run.share for run in runs):.0%}'])


def alert_delays(trace: Path, speed: float, *options: object) -> list[float]:
    """From each alert's trace time to its arrival, less the least with which any trace time arrived."""
    def note_offset() -> None:
        # It exits once the session has ended.
        with contextlib.suppress(OSError, ValueError, KeyError), socket.socket(socket.AF_UNIX) as client:
            client.connect(str(watcher.socket))
            client.sendall(b'{"question":"running","cpu":0}\n')
            newest = seconds(json.loads(client.makefile().readline())['at'])
            offsets.append(time.monotonic() - newest / speed)

    with harness.tidy():
        relay, offsets = harness.Relay(), []
        watcher = harness.watch(relay.url, '--until-end', *options)
        harness.wait_until(watcher.socket.exists)
        relay.replay(trace, speed=speed)
        poll(note_offset, lambda: watcher.status is not None)
        watcher.finish()
    least = min(offsets)
    return [alert.arrived - seconds(alert['time']) / speed - least
            for alert in watcher.find(state='firing') if 'url' not in alert]


def incidents(options: Namespace) -> Iterator[Row]:
    flood = ['--set=run_queue_latency.above=1ms', '--set=context_switch_spike.limit=1000/s']
    for case, trace, speed, rules in [('`tour`', harness.recording('tour') / 'trace', 4, []),
                                      ('256 CPUs, and every wait over 1 ms', inputs.busy_256_cpus(), 0.5, flood)]:
        rounds, plain, saving = options.rounds or 3, [], []
        for _ in range(rounds):
            plain += alert_delays(trace, speed, *rules)
            saving += alert_delays(trace, speed, *rules, '--incident-dir', harness.scratch_directory())
        yield Row('Replay | Alerts | Delay, median / worst | With `--incident-dir`',
                  [case, f'{len(plain) // rounds:,}',
                   *(f'{duration(statistics.median(each))} / {duration(max(each))}' for each in (plain, saving))])

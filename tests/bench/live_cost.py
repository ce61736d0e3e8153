"""Watching in real time: what it costs, and how soon it tells."""
import statistics
import time
from argparse import Namespace
from collections.abc import Iterator

import harness
import inputs
from alerts import seconds
from processes import cpu_seconds, memory_mib
from tables import Row, duration

PERIOD_S = 10
STALL_S = 0.25      # the threshold of vcpu_stall
DELAY_LIMIT_S = 0.5


def observe(case: str, relay: harness.Relay, watcher: harness.Process, share_limit: float = 1) -> Row:
    def sample() -> list[float]:
        events = sum(session['events'] for session in harness.ask(watcher, 'status')['sessions'])
        return [time.monotonic(), events, cpu_seconds(watcher.pid), cpu_seconds(relay.process.pid)]

    before = sample()
    time.sleep(PERIOD_S)
    elapsed, *gains = (late - early for late, early in zip(sample(), before))
    events, share, relays_share = (gain / elapsed for gain in gains)
    return Row('Sessions | Events a second | Watcher | MiB | Relay',
               [case, f'{round(events, -3):,.0f}', f'{share:.1%}', f'{memory_mib(watcher.pid, "VmHWM"):.0f}',
                f'{relays_share:.1%}'], share < share_limit, judged=2)


def watching(_: Namespace) -> Iterator[Row]:
    for case, sessions, cpus, share_limit in ('One of 64 idle CPUs', 1, 64, 0.01), ('100 of 4 idle CPUs', 100, 4, 0.1):
        with harness.tidy():
            relay, trace = harness.Relay(), inputs.idle(cpus)
            watcher = harness.watch(relay.url)
            for feeder in [relay.feed(trace, '--hold=inf', host=f'hv{n}') for n in range(sessions)]:
                feeder.wait_for_line('^sent ')
            yield observe(case, relay, watcher, share_limit)
            assert not watcher.records, f'an idle session gave an alert: {watcher}'
    relay, trace = harness.Relay(), inputs.busy_64_cpus()
    watcher = harness.watch(relay.url)
    relay.replay(trace, '--hold=inf', speed=1)
    harness.wait_until(lambda: any(each['events'] for each in (harness.ask(watcher, 'status') or {}).get('sessions', [])))
    yield observe('One of 64 busy CPUs', relay, watcher)


def stall_delay(reader: str) -> float:
    """feed.py starts its clock, at the first packet's time, when it prints `viewer`."""
    trace = harness.recording('starved') / 'trace'
    origin = inputs.clock_offset(trace) + min(harness.index_rows(stream)[0][3]
                                              for stream in trace.glob('kernel/ch_*')) / 1e9
    with harness.tidy():
        feeder = harness.Relay().feed(trace, '--pace=real')
        watcher = harness.watch(feeder.url, '--reader', reader)
        feeder.wait_for_line('^viewer')
        started = time.monotonic()
        stall = watcher.wait_for(rule='vcpu_stall')
    return (stall.arrived - started) - (seconds(stall['since']) + STALL_S - origin)


def delay(options: Namespace) -> Iterator[Row]:
    for reader in 'native', 'babeltrace':
        took = statistics.median(stall_delay(reader) for _ in range(options.rounds or 3))
        yield Row('Reader | Delay', [f'`{reader}`', duration(took)], took < DELAY_LIMIT_S)

"""What an event costs schedwatch, with its default settings, and babeltrace2, which only decodes it."""
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import harness
import inputs
from costs import Cost, cost_of, cost_of_analysis, instructions_of, median
from tables import Row, Target

DUMMY = ['-c', 'sink.utils.dummy']
DETAILS = 'Trace | Events | schedwatch | MiB | babeltrace2 | MiB'


def rate(events: int, cost: Cost) -> str:
    return f'{events / cost.seconds / 1e6:#.3g}'


def details(trace: str, ours: Cost, peer: Cost) -> Row:
    return Row(DETAILS, [trace, f'{ours.events:,}', rate(ours.events, ours), f'{ours.mib:.0f}',
                         rate(ours.events, peer), f'{peer.mib:.0f}'])


def against_peer(target: Target, ours: Cost, peer: Cost) -> Row:
    return target.row(f'{rate(ours.events, ours)} M/s', f'babeltrace2: {rate(ours.events, peer)}',
                      peer.seconds / ours.seconds)


def instructions(_: Namespace) -> Iterator[Row]:
    """Cachegrind counts what Callgrind does, and gets through the peer's billions sooner."""
    events = harness.expected('busy-host')['events']
    ours = instructions_of(harness.BINARY, 'analyze', inputs.busy_host(), tool='callgrind') / events
    peer = instructions_of('babeltrace2', inputs.busy_host(), *DUMMY, tool='cachegrind') / events
    yield Target('Instructions an event, for `analyze` on `busy-host`', 300, 200, '').row(
        f'{ours:.0f}', f'babeltrace2: {peer:,.0f}', ours)


def from_disk(trace: Path, rounds: int, *options: str) -> tuple[Cost, Cost]:
    ours, peers = zip(*[(cost_of_analysis(trace, *options), cost_of('babeltrace2', trace, *DUMMY))
                        for _ in range(rounds)])
    return median(ours), median(peers)


def disk(options: Namespace) -> Iterator[Row]:
    for cpus, make, rounds in (4, inputs.busy_host, 15), (64, inputs.busy_64_cpus, 3), (256, inputs.busy_256_cpus, 3):
        costs = from_disk(make(), options.rounds or rounds)
        yield against_peer(Target(f'Events per CPU-second from disk, {cpus} CPUs', 20, 40, ' times', 1), *costs)
        yield details(f'{cpus} CPUs', *costs)
    for option in '--history 60s', '--reader babeltrace':
        yield details(f'4 CPUs, with `{option}`', *from_disk(inputs.busy_host(), options.rounds or 5, *option.split()))


def through_relay(trace: Path, command: list[object], *options: str) -> Cost:
    with harness.tidy():
        return cost_of(*command, harness.Relay().replay(trace).url, *options)


def live(options: Namespace) -> Iterator[Row]:
    """The peer counts the events too, since one that was let go early would look cheap."""
    trace = inputs.busy_64_cpus()
    events = cost_of_analysis(trace).events
    pairs = [(through_relay(trace, [harness.BINARY, 'watch'], '--until-end', '--summary', '--socket=none'),
              through_relay(trace, ['babeltrace2', '-i', 'lttng-live'], '--params=session-not-found-action=end',
                            '-c', 'sink.utils.counter', '--params=step=+0'))
             for _ in range(options.rounds or 5)]
    assert all(cost.events == events for pair in pairs for cost in pair), f'not all of {events} were read: {pairs}'
    yield against_peer(Target('The same live, 64 CPUs, in the worst run', 15, 25, ' times', 1),
                       *min(pairs, key=lambda pair: pair[1].seconds / pair[0].seconds))
    yield details('64 CPUs, live', *map(median, zip(*pairs)))

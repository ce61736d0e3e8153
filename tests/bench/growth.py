"""Whether cost keeps in step with the work."""
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import harness
import inputs
from alerts import summary_of
from costs import Cost, cost_of_analysis, median
from tables import Row, Target, duration


def in_turns(traces: list[Path], rounds: int, *options: str) -> list[Cost]:
    return list(map(median, zip(*[[cost_of_analysis(trace, *options) for trace in traces] for _ in range(rounds)])))


def microvms(options: Namespace) -> Iterator[Row]:
    traces = [inputs.micro_vms(400), inputs.micro_vms(4000)]
    assert len(summary_of(harness.analyze(traces[0], '--summary'))['vcpus']) >= 400, 'the guests are not recognised'
    few, many = in_turns(traces, options.rounds or 5)
    yield Target('CPU for 4,000 microVM starts a second', 12, 10, ' times', 1).row(
        duration(many.seconds), f'400 a second: {duration(few.seconds)}', many.seconds / few.seconds)


def length(options: Namespace) -> Iterator[Row]:
    """The shorter trace fills that window, and the busiest 1.2 s of the longer fit in it."""
    short, long = in_turns([inputs.widened(64, 12), inputs.widened(64, 46)], options.rounds or 5,
                           '--history=60s', '--history-memory=16MiB')
    in_step = long.seconds / long.events <= 1.1 * short.seconds / short.events and long.mib <= 1.1 * short.mib
    for name, cost, met in ('12 s', short, True), ('46 s', long, in_step):
        yield Row('Recording | Events | CPU | MiB',
                  [name, f'{cost.events:,}', duration(cost.seconds), f'{cost.mib:.0f}'], met)

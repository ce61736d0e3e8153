"""How long an answer about the past takes, from a watcher's window and from the journal."""
import contextlib
import re
import sqlite3
import subprocess
import time
from argparse import Namespace
from collections.abc import Callable, Iterator

import harness
import inputs
from tables import Row, duration

# The last has ends within an hour and within a day, so that it reads the most rows.
READINGS = {
    '`log --vm`': 'log --vm=vm143',
    '`report`': 'report',
    '`report --format html`': 'report --format=html',
    'The same, over the range that reads the most rows':
        'report --format=html --from=2026-11-26T01:00:00Z --to=2026-12-24T23:59:00Z',
}


def queries(_: Namespace) -> Iterator[Row]:
    for trace in [], [inputs.busy_host()]:
        bench = harness.Process(harness.TOOLS / 'bench_query', *trace).finish(status=None)
        timings = re.findall(r'^(\w+) +mean (\S+) us, worst (\S+) us of (\d+)', bench.stdout, re.M)
        assert timings, str(bench)
        for question, mean, worst, count in timings:
            yield Row('Question | Times asked | Mean | Worst',
                      [f'`{question}`', f'{int(count):,}', duration(float(mean) / 1e6), duration(float(worst) / 1e6)],
                      bench.status == 0)


def worst_of(rounds: int, work: Callable[[], object]) -> float:
    def once() -> float:
        start = time.monotonic()
        work()
        return time.monotonic() - start
    return max(once() for _ in range(rounds))


def journal(options: Namespace) -> Iterator[Row]:
    folder, rounds, heading = harness.scratch_directory(), options.rounds or 5, 'On a month | Result'
    subprocess.run([harness.TOOLS / 'make_journal', folder], check=True, stdout=subprocess.DEVNULL)
    with contextlib.closing(sqlite3.connect(f'file:{folder}/journal.db?mode=ro', uri=True)) as database:
        minutes, = database.execute("SELECT max(time) - (SELECT value FROM facts WHERE name = 'minutes_from') "
                                    'FROM totals WHERE span = 60').fetchone()
        peer = worst_of(rounds, lambda: database.execute('SELECT sum(stolen) FROM totals WHERE span = 3600').fetchall())
    yield Row(heading, ['Size', f'{(folder / "journal.db").stat().st_size / 2**20:.0f} MiB, '
                        f'with totals by the minute for the last {minutes / 3600:.0f} hours'])
    yield Row(heading, ["The peer: one SQL pass over the hours' totals", duration(peer)])
    for name, command in READINGS.items():
        argv = [harness.BINARY, *command.split(), '--state-dir', folder]
        took = worst_of(rounds, lambda: subprocess.run(argv, stdout=subprocess.DEVNULL, check=True))
        yield Row(heading, [name, duration(took)])

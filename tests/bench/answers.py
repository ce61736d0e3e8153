#!/usr/bin/python3
"""Times `report` and `log` on a made-up month of 100 hosts and 2,000 guests, and gives its size.

  tests/bench/report_month.py [DIR]     DIR keeps the journal, which takes minutes to make

The peer is one plain SQL pass over the totals by the hour, in the same run.
"""
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / 'e2e'))

import harness  # noqa: E402

# The last has ends within an hour and within a day, so that it reads the most rows.
COMMANDS = ['report', 'report --format=json', 'report --format=html', 'log --vm=vm143',
            'report --format=html --from=2026-11-26T01:00:00Z --to=2026-12-24T23:59:00Z']


def worst_of_five(work: Callable[[], object]) -> float:
    def once() -> float:
        start = time.monotonic()
        work()
        return time.monotonic() - start
    return max(once() for _ in range(5))


def measure(folder: Path) -> None:
    path = folder / 'journal.db'
    if not path.exists():
        folder.mkdir(exist_ok=True)
        subprocess.run([harness.TOOLS / 'make_journal', folder], check=True)
    journal = sqlite3.connect(f'file:{path}?mode=ro', uri=True)
    minutes, = journal.execute(
        "SELECT max(time) - (SELECT value FROM facts WHERE name = 'minutes_from') FROM totals WHERE span = 60"
    ).fetchone()
    print(f'{path.stat().st_size / 2**20:.0f} MiB, with totals by the minute for the last {minutes / 3600:.0f} h')
    peer = worst_of_five(lambda: journal.execute('SELECT sum(stolen) FROM totals WHERE span = 3600').fetchall())
    print(f'{peer:5.2f} s  the peer')
    for command in COMMANDS:
        argv = [harness.BINARY, *command.split(), '--state-dir', folder]
        took = worst_of_five(lambda: subprocess.run(argv, stdout=subprocess.DEVNULL, check=True))
        print(f'{took:5.2f} s  {took / peer:4.1f}x  {command}')


if __name__ == '__main__':
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(sys.argv[1] if sys.argv[1:] else scratch))

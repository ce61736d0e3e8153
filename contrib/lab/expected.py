"""expected.py TRACE NOTES_PREFIX: prints a recording's expected.json.

Nothing here comes from schedwatch: babeltrace2 counts the events, the kernel accounts for the
vCPUs, and the scenario names the alerts.
"""
import json
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

SWITCH = re.compile(rb' sched_switch: \{ cpu_id = (\d+) \}')


def rows(path: str) -> list[list[str]]:
    return [line.split() for line in Path(path).read_text().splitlines()]


def count_events(trace: Path) -> dict[str, Any]:
    """A switch that a second channel repeats, for its stack, counts once."""
    plain: Counter[int] = Counter()
    stacked: Counter[int] = Counter()
    events = 0
    with subprocess.Popen(['babeltrace2', trace], stdout=subprocess.PIPE) as reader:
        for line in reader.stdout or ():
            events += 1
            if match := SWITCH.search(line):
                (stacked if b'callstack_kernel' in line else plain)[int(match[1])] += 1
    if reader.returncode or not events:
        sys.exit(f'babeltrace2 cannot read {trace}; record it again')
    switches = plain or stacked
    return {'events': events - (stacked.total() if plain else 0),
            'switches_per_cpu': [switches[cpu] for cpu in sorted(switches)]}


def accounting(before: list[str], after: list[str]) -> dict[str, Any]:
    identity = [after[0], *map(int, after[1:4])]
    growth = [int(new) - int(old) for old, new in zip(before[4:], after[4:])]
    return dict(zip(['vm', 'vm_pid', 'vcpu', 'tid', 'run_ns', 'steal_ns', 'slices'],
                    identity + growth))


def values(path: Path) -> list[Any]:
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def main(trace: str, prefix: str) -> None:
    alerts = values(Path(f'{prefix}.alerts'))
    print(json.dumps({
        **count_events(Path(trace)),
        'marks': {mark: float(time) for time, mark in rows(f'{prefix}.notes')},
        'kernel_accounting': list(map(accounting, rows(f'{prefix}.before'), rows(f'{prefix}.after'))),
        'alerts': None if alerts == [None] else alerts,
        **{key: value for answer in values(Path(f'{prefix}.answers')) for key, value in answer.items()},
    }, indent=1))


if __name__ == '__main__':
    main(*sys.argv[1:])

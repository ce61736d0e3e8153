"""figures.py PREFIX: prints the figures from what trials/measure.sh left in PREFIX.*."""
import json
import statistics
import sys
from datetime import datetime
from pathlib import Path
from typing import Any

Stamped = list[tuple[float, Any]]

# For each disturbance, the rule that it trips and the seconds within which that counts.
RULES = {'rt-hog': ('vcpu_stall', 3.5), 'backup': ('vcpu_preemption', 7.0)}


def stamped(path: str) -> Stamped:
    lines = (line.split(' ', 1) for line in Path(path).read_text().splitlines())
    return [(float(time), text) for time, text in lines]


def records(path: str) -> Stamped:
    return [(time, json.loads(text)) for time, text in stamped(path)]


def seconds(time: str) -> float:
    return datetime.fromisoformat(time[:26] + '+00:00').timestamp()


def spread(values: list[float]) -> str:
    low, middle, high = (1000 * pick(values) for pick in (min, statistics.median, max))
    return f'{middle:5.0f} ms ({low:.0f} to {high:.0f})'


def print_delays(name: str, starts: list[float], alerts: Stamped) -> None:
    rule, patience = RULES[name]
    found = [(start, seconds(alert['time']), arrival) for start in starts for arrival, alert in alerts
             if alert.get('rule') == rule and alert['state'] == 'firing'
             and 0 < seconds(alert['time']) - start < patience
             and [culprit['comm'] for culprit in alert['culprits'][:1]] == [name]]
    if not found:
        sys.exit(f'{rule} never fired; run the lab on an idle machine')
    print(f'{rule}: {len(found)} alerts for {len(starts)} disturbances; median (range)')
    print('  disturbance to alert     ', spread([arrival - start for start, _, arrival in found]))
    print('  of which the rule needs  ', spread([fired - start for start, fired, _ in found]))
    print('  of which delivery takes  ', spread([arrival - fired for _, fired, arrival in found]))


def print_costs(samples: Stamped, summary: dict[str, Any]) -> None:
    rows = [(time, *map(int, text.split())) for time, text in samples]
    (idle_s, _, idle_bytes), (storm_s, switches, storm_bytes) = (
        [new - old for old, new in zip(before, after)] for before, after in zip(rows, rows[1:]))
    traced = sum(cpu['switches'] for cpu in summary['cpus'])
    print(f'cost: {switches} switches in {storm_s:.1f} s, {summary["lost_events"]} events lost')
    print(f'  events per switch         {summary["events"] / traced:5.2f}')
    print(f'  relay bytes per switch    {storm_bytes / switches:5.0f}')
    print(f'  relay KiB/s when idle     {idle_bytes / idle_s / 1024:5.0f}'
          f' ({len(summary["cpus"])} CPUs)')


def main(prefix: str) -> None:
    print(f"live timer: {int(Path(f'{prefix}.timer').read_text()) // 1000} ms")
    starts = stamped(f'{prefix}.starts')
    for name in RULES:
        print_delays(name, [time for time, text in starts if text == name],
                     records(f'{prefix}.1.records'))
    summary, = (record for _, record in records(f'{prefix}.2.records')
                if record['type'] == 'summary')
    print_costs(stamped(f'{prefix}.samples'), summary)


if __name__ == '__main__':
    main(sys.argv[1])

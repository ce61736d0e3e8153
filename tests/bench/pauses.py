#!/usr/bin/python3
"""The loop's longest pause while 4,000 alerts fire, with the journal on and a scrape each second.

    tests/bench/storm.py

A pause is the round trip of /healthz, asked every 5 ms. Its peer is the same with no alert and no scrape.
"""
import subprocess
import sys
import time
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / 'e2e'))

import harness  # noqa: E402
from made_up import MS, S, taking_turns  # noqa: E402
from processes import cpu_seconds  # noqa: E402
from web import fetch  # noqa: E402

CPUS, GUESTS, SECONDS = 128, 4000, 10


def measure(trace: Path, in_storm: bool) -> None:
    relay, port, home = harness.Relay(), harness.free_port(), harness.scratch_directory()
    with open(home / 'records', 'w') as records:
        watcher = harness.watch(relay.url, '--listen', port, '--state-dir', home,
                                f'--set=vcpu_preemption.enabled={in_storm}', stdout=records)
    harness.wait_until(lambda: harness.is_listening(port))
    relay.replay(trace, '--hold=inf', speed=1)
    if in_storm:
        harness.Process('sh', '-c', f'while curl -so /dev/null --noproxy "*" 127.0.0.1:{port}/metrics; '
                        'do sleep 1; done', stdout=subprocess.DEVNULL)
    pauses, end = [], time.monotonic() + SECONDS - 1
    while (start := time.monotonic()) < end:
        fetch(port, '/healthz')
        pauses.append(time.monotonic() - start)
        time.sleep(0.005)
    alerts = (home / 'records').read_text().count('"firing"')
    print(f'{alerts:5} alerts: the longest pause was {max(pauses) * 1e3:.0f} ms, '
          f'and the watcher took {cpu_seconds(watcher.pid) / SECONDS:.0%} of a core')


if __name__ == '__main__':
    with harness.tidy():
        made = taking_turns(CPUS, GUESTS, 3 * MS, SECONDS * S)
        for storm in False, True:
            with harness.tidy():
                measure(made, storm)

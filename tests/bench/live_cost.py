#!/usr/bin/python3
"""What idle sessions cost a watcher, and how soon it prints a stall that is played in real time.

    tests/bench/live_cost.py

The exit status is 1 if a target is missed.
"""
import re
import shutil
import struct
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / 'e2e'))
import harness  # noqa: E402
from alerts import seconds  # noqa: E402
from processes import cpu_seconds, memory_mib  # noqa: E402

PERIOD_S = 10
INDEX_HEADER, INDEX_ROW = 16, struct.Struct('>9Q')
INSTANCE_AT, CPU_AT = 24, 80    # in a packet's header


def idle_trace(cpus: int) -> Path:
    """One short packet for each CPU. Held open, it is a session that sends only beacons."""
    source = harness.recording('quiet') / 'trace/kernel'
    out = harness.scratch_directory() / 'kernel'
    (out / 'index').mkdir(parents=True)
    shutil.copy(source / 'metadata', out)
    index = (source / 'index/ch_1.idx').read_bytes()
    row = INDEX_ROW.unpack_from(index, INDEX_HEADER)
    packet = bytearray((source / 'ch_1').read_bytes()[:row[1] // 8])
    for cpu in range(cpus):
        struct.pack_into('<Q', packet, INSTANCE_AT, cpu)
        struct.pack_into('<I', packet, CPU_AT, cpu)
        (out / f'ch_{cpu}').write_bytes(packet)
        (out / f'index/ch_{cpu}.idx').write_bytes(
            index[:INDEX_HEADER] + INDEX_ROW.pack(*row[:7], cpu, row[8]))
    return out.parent


def idle(sessions: int, cpus: int, percent_limit: float) -> bool:
    with harness.tidy():
        relay, trace = harness.Relay(), idle_trace(cpus)
        watcher = harness.watch(relay.url)
        for feeder in [relay.feed(trace, '--hold=inf', host=f'hv{n}') for n in range(sessions)]:
            feeder.wait_for_line('^sent ')
        before = cpu_seconds(watcher.pid)
        time.sleep(PERIOD_S)
        percent = 100 * (cpu_seconds(watcher.pid) - before) / PERIOD_S
        mib = memory_mib(watcher.pid, 'VmHWM')
        print(f'{sessions} idle {cpus}-CPU sessions, 100 ms timer: {percent:.2f}% of a core '
              f'(target {percent_limit}%), {mib:.0f} MiB (target 150), {len(watcher.records)} alerts')
        return percent < percent_limit and mib < 150 and not watcher.records


def stall_delay(reader: str) -> bool:
    """feed.py starts its clock, at the first packet's time, when it prints `viewer`."""
    trace = harness.recording('starved') / 'trace'
    offset = int(re.search(rb'\toffset = (\d+)', (trace / 'kernel/metadata').read_bytes())[1])
    origin = (offset + min(INDEX_ROW.unpack_from(index.read_bytes(), INDEX_HEADER)[3]
                           for index in trace.glob('kernel/index/*'))) / 1e9
    with harness.tidy():
        feeder = harness.Relay().feed(trace, '--pace=real')
        watcher = harness.watch(feeder.url, '--reader', reader)
        feeder.wait_for_line('^viewer')
        started = time.monotonic()
        stall = watcher.wait_for(rule='vcpu_stall')
    delay = (stall.arrived - started) - (seconds(stall['since']) + 0.25 - origin)
    print(f'{reader}: the stall was printed {delay:.2f} s after it became one (target 0.5)')
    return delay < 0.5


if __name__ == '__main__':
    sys.exit(not all([idle(1, 64, 1), idle(100, 4, 10), stall_delay('native'),
                      stall_delay('babeltrace')]))

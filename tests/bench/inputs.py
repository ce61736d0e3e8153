"""The traces that the parts are measured on. Each lasts until its part is over."""
import re
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import harness
from harness import INDEX_HEADER, INDEX_ROW
from made_up import IDLE, MS, S, MadeUp

INSTANCE_AT, CPU_AT = 24, 80    # in a packet's header
VMM, VCPU = b'firecracker', b'fc_vcpu 0'


def clock_offset(trace: Path) -> float:
    """The time since the epoch at which its clock read 0, in seconds."""
    return int(re.search(rb'\toffset = (\d+)', (trace / 'kernel/metadata').read_bytes())[1]) / 1e9


def busy_host() -> Path:
    return harness.recording('busy-host') / 'trace'


def widened(cpus: int, seconds: float) -> Path:
    """Shifted copies of the start of that, side by side."""
    out = harness.scratch_directory() / 'trace'
    subprocess.run([sys.executable, harness.SCRIPTS / 'widen.py', busy_host(), out, f'--cpus={cpus}',
                    f'--seconds={seconds}'], check=True)
    return out


def busy_64_cpus() -> Path:
    return widened(64, 12)


def busy_256_cpus() -> Path:
    return widened(256, 4)


def micro_vms(per_second: int, cpus: int = 128, life: int = S, length: int = 10 * S) -> Path:
    """Guests of one vCPU, each of which starts, names itself, sleeps through its life, and exits."""
    trace, starts = MadeUp(), [MS + number * S // per_second for number in range(per_second * length // S)]
    steps = [(start + exits * (life + 12_000), number, exits)
             for number, start in enumerate(starts) for exits in (False, True)]
    for time, number, exits in sorted(step for step in steps if step[0] < length - MS):
        cpu, tid = number % cpus, 1001 + 2 * number
        if exits:
            trace.wake(cpu, time, (VCPU, tid))
            trace.run(cpu, time + 1000, (VCPU, tid))
            trace.exit(cpu, time + 2000)
        else:
            trace.run(cpu, time, (VMM, 300 + cpu))
            trace.fork(cpu, time + 1000, (VMM, tid), pid=tid - 1)
            trace.run(cpu, time + 3000, (VMM, tid))
            trace.running[cpu] = VCPU, tid
            trace.run(cpu, time + 9000, IDLE)
    return trace.save(length)


def idle(cpus: int) -> Path:
    """One short packet for each CPU. Held open, it is a session that sends only beacons."""
    source = harness.recording('quiet') / 'trace/kernel'
    out = harness.scratch_directory() / 'kernel'
    (out / 'index').mkdir(parents=True)
    shutil.copy(source / 'metadata', out)
    index = (source / 'index/ch_1.idx').read_bytes()
    row = harness.index_rows(source / 'ch_1')[0]
    packet = bytearray((source / 'ch_1').read_bytes()[:row[1] // 8])
    for cpu in range(cpus):
        struct.pack_into('<Q', packet, INSTANCE_AT, cpu)
        struct.pack_into('<I', packet, CPU_AT, cpu)
        (out / f'ch_{cpu}').write_bytes(packet)
        (out / f'index/ch_{cpu}.idx').write_bytes(
            index[:INDEX_HEADER] + INDEX_ROW.pack(*row[:7], cpu, row[8]))
    return out.parent

"""A long trace in which nothing lasts, laid out as the eBPF recorder streams it, with the inventory."""
import contextlib
import shutil
import struct
from pathlib import Path
from typing import BinaryIO, NamedTuple

import harness
from harness import INDEX_HEADER, INDEX_ROW
from inputs import VCPU, VMM

# Metrics keep what has gone for five minutes. This many guests fill those tables early in the soak.
PACKET_NS, FORKS_PER_PACKET, GUESTS_PER_PACKET, GUEST_LIFE_PACKETS = 80_000_000, 2000, 32, 25
STEP_NS = 5000      # between the events of a fork or a guest
PARENT, LAUNCHER, FIRST_CHILD, FIRST_GUEST = 300, 301, 1000, 3_000_000
FORKER, IDLE = b'forker', b'swapper/1'
BLOCKED, DEAD, PRIORITY, NO_PID = 1, 16, 20, -1

# The ids and layouts of the metadata that it borrows. Each begins with the event's header.
SWITCH, WAKEUP, WAKEUP_NEW, FORK, EXIT = 0, 1, 2, 4, 6
THREAD, PROCESS, GUEST, CGROUP, THROTTLING = range(5)
SWITCHED, WOKEN, FORKED, EXITED = 'Ii16sibi16sib', 'Ii16siib', 'Ii16siii', 'Ii16si'
ONE_FORK = struct.Struct('<' + FORKED + WOKEN + SWITCHED + EXITED + SWITCHED)
PACKET_HEADER = struct.Struct('<20sIQ6QI')
EVENTS_PER_FORK = 5


class Churn(NamedTuple):
    trace: Path
    events: int
    seconds: float


def header(event: int, time: int) -> int:
    return time % (1 << 27) << 5 | event


def fork(number: int, time: int) -> bytes:
    """On CPU 0 a child is forked, woken, runs and exits. Its pid is used again in the end."""
    child = FIRST_CHILD + number % (FIRST_GUEST - FIRST_CHILD)
    return ONE_FORK.pack(
        header(FORK, time), NO_PID, FORKER, child, child, PARENT,
        header(WAKEUP_NEW, time + STEP_NS), NO_PID, FORKER, child, 0, PRIORITY,
        header(SWITCH, time + 2 * STEP_NS), NO_PID, FORKER, PARENT, PRIORITY, BLOCKED, FORKER, child, PRIORITY,
        header(EXIT, time + 3 * STEP_NS), NO_PID, FORKER, child,
        header(SWITCH, time + 4 * STEP_NS), NO_PID, FORKER, child, PRIORITY, DEAD, FORKER, PARENT, PRIORITY)


def switch(old: tuple[bytes, int], state: int, new: tuple[bytes, int]) -> tuple[object, ...]:
    return SWITCH, SWITCHED, *old, PRIORITY, state, *new, PRIORITY


def in_steps(time: int, *events: tuple[object, ...]) -> list[bytes]:
    return [struct.pack('<' + layout, header(event, time + step * STEP_NS), NO_PID, *fields)
            for step, (event, layout, *fields) in enumerate(events)]


def guest_start(pid: int, time: int) -> list[bytes]:
    """On CPU 1, as its end is."""
    idle, launcher, vcpu = (IDLE, 0), (VMM, LAUNCHER), (VCPU, pid + 1)
    return in_steps(time, switch(idle, 0, launcher), (FORK, FORKED, *vcpu, pid, LAUNCHER),
                    (WAKEUP_NEW, WOKEN, *vcpu, 1, PRIORITY), switch(launcher, BLOCKED, vcpu),
                    switch(vcpu, BLOCKED, idle))


def guest_end(pid: int, time: int) -> list[bytes]:
    idle, vcpu = (IDLE, 0), (VCPU, pid + 1)
    return in_steps(time, (WAKEUP, WOKEN, *vcpu, 1, PRIORITY), switch(idle, 0, vcpu), (EXIT, EXITED, *vcpu),
                    switch(vcpu, DEAD, idle))


def guest_facts(pid: int, time: int) -> list[bytes]:
    """Each has a name, a UUID and a cgroup with a quota, whose id is its pid."""
    return [struct.pack('<I3Q', header(CGROUP, time), pid, 50_000, 100_000) + b'/machine.slice/vm%d.scope\0' % pid,
            struct.pack('<IiQ', header(PROCESS, time), pid, pid) + b'/usr/bin/firecracker\0',
            struct.pack('<IiQQ', header(GUEST, time), pid, 1, pid) + b'vm%d\0' % pid,
            struct.pack('<I16siiQbBi', header(THREAD, time), VCPU, pid + 1, pid, pid, PRIORITY, 1, 0),
            struct.pack('<I3Q', header(THROTTLING, time), pid, 0, 0)]


def packets_at(number: int) -> list[list[bytes]]:
    """The contents of that packet of CPU 0, CPU 1 and the inventory."""
    begin, guests, facts = number * PACKET_NS, [], []
    for place in range(GUESTS_PER_PACKET):
        pid = FIRST_GUEST + 2 * (number * GUESTS_PER_PACKET + place)
        time = begin + place * PACKET_NS // GUESTS_PER_PACKET
        guests += guest_start(pid, time)
        facts += guest_facts(pid, time + 10 * STEP_NS)
        if number >= GUEST_LIFE_PACKETS:
            guests += guest_end(pid - 2 * GUEST_LIFE_PACKETS * GUESTS_PER_PACKET, time + 20 * STEP_NS)
    return [[fork(number * FORKS_PER_PACKET + place, begin + place * (PACKET_NS // FORKS_PER_PACKET))
             for place in range(FORKS_PER_PACKET)], guests, facts]


def write_packet(data: BinaryIO, index: BinaryIO, identity: bytes, stream: tuple[int, int], number: int,
                 events: bytes) -> None:
    """A stream is its class and its CPU."""
    bits, begin = 8 * (PACKET_HEADER.size + len(events)), number * PACKET_NS
    index.write(INDEX_ROW.pack(data.tell(), bits, bits, begin, begin + PACKET_NS, 0, *stream, number))
    data.write(PACKET_HEADER.pack(identity, *stream, begin, begin + PACKET_NS, bits, bits, number, 0, stream[1]))
    data.write(events)


def write(forks: int) -> Churn:
    source = harness.recording('parent-quota') / 'trace/kernel'
    out = harness.scratch_directory() / 'kernel'
    (out / 'index').mkdir(parents=True)
    shutil.copy(source / 'metadata', out)
    identity = (source / 'inventory_0').read_bytes()[:20]
    streams = {'schedwatch_0_0': (0, 0), 'schedwatch_1_0': (0, 1), 'inventory_0': (1, 0)}
    count = 0
    with contextlib.ExitStack() as stack:
        files = [[stack.enter_context(open(out / path, 'wb')) for path in (name, f'index/{name}.idx')]
                 for name in streams]
        for _, index in files:
            index.write((source / 'index/inventory_0.idx').read_bytes()[:INDEX_HEADER])
        for number in range(forks // FORKS_PER_PACKET):
            for pair, stream, events in zip(files, streams.values(), packets_at(number)):
                write_packet(*pair, identity, stream, number, b''.join(events))
                count += len(events) * (EVENTS_PER_FORK if stream == (0, 0) else 1)
    return Churn(out.parent, count, forks // FORKS_PER_PACKET * PACKET_NS / 1e9)

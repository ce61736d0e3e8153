"""Kernel traces that no lab could record, in the layout of the `tour` fixture."""
import collections
import struct

from harness import INDEX_HEADER, INDEX_ROW, recording, scratch_directory

MS, S = 10**6, 10**9
STATEDUMP, EXIT, FORK, WAKEUP_NEW, WAKEUP, WAKING, SWITCH = 3, 7, 9, 11, 12, 13, 14   # the events' ids in that metadata
IDLE = (b'swapper', 0)
ORIGIN = 20 * S
PACKET = 100 * MS
HEAD = struct.Struct('<20sIQQQQQQQI')


class MadeUp:
    """A thread is (comm, tid), and times are in ns from the start."""

    def __init__(self):
        self.packets = collections.defaultdict(list)
        self.running = {}

    def _add(self, cpu, time, id, fields):
        self.running.setdefault(cpu, IDLE)
        self.packets[cpu, time // PACKET].append((time, struct.pack('<BIQ', 31, id, ORIGIN + time) + fields))

    def vcpu(self, cpu, pid):
        """Announces the only vCPU of a guest, and returns it."""
        comm, tid = b'CPU 0/KVM', pid + 1
        self._add(cpu, 0, STATEDUMP, struct.pack('<3i16s4iIQ', tid, pid, 1, comm, 0, 0, 0, 5, cpu, 0))
        return comm, tid

    def wake(self, cpu, time, thread):
        self._add(cpu, time, WAKEUP, struct.pack('<16s3i', *thread, 20, cpu))

    def waking(self, cpu, time, thread):
        """What runs there is about to wake it."""
        self._add(cpu, time, WAKING, struct.pack('<16s3i', *thread, 20, cpu))

    def run(self, cpu, time, thread, preempts=False, blocks=False):
        """Call it in each CPU's order of time. With `blocks`, what ran goes into uninterruptible sleep."""
        last = self.running.get(cpu, IDLE)
        self._add(cpu, time, SWITCH, struct.pack('<16s2iq16s2i', *last, 20, 2 if blocks else not preempts, *thread, 20))
        self.running[cpu] = thread

    def fork(self, cpu, time, child, pid):
        """What runs there starts a thread of that process."""
        comm, tid = self.running[cpu]
        self._add(cpu, time, FORK, struct.pack('<16siiI16siBiiI', comm, tid, tid, 1, *child, 1, child[1], pid, 1))
        self._add(cpu, time + 1, WAKEUP_NEW, struct.pack('<16s3i', *child, 20, cpu))

    def exit(self, cpu, time):
        """What runs there exits, and leaves the CPU idle."""
        last, self.running[cpu] = self.running[cpu], IDLE
        self._add(cpu, time, EXIT, struct.pack('<16s2i', *last, 20))
        self._add(cpu, time + 1, SWITCH, struct.pack('<16s2iq16s2i', *last, 20, 16, *IDLE, 20))

    def hog(self, cpu, start, end, thread):
        """It preempts what runs, and gives way only to a brief worker, which keeps the CPU in sight."""
        self.run(cpu, start, thread, preempts=True)
        for time in range(start + PACKET, end, PACKET):
            self.wake(cpu, time, worker := (b'kworker', 900 + cpu))
            self.run(cpu, time + 1000, worker, preempts=True)
            self.run(cpu, time + 2000, thread)

    def save(self, length, host='hv1'):
        """`host` has three letters."""
        model, root = recording('tour') / 'trace' / 'kernel', scratch_directory()
        (root / 'kernel' / 'index').mkdir(parents=True)
        (root / 'kernel' / 'metadata').write_bytes(
            (model / 'metadata').read_bytes().replace(b'"hv1"', f'"{host}"'.encode()))
        identity = (model / 'ch_0').read_bytes()[:20]
        for cpu in self.running:
            data, index = bytearray(), (model / 'index' / 'ch_0.idx').read_bytes()[:INDEX_HEADER]
            for number in range(length // PACKET):
                events = b''.join(raw for _, raw in sorted(self.packets[cpu, number], key=lambda each: each[0]))
                bits, begin = 8 * (HEAD.size + len(events)), ORIGIN + number * PACKET
                index += INDEX_ROW.pack(len(data), bits, bits, begin, begin + PACKET, 0, 0, cpu, number)
                data += HEAD.pack(identity, 0, cpu, begin, begin + PACKET, bits, bits, number, 0, cpu) + events
            (root / 'kernel' / f'ch_{cpu}').write_bytes(data)
            (root / 'kernel' / 'index' / f'ch_{cpu}.idx').write_bytes(index)
        return root


def stalls(spans, length, hog=b'backup', cpus=None):
    """Guest 1000 + 2 * N waits for the hog from spans[N][0] until spans[N][1], or for ever if None.

    Those that share a CPU have to have the same span.
    """
    trace, cpus = MadeUp(), cpus or len(spans)
    for cpu in range(cpus):
        start, end = spans[cpu]
        vcpus = [trace.vcpu(cpu, 1000 + 2 * n) for n in range(cpu, len(spans), cpus)]
        trace.run(cpu, MS, IDLE)
        trace.wake(cpu, start - MS, (hog, 500 + cpu))
        trace.hog(cpu, start - MS + 1000, end or length, (hog, 500 + cpu))
        for place, vcpu in enumerate(vcpus):
            trace.wake(cpu, start, vcpu)
            if end:
                trace.run(cpu, end + 1000 * place, vcpu)
        if end:
            trace.run(cpu, end + MS, IDLE)
    return trace.save(length)


def taking_turns(cpus, count, turn, length):
    """That many guests of one vCPU, which all want a CPU throughout."""
    trace = MadeUp()
    for cpu in range(cpus):
        vcpus = [trace.vcpu(cpu, 1000 + 2 * n) for n in range(cpu, count, cpus)]
        trace.run(cpu, 1000, IDLE)
        for vcpu in vcpus:
            trace.wake(cpu, 2000, vcpu)
        for number, time in enumerate(range(3000 + cpu, length, turn)):
            trace.run(cpu, time, vcpus[number % len(vcpus)], preempts=True)
    return trace.save(length)

"""A relay's live port for one kernel recording, with faults to order.

It has the whole trace from the start, and closes the session when every stream has been read.
"""
import collections
import contextlib
import socket
import struct
import threading
import time

from harness import cleanups

CONNECT, LIST, ATTACH, NEXT_INDEX, GET_PACKET, GET_METADATA, NEW_STREAMS, CREATE = range(1, 9)
OK, NOTHING_NEW, HANG_UP, PACKET_ERROR, INDEX_ERROR, STREAMS_HANG_UP = 1, 2, 3, 3, 4, 4
METADATA_ID, TIMER_US = 1000, 20000

# Sizes are in bits, and times in cycles.
Packet = collections.namedtuple('Packet', 'offset size content begin end')


class Stream:
    """Edit `packets` to drop or repeat some."""

    def __init__(self, path):
        index = (path.parent / 'index' / f'{path.name}.idx').read_bytes()
        step, = struct.unpack_from('>I', index, 12)
        self.name, self.data = path.name, path.read_bytes()
        self.packets = [Packet(*struct.unpack_from('>5Q', index, at))
                        for at in range(16, len(index), step)]
        self.delays = {}        # position: seconds for which that packet is kept back
        self.withholds = False  # it hangs up as one that was closed with packets unread
        self.oldest = self.position = self.due = 0
        self.hung_up = self.was_read = False

    def next_index(self):
        self.due = max(self.due, time.monotonic() + self.delays.pop(self.position, -1))
        packet = Packet(0, 0, 0, 0, 0)
        if time.monotonic() < self.due:
            status = NOTHING_NEW
        elif self.position < len(self.packets):
            status, packet = OK, self.packets[self.position]
            self.position += 1
        else:
            status = INDEX_ERROR if self.hung_up and not self.withholds else HANG_UP
            self.hung_up = self.was_read = True
        return struct.pack('>7QII', *packet, 0, 0, status, 0)


class FaultyRelay:
    """Like LTTng 2.14.0's, it ignores an attachment's seek. Set its faults before it is watched."""

    def __init__(self, trace):
        self.metadata = (trace / 'metadata').read_bytes()
        self.streams = [Stream(path) for path in sorted(trace.glob('*_[0-9]*'))]
        # Each is (packets served before it, share of the reply that is sent, packets by which
        # the ring overtakes the viewer meanwhile).
        self.cuts = []
        self.served = self.metadata_sent = 0
        self.closed = False
        self.distance = 0       # seconds before each reply
        self.server = socket.create_server(('127.0.0.1', 0))
        self.url = f'net://127.0.0.1:{self.server.getsockname()[1]}'
        cleanups.extend([self.server.close, lambda: self.server.shutdown(socket.SHUT_RDWR)])
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                peer = self.server.accept()[0]
                peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self._serve, args=(peer,), daemon=True).start()

    def _serve(self, peer):
        with contextlib.suppress(OSError), peer, peer.makefile('rb') as requests:
            while len(header := requests.read(16)) == 16:
                size, command = struct.unpack_from('>QI', header)
                reply = self._answer(command, requests.read(size))
                if command == GET_PACKET and self.cuts and self.served >= self.cuts[0][0]:
                    _, share, overtaken = self.cuts.pop(0)
                    for stream in self.streams if overtaken else []:
                        stream.oldest = min(stream.position + overtaken, len(stream.packets) - 1)
                    peer.sendall(reply[:int(share * len(reply))])
                    return
                time.sleep(self.distance)
                peer.sendall(reply)

    def _attach(self):
        self.metadata_sent = 0
        for stream in self.streams:
            stream.position, stream.hung_up = stream.oldest, False
        names = {METADATA_ID: 'metadata'} | dict(enumerate(stream.name for stream in self.streams))
        return struct.pack('>II', OK, len(names)) + b''.join(
            struct.pack('>QQI4096s255s', number, 1, number == METADATA_ID, b'', name.encode())
            for number, name in names.items())

    def _answer(self, command, body):
        number = int.from_bytes(body[:8], 'big')
        if command == CONNECT:
            return struct.pack('>QIII', 1, 2, 4, 1)
        if command == CREATE:
            return struct.pack('>I', OK)
        if command == LIST:
            entry = struct.pack('>QIII64s255s', 1, TIMER_US, 0, len(self.streams), b'hv1', b'test')
            return struct.pack('>I', not self.closed) + entry * (not self.closed)
        if command == ATTACH:
            return self._attach()
        if command == NEW_STREAMS:
            self.closed = all(stream.was_read for stream in self.streams)
            return struct.pack('>II', STREAMS_HANG_UP if self.closed else OK, 0)
        if command == GET_METADATA:
            rest, self.metadata_sent = self.metadata[self.metadata_sent:], len(self.metadata)
            return struct.pack('>QI', len(rest), OK if rest else NOTHING_NEW) + rest
        if command == NEXT_INDEX:
            return self.streams[number].next_index()
        offset, length = struct.unpack_from('>QI', body, 8)
        self.served += 1
        data = self.streams[number].data[offset:offset + length]
        if len(data) < length:
            return struct.pack('>III', PACKET_ERROR, 0, 0)
        return struct.pack('>III', OK, length, 0) + data

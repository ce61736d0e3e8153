"""A relay that is more than a live timer away. tests/unit/live/test_preview.c has the lags."""
import collections
import contextlib
import queue
import socket
import struct
import threading
import time

import pytest

from alerts import fired, summary_of
from faulty_relay import GET_PACKET, FaultyRelay
from harness import analyze, cleanups, recording, watch
from made_up import MS, PACKET, S, taking_turns


class Distance:
    """A way to a relay's live port that takes `round_trip` seconds, and counts the `commands`."""

    def __init__(self, relay, round_trip):
        self.port, self.delay = relay.live_port, round_trip / 2
        self.commands = collections.Counter()
        self.server = socket.create_server(('127.0.0.1', 0))
        self.url = f'net://127.0.0.1:{self.server.getsockname()[1]}'
        cleanups.extend([self.server.close, lambda: self.server.shutdown(socket.SHUT_RDWR)])
        self._start(self._accept)

    @staticmethod
    def _start(work, *arguments):
        def run():
            with contextlib.suppress(OSError):
                work(*arguments)
        threading.Thread(target=run, daemon=True).start()

    def _accept(self):
        while True:
            near, far = self.server.accept()[0], socket.create_connection(('127.0.0.1', self.port))
            cleanups.extend([near.close, far.close])
            for pieces, target in (self._requests(near), far), (self._replies(far), near):
                target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                under_way = queue.Queue()
                self._start(self._take, pieces, under_way)
                self._start(self._give, under_way, target)

    def _requests(self, peer):
        with peer.makefile('rb') as requests:
            while len(header := requests.read(16)) == 16:
                size, command = struct.unpack_from('>QI', header)
                self.commands[command] += 1
                yield header + requests.read(size)

    @staticmethod
    def _replies(peer):
        while piece := peer.recv(1 << 18):
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
            yield piece

    def _take(self, pieces, under_way):
        try:
            for piece in pieces:
                under_way.put((time.monotonic() + self.delay, piece))
        finally:
            under_way.put(None)

    @staticmethod
    def _give(under_way, target):
        for due, piece in iter(under_way.get, None):
            if (early := due - time.monotonic()) > 0:
                time.sleep(early)
            target.sendall(piece)
        target.shutdown(socket.SHUT_WR)


def findings(records):
    return [(alert['rule'], alert['time'], alert['culprits']) for alert in fired(records)
            if alert['rule'] != 'source_lagging']


@pytest.mark.parametrize('cpus, round_trip, ring', [
    (4, 0.15, ['--tracefile-size=100000', '--tracefile-count=10']), (64, 0.3, [])])
def test_a_round_trip_brings_many_packets_and_loses_none(relay, cpus, round_trip, ring):
    """The session is destroyed with most of it unread, so the relay hangs up right after the last."""
    trace = taking_turns(cpus, 2 * cpus, 10 * MS, length := 40 * S)
    feeder = relay.feed(trace, '--hold=inf', *ring, wait_viewer=False)
    feeder.wait_for_line('^sent')
    distance = Distance(relay, round_trip)
    watcher = watch(distance.url, '--from-start', '--until-end', '--summary')
    watcher.wait_for_log('watching ')
    feeder.stop()
    records, whole = watcher.finish().records, analyze(trace, '--summary')
    assert summary_of(records)['events'] == summary_of(whole)['events']
    assert findings(records) == findings(whole)
    # A stream has a read in each round trip, and the tracer makes up to three packets in one.
    assert distance.commands[GET_PACKET] < cpus * (length // PACKET) / 3


def assert_blames_the_distance(watcher):
    summary = watcher.wait_for(rule='source_lagging')['summary']
    assert 'run the watcher beside it' in summary and 'more CPU' not in summary


def test_lag_behind_a_narrow_link_has_its_own_remedy():
    relay = FaultyRelay(recording('tour') / 'trace' / 'kernel')
    relay.distance = 0.05
    assert_blames_the_distance(watch(relay.url, '--set=source_lagging.above=1s'))


def test_so_has_the_babeltrace_reader_far_nearer_than_a_timer(relay):
    relay.replay(taking_turns(8, 16, 10 * MS, 40 * S), '--hold=inf', speed=1)
    assert_blames_the_distance(watch(Distance(relay, 0.02).url, '--reader=babeltrace',
                                     '--set=source_lagging.above=1s'))

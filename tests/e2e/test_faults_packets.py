"""Packets that are cut, delayed, repeated or dropped on their way to the viewer.

A failure names its seed. FAULT_SEEDS=500 tries more than the usual few.
"""
import concurrent.futures
import os
import random
import shutil

import pytest

from alerts import assert_paired, fired, summary_of
from faulty_relay import FaultyRelay, Stream
from harness import INDEX_HEADER, analyze, recording, watch

SEEDS = range(int(os.environ.get('FAULT_SEEDS', 24)))
HONEST = {'trace_loss', 'source_down', 'source_lagging'}


def read(relay):
    watcher = watch(relay.url, '--reader=native', '--until-end', '--summary')
    records = watcher.finish(timeout=25).records
    assert_paired(records)
    return records


def cut(dice, relay, overtaken=0):
    total = sum(len(stream.packets) for stream in relay.streams)
    relay.cuts = sorted([*relay.cuts, (dice.randrange(20, total), dice.random(), overtaken)])


def delay(dice, relay, seconds=0.2):
    stream = dice.choice(relay.streams)
    stream.delays[dice.randrange(len(stream.packets))] = seconds


def overtake(dice, relay):
    cut(dice, relay, dice.choice([1, 5, 150]))


def stall(dice, relay):
    delay(dice, relay, 3.5)


def repeat(dice, relay):
    packets = dice.choice(relay.streams).packets
    at = dice.randrange(len(packets))
    packets.insert(min(at + dice.choice([1, 1, 2, 30]), len(packets)), packets[at])


def drop(dice, relay):
    """Never a stream's first packet: the viewer has joined after that one, and no more."""
    where, count = dice.random(), dice.choice([1, 3, 20, 150])
    for stream in dice.sample(relay.streams, dice.choice([1, len(relay.streams)])):
        at = 1 + int(where * (len(stream.packets) - 1))
        stream.withholds |= at + count >= len(stream.packets)
        del stream.packets[at:at + count]


def run_seed(name, seed):
    """Every third seed has only the faults that must cost nothing."""
    dice, relay = random.Random(f'{name} {seed}'), FaultyRelay(recording(name) / 'trace/kernel')
    faults = [cut, delay] + [overtake, stall, repeat, drop, drop] * (seed % 3 > 0)
    for fault in dice.choices(faults, k=3):
        fault(dice, relay)
    return read(relay)


@pytest.mark.parametrize('name', ['quiet', 'steady-chatter'])
def test_no_fault_raises_a_false_alert_or_goes_unsaid(name):
    whole = summary_of(analyze(recording(name) / 'trace', '--summary'))
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        runs = list(pool.map(lambda seed: run_seed(name, seed), SEEDS))
    for seed, records in zip(SEEDS, runs):
        rules, summary = {alert['rule'] for alert in fired(records)}, summary_of(records)
        assert rules <= HONEST, f'seed {seed}'
        assert summary['events'] <= whole['events'], f'seed {seed}'
        assert summary['events'] == whole['events'] or 'trace_loss' in rules, f'seed {seed}'
        if seed % 3 == 0:
            assert 'trace_loss' not in rules, f'seed {seed}'
            assert summary['vcpus'] == whole['vcpus'], f'seed {seed}'


def remove_packets(path, since, until):
    """Those of a stream that end within that range of cycles."""
    stream, index_path = Stream(path), path.parent / 'index' / f'{path.name}.idx'
    entries, data = index_path.read_bytes(), b''
    index, step = entries[:INDEX_HEADER], (len(entries) - INDEX_HEADER) // len(stream.packets)
    for at, packet in zip(range(INDEX_HEADER, len(entries), step), stream.packets):
        if not since < packet.end < until:
            index += len(data).to_bytes(8, 'big') + entries[at + 8:at + step]
            data += stream.data[packet.offset:packet.offset + packet.size // 8]
    path.write_bytes(data)
    index_path.write_bytes(index)


@pytest.mark.parametrize('reader', ['native', 'babeltrace'])
@pytest.mark.parametrize('live', [False, True])
def test_no_wait_or_baseline_runs_through_a_long_gap(relay, tmp_path, reader, live):
    """The guests of this recording take turns, so one of them is waiting when the gap begins."""
    trace = shutil.copytree(recording('overcommit') / 'trace', tmp_path / 'trace')
    since = Stream(trace / 'kernel/ch_0').packets[-1].end - 12 * 10**9
    for path in trace.glob('kernel/ch_*'):
        remove_packets(path, since, since + 11 * 10**9)
    if live:
        records = watch(relay.feed(trace).url, '--reader', reader, '--until-end').finish().records
    else:
        records = analyze(trace, '--reader', reader)
    loss, = fired(records, rule='trace_loss')
    assert 'overwritten' in loss['summary']
    assert {(alert['rule'], alert['cause']) for alert in fired(records)} == {
        ('trace_loss', None), ('vcpu_preemption', 'other_vm')}


def test_cuts_in_a_stall_change_no_alert():
    trace = recording('starved') / 'trace'
    relay = FaultyRelay(trace / 'kernel')
    total = sum(len(stream.packets) for stream in relay.streams)
    relay.cuts = [(total * share, 0.5, 0) for share in (0.4, 0.55, 0.7)]
    live = [record for record in read(relay) if record.get('rule', '').startswith('vcpu')]
    assert not relay.cuts
    assert [(each['rule'], each['time'], each['culprits']) for each in live] == [
        (each['rule'], each['time'], each['culprits']) for each in analyze(trace)]
    assert fired(live, rule='vcpu_stall')[0]['culprits'][0]['comm'] == 'rt-hog'

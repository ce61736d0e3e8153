"""A traced host that freezes or reboots, sessions that are replaced, and readers that die."""
import os
import signal

import pytest

from alerts import assert_paired, fired, seconds
from harness import ask, expected, recording, wait_until, watch
from processes import children

both_readers = pytest.mark.parametrize('reader', ['native', 'babeltrace'])
QUICK = ['--set', 'source_down.above=3s']


def newest(watcher):
    answer = ask(watcher, 'switches')
    return seconds(answer['to']) if answer else 0


@both_readers
def test_host_freezes(relay, reader):
    feeder = relay.replay(recording('starved') / 'trace', speed=6)
    watcher = watch(relay.url, '--reader', reader, '--until-end', *QUICK,
                    '--set', 'source_lagging.above=2.5s')
    watcher.wait_for(rule='vcpu_stall')
    feeder.send_signal(signal.SIGSTOP)
    assert 'sent nothing' in watcher.wait_for(rule='source_down', host='hv1')['summary']
    assert not watcher.find(state='resolved')
    feeder.send_signal(signal.SIGCONT)
    watcher.finish()
    assert len(fired(watcher.records)) == len(watcher.find(reason='recovered')) == 3


@both_readers
@pytest.mark.parametrize('connection', ['closed', 'left open'])
def test_host_reboots(relay, reader, connection):
    feeder = relay.replay(recording('throttled') / 'trace', speed=8)
    watcher = watch(feeder.url, '--reader', reader, *QUICK)
    watcher.wait_for(rule='vcpu_preemption')
    feeder.send_signal(signal.SIGKILL if connection == 'closed' else signal.SIGSTOP)
    relay.replay(recording('starved') / 'trace', '--hold=inf', speed=3)
    if (reader, connection) == ('babeltrace', 'left open'):
        # Babeltrace waits for the dead session of that name until the relay lets go of it.
        watcher.wait_for(rule='source_down')
        feeder.send_signal(signal.SIGKILL)
    assert watcher.wait_for(cause='idle_cpu', state='resolved')['reason'] == 'source_ended'
    wait_until(lambda: newest(watcher) > expected('starved')['marks']['rt-start'] + 1)
    assert len(fired(watcher.records, cause='idle_cpu')) == 1
    if reader == 'native' or connection == 'closed':
        assert watcher.wait_for(rule='vcpu_stall')['culprits'][0]['comm'] == 'rt-hog'


@both_readers
def test_session_is_recreated_with_an_earlier_time(relay, reader):
    watcher = watch(relay.session_url('hv1', 'test'), '--reader', reader, '--summary')
    for name, events in ('starved', 15211), ('throttled', 15960):
        relay.replay(recording(name) / 'trace').finish()
        watcher.wait_for(type='summary', events=events)
    assert_paired(watcher.records)
    assert len(fired(watcher.records)) == 3


def test_a_named_session_that_stays_away_is_missed(relay):
    named = watch(relay.session_url('hv1', 'a'))
    globbed = watch(relay.session_url('hv1', 'b*'))
    for session in 'a', 'b':
        relay.replay(recording('starved') / 'trace', session=session)
    assert 'no longer on the relay' in named.wait_for(rule='source_down')['summary']
    globbed.wait_for_log('has ended')
    assert not globbed.find(rule='source_down')


def test_reader_aborts(relay):
    feeder = relay.replay(recording('noisy-neighbour') / 'trace', speed=4)
    watcher = watch(feeder.url, '--reader=babeltrace', '--until-end')
    watcher.wait_for(rule='vcpu_preemption')
    child, = children(watcher.pid)
    os.kill(child, signal.SIGKILL)
    watcher.finish()
    assert [alert['rule'] for alert in fired(watcher.records)] == ['vcpu_preemption', 'source_down']
    assert len(watcher.find(reason='recovered')) == 2
    assert watcher.find(rule='vcpu_preemption', state='resolved')[0]['vm_pid'] == 152


@both_readers
def test_a_watcher_that_falls_behind_says_so(relay, reader):
    clock = watch(relay.feed(recording('quiet') / 'trace', '--pace=real', host='clock').url)
    watcher = watch(relay.feed(recording('quiet') / 'trace', '--pace=real').url, '--reader', reader,
                    '--set', 'source_lagging.above=4s')
    wait_until(lambda: newest(watcher) and newest(clock))
    watcher.send_signal(signal.SIGSTOP)
    stopped_at = newest(clock)
    wait_until(lambda: newest(clock) > stopped_at + 5.5)
    watcher.send_signal(signal.SIGCONT)
    watcher.wait_for(rule='source_lagging', reason='recovered')
    assert len(fired(watcher.records)) == 1, 'its own pause is not the silence of a source'

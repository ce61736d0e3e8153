"""A traced host that freezes or reboots, sessions that are replaced, and readers that die."""
import os
import re
import signal

import pytest

from alerts import assert_paired, fired, seconds, summary_of
from harness import Process, Relay, analyze, ask, expected, free_port, recording, wait_until, watch
from processes import children
from web import fetch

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
    assert not any('boot' in record for record in watcher.records)
    if reader == 'native' or connection == 'closed':
        assert watcher.wait_for(rule='vcpu_stall')['culprits'][0]['comm'] == 'rt-hog'


@pytest.mark.parametrize('reader, relays', [('native', 1), ('native', 2), ('babeltrace', 2)])
def test_two_machines_with_one_name(relay, reader, relays):
    other, port = Relay() if relays == 2 else relay, free_port()
    first = relay.replay(recording('noisy-neighbour') / 'trace', '--hold=inf', speed=2)
    watcher = watch(*{relay.url, other.url}, '--reader', reader, '--listen', f'127.0.0.1:{port}',
                    '--set', 'vcpu_stall.host=hv1')
    wait_until(lambda: newest(watcher))
    other.replay(recording('starved') / 'trace', '--hold=inf', speed=3)
    stall = watcher.wait_for(rule='vcpu_stall')
    assert (stall['host'], stall['culprits'][0]['comm']) == ('hv1', 'rt-hog')
    neighbour = watcher.wait_for(lambda record: 'boot' not in record, rule='vcpu_preemption')
    alone = analyze(recording('noisy-neighbour') / 'trace')[0]
    assert (neighbour['time'], neighbour['culprits']) == (alone['time'], alone['culprits'])

    boot = stall['boot']
    assert [each.get('boot') for each in ask(watcher, 'status')['sessions']] == [None, boot]
    assert ask(watcher, 'switches', '--host', f'hv1@{boot}')['boot'] == boot
    assert 'boot' not in ask(watcher, 'switches', '--host', 'hv1')
    places = set(re.findall(r'schedwatch_session_events_total{(.*)}', fetch(port, '/metrics')[1]))
    assert places == {'host="hv1",session="test"', f'host="hv1",session="test",boot="{boot}"'}
    first.send_signal(signal.SIGSTOP)
    assert 'boot' not in watcher.wait_for(rule='source_down')


PROGRAM = """#include <unistd.h>
void job(void) { usleep(300000); }
int main(void) { job(); }
"""


@both_readers
def test_a_program_with_its_own_buffers_is_read_whole_or_missed(relay, sessiond, reader):
    (source := sessiond.home / 'job.c').write_text(PROGRAM)
    Process('cc', '-finstrument-functions', source, '-o', sessiond.home / 'job').finish()
    for line in (f'create s --live=100000 --set-url={relay.feed_url}',
                 'enable-channel -u ch --buffers-pid', 'add-context -u -t vpid -t vtid',
                 'enable-event -u -c ch lttng_ust_cyg_profile:*,lttng_ust_statedump:*', 'start'):
        sessiond.lttng(*line.split())
    watcher = watch(relay.session_url('*', 's'), '--reader', reader, '--summary',
                    '--set', 'source_down.above=2s',
                    '--set', 'slow_function.function=job', '--set', 'slow_function.above=2s')
    watcher.wait_for_log('watching')
    clock = watch(relay.feed(recording('quiet') / 'trace', '--pace=real', host='clock').url)
    for _ in range(2):
        sessiond.run(sessiond.home / 'job', env={'LD_PRELOAD': 'liblttng-ust-cyg-profile.so.1'})
        ended_at = wait_until(lambda: newest(clock))
        wait_until(lambda: newest(clock) > ended_at + 3)
    sessiond.lttng('destroy')
    events = watcher.wait_for(type='summary', session='s')['events']
    alerts = fired(watcher.records)
    assert {alert['rule'] for alert in alerts} <= {'trace_loss'}
    recorded = analyze(*relay.output.glob('*/s-*'), '--summary')
    assert events == summary_of(recorded)['events'] or '--buffers-uid' in alerts[0]['summary']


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
    assert [alert['rule'] for alert in fired(watcher.records)] == [
        'vcpu_preemption', 'source_down', 'trace_loss']
    assert 'broke off' in fired(watcher.records, rule='trace_loss')[0]['summary']
    assert watcher.find(rule='source_down', reason='recovered')
    assert watcher.find(rule='vcpu_preemption', reason='recovered')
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

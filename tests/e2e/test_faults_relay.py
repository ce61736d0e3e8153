"""A relay that is absent, killed, restarted or frozen, and a watcher that is stopped."""
import signal

import pytest

from alerts import assert_paired, fired
from harness import Relay, ask, recording, wait_until, watch
from processes import descendants, is_running

pytestmark = pytest.mark.parametrize('reader', ['native', 'babeltrace'])


def start_stall(relay, reader, *arguments):
    """A watcher, and a feeder that is in the middle of a stall."""
    feeder = relay.replay(recording('starved') / 'trace', speed=6)
    watcher = watch(feeder.url, '--reader', reader, *arguments)
    watcher.wait_for(rule='vcpu_stall', state='firing')
    return watcher, feeder


def test_absent_at_start(reader):
    relay = Relay(start=False)
    watcher = watch(relay.url, '--reader', reader, '--until-end', '--set', 'source_down.host=hv*')
    assert 'lttng-relayd' in watcher.wait_for(rule='source_down', state='firing')['summary']
    relay.start()
    relay.replay(recording('throttled') / 'trace')
    watcher.finish()
    assert [alert['rule'] for alert in fired(watcher.records)] == ['source_down', 'vcpu_preemption']
    assert watcher.find(rule='source_down', reason='recovered')
    assert len([line for line in watcher.log if 'warning' in line]) == 1


def test_killed_and_restarted(relay, reader):
    watcher, feeder = start_stall(relay, reader)
    relay.kill()
    watcher.wait_for(rule='source_down', state='firing')
    assert 'vcpu_stall' in [alert['rule'] for alert in ask(watcher, 'alerts')['alerts']]
    relay.start()
    assert watcher.wait_for(rule='vcpu_stall', state='resolved')['reason'] == 'source_ended'
    assert not watcher.find(rule='source_down', state='resolved')
    relay.replay(recording('throttled') / 'trace')
    watcher.wait_for(rule='source_down', reason='recovered')
    watcher.wait_for(rule='vcpu_preemption', cause='idle_cpu', state='resolved')
    assert len(fired(watcher.records, rule='source_down')) == 1
    assert_paired(watcher.records)


def test_a_session_that_came_during_an_outage_is_read_from_its_start(relay, reader):
    if reader == 'babeltrace':
        pytest.skip('it can only join a session at its newest data')
    watcher = watch(relay.url, '--reader', reader)
    relay.kill()
    watcher.wait_for(rule='source_down')
    watcher.send_signal(signal.SIGSTOP)
    relay.start()
    relay.feed(recording('starved') / 'trace', '--hold=inf', wait_viewer=False).wait_for_line('^sent')
    watcher.send_signal(signal.SIGCONT)
    stall = watcher.wait_for(rule='vcpu_stall')
    assert (stall['vm_pid'], stall['culprits'][0]['comm']) == (152, 'rt-hog')


def test_frozen_and_thawed(relay, reader):
    watcher, feeder = start_stall(relay, reader, '--until-end', '--summary',
                                  '--set', 'source_lagging.above=3s')
    relay.freeze()
    watcher.wait_for(rule='source_down', state='firing')
    assert not watcher.find(state='resolved')
    relay.thaw()
    watcher.finish()
    assert sorted(alert['rule'] for alert in fired(watcher.records)) == [
        'source_down', 'vcpu_preemption', 'vcpu_stall']
    assert len(watcher.find(reason='recovered')) == 3
    assert watcher.find(type='summary', events=15211)


@pytest.mark.parametrize('number', [signal.SIGTERM, signal.SIGKILL])
def test_no_child_outlives_the_watcher(relay, reader, number):
    watcher, feeder = start_stall(relay, reader, '--exec', 'sleep 600 | sleep 600')
    wait_until(lambda: len(descendants(watcher.pid)) >= 4)
    relay.freeze()
    started = descendants(watcher.pid)
    watcher.send_signal(number)
    # The promise is one second; a loaded machine gets more, but less than any time limit inside.
    assert watcher.popen.wait(4) == (0 if number == signal.SIGTERM else -number)
    wait_until(lambda: not any(map(is_running, started)))
    relay.thaw()

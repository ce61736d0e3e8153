"""The inventory as a session of its own beside LTTng's, on a real relay and in its files."""
import re
import shutil
import signal

import pytest

from alerts import fired, summary_of, vm_names
from harness import Process, analyze, ask, expected, run, wait_until, watch
from publishing import alerts, guests, play, publish, trace

both_readers = pytest.mark.parametrize('reader', ['native', 'babeltrace'])
QUICK = ['--set', 'source_down.above=5s']


def companion(relay, name, speed=20):
    publisher = publish(relay, name, '--inventory', 1, *guests(name), speed=speed)
    publisher.wait_for_line('^ready')
    return publisher


def named_by_hand(name):
    wanted = alerts(analyze(trace(name), *vm_names(expected(name))))
    assert any(alert.get('vm') == 'web' for alert in wanted)
    return wanted


def files_with_inventory(relay, folder, name):
    """A session's folder, as a relay leaves it."""
    publisher = companion(relay, name)
    play(publisher)
    publisher.stop()
    shutil.copytree(trace(name), folder, dirs_exist_ok=True)
    shutil.copytree(next(relay.output.glob('hv1/test-*/inventory')), folder / 'inventory')
    return folder


def test_a_watcher_names_guests_and_sees_one_session(relay):
    publisher = companion(relay, 'overcommit')
    play(publisher)
    relay.replay(trace('overcommit'), '--hold=inf')
    assert len(run('sessions', relay.url).records) == 1
    watcher = watch(relay.url, '--from-start', '--summary')
    wait_until(lambda: alerts(watcher.records) == named_by_hand('overcommit'))
    assert len(ask(watcher, 'status')['sessions']) == 1
    watcher.stop()
    assert summary_of(watcher.records)['lost_events'] == 0
    assert 'warning' not in watcher.stderr


@both_readers
def test_a_late_watcher_and_a_restarted_one_name_guests(relay, reader):
    relay.feed(trace('overcommit'), '--pace=x0.4', '--hold=inf', wait_viewer=False)
    companion(relay, 'overcommit', speed=0.4).send_signal(signal.SIGUSR1)
    for _ in 'late', 'restarted':
        watcher = watch(relay.url, '--reader', reader)
        wait_until(lambda: {vcpu['vm'] for vcpu in (ask(watcher, 'vcpus') or {}).get('vcpus', [])}
                   == {'web', 'batch'})
        watcher.stop()
        assert not fired(watcher.records, rule='trace_loss')


@pytest.mark.parametrize('fault', ['mute', 'frozen', 'killed', 'slow'])
def test_the_kernels_events_go_on_without_it(relay, fault):
    publisher = companion(relay, 'starved', speed=0.3 if fault == 'slow' else 3)
    relay.replay(trace('starved'), speed=3)
    watcher = watch(relay.url, '--until-end', '--summary', *QUICK)
    watcher.wait_for_log('watching ')
    if fault != 'mute':
        publisher.send_signal(signal.SIGUSR1)
    if fault in ('frozen', 'killed'):
        wait_until(lambda: ask(watcher, 'status')['sessions'][0]['events'])
        publisher.send_signal(signal.SIGSTOP if fault == 'frozen' else signal.SIGKILL)
    watcher.finish()    # and so an inventory does not keep a session going

    def outline(records):
        return [(alert['rule'], alert['time']) for alert in fired(records)]
    assert outline(watcher.records) == outline(analyze(trace('starved')))
    assert summary_of(watcher.records)['lost_events'] == 0
    assert 'warning' not in watcher.stderr


def test_it_does_not_hide_a_frozen_tracer(relay):
    companion(relay, 'starved', speed=0.1).send_signal(signal.SIGUSR1)
    feeder = relay.replay(trace('starved'), speed=1)
    watcher = watch(relay.url, *QUICK)
    watcher.wait_for_log('watching ')
    wait_until(lambda: ask(watcher, 'status')['sessions'][0]['events'])
    feeder.send_signal(signal.SIGSTOP)
    assert 'sent nothing' in watcher.wait_for(rule='source_down')['summary']
    assert not fired(watcher.records, rule='trace_loss')


def test_one_that_comes_late_or_comes_back_is_taken_in(relay):
    relay.replay(trace('overcommit'), '--hold=inf', speed=0.3)
    watcher = watch(relay.url, '--set=source_down.above=30s')
    pid = next(vcpu['vm_pid'] for vcpu in expected('overcommit')['kernel_accounting'])
    watcher.wait_for_log('watching ')
    for name in 'first', 'second':
        publisher = publish(relay, 'overcommit', '--inventory', 1, f'--guest={pid}={name}', speed=0.3)
        publisher.wait_for_line('^ready')
        publisher.send_signal(signal.SIGUSR1)
        wait_until(lambda: name in str(ask(watcher, 'vcpus')))
        publisher.stop(signal.SIGKILL)
    assert len(ask(watcher, 'status')['sessions']) == 1
    assert {alert['rule'] for alert in fired(watcher.records)} <= {'vcpu_preemption'}
    assert 'warning' not in watcher.stderr


def test_it_comes_back_to_a_restarted_relay_before_the_tracer_does(relay):
    publisher = companion(relay, 'overcommit')
    watcher = watch(relay.url)
    watcher.wait_for_log('watching ')
    relay.restart()
    publisher.stop(signal.SIGKILL)
    publisher = companion(relay, 'overcommit')
    wait_until(lambda: any(session['viewers'] for session in run('sessions', relay.url).records))
    play(publisher)
    relay.replay(trace('overcommit'), '--hold=inf')
    wanted = named_by_hand('overcommit')
    wait_until(lambda: len(fired(watcher.records, rule='vcpu_preemption')) >= len(wanted), what=watcher)
    assert alerts(fired(watcher.records, rule='vcpu_preemption')) == wanted, str(watcher)
    assert len(ask(watcher, 'status')['sessions']) == 1


def test_streams_that_come_after_it_was_attached_are_read(relay):
    """The relay looks for them in the inventory's folder, which is another since it is younger."""
    feeder = relay.feed(trace('starved'), '--late-streams', '--hold=inf')
    watcher = watch(relay.url)
    feeder.wait_for_line('^viewer')
    companion(relay, 'starved')
    wanted, = fired(analyze(trace('starved')), rule='vcpu_stall')
    alert = watcher.wait_for(rule='vcpu_stall', state='firing')
    assert (alert['time'], alert['tid']) == (wanted['time'], wanted['tid'])
    assert alert['culprits'][0]['comm'] == wanted['culprits'][0]['comm']
    assert not fired(watcher.records, rule='trace_loss')


def test_so_are_those_of_a_domain_that_has_some_already(relay):
    flags = ['--set', 'slow_function.function=0x*', '--set', 'slow_function.above=1.4s']
    feeder = relay.feed(trace('callstack'), '--late-streams', '--pace=4', '--hold=inf')
    watcher = watch(relay.url, *flags)
    feeder.wait_for_line('^viewer')
    companion(relay, 'callstack')
    wanted = fired(analyze(trace('callstack'), *flags), rule='slow_function')[0]
    alert = watcher.wait_for(rule='slow_function', state='firing', function=wanted['function'])
    assert (alert['time'], alert['tid']) == (wanted['time'], wanted['tid'])
    assert not fired(watcher.records, rule='trace_loss')


@both_readers
def test_the_relays_files_name_guests(relay, tmp_path, reader):
    folder = files_with_inventory(relay, tmp_path, 'overcommit')
    records = analyze(folder, '--reader', reader, '--summary')
    assert alerts(records) == named_by_hand('overcommit')
    assert summary_of(records)['lost_events'] == 0
    answer, = run('query', 'vcpus', '--trace', folder, '--reader', reader).records
    assert {vcpu['vm'] for vcpu in answer['vcpus']} == {'web', 'batch'}


def test_a_replay_of_them_does_too(relay, tmp_path):
    folder = files_with_inventory(relay, tmp_path, 'overcommit')
    feeder = relay.replay(folder, session='again', speed=4)
    watcher = watch(feeder.url, '--until-end').finish()
    assert {alert['vm'] for alert in fired(watcher.records)} == {'web', 'batch'}


def test_babeltrace_reads_them(relay, tmp_path):
    text = Process('babeltrace2', files_with_inventory(relay, tmp_path, 'overcommit')).finish().stdout
    assert ' sched_switch: ' in text
    assert re.search(r'guest: .*name = "web"', text)


def test_an_inventory_alone_is_no_recording(relay, tmp_path):
    folder = files_with_inventory(relay, tmp_path, 'overcommit')
    assert "only a host's inventory" in run('analyze', folder / 'inventory', status=1).stderr

"""A restart changes nothing, and whoever heard an alert fire hears it resolve."""
import json
import signal

import pytest

from alertmanager import Alertmanager
from alerts import assert_paired, fired, seconds
from harness import SANITIZED, ask, free_port, recording, run, scratch_directory, wait_until, watch
from made_up import MS, S, stalls

STALLS_ONLY = ['--set=vcpu_preemption.enabled=no', '--set=context_switch_spike.enabled=no',
               '--set=source_down.enabled=no', '--set=source_lagging.enabled=no']


def heard(path):
    """What a hook has appended, as {id: [state, ...]}."""
    states = {}
    for line in path.read_text().splitlines() if path.exists() else []:
        id, state = line.split()
        states.setdefault(id, []).append(state)
    return states


def hook(path):
    return '--exec', f'echo $SCHEDWATCH_ID $SCHEDWATCH_STATE >>{path}'


def test_what_is_still_wrong_fires_with_the_same_id_and_what_is_over_does_not(relay):
    first = watch(relay.url, *STALLS_ONLY)
    relay.feed(stalls([(S, 2 * S), (3 * S, None)], 8 * S), '--hold=inf')
    first.wait_for(vm_pid=1000, state='resolved')
    before = first.wait_for(vm_pid=1002, state='firing')
    first.stop(signal.SIGKILL)

    second = watch(relay.url, *STALLS_ONLY)
    after = second.wait_for(vm_pid=1002, state='firing')
    assert all(after[key] == before[key] for key in ('id', 'since', 'vm', 'vcpu', 'cause'))
    assert after['culprits'][0]['comm'] == 'backup'
    assert second.stop() == 0 and not second.find(vm_pid=1000)


def test_from_start_marks_old_alerts_as_late(relay):
    relay.feed(stalls([(S, 2 * S)], 8 * S), '--hold=inf', wait_viewer=False).wait_for_line('^sent')
    watcher = watch(relay.url, *STALLS_ONLY, '--from-start')
    resolved = watcher.wait_for(state='resolved')
    assert watcher.records[0]['late'] and resolved['lasted_ns'] == S
    assert seconds(resolved['ended']) - seconds(resolved['since']) == pytest.approx(1)


@pytest.mark.parametrize('stop', [signal.SIGTERM, signal.SIGKILL])
def test_a_journal_carries_one_alert_on_and_resolves_one_that_ended_meanwhile(relay, stop):
    home = scratch_directory()
    arguments = (relay.url, *STALLS_ONLY, '--state-dir', home, *hook(home / 'heard'))
    first = watch(*arguments)
    feeder = relay.feed(stalls([(S, 4 * S), (S, None)], 7 * S), '--hold=inf', '--pace=real')
    wait_until(lambda: len(heard(home / 'heard')) == 2)
    first.stop(stop)
    assert not first.find(state='resolved')

    feeder.wait_for_line('^sent')
    second = watch(*arguments)
    ended = second.wait_for(state='resolved')
    assert ended.has(vm_pid=1000, reason='recovered', lasted_ns=3 * S)
    assert [alert['id'] for alert in ask(second, 'alerts')['alerts']] == [first.find(vm_pid=1002)[0]['id']]
    feeder.stop()
    second.wait_for(state='resolved', vm_pid=1002)
    assert second.stop() == 0
    assert_paired(first.records + second.records)
    assert [states[-2:] for states in heard(home / 'heard').values()] == [['firing', 'resolved']] * 2
    assert_paired(run('log', '--state-dir', home).records)


def test_an_alert_of_a_session_that_is_gone_is_resolved(relay):
    home = scratch_directory()
    arguments = (relay.url, *STALLS_ONLY, '--state-dir', home)
    first = watch(*arguments)
    feeder = relay.feed(stalls([(S, None)], 3 * S), '--hold=inf')
    firing = first.wait_for(state='firing')
    first.stop()
    feeder.stop()
    assert watch(*arguments).wait_for(state='resolved').has(id=firing['id'], reason='source_ended')


def test_a_storm_of_alerts_outlasts_sigterm_and_sigkill(relay):
    # The sanitizers make each record about ten times as dear.
    count, home, alertmanager = 400 if SANITIZED else 4000, scratch_directory(), Alertmanager(mute=True).start()
    arguments = (relay.url, *STALLS_ONLY, '--state-dir', home, '--alertmanager', alertmanager.url,
                 *hook(home / 'heard'))

    def active():
        return sorted((alert['annotations']['id'], json.dumps(alert['labels'])) for alert in alertmanager.active())

    watcher = watch(*arguments)
    feeder = relay.feed(stalls([(10 * MS, None)] * count, 400 * MS, cpus=50), '--hold=inf', '--pace=x0.5')
    wait_until(lambda: len(watcher.records) == count and alertmanager.received('firing') >= count, period=0.5)
    before = active()
    assert [id for id, _ in before] == sorted(record['id'] for record in watcher.records)
    for stop in signal.SIGTERM, signal.SIGKILL:
        watcher.stop(stop)
        assert not watcher.find(state='resolved')
        sent = alertmanager.received('firing')
        watcher = watch(*arguments)
        watcher.wait_for_log(f'carrying on {count} alerts')
        wait_until(lambda: alertmanager.received('firing') >= sent + count, period=0.5)
        wait_until(lambda: [each['firing'] for each in ask(watcher, 'status')['sessions']] == [count])
        assert active() == before and not watcher.records and not alertmanager.received('resolved')

    feeder.stop()
    wait_until(lambda: len(watcher.records) == count and alertmanager.received('resolved') >= count, period=0.5)
    assert not alertmanager.active()
    wait_until(lambda: [states[-1] for states in heard(home / 'heard').values()] == ['resolved'] * count, 200, period=0.5)
    assert all(states[0] == 'firing' for states in heard(home / 'heard').values())


def test_without_a_journal_a_hook_hears_every_resolution_at_exit(relay):
    home = scratch_directory()
    watcher = watch(relay.url, *STALLS_ONLY, '--exec', f'sleep 0.05; {hook(home / "heard")[1]}')
    relay.feed(stalls([(S, None)] * 400, 3 * S, cpus=8), '--hold=inf')
    wait_until(lambda: len(heard(home / 'heard')) > 100)
    assert watcher.stop() == 0
    assert all(states == ['firing', 'resolved'] for states in heard(home / 'heard').values())


def test_a_storm_reads_as_a_few_lines_and_json_has_it_all():
    trace = stalls([(S, 2 * S)] * 600, 6 * S, cpus=8)
    assert len(fired(run('analyze', trace, *STALLS_ONLY).records)) == 600
    text = run('analyze', trace, *STALLS_ONLY, '--format=text')
    assert len(text.lines) < 40 and sum('592 more' in line for line in text.lines) == 2


@pytest.mark.parametrize('format', ['json', 'text'])
def test_a_sessions_summary_follows_the_storm_of_its_end(relay, format):
    count = 400 if SANITIZED else 2000
    watcher = watch(relay.url, *STALLS_ONLY, '--summary', '--until-end', '--format', format)
    relay.feed(stalls([(S, None)] * count, 2 * S, cpus=50))
    watcher.finish()
    if format == 'json':
        assert [record.get('state') for record in watcher.records] == (
            ['firing'] * count + ['resolved'] * count + [None])
    else:
        folded = [at for at, line in enumerate(watcher.lines) if f'{count - 8} more' in line]
        assert len(folded) == 2 and 'events' in watcher.lines[folded[1] + 1]


def test_a_dry_run_only_prints():
    home = scratch_directory()
    trace = stalls([(S, S + 604 * MS)], 5 * S)
    records = run('analyze', trace, *STALLS_ONLY, '--dry-run', *hook(home / 'heard'), '--state-dir', home / 'state',
                  '--incident-dir', home / 'incidents', '--alertmanager', f'http://127.0.0.1:{free_port()}').records
    assert '604 ms' in records[1]['summary'] and not records[0].get('incident')
    assert not list(home.iterdir())


def test_only_a_watcher_reads_the_watch_section(relay):
    home, trace = scratch_directory(), stalls([(S, 2 * S)], 5 * S)
    (home / 'conf').write_text(f'[watch]\nexec = {hook(home / "heard")[1]}\n')
    assert run('analyze', trace, '--config', home / 'conf').records and not heard(home / 'heard')
    watch(relay.url, '--config', home / 'conf')
    relay.feed(trace)
    wait_until(lambda: heard(home / 'heard'))


def test_catching_up_from_a_ring_that_has_wrapped_is_no_loss(relay):
    relay.feed(recording('tour') / 'trace', '--hold=inf', '--tracefile-size=65536', '--tracefile-count=3',
               wait_viewer=False).wait_for_line('^sent')
    watcher = watch(relay.url)
    watcher.wait_for_log('tracing was stopped')
    assert ask(watcher, 'status')['sessions'][0]['events'] > 1000
    assert not watcher.records and 'no event has come from' not in watcher.stderr


def test_selectors_and_overrides_choose_subjects_and_culprits():
    trace = stalls([(S, 2 * S), (S, 4 * S)], 8 * S)

    def victims(*keys):
        records = run('analyze', trace, *STALLS_ONLY, '--vm-name=1000=web', '--vm-name=1002=db1',
                      *(f'--set=vcpu_stall{key}' for key in keys)).records
        return sorted((alert['name'], alert['vm']) for alert in fired(records))

    both = [('vcpu_stall', 'db1'), ('vcpu_stall', 'web')]
    assert victims('.vm=db*, web') == victims('.vm=web', '.vm=db1') == victims('.culprit=!cron') == both
    assert victims('.vm=!db*') == victims('.vm=*, !db1') == both[1:]
    assert victims('.culprit=!backup') == victims('.cause=other_vm') == []
    assert victims(':slack.vm=web,db1', ':slack.above=2s', ':slack.overrides=yes') == [('vcpu_stall:slack', 'db1')]
    assert 'no glob' in run('analyze', trace, '--set=vcpu_stall.vm=^db[0-9]+$', status=2).stderr

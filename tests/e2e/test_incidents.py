"""--incident-dir: what the two files hold, and how the folder is kept."""
import json
import os
import resource
import shutil
import xml.etree.ElementTree as ElementTree
from datetime import datetime
from pathlib import Path

import pytest

from harness import analyze, recording, run, schedwatch, scratch_directory, wait_until

SVG = '{http://www.w3.org/2000/svg}'
EVERY_WAIT = ('--set', 'run_queue_latency.above=1ms', '--set', 'run_queue_latency.clear_after=0')


def microseconds(time):
    return int(datetime.fromisoformat(time[:19] + '+00:00').timestamp()) * 10**6 + int(time[20:26])


class Incident:
    def __init__(self, alert):
        self.alert, self.fired = alert, microseconds(alert['time'])
        self.svg = ElementTree.parse(alert['incident']['svg']).getroot()
        self.texts = [element.text for element in self.svg.iter(f'{SVG}text')]
        self.drawn = {element.get('class') for element in self.svg.findall(f'{SVG}path')}
        document = json.loads(Path(alert['incident']['trace']).read_text())
        self.events, self.facts = document['traceEvents'], document['otherData']

    def track(self, name, group=None):
        groups = {event['pid']: event['args']['name'] for event in self.events
                  if event['name'] == 'process_name'}
        (tid,) = [event['tid'] for event in self.events if event['name'] == 'thread_name'
                  and event['args']['name'] == name and group in (None, groups[event['pid']])]
        return [event for event in self.events if event['ph'] == 'X' and event['tid'] == tid]

    def check_nesting(self):
        """Viewers drop a slice that overlaps another of its track without lying inside it."""
        open_until = {}
        for event in sorted((event for event in self.events if event['ph'] == 'X'),
                            key=lambda event: (event['ts'], -event['dur'])):
            assert isinstance(event['ts'], int) and event['ts'] < 2**53 and event['dur'] > 0
            ends = open_until.setdefault(event['tid'], [])
            while ends and ends[-1] <= event['ts']:
                ends.pop()
            assert not ends or event['ts'] + event['dur'] <= ends[-1]
            ends.append(event['ts'] + event['dur'])


def firing(records):
    return [record for record in records if record.has(state='firing')]


def incidents(name, folder, *arguments):
    records = analyze(recording(name) / 'trace', '--incident-dir', folder, *arguments)
    return [Incident(alert) for alert in firing(records)]


def total(slices, prefix):
    return sum(event['dur'] for event in slices if event['name'].startswith(prefix))


def test_every_alert_carries_its_two_files(tmp_path):
    records = analyze(recording('tour') / 'trace', '--incident-dir', 'new/folder', cwd=tmp_path)
    paths = {record['id']: record['incident'] for record in firing(records)}
    assert len(paths) == 3 and all(record['incident'] == paths[record['id']] for record in records)
    assert {Path(path) for files in paths.values() for path in files.values()} == set(
        (tmp_path / 'new/folder').resolve().iterdir())
    for incident in map(Incident, firing(records)):
        incident.check_nesting()
        assert incident.svg.find(f'{SVG}title').text == incident.alert['summary']
        assert 'alert fired' in incident.texts
        assert [event['ts'] for event in incident.events if event['ph'] == 'i'] == [incident.fired]
        assert microseconds(incident.facts['from']) <= microseconds(incident.alert['since']) - 10**6
        assert microseconds(incident.facts['to']) == incident.fired + 2 * 10**6


def test_no_files_unless_asked():
    records = analyze(recording('starved') / 'trace')
    assert records and not any('incident' in record for record in records)


def test_the_victim_waits_while_the_culprit_runs(tmp_path):
    incident = incidents('tour', tmp_path, '--vm-name', '151=web')[0]
    (usage,) = run('query', 'usage', '--trace', recording('tour') / 'trace', '--tid', 154, '--from',
                   incident.facts['from'], '--to', incident.facts['to']).records[0]['threads']
    victim, culprit, cpu = map(incident.track, ('web vCPU 0', 'backup (208)', 'CPU 1'))
    assert total(victim, 'waiting') == pytest.approx(usage['wait_ns'] / 1000, abs=len(victim))
    assert total(cpu, 'web vCPU 0') == total(victim, 'running')
    assert total(cpu, 'backup') == pytest.approx(total(culprit, 'running'), rel=0.02)
    assert total(cpu, 'backup') == pytest.approx(total(victim, 'waiting'), rel=0.02)
    assert {'waiting', 'running', 'culprit'} <= incident.drawn
    assert {'web vCPU 0', 'backup (208)', 'CPU 1', '200 ms, enlarged'} <= set(incident.texts)


def test_a_spike_shows_the_rate(tmp_path):
    incident = incidents('tour', tmp_path)[2]
    rates = {event['ts']: event['args']['switches_per_second'] for event in incident.events
             if event['ph'] == 'C' and event['name'] == 'CPU 3'}
    last_second = [rates[incident.fired - tick * 100000] for tick in range(1, 11)]
    assert sum(last_second) / 10 == incident.alert['value'] and 'rate' in incident.drawn


def test_a_slow_function_shows_the_stack(tmp_path):
    incident = incidents('callstack', tmp_path, '--set', 'slow_function.function=run_query',
                         '--sysroot', recording('callstack') / 'sysroot')[0]
    calls = [event for event in incident.track('app (181)', 'Call stacks')
             if event['ts'] <= incident.fired < event['ts'] + event['dur']]
    assert [call['name'] for call in calls] == ['main', 'serve', 'handle_request', 'run_query']
    assert calls[-1]['ts'] == microseconds(incident.alert['since'])
    assert 'slow' in incident.drawn and 'run_query' in incident.texts
    incident.check_nesting()


def test_a_loss_shows_as_unknown(tmp_path):
    incident = incidents('lossy', tmp_path)[0]
    assert 'unknown' in incident.drawn
    assert total(incident.track('CPU 2'), 'unknown') and total(incident.track('kernel'), 'events')


def test_a_small_limit_keeps_the_shares(tmp_path):
    exact = incidents('tour', tmp_path / 'large')[2]
    merged = incidents('tour', tmp_path / 'small', '--incident-size', '64KiB')[2]
    assert all(path.stat().st_size <= 65536 for path in (tmp_path / 'small').iterdir())
    assert any(event.get('cat') == 'sampled' for event in merged.events)
    assert total(merged.track('CPU 3'), 'chatty') == pytest.approx(
        total(exact.track('CPU 3'), 'chatty'), rel=0.1)
    merged.check_nesting()


def test_merged_calls_still_nest(tmp_path):
    for incident in incidents('callstack', tmp_path, '--set', 'slow_function.function=*',
                              '--incident-size', '64KiB'):
        incident.check_nesting()
    assert 0 < max(path.stat().st_size for path in tmp_path.iterdir()) <= 65536


def test_a_short_window_still_shows_the_cause(tmp_path):
    incident = incidents('tour', tmp_path, '--history', '1s')[1]
    assert incident.alert['rule'] == 'vcpu_stall' and total(incident.track('CPU 1'), 'rt-hog') > 250000


def test_only_the_oldest_of_our_own_files_go(tmp_path):
    earlier = incidents('starved', tmp_path)
    name = Path(earlier[0].alert['incident']['svg']).name
    foreign = [tmp_path / other for other in ('notes.json', f'{name}.bak', f'kept-{name}')]
    abandoned = tmp_path / f'.{name}.a1B2c3'
    for path in [*foreign, abandoned]:
        path.touch()
    for path in tmp_path.iterdir():
        os.utime(path, (1, 1))
    later = incidents('overcommit', tmp_path, '--incident-count', 2)
    assert set(tmp_path.iterdir()) == {*foreign, *(
        Path(path) for incident in later for path in incident.alert['incident'].values())}


def test_analyze_saves_a_flood_of_alerts_and_caps_it(tmp_path):
    trace = recording('overcommit') / 'trace'
    alerts = firing(analyze(trace, *EVERY_WAIT, '--incident-dir', tmp_path / 'all',
                            '--incident-count', 1000))
    assert len(alerts) > 30 and len(os.listdir(tmp_path / 'all')) == 2 * len(alerts)
    analyze(trace, *EVERY_WAIT, '--incident-dir', tmp_path / 'few', '--incident-count', 5)
    assert len(os.listdir(tmp_path / 'few')) == 10
    assert (tmp_path / 'few' / Path(alerts[-1]['incident']['svg']).name).exists()


def test_a_hook_of_analyze_finds_the_files(tmp_path):
    analyze(recording('starved') / 'trace', '--incident-dir', tmp_path / 'out', '--exec',
            'ls out/*-"$SCHEDWATCH_ID".svg out/*-"$SCHEDWATCH_ID".json >>found', cwd=tmp_path)
    assert len((tmp_path / 'found').read_text().splitlines()) == 8


def test_text_from_the_trace_stays_text(tmp_path):
    trace = shutil.copytree(recording('starved') / 'trace', tmp_path / 'trace')
    for path in filter(Path.is_file, trace.rglob('*')):
        path.write_bytes(path.read_bytes().replace(b'rt-hog\0', b'<a&\x1b\xff"\0')
                         .replace(b'"hv1"', b'"../"'))
    (pid,) = {alert['vm_pid'] for alert in analyze(trace)}
    for alert in firing(analyze(trace, '--incident-dir', tmp_path / 'out', '--vm-name',
                                f'{pid}=]]><script>\uffff' + 'w' * 300)):
        incident = Incident(alert)
        assert alert['host'] == '../'
        assert Path(alert['incident']['svg']).parent == (tmp_path / 'out').resolve()
        assert '<a&\\x1b\\xff" (192)' in incident.texts
        assert total(incident.track('CPU 1'), '<a&\\x1b\\xff"')
        assert not list(incident.svg.iter(f'{SVG}script'))


def test_a_folder_that_will_not_do_is_refused(tmp_path):
    (tmp_path / 'file').touch()
    process = run('analyze', recording('starved') / 'trace', '--incident-dir', tmp_path / 'file/in',
                  status=1)
    assert len(process.log) == 1 and 'Not a directory; give --incident-dir' in process.stderr


def test_a_full_disk_costs_only_the_files(tmp_path):
    process = run('analyze', recording('starved') / 'trace', '--incident-dir', tmp_path,
                  preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)))
    assert len(process.records) == 4 and not list(tmp_path.iterdir())
    assert process.stderr.count('cannot save an incident') == 1


def test_live_files_come_at_once_and_are_completed(relay, tmp_path):
    socket = scratch_directory() / 'socket'
    watcher = schedwatch('watch', relay.url, '--socket', socket, '--incident-dir', tmp_path / 'out')
    wait_until(socket.exists)
    (tmp_path / 'out').rmdir()  # as a tidy operator might
    relay.replay(recording('starved') / 'trace', speed=3)
    alert = watcher.wait_for(rule='vcpu_stall', state='firing')
    wait_until(Path(alert['incident']['trace']).exists)
    assert total(Incident(alert).track('CPU 1'), 'rt-hog') > 250000
    wait_until(lambda: total(Incident(alert).track('CPU 1'), 'rt-hog') > 2250000)
    assert watcher.stop() == 0

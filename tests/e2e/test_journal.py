"""--state-dir, and the commands that read it: `log` and `report`."""
import collections
import concurrent.futures
import html.parser
import os
import random
import resource
import signal
import sqlite3
import time

import pytest

from alerts import assert_paired, fired, summary_of, vm_names
from harness import analyze, expected, recording, run, scratch_directory, wait_until, watch
from made_up import MS, S, MadeUp, stalls

NASTY = '<img src=x onerror=alert(1)>\'); DROP TABLE alerts;--"&amp;'


def file(name, home, *arguments):
    return analyze(recording(name), '--state-dir', home, *vm_names(expected(name)), *arguments)


def log(home, *arguments, **options):
    return run('log', '--state-dir', home, *arguments, **options).records


def report(home, *arguments):
    answer, = run('report', '--state-dir', home, '--format=json', *arguments).records
    return answer


@pytest.fixture(scope='module')
def tour():
    home = scratch_directory()
    return home, file('tour', home, '--incident-dir', home / 'incidents')


@pytest.mark.parametrize('name, culprit', [
    ('noisy-neighbour', 'backup'), ('overcommit', None), ('starved', 'rt-hog'), ('tour', 'backup'),
    ('lossy', None), ('throttled', None), ('quiet', None)])
def test_the_report_agrees_with_the_summary_however_often_it_is_filed(name, culprit):
    home = scratch_directory()
    records = file(name, home, '--summary')
    once, steal = report(home), collections.Counter()
    for vcpu in summary_of(records)['vcpus']:
        steal[vcpu['vm']] += vcpu['steal_ns']
    assert [(guest['vm'], guest['steal_ns']) for guest in once['guests']] == steal.most_common()
    assert once['hosts'][0]['steal_ns'] == steal.total() >= sum(each['held_ns'] for each in once['culprits'])
    assert not culprit or once['culprits'][0]['name'] == culprit
    file(name, home)
    assert report(home) == once
    assert sorted(log(home), key=str) == sorted((r for r in records if r['type'] == 'alert'), key=str)


def test_the_report_says_where_there_is_room():
    home = scratch_directory()
    analyze(stalls([(S, 9 * S), (S, S + 2 * MS)], 10 * S), '--state-dir', home, '--vm-name=1000=web')
    host, = report(home)['hosts']
    (busiest,), (idlest,) = host['busiest_cpus'], host['idlest_cpus']
    assert (busiest['cpu'], idlest['cpu']) == (0, 1) and busiest['busy_ns'] == pytest.approx(8 * S, abs=100 * MS)
    advice = run('report', '--state-dir', home).lines[1]
    assert all(words in advice for words in ('web on hv1 lost 8.0 s', 'task backup', 'room on its CPU 1'))


def test_a_range_of_the_report_has_only_its_own_minutes():
    home, length = scratch_directory(), 200 * S
    analyze(stalls([(S, length - S)], length), '--state-dir', home)
    whole = report(home)
    cut = whole['from'][:14] + f'{int(whole["from"][14:16]) + 2}:00Z'
    parts = [report(home, '--to', cut), report(home, '--from', cut)]
    assert sum(part['guests'][0]['steal_ns'] for part in parts) == whole['guests'][0]['steal_ns'] == length - 2 * S
    assert not report(home, '--host', 'other')['hosts']
    assert not report(home, '--to', '2020-01-01')['guests']


@pytest.mark.parametrize('arguments, rules', [
    (['--vm', 'web', '--at', '13:20:02'], {'vcpu_stall'}),
    (['--rule', 'vcpu_stall'], {'vcpu_stall'}),
    (['--rule', '!vcpu*'], {'context_switch_spike'}),
    (['--vm', 'db*, !db1'], set()),
    (['--host', 'other'], set()),
    (['--from', '2026-12-25 13:21'], set()),
    (['--to', '2026-12-25 12:19 UTC'], set()),
    (['--at', '13:20', '--rule', 'vcpu_stall'], {'vcpu_stall'}),
])
def test_the_log_selects(tour, arguments, rules):
    records = log(tour[0], *arguments, env={'TZ': 'Europe/Paris'})
    assert_paired(records)
    assert {record['rule'] for record in records} == rules


def test_the_log_gives_the_timeline(tour):
    home, records = tour
    lines = run('log', '--state-dir', home, '--format=text', '--vm=web').lines
    paths = [line.split(': ', 1)[1] for line in lines if line.startswith('    timeline')]
    assert paths == [record['incident']['svg'] for record in fired(records, vm='web')] != []
    assert all(map(os.path.isfile, paths))


def test_names_stay_text():
    class Page(html.parser.HTMLParser):
        tags, texts = set(), []

        def handle_starttag(self, tag, attributes):
            self.tags.update([tag, *(name for name, _ in attributes)])

        def handle_data(self, text):
            self.texts.append(text)

    home = scratch_directory()
    analyze(stalls([(S, 3 * S)], 6 * S, hog=b'<script>\xff\x1b[2J'), '--state-dir', home, '--vm-name', f'1000={NASTY}')
    assert report(home)['guests'][0]['vm'] == log(home)[0]['vm'] == NASTY
    run('report', '--state-dir', home, '--output', home / 'page.html')
    (page := Page()).feed((home / 'page.html').read_text())
    assert NASTY in page.texts and any(text.startswith('<script>') for text in page.texts)
    assert 'svg' in page.tags and not page.tags & {'script', 'img', 'link', 'src', 'href', 'onerror'}
    for command in 'log', 'report':
        assert '\x1b' not in run(command, '--state-dir', home, '--format=text').stdout


@pytest.mark.parametrize('spoil, words', [
    (lambda path: path.unlink(), 'does not exist'),
    (lambda path: path.write_bytes(b'x' * 8192), 'move it aside'),
    (lambda path: sqlite3.connect(path).execute('PRAGMA user_version = 99'), 'of a later schedwatch'),
])
def test_a_journal_that_cannot_be_read_says_why(spoil, words):
    home = scratch_directory()
    file('starved', home)
    for extra in home.glob('journal.db-*'):
        extra.unlink()
    spoil(home / 'journal.db')
    assert words in run('report', '--state-dir', home, status=1).stderr


def test_what_is_older_than_keep_goes():
    home = scratch_directory()
    file('starved', home)
    file('softirq', home, '--keep=1s')
    assert {record['session'] for record in log(home)} <= {'softirq'}


def test_alerts_go_on_while_the_disk_is_full(relay):
    home = scratch_directory()
    watcher = watch(relay.url, '--state-dir', home, '--exec', f'echo >>{home}/heard',
                    preexec_fn=lambda: signal.signal(signal.SIGXFSZ, signal.SIG_IGN), restore_signals=False)
    wait_until(lambda: run('log', '--state-dir', home, status=None).status == 0)
    resource.prlimit(watcher.pid, resource.RLIMIT_FSIZE, (1000, resource.RLIM_INFINITY))
    relay.feed(recording('starved') / 'trace')
    watcher.wait_for_log('cannot write to the journal.*alerts go on')
    wait_until(lambda: (home / 'heard').exists() and len((home / 'heard').read_text()) == 4)
    resource.prlimit(watcher.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    watcher.wait_for_log('written again')
    wait_until(lambda: sorted(log(home), key=str) == sorted(watcher.records, key=str))


def stutter(length):
    """A guest that waits for 50 ms in every 400."""
    trace = MadeUp()
    vcpu = trace.vcpu(0, 1000)
    for start in range(MS, length - S, 400 * MS):
        trace.run(0, start, vcpu)
        trace.run(0, start + 350 * MS, (b'backup', 500), preempts=True)
    return trace.save(length)


def test_a_watcher_killed_at_100_moments_keeps_what_it_printed(relay):
    trace = stutter(90 * S)
    flood = ['--set=vcpu_stall.above=20ms', '--set=vcpu_stall.clear_after=0']

    def kill_often(lane):
        dice, home, checked = random.Random(lane), scratch_directory(), 0
        feeder = relay.replay(trace, '--hold=inf', host=f'hv{lane}', speed=1)
        for _ in range(20):
            watcher = watch(feeder.url, '--state-dir', home, *flood)
            time.sleep(dice.uniform(0, 2.5))
            killed = time.monotonic()
            assert watcher.stop(signal.SIGKILL) == -signal.SIGKILL
            due = {(record['id'], record['state']) for record in watcher.records if record.arrived < killed - 1}
            reading = run('log', '--state-dir', home, status=None)
            assert reading.status == 0 or (not due and 'journal.db' in reading.stderr and not checked)
            assert due <= {(record['id'], record['state']) for record in reading.records}
            checked += len(due)
        assert sqlite3.connect(home / 'journal.db').execute('PRAGMA integrity_check').fetchall() == [('ok',)]
        return checked

    with concurrent.futures.ThreadPoolExecutor(5) as pool:
        assert all(pool.map(kill_often, range(5)))

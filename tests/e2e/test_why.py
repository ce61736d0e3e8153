"""Interrupts, `query why`, long_block and `query timeline`, against answers found apart."""
import json
from xml.etree import ElementTree

import pytest

from alerts import fired, seconds
from harness import (SHARED, analyze, ask, expected, free_port, needs_shared, recording, run,
                     scratch_directory, wait_until, watch)
from web import fetch

SVG = '{http://www.w3.org/2000/svg}'


def query(trace, *arguments):
    answer, = run('query', '--trace', trace, *arguments).records
    return answer


def range_of(truth):
    return ['--from', truth['from'], '--to', truth['to']]


def why(trace, tid, *arguments):
    """The causes, which must add up to the range."""
    answer = query(trace, 'why', '--tid', tid, *arguments)
    start, end = (int(seconds(answer[key][:19] + '.0Z')) * 10**9 + int(answer[key][20:29])
                  for key in ('from', 'to'))
    assert sum(cause['ns'] for cause in answer['causes']) == end - start
    return answer['causes']


def functions(stack):
    return [frame['function'] for frame in stack]


@pytest.mark.parametrize('name', ['softirq', 'ksoftirqd'])
def test_time_in_interrupts(name):
    truth = expected(name)['interrupts']
    vcpu, = query(recording(name), 'vcpus', '--vm', 'pid-*', *range_of(truth))['vcpus']
    assert vcpu['interrupt_ns'] == truth['interrupt_ns']
    own = [cause for cause in why(recording(name), truth['tid'], *range_of(truth))
           if cause['kind'] == 'interrupt' and not cause['through'] and not cause['asleep']]
    assert own[0]['source'] == 'NET_RX'
    assert sum(cause['ns'] for cause in own) == truth['interrupt_ns']
    assert query(recording(name), 'vcpus', '--vm', 'other')['vcpus'] == []


def test_ksoftirqd_is_given_with_its_softirq_and_a_remedy():
    alerts = fired(analyze(recording('ksoftirqd')))
    assert alerts[0]['culprits'][0]['source'] == alerts[1]['sources'][0]['name'] == 'NET_RX'
    assert all('RPS' in alert['summary'] for alert in alerts)


def test_without_interrupts_there_is_only_a_verbose_hint():
    assert run('analyze', recording('quiet')).log == []
    hint = run('analyze', '-v', recording('quiet')).wait_for_log('interrupts are not traced')
    assert '--session=quiet --channel=ch ' in hint
    assert 'interrupts are not' not in run('analyze', '-v', recording('softirq')).stderr
    assert query(recording('quiet'), 'vcpus')['vcpus'][0]['interrupt_ns'] is None


def test_a_watcher_has_interrupts_in_its_metrics_and_answers(relay):
    port, truth = free_port(), expected('softirq')['interrupts']
    watcher = watch(relay.url, '--listen', port, '--vm-name=185=web')
    wait_until(lambda: ask(watcher, 'alerts'))
    relay.replay(recording('softirq') / 'trace', '--hold=inf')
    watcher.wait_for(rule='vcpu_interrupts', state='resolved', vm='web')
    wait_until(lambda: seconds(ask(watcher, 'switches')['to']) > 1798215636)
    whole, = query(recording('softirq'), 'vcpus')['vcpus']
    samples = {line.split('kind="')[1].split('"')[0]: float(line.split()[-1])
               for line in fetch(port, '/metrics')[1].splitlines()
               if line.startswith('schedwatch_guest_interrupt_seconds_total{') and 'vm="web"' in line}
    assert max(samples, key=samples.get) == 'softirq'
    assert sum(samples.values()) == pytest.approx(whole['interrupt_ns'] / 1e9, rel=0.001)
    assert ask(watcher, 'why', '--tid', truth['tid'], *range_of(truth))['summary'].endswith(
        'held up by the NET_RX softirq')


def test_a_lock_chain_leads_to_the_thread_that_held_another_cpu():
    truth = expected('lock-chain')['longest_block']
    root = why(recording('lock-chain'), truth['tid'], *range_of(truth))[0]
    assert (root['kind'], root['tid'], root['comm']) == ('preempted', truth['root']['tid'], 'gzip')
    assert [(link['tid'], link['comm']) for link in root['through']] == [(truth['waker'], 'flusher')]
    assert root['ns'] == pytest.approx(truth['root_held_ns'], rel=0.01)
    lines = run('query', 'why', '--trace', recording('lock-chain'), '--tid', truth['tid'],
                *range_of(truth), '--format=text').lines
    assert lines[0].endswith('waiting on flusher (222), which was kept off CPU 2 by gzip (226).')
    assert lines[3:5] == ['    3.5 s  100%  waiting on flusher (222)',
                          '    3.4 s   98%    kept off CPU 2 by gzip (226)']


@pytest.mark.parametrize('index', range(2))
def test_a_sleep_has_its_device_and_its_kernel_stack(index):
    trace, truth = recording('slow-disk'), expected('slow-disk')['blocks'][index]
    root = why(trace, truth['tid'], '--sysroot', trace / 'sysroot')[0]
    assert (root['kind'], root['source']) == (truth['on'], truth.get('woken_by', 'local_timer'))
    assert truth['frame'] in functions(root['stack']) and functions(root['stack'])[-1] == '__schedule'
    assert why(trace, truth['tid'])[0]['stack'] == [frame | {'function': None} for frame in root['stack']]


def test_another_boots_names_are_not_used():
    sysroot = scratch_directory()
    (sysroot / 'proc').mkdir()
    (sysroot / 'proc/kallsyms').write_text(''.join(
        f'{0xffffffffae000000 + (i << 16):x} T other_{i}\n' for i in range(512)))
    root = why(recording('slow-disk'), 229, '--sysroot', sysroot)[0]
    assert set(functions(root['stack'])) == {None}


def test_long_block_has_the_kernel_stack():
    trace = recording('slow-disk')
    rule = ['--sysroot', trace / 'sysroot', '--set', 'long_block.above=40ms', '--set']
    alert, = fired(analyze(trace, *rule, 'long_block.comm=db'))
    assert alert.has(rule='long_block', tid=229) and 'submit_bio_wait' in functions(alert['stack'])
    assert not fired(analyze(trace, *rule, 'long_block.comm=sleep'))


@needs_shared
def test_most_of_yums_blocked_time_is_explained():
    trace = SHARED / 'public-traces/yum'
    blocked = query(trace, 'usage', '--tid', 16874)['threads'][0]['blocked_ns']
    causes = why(trace, 16874)
    assert sum(cause['ns'] for cause in causes if cause['kind'] == 'unknown') < blocked / 100
    assert {'timer', 'network', 'disk'} <= {cause['kind'] for cause in causes}


def test_a_slow_calls_causes_add_up_to_its_blocked_time():
    trace = recording('callstack')
    records = analyze(trace, '--sysroot', trace / 'sysroot', '--set', 'slow_function.function=run_query')
    assert records and all(sum(cause['ns'] for cause in record['causes']) == record['blocked_ns']
                           for record in records)


def test_a_spike_says_who_wakes_whom():
    alert, = fired(analyze(recording('switch-storm')))
    assert alert['voluntary_percent'] > 60
    assert alert['voluntary_percent'] + alert['forced_percent'] == pytest.approx(100, abs=0.1)
    assert {(pair['waker']['tid'], pair['woken']['tid']) for pair in alert['wakeups'][:2]} == {
        (189, 190), (190, 189)}


def test_a_timeline_draws_the_chain_with_no_alert():
    truth, folder = expected('lock-chain')['longest_block'], scratch_directory()
    for name in 'a.svg', 'a.json':
        run('query', 'timeline', '--trace', recording('lock-chain'), '--tid', truth['tid'],
            *range_of(truth), '--output', folder / name)
    texts = [text.text for text in ElementTree.parse(folder / 'a.svg').iter(f'{SVG}text')]
    assert {'api (221)', 'blocked on flusher (222)', 'gzip (226)', 'CPU 2', 'interrupts'} <= set(texts)
    events = json.loads((folder / 'a.json').read_text())['traceEvents']
    held = sum(event['dur'] for event in events if event.get('cat') == 'cpu' and event['name'] == 'gzip (226)')
    assert held == pytest.approx(truth['root_held_ns'] / 1000, rel=0.01)


def test_a_sampled_lane_does_not_keep_time_with_the_tick():
    """Steps of 8 ms would see every timer interrupt, or none."""
    quiet = ['--from', '1798215629.5', '--to', '1798215634.5']
    truth, = query(recording('softirq'), 'vcpus', *quiet)['vcpus']
    events = json.loads(query(recording('softirq'), 'timeline')['trace'])['traceEvents']
    lane = [event['tid'] for event in events if event['name'] == 'thread_name'
            and event['args']['name'] == 'CPU 1'][-1]
    slices = [event for event in events if event['ph'] == 'X' and event['tid'] == lane
              and float(quiet[1]) < event['ts'] / 1e6 < float(quiet[3])]
    assert {event['cat'] for event in slices} == {'sampled'}
    assert sum(event['dur'] for event in slices) == pytest.approx(truth['interrupt_ns'] / 1000, rel=0.35)


@pytest.mark.parametrize('arguments, status, words', [
    (['why'], 2, 'needs --tid'),
    (['why', '--tid', 99999], 1, 'no thread 99999'),
    (['why', '--tid', 187, '--output', 'x'], 2, 'takes no --output'),
    (['timeline', '--vm', 'other'], 1, "no guest matches 'other'"),
    (['timeline', '--from=-1s', '--to=-1s'], 1, 'not empty'),
    (['timeline', '--output', scratch_directory], 1, 'cannot write'),
])
def test_bad_questions(arguments, status, words):
    arguments = [word() if callable(word) else word for word in arguments]
    assert words in run('query', '--trace', recording('softirq'), *arguments, status=status).log[-1]

"""`query` against recordings and a running watcher, and the slow_function rule."""
import json
import socket
import stat

import pytest

from alerts import assert_paired, fired
from harness import (SHARED, analyze, ask, needs_shared, recording, run, schedwatch,
                     scratch_directory, wait_until, watch)
from made_up import IDLE, MadeUp, S

PUBLIC = SHARED / 'public-traces'


def query(trace, *arguments):
    answer, = run('query', '--trace', trace, *arguments).records
    return answer


def nanoseconds(text):
    return int(text.replace('.', ''))


@needs_shared
def test_published_stacks_and_usage():
    answers = json.loads((PUBLIC / 'answers.json').read_text())
    for stack in answers['stacks']:
        frames = query(PUBLIC / stack['trace'], 'stack', '--tid', stack['tid'], '--at', stack['at'])
        assert [frame['address'] for frame in frames['frames']] == stack['addresses']
    for usage in answers['usage']:
        for start, end, percent in zip(usage['edges'], usage['edges'][1:], usage['percent']):
            thread, = query(PUBLIC / usage['trace'], 'usage', '--tid', usage['tid'], '--from', start,
                            '--to', end)['threads']
            assert 100 * thread['run_ns'] / (nanoseconds(end) - nanoseconds(start)) == \
                pytest.approx(percent, abs=0.0001)


@needs_shared
def test_stacks_without_a_thread_id():
    alerts = fired(analyze(PUBLIC / 'cat', '--set', 'slow_function.function=*',
                           '--set', 'slow_function.above=0'))
    assert {alert['comm'] for alert in alerts} == {'cat'}
    deepest = max(alerts, key=lambda alert: len(alert['stack']))
    frames = query(PUBLIC / 'cat', 'stack', '--tid', deepest['tid'], '--at', deepest['since'])['frames']
    assert len(frames) > 1 and frames == deepest['stack']


def test_stack_by_name_or_else_by_address():
    question = [recording('callstack'), 'stack', '--tid', 181, '--at', '1798199247.5']
    frames = query(*question, '--sysroot', recording('callstack') / 'sysroot')['frames']
    assert [frame['function'] for frame in frames] == ['main', 'serve', 'handle_request', 'run_query']
    assert query(*question, '--sysroot', scratch_directory())['frames'] == [
        frame | {'function': None} for frame in frames]


def test_slow_function_fires_while_the_call_runs():
    records = analyze(recording('callstack'), '--sysroot', recording('callstack') / 'sysroot',
                      '--set', 'slow_function.function=run_query')
    assert_paired(records)
    assert len({alert['tid'] for alert in fired(records)}) == len(fired(records)) == 2
    for alert in records:
        low, high = (1000, 1100) if alert['state'] == 'firing' else (1500, 1520)
        assert low < alert['value'] <= high and alert['stack'][-1]['function'] == 'run_query'
        assert alert['run_ns'] + alert['wait_ns'] + alert['blocked_ns'] == alert['call_ns']
        assert alert['blocked_ns'] > 0.95 * alert['call_ns']


def test_an_alert_about_a_thread_carries_its_stack():
    alerts = fired(analyze(recording('callstack'), '--sysroot', recording('callstack') / 'sysroot',
                           '--set', 'run_queue_latency.above=0', '--set', 'run_queue_latency.comm=app'))
    assert any('serve' in [frame['function'] for frame in alert.get('stack', [])] for alert in alerts)


def test_answers_about_a_stall():
    trace, during = recording('starved'), ['--from', '1798201150', '--to', '1798201152']
    assert query(trace, 'running', '--cpu', 1, '--at', '2026-12-25T12:19:10Z')['comm'] == 'rt-hog'
    assert query(trace, 'thread', '--tid', 155, '--at', '1798201150').has(status='wait_cpu', cpu=None)
    assert query(trace, 'usage', *during)['threads'][0]['comm'] == 'rt-hog'
    vcpu, = query(trace, 'vcpus', *during)['vcpus']
    assert vcpu['preempted_ns'] == vcpu['culprits'][0]['held_ns'] == 2_000_000_000
    assert run('query', 'running', '--cpu', 1, '--at', '1798201150', '--trace', trace,
               '--format=text').lines == ['AT                              CPU  TID  COMM',
                                          '2026-12-25T12:19:10.000000000Z    1  192  rt-hog']


def test_thousands_of_waiters_on_a_cpu_all_have_their_culprit():
    trace = MadeUp()
    vcpus, hog = [trace.vcpu(0, 1000 + 2 * n) for n in range(2000)], (b'backup', 500)
    trace.run(0, 1000, IDLE)
    for thread in *vcpus, hog:
        trace.wake(0, 2000, thread)
    for turn in range(20_000):
        trace.run(0, 3000 + turn * 50_000, vcpus[turn // 2 % 2000] if turn % 2 else hog, preempts=True)
    folder = trace.save(S + 3000)
    for question, rows in ('vcpus', 'vcpus'), ('usage', 'threads'):
        answer, = run('query', '--trace', folder, question).records
        culprits = [row['culprits'][0] for row in answer[rows] if row['tid'] != 500]
        assert [(each['comm'], each['held_ns']) for each in culprits] == [('backup', S // 2)] * 2000


def test_answers_that_cross_a_loss_say_so():
    assert query(recording('lossy'), 'running', '--cpu', 2, '--at', '1798199183').has(
        tid=None, lossy=True)
    assert query(recording('lossy'), 'switches', '--cpu', 2)['lossy']
    assert not query(recording('quiet'), 'switches', '--cpu', 2)['lossy']


@pytest.mark.parametrize('arguments, status, words', [
    (['runing'], 2, "did you mean 'running'"),
    (['running'], 2, 'needs --cpu'),
    (['running', '--cpu', 1, '--from=-1s'], 2, 'takes no --from'),
    (['running', '--cpu', 1, '--at', 'noon'], 2, 'not a time'),
    (['running', '--cpu', 9], 1, 'no CPU 9'),
    (['running', '--cpu', 1, '--at=-1h'], 1, 'window, which runs from 2026-12-25T12:19:01'),
    (['switches', '--from=-1s', '--to=-2s'], 1, 'swap them'),
    (['switches', '--host', 'other'], 1, 'hv1/starved'),
])
def test_bad_questions(arguments, status, words):
    message, = run('query', '--trace', recording('starved'), *arguments, status=status).log
    assert words in message


def test_a_watcher_answers_from_its_window_whatever_other_clients_do(relay):
    watcher = watch(relay.url, '--history=3s')
    wait_until(lambda: ask(watcher, 'alerts'))
    assert stat.S_IMODE(watcher.socket.stat().st_mode) == 0o660
    clients = [socket.socket(socket.AF_UNIX) for _ in range(100)]
    for client, request in zip(clients, [b'', b'{"question":', b'\xff\n', b'[' * 9000] * 25):
        client.connect(str(watcher.socket))
        client.sendall(request)
    relay.replay(recording('tour') / 'trace', '--hold=inf')
    wait_until(lambda: (ask(watcher, 'switches') or {}).get('to', '') > '2026-12-25T12:20:27.2')
    assert b'not a JSON object' in clients[-2].recv(4096)
    question = ['vcpus', '--from', '1798201224.5', '--to', '1798201226']
    assert ask(watcher, *question)['vcpus'] == query(recording('tour'), *question)['vcpus']
    assert ask(watcher, 'usage', '--from=-4s')['clamped']
    assert 'outside the window' in run('query', 'usage', '--from=1798201210', '--socket', watcher.socket,
                                       status=1).stderr
    for client in clients:
        client.close()


def test_the_default_socket(relay):
    env = {'XDG_RUNTIME_DIR': scratch_directory()}
    first = schedwatch('watch', relay.url, '-v', env=env)
    first.wait_for_log('answering queries')
    second = schedwatch('watch', relay.url, env=env)
    second.wait_for_log('carrying on without queries')
    assert second.stop() == 0
    run('query', 'alerts', env=env)
    first.stop(9)
    schedwatch('watch', relay.url, '-v', env=env).wait_for_log('answering queries')
    run('query', 'alerts', env=env)

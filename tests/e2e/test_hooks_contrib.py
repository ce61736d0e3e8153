"""The hooks in contrib/hooks, run by the program on alerts whose text a shell would act on."""
import shlex
import socket

import pytest

from harness import ROOT, TIMEOUT, recording, run, scratch_directory
from web import Receiver

HOOKS = ROOT / 'contrib' / 'hooks'


def analyze_with(*hook):
    """Returns the run. Its guest's name has to stay text."""
    home = scratch_directory()
    name = f'--help $(touch {home}/a) `touch {home}/b`; "\' %s \\ @{home}\n*'
    analysis = run('analyze', recording('starved'), '--vm-name', f'152={name}',
                   '--exec', shlex.join(map(str, hook)))
    assert not list(home.iterdir()) and len(analysis.records) == 4
    return analysis


def test_webhook_posts_each_record_and_retries():
    receiver = Receiver([503, 200])
    analysis = analyze_with(HOOKS / 'webhook', '--noproxy', '*', receiver.url + '/alerts')
    bodies = [post.body for post in receiver.posts if post.status == 200]
    assert len(bodies) == 4 and all(record in bodies for record in analysis.records)
    assert {post.headers['Content-Type'] for post in receiver.posts} == {'application/json'}
    assert 'hook' not in analysis.stderr


def test_webhook_fails_when_it_is_refused():
    analysis = analyze_with(HOOKS / 'webhook', '--noproxy', '*', Receiver([403]).url)
    assert analysis.stderr.count("hook '") == 4


def test_syslog_writes_one_line_at_the_alerts_priority():
    path = scratch_directory() / 'log'
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as log:
        log.bind(str(path))
        log.settimeout(TIMEOUT)
        analysis = analyze_with(HOOKS / 'syslog', '--socket', path)
        lines = [log.recv(4096).decode() for _ in analysis.records]
    for record, priority in zip(analysis.records, ['<26>', '<28>', '<30>', '<30>']):
        text = f'schedwatch: {record["rule"]} {record["state"]} on hv1: {record["summary"]}'
        assert any(line.startswith(priority) and line.endswith(text) for line in lines), lines
    assert not any('\n' in line for line in lines)


def test_snapshot_is_recorded_for_each_firing(sessiond):
    output = sessiond.home / 'snapshots'
    sessiond.lttng('create', 'flight', '--snapshot', '--output', output)
    sessiond.lttng('enable-event', '--userspace', '--all')
    sessiond.lttng('start')
    # Only a traced program gives the session buffers to save.
    sessiond.run('true', env={'LD_PRELOAD': 'liblttng-ust.so.1'})
    hook = sessiond.install(HOOKS / 'lttng-snapshot')
    records = run('analyze', recording('starved')).records
    for record in records:
        sessiond.run(hook, 'flight', env={f'SCHEDWATCH_{key.upper()}': record[key]
                                          for key in ('rule', 'state', 'id')})
    assert sorted(path.name.split('-')[:2] for path in output.iterdir()) == sorted(
        [record['rule'], record['id']] for record in records if record['state'] == 'firing')
    sessiond.run(hook, 'absent', status=1,
                 env={'SCHEDWATCH_RULE': 'vcpu_stall', 'SCHEDWATCH_STATE': 'firing', 'SCHEDWATCH_ID': 1})


@pytest.mark.parametrize('name', ['webhook', 'lttng-snapshot'])
def test_missing_argument_gets_the_usage(name):
    assert f'usage: {name}' in analyze_with(HOOKS / name).stderr

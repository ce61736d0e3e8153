"""--alertmanager, against a real Alertmanager, and a stand-in where it has to misbehave."""
import base64
import datetime
import json
import re
import signal
import socket
import ssl
import subprocess
import time

import pytest

from alertmanager import Alertmanager
from harness import free_port, recording, run, schedwatch, scratch_directory, wait_until
from web import Receiver, fetch

AWKWARD = 'a "quoted" \\ back\\nslash\nand a line, é'
KEEP_FIRING = ('--set', 'vcpu_preemption.clear_after=1h', '--set', 'source_down.enabled=no')


def watch(*arguments, **options):
    return schedwatch('watch', '--socket', 'none', *arguments, **options)


def seconds(text):
    return datetime.datetime.fromisoformat(text).timestamp()


def accepted(receiver):
    """Each alert that it took, with `firing` added."""
    return [alert | {'firing': seconds(alert['endsAt']) > post.time}
            for post in receiver.posts if post.status == 200 for alert in post.body]


def test_alert_fires_and_resolves_on_each_member_that_is_up(relay):
    up, late = Alertmanager().start(), Alertmanager()
    watcher = watch(relay.url, *KEEP_FIRING, '--vm-name', f'152={AWKWARD}',
                    '--alertmanager', late.url, '--alertmanager', up.url + '/')
    feeder = relay.feed(recording('noisy-neighbour') / 'trace', '--hold', 'inf')
    record = watcher.wait_for(state='firing')
    [alert] = wait_until(up.active)
    assert alert['labels'] == {'alertname': 'vcpu_preemption', 'name': 'vcpu_preemption', 'host': 'hv1',
                               'session': 'test', 'severity': 'warning', 'vm': AWKWARD, 'vcpu': '0',
                               'cause': 'host_task', 'culprit': 'backup'}
    assert alert['annotations']['summary'] == record['summary']
    assert alert['annotations']['culprits'].startswith('backup (209) 1.0 s')
    assert seconds(alert['startsAt']) < time.time() < seconds(alert['endsAt']) < time.time() + 121

    watcher.wait_for_log(f'cannot send to Alertmanager at {late.url}')
    assert wait_until(late.start().active)[0]['labels'] == alert['labels']
    wait_until(late.notified)
    feeder.stop()
    for member in up, late:
        wait_until(lambda: member.notified() == ['firing', 'resolved'])
        assert member.active() == []


def test_alert_that_came_and_went_in_an_outage_is_notified(relay):
    alertmanager = Alertmanager()
    watcher = watch(relay.url, '--alertmanager', alertmanager.url)
    relay.feed(recording('noisy-neighbour') / 'trace')
    watcher.wait_for(state='resolved')
    watcher.wait_for_log('cannot send to Alertmanager')
    alertmanager.start()
    wait_until(lambda: alertmanager.notified() == ['firing', 'resolved'])


def test_analyze_sends_every_record_in_order_despite_errors():
    receiver = Receiver([503, 429, 200])
    records = run('analyze', recording('tour'), '--alertmanager', receiver.url + '/prefix',
                  '--set', 'vcpu_stall.above=5ms', '--set', 'vcpu_stall.clear_after=0').records
    assert {post.path for post in receiver.posts} == {'/prefix/api/v2/alerts'}
    by_labels = {}
    for alert in accepted(receiver):
        by_labels.setdefault(json.dumps(alert['labels']), []).append((alert['annotations']['id'], alert['firing']))
    assert sorted(sum(by_labels.values(), [])) == sorted((r['id'], r['state'] == 'firing') for r in records)
    assert max(map(len, by_labels.values())) > 2
    for sent in by_labels.values():
        assert sent == [(id, firing) for id, _ in sent[::2] for firing in (True, False)]


def test_alerts_with_the_same_names_are_kept_apart():
    receiver = Receiver()
    run('analyze', recording('overcommit'), recording('noisy-neighbour'), '--alertmanager', receiver.url,
        '--set', 'vcpu_preemption.above=0%', '--set', 'vcpu_preemption.for=0', '--set', 'vcpu_preemption.below=0%',
        *KEEP_FIRING, *(f'--vm-name={pid}=twin' for pid in (151, 152, 166, 167)))
    labels = {(alert['annotations']['id'], json.dumps(alert['labels'])) for alert in accepted(receiver)}
    assert len(labels) == len({id for id, _ in labels}) == len({text for _, text in labels}) == 5


def test_refusal_is_not_retried():
    receiver = Receiver([400])
    analysis = run('analyze', recording('noisy-neighbour'), '--alertmanager', receiver.url)
    assert len(receiver.posts) == 2
    assert analysis.stderr.count('status 400') == 1 and '2 alerts or resolutions' in analysis.stderr


def test_silent_server_holds_nothing_up_and_firing_is_repeated(relay):
    """The slow cases share one test, so that their waits overlap."""
    receiver = Receiver()
    with socket.create_server(('127.0.0.1', free_port())) as silent:
        url = f'http://127.0.0.1:{silent.getsockname()[1]}'
        analysis = schedwatch('analyze', recording('starved'), '--alertmanager', url)
        watcher = watch(relay.url, *KEEP_FIRING, '--alertmanager', url, '--alertmanager', receiver.url)
        relay.feed(recording('noisy-neighbour') / 'trace', '--hold', 'inf')
        assert len(analysis.finish().records) == 4 and 'did not reach' in analysis.stderr

        wait_until(lambda: len(accepted(receiver)) > 1)
        assert watcher.stop() == 0
    first, again, last = accepted(receiver)
    assert again['firing'] and again['endsAt'] > first['endsAt'] and again['startsAt'] == first['startsAt']
    assert not last['firing'] and last['annotations']['reason'] == 'source_ended'


def test_full_queue_drops_and_counts(relay):
    port = free_port()
    watcher = watch(relay.url, '--alertmanager', f'http://127.0.0.1:{free_port()}', '--listen', port,
                    '--set', 'run_queue_latency.above=1ns', '--set', 'run_queue_latency.clear_after=0',
                    stdout=subprocess.DEVNULL)
    for feeder in [relay.feed(recording('tour') / 'trace', '--hold', '0', host=f'hv{n}') for n in range(5)]:
        feeder.finish()

    def metric(ending):
        return int(re.search(rf'^\w+{ending} (\d+)', fetch(port, '/metrics')[1], re.M)[1])

    wait_until(lambda: metric('_sessions') == 0)
    # A storm's records reach the outputs a few at a time, after their sessions have ended too.
    dropped = wait_until(lambda: metric('{kind="alertmanager"}'))
    # Those that were in a request may have been heard of, and so are kept besides.
    assert dropped <= metric('_fired_total') - 4096
    watcher.wait_for_log('dropping alerts')


def test_reload_adds_a_server_and_rereads_the_credentials(relay):
    home, first, second = scratch_directory(), Receiver(), Receiver()
    config, secret = home / 'conf', home / 'secret'
    config.write_text('')
    secret.write_text('one\n')
    watcher = watch(relay.url, *KEEP_FIRING, '--config', config, '--alertmanager-credentials', secret)
    relay.feed(recording('noisy-neighbour') / 'trace', '--hold', 'inf')
    watcher.wait_for(state='firing')
    for receiver, token in (first, 'two'), (second, 'three'):
        config.write_text(f'alertmanager = {receiver.url}\n')
        secret.write_text(token)
        watcher.send_signal(signal.SIGHUP)
        assert wait_until(lambda: accepted(receiver))[0]['firing']
        assert receiver.posts[0].headers['Authorization'] == f'Bearer {token}'


def test_tls_is_verified_and_credentials_stay_out_of_the_log():
    home = scratch_directory()
    certificate, key, secret = home / 'certificate', home / 'key', home / 'secret'
    subprocess.run(['openssl', 'req', '-x509', '-newkey', 'ed25519', '-nodes', '-subj', '/CN=test', '-addext',
                    'subjectAltName=IP:127.0.0.1', '-keyout', key, '-out', certificate],
                   check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    receiver = Receiver(tls=tls)
    secret.write_text('me:hunter2\r\n')
    arguments = ('analyze', recording('starved'), '-v', '--alertmanager', receiver.url,
                 '--alertmanager-credentials', secret)

    distrustful = schedwatch(*arguments)
    distrustful.wait_for_log('cannot send.*certificate')
    distrustful.stop()
    assert not receiver.posts

    trusting = run(*arguments, '--alertmanager-ca', certificate)
    encoded = base64.b64encode(b'me:hunter2').decode()
    assert len(accepted(receiver)) == 4 and receiver.posts[0].headers['Authorization'] == f'Basic {encoded}'
    assert all(text not in distrustful.stderr + trusting.stderr for text in ('hunter2', encoded))


@pytest.mark.parametrize('line', [
    'alertmanager = 127.0.0.1:{port}', 'alertmanager = file://{home}/conf', 'alertmanager = http://',
    'alertmanager = http://127.0.0.1:99999', 'alertmanager = http://me:hunter2@127.0.0.1:{port}',
    'alertmanager = http://127.0.0.1:{port}/?token=hunter2', 'alertmanager-ca = {home}/conf',
    'alertmanager-credentials = {home}/conf', 'alertmanager-credentials = {home}'])
def test_bad_value_names_its_line(line):
    home = scratch_directory()
    (home / 'conf').write_text('# hunter2\n' + line.format(home=home, port=free_port()))
    message = run('analyze', home, '--config', home / 'conf', status=2).stderr
    assert f'{home}/conf:2: alertmanager' in message and 'hunter2' not in message

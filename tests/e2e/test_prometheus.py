"""--listen, against a real Prometheus and promtool."""
import json
import re
import select
import shutil
import signal
import socket
import subprocess
import urllib.parse

import pytest

from harness import (ROOT, Process, Relay, expected, free_port, is_listening, recording, run,
                     schedwatch, scratch_directory, wait_until)
from web import fetch

CONTRIB = ROOT / 'contrib'
AWKWARD = 'a "quoted" \\ back\\nslash\nand a line, é'
STEAL = 'schedwatch_vcpu_steal_seconds_total'


def watch(*arguments):
    """A watcher that is serving on its `port`."""
    port = free_port()
    watcher = schedwatch('watch', '--socket', 'none', '--summary', '--listen', port, *arguments)
    watcher.port = port
    wait_until(lambda: is_listening(port))
    return watcher


def scrape(port):
    """{series: value}. No series may come twice."""
    status, text = fetch(port, '/metrics')
    pairs = [line.rsplit(' ', 1) for line in text.split('\n')[:-1] if not line.startswith('#')]
    assert status == 200 and len(dict(pairs)) == len(pairs), text
    return {series: float(value) for series, value in pairs}


def total(samples, name, label=''):
    return sum(value for series, value in samples.items()
               if series.split('{')[0] == name and label in series)


def promtool(*arguments, **options):
    done = subprocess.run(['promtool', *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


class Prometheus:
    """Runs the configuration and the rules of contrib/, but scrapes five times a second."""

    def __init__(self, target):
        self.port, home = free_port(), scratch_directory()
        shutil.copytree(CONTRIB / 'prometheus', home, dirs_exist_ok=True)
        config = home / 'prometheus.yml'
        config.write_text('global: {evaluation_interval: 200ms}\n' + config.read_text()
                          .replace('localhost:9477', f'127.0.0.1:{target}').replace('15s', '200ms'))
        Process('prometheus', f'--config.file={config}', f'--storage.tsdb.path={home}/data',
                f'--web.listen-address=127.0.0.1:{self.port}')
        wait_until(lambda: fetch(self.port, '/-/ready')[0] == 200)

    def query(self, expression):
        status, text = fetch(self.port, '/api/v1/query?' + urllib.parse.urlencode({'query': expression}))
        assert status == 200, text
        return [(row['metric'], float(row['value'][1])) for row in json.loads(text)['data']['result']]


def dashboard_queries():
    dashboard = json.loads((CONTRIB / 'grafana' / 'schedwatch.json').read_text())
    queries = [target['expr'] for panel in dashboard['panels'] for target in panel['targets']]
    queries += [re.fullmatch(r'label_values\((.*), \w+\)', variable['query'])[1]
                for variable in dashboard['templating']['list'] if variable['type'] == 'query']
    return [re.sub(r'\$(host|vm)', '.*', query).replace('$__rate_interval', '1m') for query in queries]


def test_prometheus_scrapes_a_watcher(relay):
    watcher = watch(relay.url, '--vm-name', f'152={AWKWARD}')
    prometheus = Prometheus(watcher.port)
    wait_until(lambda: prometheus.query('up == 1'))
    feeder = relay.feed(recording('noisy-neighbour') / 'trace', '--pace', 'x12', '--hold', 'inf')
    feeder.wait_for_line('^sent')

    for query in dashboard_queries():
        wait_until(lambda: any(value >= 0 for _, value in prometheus.query(query)), what=query)
    promtool('check', 'metrics', input=fetch(watcher.port, '/metrics')[1])
    rules = (CONTRIB / 'prometheus' / 'schedwatch.rules.yml').read_text()
    for name in set(re.findall(r'[\w:]*schedwatch_[\w:]+', rules)):
        wait_until(lambda: prometheus.query(name), what=name)

    feeder.stop()
    summary = watcher.wait_for(type='summary')
    steal = {(vcpu['vm'], str(vcpu['vcpu'])): vcpu['steal_ns'] / 1e9 for vcpu in summary['vcpus']}
    assert steal[AWKWARD, '0'] > 2
    wait_until(lambda: prometheus.query('schedwatch_sessions == 0'))
    scraped = {(labels['vm'], labels['vcpu']): value for labels, value in prometheus.query(STEAL)}
    assert scraped == pytest.approx(steal, abs=1e-6)
    assert [(labels['vm'], labels['cause']) for labels, _ in
            prometheus.query('topk(1, schedwatch_guest_steal_seconds_total)')] == [(AWKWARD, 'host_task')]
    assert {int(labels['cpu']): value for labels, value in
            prometheus.query('schedwatch_context_switches_total')} == {
                cpu['cpu']: cpu['switches'] for cpu in summary['cpus']}

    watcher.stop()
    wait_until(lambda: prometheus.query('ALERTS{alertname="SchedwatchDown"}'))


def test_promtool_accepts_the_configuration_and_the_rules():
    promtool('check', 'config', CONTRIB / 'prometheus' / 'prometheus.yml')
    promtool('check', 'rules', CONTRIB / 'prometheus' / 'schedwatch.rules.yml')


def test_what_shares_a_name_shares_a_series(relay):
    """Two guests with one name, in two sessions with one name."""
    other = Relay()
    watcher = watch(relay.url, other.url, '--vm-name', '151=twin', '--vm-name', '167=twin')
    for each in relay, other:
        each.feed(recording('overcommit') / 'trace', '--hold', '0')
    before = {}

    def has_finished():
        now = scrape(watcher.port)
        assert all(now[series] >= value for series, value in before.items()
                   if '_total' in series and 'vm="unknown"' not in series)
        before.update(now)
        return len(watcher.find(type='summary')) == 2

    wait_until(has_finished)
    samples = scrape(watcher.port)
    steal = sum(vcpu['steal_ns'] for summary in watcher.find(type='summary') for vcpu in summary['vcpus'])
    assert sum(series.startswith(STEAL) for series in samples) == 2
    assert total(samples, STEAL) == pytest.approx(steal / 1e9)
    assert total(samples, 'schedwatch_guest_steal_seconds_total') == pytest.approx(steal / 1e9)
    assert total(samples, 'schedwatch_guest_wait_seconds_sum') == pytest.approx(steal / 1e9, rel=0.01)
    assert samples['schedwatch_events_total'] == 2 * expected('overcommit')['events']
    assert samples['schedwatch_alerts_fired_total'] == 4


def test_firing_alerts_losses_and_failed_hooks_are_counted(relay):
    watcher = watch(relay.url, '--exec', 'false', '--set', 'trace_loss.clear_after=1h')
    feeder = relay.feed(recording('lossy') / 'trace', '--hold', 'inf')
    watcher.wait_for_log('hook .false.')
    samples = scrape(watcher.port)
    assert total(samples, 'schedwatch_alerts_firing', 'rule="trace_loss"') == 1
    assert samples['schedwatch_hook_failures_total'] >= 1
    feeder.wait_for_line('^sent')
    feeder.stop()
    lost = watcher.wait_for(type='summary')['lost_events']
    samples = scrape(watcher.port)
    assert total(samples, 'schedwatch_alerts_firing') == 0
    assert total(samples, 'schedwatch_session_lost_events_total') == lost > 0


def test_health_follows_the_relay(relay):
    watcher = watch(relay.url)
    assert fetch(watcher.port, '/healthz') == (200, 'ok\n')
    relay.kill()
    wait_until(lambda: fetch(watcher.port, '/healthz')[0] == 503)
    assert relay.url in fetch(watcher.port, '/healthz')[1]
    assert scrape(watcher.port)[f'schedwatch_source_up{{url="{relay.url}"}}'] == 0
    relay.start()
    wait_until(lambda: fetch(watcher.port, '/healthz')[0] == 200)


def test_server_is_private_and_read_only_and_makes_room_in_a_crowd(relay):
    watcher = watch(relay.url)
    assert f'0100007F:{watcher.port:04X} 00000000:0000 0A' in open('/proc/net/tcp').read()
    assert fetch(watcher.port, '/other')[0] == 404
    assert fetch(watcher.port, '/metrics', 'POST')[0] == 405
    assert fetch(watcher.port, '/metrics', 'HEAD') == (200, '')
    crowd = [socket.create_connection(('127.0.0.1', watcher.port)) for _ in range(200)]
    crowd[0].sendall(b'\xff not HTTP\r\n\r\n')
    relay.feed(recording('starved') / 'trace')
    watcher.wait_for(rule='vcpu_stall')
    assert fetch(watcher.port, '/healthz')[0] == 200
    assert crowd[1].recv(1) == b'' and not select.select(crowd[-1:], [], [], 0)[0]
    for client in crowd:
        client.close()


def test_reload_moves_the_port_and_keeps_the_counters(relay):
    config, first, second = scratch_directory() / 'conf', free_port(), free_port()
    config.write_text(f'listen = {first}\n')
    watcher = schedwatch('watch', relay.url, '--socket', 'none', '--summary', '--config', config)
    relay.feed(recording('starved') / 'trace', '--hold', '0')
    watcher.wait_for(type='summary')
    steal = total(scrape(first), STEAL)

    config.write_text(f'listen = {relay.live_port}\n')
    watcher.send_signal(signal.SIGHUP)
    watcher.wait_for_log('stays in force: cannot listen')
    assert total(scrape(first), STEAL) == steal > 6

    config.write_text(f'listen = localhost:{second}\n')
    watcher.send_signal(signal.SIGHUP)
    watcher.wait_for_log('reloaded')
    assert total(scrape(second), STEAL) == steal and not is_listening(first)

    config.write_text('')
    watcher.send_signal(signal.SIGHUP)
    wait_until(lambda: not is_listening(second))


def test_port_in_use_is_a_failure(relay):
    watcher = run('watch', relay.url, '--socket', 'none', '--listen', relay.live_port, status=1)
    assert 'already in use' in watcher.stderr and len(watcher.log) == 1


@pytest.mark.parametrize('value', ['0', '65536', 'http', '127.0.0.1', '127.0.0.1:', '::1:80', 'a b:80'])
def test_bad_address_names_its_line(value):
    config = scratch_directory() / 'conf'
    config.write_text(f'[schedwatch]\nlisten = {value}\n')
    assert f'{config}:2: listen: ' in run('analyze', config.parent, '--config', config, status=2).stderr


def test_a_stopped_session_is_up_but_says_so(relay):
    """The recordings end with `lttng stop`, and feed.py goes on with beacons as LTTng does."""
    feeder = relay.feed(recording('starved') / 'trace', '--hold=inf')
    watcher = watch(feeder.url)
    assert 'lttng start test' in watcher.wait_for_log('tracing was stopped')
    labels = f'host="hv1",session="test",url="{feeder.url}"'
    assert scrape(watcher.port)[f'schedwatch_source_stopped{{{labels}}}'] == 1
    assert fetch(watcher.port, '/healthz')[0] == 200

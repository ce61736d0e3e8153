"""The configuration file, as people save it, and reloading it."""
import signal
import subprocess

import pytest

from alerts import fired
from harness import (Relay, analyze, ask, free_port, recording, run, schedwatch, scratch_directory,
                     wait_until, watch)
from processes import children

PLAIN = '''[schedwatch]
summary = yes

[guests]
hv1/152 = web

[vcpu_stall]
above = 1500ms

[vcpu_preemption:web]
vm = web*
above = 60%
severity = critical
'''
UNTIDY = '''; as someone might keep it
[ SchedWatch ]  # options
\tSummary\t=\tTrue ; print totals
[Guests]
  HV1/152 = "web"   # the shop
[VCPU-Stall]
    Above: 1.5s
[vcpu_preemption "web"]
    VM = 'web*'
    above =\u00a060 %
    severity = "Critical" ; pages someone'''


def write(text, encoding='utf-8'):
    path = scratch_directory() / 'schedwatch.conf'
    path.write_bytes(text.encode(encoding))
    return path


def test_the_file_sets_rules_and_a_flag_wins():
    records = analyze(recording('starved'), '--config', write(PLAIN))
    assert [(alert['name'], alert['vm'], alert['threshold'], alert['severity'])
            for alert in fired(records)] == [('vcpu_stall', 'web', 1500, 'critical'),
                                             ('vcpu_preemption', 'web', 10, 'warning'),
                                             ('vcpu_preemption:web', 'web', 60, 'critical')]
    assert records[-1]['type'] == 'summary'
    records = analyze(recording('starved'), '--set', 'vcpu_stall.above=2s', '--config', write(PLAIN))
    assert fired(records, rule='vcpu_stall')[0]['threshold'] == 2000


@pytest.mark.parametrize('text, encoding', [
    (UNTIDY, 'utf-8'), (UNTIDY.replace('\n', '\r\n'), 'utf-8-sig'),
    (PLAIN.replace('\n', '\r'), 'utf-8')])
def test_files_as_people_save_them(text, encoding):
    assert (analyze(recording('starved'), '--config', write(text, encoding))
            == analyze(recording('starved'), '--config', write(PLAIN)))


def test_utf_16_is_refused_with_a_conversion_that_keeps_it_whole():
    path = write(PLAIN.replace('\n', '\r\n'), 'utf-16')
    message, = run('check', '--config', path, status=2).log
    command = message.split("'")[1].split()
    converted = subprocess.check_output([*command, path]).decode()
    assert (analyze(recording('starved'), '--config', write(converted))
            == analyze(recording('starved'), '--config', write(PLAIN)))


def test_a_command_keeps_its_quotes_and_marks():
    path = write('''exec = echo "a ; b # c" # a comment\nexec = "echo d ; echo e"\n''')
    assert set(run('analyze', recording('throttled'), '--config', path).log) == {'a ; b # c', 'd', 'e'}


@pytest.mark.parametrize('text, line, words', [
    ('[vcpu_stall]\n\nabvoe = 1s', 3, "did you mean 'above'"),
    ('# rules\r\n[vcpu_premption]\r\nabove = 1%', 2, "did you mean 'vcpu_preemption'"),
    ('histroy = 5s', 1, "did you mean 'history'"),
    ('reader = nativ', 1, "did you mean 'native'"),
    ('[vcpu_stall]\nabove = 250', 2, 'such as 250ms'),
    ('[vcpu_stall]\nabove 250ms', 2, 'key = value'),
    ('source = relay:5344', 1, 'net://'),
    ('exec = notify ; pages someone', 1, 'in quotes'),
    ('[guests]\nweb = 150', 2, 'PID=NAME'),
    ('exec = ' + 'x' * 9000, 1, 'longer than'),
])
def test_a_mistake_is_named_with_its_line(text, line, words):
    path = write(text)
    message, = run('check', '--config', path, status=2).log
    assert f'{path}:{line}: ' in message and words in message


def test_reloading_keeps_state_and_survives_a_bad_file(relay):
    other = Relay()
    feeder = relay.replay(recording('starved') / 'trace', speed=6)
    path = write(f'source = {relay.url}\n[source_down]\nabove = 1min\n')
    watcher = watch('--config', path)
    stall = watcher.wait_for(rule='vcpu_stall')
    feeder.send_signal(signal.SIGSTOP)

    good = path.read_text()
    path.write_text(good + 'abov = 1s\n')
    watcher.send_signal(signal.SIGHUP)
    assert ':4: ' in watcher.wait_for_log('old configuration stays')

    path.write_text(f'source = {other.url}\n{good}[guests]\n152 = web\n'
                    '[vcpu_stall:long]\nabove = 5s\n')
    watcher.send_signal(signal.SIGHUP)
    watcher.wait_for_log('reloaded')
    assert stall['id'] in [alert['id'] for alert in ask(watcher, 'alerts')['alerts']]
    feeder.send_signal(signal.SIGCONT)
    assert watcher.wait_for(name='vcpu_stall:long')['vm'] == 'web'
    assert watcher.wait_for(id=stall['id'], state='resolved')['reason'] == 'recovered'
    other.replay(recording('throttled') / 'trace', host='hv2')
    watcher.wait_for(host='hv2')
    assert len(fired(watcher.records, name='vcpu_stall')) == 1


def test_a_reload_reaches_a_running_reader(relay):
    path = write(f'source = {relay.feed(recording("quiet") / "trace", "--pace=real").url}\n')
    watcher = watch('--config', path)
    watcher.wait_for_log('watching')
    path.write_text(path.read_text() + 'reader = babeltrace\n')
    watcher.send_signal(signal.SIGHUP)
    wait_until(lambda: children(watcher.pid))


@pytest.mark.parametrize('soname, flag', [('libcurl.so.4', '--alertmanager=http://127.0.0.1:{}'),
                                          ('libmicrohttpd.so.12', '--listen={}')])
def test_a_library_is_needed_only_by_what_uses_it(soname, flag, relay):
    env = {'LD_LIBRARY_PATH': (home := scratch_directory())}
    (home / soname).write_text('not a library')
    assert run('analyze', recording('starved'), env=env).find(rule='vcpu_stall')
    watcher = schedwatch('watch', relay.url, '--socket=none', flag.format(free_port()), env=env)
    watcher.wait_for_log(f'cannot load {soname}: .*; install the package')
    assert watcher.wait()

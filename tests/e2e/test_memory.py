"""One limit on the memory of all sessions' histories."""
import re
import signal

from harness import ask, free_port, recording, run, scratch_directory, wait_until, watch
from made_up import MS, S, taking_turns
from web import fetch

MIB = 1 << 20


def test_the_busiest_sessions_give_way_and_say_so(relay):
    config, port = scratch_directory() / 'schedwatch.conf', free_port()
    config.write_text('')
    watcher = watch(relay.url, '--config', config, '--listen', port)
    busy = taking_turns(8, 16, MS, 20 * S)
    for host, trace in {'busy1': busy, 'busy2': busy, 'quiet': recording('starved') / 'trace'}.items():
        relay.feed(trace, '--hold=inf', host=host).wait_for_line('^sent ')

    def sessions():
        return {each['host']: each for each in ask(watcher, 'status')['sessions']}

    def reload(text):
        config.write_text(text)
        watcher.send_signal(signal.SIGHUP)

    wait_until(lambda: sum(each['history_ns'] > 19 * S for each in sessions().values()) >= 2)
    assert sum(each['history_bytes'] for each in sessions().values()) > 4 * MIB
    assert not any(each['history_cut_by'] for each in sessions().values())

    reload('total-history-memory = 2MiB\n')
    for host in 'busy1', 'busy2':
        watcher.wait_for_log(f'{host}/test: .* raise --total-history-memory')
    assert {host: each['history_cut_by'] for host, each in sessions().items()} == {
        'busy1': 'total-history-memory', 'busy2': 'total-history-memory', 'quiet': None}
    page = fetch(port, '/metrics')[1]
    assert 1.5 * MIB < float(re.search(r'^schedwatch_total_history_bytes (.*)', page, re.M)[1]) < 2.1 * MIB
    assert re.findall(r'^schedwatch_history_cut_short{host="(\w+)".*limit="total-history-memory"} 1', page,
                      re.M) == ['busy1', 'busy2']
    text = run('query', 'status', '--socket', watcher.socket, '--format=text').stdout
    assert re.findall(r'^SHORT (\w+)/test: .* --total-history-memory', text, re.M) == ['busy1', 'busy2']
    assert '--total-history-memory' in run('query', 'running', '--cpu=0', '--at=-18s', '--host=busy1',
                                           '--socket', watcher.socket, status=1).stderr

    reload('history-memory = 512KiB\n')
    wait_until(lambda: sessions()['busy1']['history_cut_by'] == 'history-memory')

"""The publisher, playing recordings' events into a real relay."""
import re
import signal

import pytest

from alerts import fired, summary_of, vm_names
from harness import TOOLS, Process, Relay, analyze, ask, expected, run, wait_until, watch
from publishing import alerts, guests, play, publish, trace


def watch_from_the_outset(relay, publisher, *arguments):
    publisher.wait_for_line('^ready hv1')
    watcher = watch(relay.session_url('hv1', 'test'), '--until-end', *arguments)
    watcher.wait_for_log('watching ')
    return watcher


def events(*arguments):
    lines = Process(TOOLS / 'dump_events', *arguments).finish().lines
    return [line for line in lines if not line.startswith('#')]


def losses(lines):
    """How many events were lost, and each stretch in which a CPU's were."""
    total, stretches = 0, []
    found = re.findall(r'(\d+) loss cpu=(\d+) until=(\d+) count=(\d+)', '\n'.join(lines))
    for cpu, begin, end, count in sorted((cpu, begin, end, count) for begin, cpu, end, count in found):
        total += int(count)
        if stretches and stretches[-1][0] == cpu and stretches[-1][2] == begin:
            begin = stretches.pop()[1]
        stretches.append((cpu, begin, end))
    return total, stretches


def count_in_babeltrace(*arguments):
    return Process('babeltrace2', *arguments, '--component=sink.utils.counter', '--params=step=+0')


def counted(process):
    return int(re.search(r'(\d+) Event messages', process.finish().stdout)[1])


@pytest.mark.parametrize('reader', ['native', 'babeltrace'])
def test_a_watcher_and_the_relays_files_give_the_recordings_alerts(relay, reader):
    wanted = alerts(analyze(trace('tour'), *vm_names(expected('tour'))))
    publisher = publish(relay, 'tour', *guests('tour'))
    watcher = watch_from_the_outset(relay, publisher, '--reader', reader,
                                    *vm_names(expected('tour')))
    play(publisher)
    assert publisher.stop() == 0
    assert len(wanted) > 2
    assert alerts(watcher.finish().records) == wanted
    assert alerts(analyze(relay.output, '--reader', reader, *vm_names(expected('tour')))) == wanted
    assert 'warning' not in watcher.stderr + publisher.stdout


def test_babeltrace_reads_it_live_and_from_disk(relay):
    publisher = publish(relay, 'overcommit')
    publisher.wait_for_line('^ready')
    live = count_in_babeltrace('--input-format=lttng-live', relay.session_url('hv1', 'test'))
    wait_until(lambda: run('sessions', relay.url).records[0]['viewers'])
    play(publisher)
    publisher.stop()
    assert counted(live) == counted(count_in_babeltrace(relay.output)) == len(events(trace('overcommit')))

    def first_switch(directory):
        line = Process('babeltrace2', '--no-delta', directory).wait_for_line(' sched_switch: ')
        return line[:line.index('{')], line[line.index('{ prev_comm'):line.index(', prev_state')]
    assert first_switch(relay.output) == first_switch(trace('overcommit'))


@pytest.mark.parametrize('reader', ['native', 'babeltrace'])
def test_events_and_losses_come_back_as_they_were(relay, reader):
    publisher = publish(relay, 'lossy')
    publisher.wait_for_line('^ready')
    play(publisher)
    publisher.stop()
    before, after = events(trace('lossy')), events('--reader', reader, relay.output)
    assert sorted(line for line in after if ' loss ' not in line) == sorted(
        line for line in before if ' loss ' not in line)
    (count, stretches), (true_count, true_stretches) = losses(after), losses(before)
    # Each packet that a loss spans has to tell of at least one event, which can be more than it had.
    assert stretches == true_stretches != []
    assert true_count <= count <= true_count + sum(' loss ' in line for line in after)


def test_time_reaches_a_watcher_while_the_session_is_open(relay):
    publisher = publish(relay, 'starved')
    watcher = watch_from_the_outset(relay, publisher)
    play(publisher)
    all_but_the_last = len(events(trace('starved'))) - 1    # time stops there
    wait_until(lambda: ask(watcher, 'status')['sessions'][0]['events'] >= all_but_the_last, 10)
    wanted = alerts(analyze(trace('starved')))
    wait_until(lambda: alerts(watcher.records) == wanted != [])


@pytest.mark.parametrize('fault', ['absent', 'frozen'])
def test_a_relay_that_takes_nothing_costs_a_counted_loss(fault):
    relay, rounds = Relay(start=fault == 'frozen'), 2
    publisher = publish(relay, 'steady-chatter', '--rounds', rounds, speed=200)
    publisher.wait_for_line('^ready' if fault == 'frozen' else '^failed: .*Connection refused')
    if fault == 'frozen':
        relay.freeze()
    play(publisher)
    publisher.wait_for_line('events are being dropped')
    relay.thaw() if fault == 'frozen' else relay.start()
    dropped = int(publisher.wait_for_line('events did not reach the relay').split()[1])
    publisher.wait_for_line('^forgot')
    publisher.stop()
    summary = summary_of(analyze('--summary', relay.output))
    assert summary['lost_events'] == dropped > 0
    assert summary['events'] + dropped == rounds * len(events(trace('steady-chatter')))


def test_it_comes_back_to_a_restarted_relay(relay):
    publisher = publish(relay, 'overcommit', '--rounds', 1000, speed=5)
    publisher.wait_for_line('^ready')
    publisher.send_signal(signal.SIGUSR1)
    relay.restart()
    publisher.wait_for_line('^failed: cannot feed the relay')
    watch(relay.url).wait_for(rule='vcpu_preemption', state='firing', host='hv1')
    assert publisher.lines.count('ready hv1') == 2


def test_it_closes_with_the_relay_frozen(relay):
    publisher = publish(relay, 'overcommit')
    publisher.wait_for_line('^ready')
    relay.freeze()
    play(publisher)
    assert publisher.stop(timeout=10) == 0
    assert 'events did not reach the relay' in publisher.stdout


def test_the_relays_files_stay_within_the_disk_limit(relay):
    limit = 1 << 20
    publisher = publish(relay, 'steady-chatter', '--disk-limit', limit, speed=50)
    publisher.wait_for_line('^ready')
    play(publisher)
    publisher.stop()
    assert sum(path.stat().st_size for path in relay.output.rglob('*')) <= limit
    records = analyze('--summary', relay.output)
    assert summary_of(records)['events'] > 1000
    assert not fired(records)


def test_a_disk_limit_that_is_too_small_is_named(relay):
    publish(relay, 'overcommit', '--disk-limit', 1 << 18).wait_for_line('raise it to 1MiB or more')

"""--exec, and outputs that nobody reads."""
import json
import os
import re

from alerts import assert_paired
from harness import Record, ask, recording, run, scratch_directory, wait_until, watch

# Thousands of alerts from a short recording.
FLOOD = ['--set', 'run_queue_latency.above=0', '--set', 'run_queue_latency.clear_after=0']


def records_in(path):
    return [Record(json.loads(line)) for line in path.read_text().splitlines()]


def test_a_hook_gets_the_record_and_its_text_stays_text():
    scratch = scratch_directory()
    name = '$(touch x); `touch y` "\''
    process = run('analyze', recording('starved'), '--vm-name', f'152={name}', '--exec', 'cat >>json',
                  '--exec', 'echo "$SCHEDWATCH_STATE $SCHEDWATCH_CULPRIT $SCHEDWATCH_VM"', cwd=scratch)
    assert sorted(records_in(scratch / 'json'), key=str) == sorted(process.records, key=str)
    assert sorted(process.log) == [f'firing rt-hog {name}'] * 2 + [f'resolved rt-hog {name}'] * 2
    assert os.listdir(scratch) == ['json']


def test_a_slow_firing_still_comes_before_its_resolution():
    scratch = scratch_directory()
    run('analyze', recording('starved'), '--exec',
        '[ $SCHEDWATCH_STATE = firing ] && sleep 1.2; cat >>json', cwd=scratch)
    assert len(records_in(scratch / 'json')) == 4
    assert_paired(records_in(scratch / 'json'))


def test_failures_and_time_outs_are_logged():
    log = run('analyze', recording('throttled'), '--exec-timeout=300ms', '--exec', 'exit 7',
              '--exec', 'sleep 600').stderr
    assert log.count("'exit 7' exited with status 7") == log.count("'sleep 600' timed out") == 2


def test_analyze_waits_and_drops_nothing():
    scratch = scratch_directory()
    process = run('analyze', recording('callstack'), *FLOOD, '--exec', 'echo >>count', cwd=scratch)
    assert len((scratch / 'count').read_text()) == len(process.records) > 300


def test_watch_goes_on_and_counts_what_it_drops(relay):
    reading, writing = os.pipe()
    watcher = watch(relay.url, *FLOOD, '--exec', 'sleep 600', stdout=writing)
    # A reader counts as stuck only after a second, in which any number of floods may fit.
    for count in range(1, 100):
        relay.replay(recording('tour') / 'trace', host=f'hv{count}')
        wait_until(lambda: watcher.stderr.count('has ended') == count)
        if count >= 4 and 'dropping records: stdout' in watcher.stderr:
            break
    wait_until(lambda: ask(watcher, 'alerts')['alerts'] == [])
    assert watcher.stop() == 0
    os.close(reading)
    os.close(writing)
    assert watcher.stderr.count('dropping records: stdout') == 1
    assert re.search(r'\d{4,} records were dropped from stdout', watcher.stderr)
    assert re.search(r'\d{4,} records were dropped from hook', watcher.stderr)

"""`watch` and `demo` through a real relay, when nothing goes wrong."""
import os
import re
import shutil
import signal
import socket
import struct
import subprocess
from pathlib import Path

import pytest

from alerts import assert_paired, fired, seconds, summary_of
from harness import (Process, Relay, analyze, ask, recording, run, schedwatch, scratch_directory,
                     wait_until, watch)
from processes import descendants, is_running

READERS = ['native', 'babeltrace']


def comparable(records):
    """A live session's time runs a little past its last event, which only its end shows."""
    return [record for record in records
            if record['type'] == 'alert' and record.get('reason') != 'source_ended']


@pytest.mark.parametrize('feeder', ['replay', 'feed'])
@pytest.mark.parametrize('reader, name', [
    ('native', 'tour'), ('native', 'lossy'), ('native', 'callstack'), ('babeltrace', 'overcommit'),
    ('babeltrace', 'callstack')])
def test_live_equals_recorded(relay, feeder, reader, name):
    flags = ['--summary', '--set', 'slow_function.function=0x*', '--set', 'slow_function.above=1.4s']
    watcher = watch(relay.url, '--until-end', '--reader', reader, *flags)
    getattr(relay, feeder)(recording(name) / 'trace', '--hold', 0, session=name)
    live, recorded = watcher.finish().records, analyze(recording(name), *flags)
    assert_paired(live)
    assert comparable(live) == comparable(recorded) != []
    for key in 'events', 'lost_events', 'cpus', 'vcpus':
        assert summary_of(live)[key] == summary_of(recorded)[key]
    assert summary_of(live)['reader'] == reader


@pytest.mark.parametrize('reader', READERS)
def test_a_stall_is_printed_while_it_lasts(relay, reader):
    feeder = relay.replay(recording('starved') / 'trace', speed=6)
    watcher = watch(feeder.url, '--reader', reader)
    stall = watcher.wait_for(rule='vcpu_stall', state='firing')
    feeder.send_signal(signal.SIGSTOP)
    assert seconds(stall['time']) - seconds(stall['since']) <= 0.35
    assert ask(watcher, 'thread', '--tid', stall['tid'])['status'] == 'wait_cpu'
    assert stall['id'] in [alert['id'] for alert in ask(watcher, 'alerts')['alerts']]


def test_32_hosts_on_one_relay(relay):
    watcher = watch(f'{relay.url}/host/hv*/fleet', '--summary')
    hosts = [f'hv{number}' for number in range(32)]
    for host in hosts + ['other']:
        relay.replay(recording('overcommit') / 'trace', host=host, session='fleet')
    wait_until(lambda: len(watcher.find(type='summary')) == len(hosts))
    assert watcher.stop() == 0
    assert_paired(watcher.records)
    assert sorted(alert['host'] for alert in fired(watcher.records)) == sorted(hosts * 2)


def test_several_relays_and_a_stalled_session(relay):
    other = Relay()
    watcher = watch(relay.url, other.url, '--vm-name', 'b/152=web')
    stalled = relay.replay(recording('quiet') / 'trace', host='a', speed=1)
    watcher.wait_for_log('watching .*/a/')
    stalled.send_signal(signal.SIGSTOP)
    relay.replay(recording('starved') / 'trace', host='b')
    other.replay(recording('starved') / 'trace', host='c')
    assert watcher.wait_for(rule='vcpu_stall', host='b')['vm'] == 'web'
    assert watcher.wait_for(rule='vcpu_stall', host='c')['vm'] == 'pid-152'


@pytest.mark.parametrize('reader', READERS)
def test_a_domain_that_appears_later_is_picked_up(relay, reader):
    trace = recording('callstack') / 'trace'
    kernel = relay.feed(trace / 'kernel', '--pace', 'real', '--hold', 'inf')
    watcher = watch(kernel.url, '--reader', reader, '--sysroot', recording('callstack') / 'sysroot')
    kernel.wait_for_line('^viewer')
    relay.feed(trace / 'ust', '--pace', 'real', '--hold', 'inf')
    wait_until(lambda: ask(watcher, 'stack', '--tid', 181))
    assert ask(watcher, 'switches')['switches'] > 0
    assert not watcher.records


def test_from_start_recovers_the_statedump(relay):
    feeder = relay.feed(recording('starved') / 'trace', '--hold', 'inf', wait_viewer=False)
    feeder.wait_for_line('^sent ')
    assert watch(feeder.url, '--from-start').wait_for(rule='vcpu_stall')['vm_pid'] == 152


@pytest.mark.parametrize('reader', READERS)
def test_a_session_with_a_viewer_gets_one_message(relay, reader):
    feeder = relay.feed(recording('quiet') / 'trace', '--hold', 'inf')
    watch(feeder.url).wait_for_log('watching')
    second = watch(feeder.url, '--reader', reader).finish(1)
    message, = second.log
    assert 'viewer' in message and not second.lines


def test_a_closed_pipe_ends_it_quietly(relay):
    reading, writing = os.pipe()
    watcher = watch(relay.url, stdout=writing)
    os.close(reading)
    os.close(writing)
    assert watcher.finish().log == []


def test_demo_shows_its_alerts_and_leaves_nothing():
    scratch = scratch_directory()
    demo = run('demo', '--speed', 30, env={'TMPDIR': scratch})
    assert [(alert['rule'], alert['vm']) for alert in fired(demo.records)] == [
        ('vcpu_preemption', 'web'), ('vcpu_stall', 'web'), ('context_switch_spike', None),
        ('vcpu_preemption', 'shop')]
    assert demo.records[-1]['summary'].endswith('in the guest, postgres (197) lost 3.9 s')
    assert 'kept off CPU 2 by backup (447), on host hv2' in demo.stderr and 'warning' not in demo.stderr
    assert 'top --socket' in demo.stderr
    assert os.listdir(scratch) == []


@pytest.mark.parametrize('number', [signal.SIGINT, signal.SIGHUP])
def test_demo_tidies_up_when_interrupted(number):
    scratch = scratch_directory()
    demo = schedwatch('demo', env={'TMPDIR': scratch})
    demo.wait_for_log('watching')
    started = descendants(demo.pid)
    assert demo.stop(number) == 0
    assert len(started) >= 2 and not any(map(is_running, started))
    assert os.listdir(scratch) == []


def test_check_names_each_remedy(relay):
    absent = Relay(start=False)
    relay.feed(recording('quiet') / 'trace')
    results = run('check', relay.url, f'{relay.url}/host/none/*', absent.url, status=1).records
    assert [record['result'] for record in results] == ['ok', 'ok', 'warning', 'failed']
    assert 'lttng-relayd' in results[-1]['message']


@pytest.mark.parametrize('reader', READERS)
@pytest.mark.parametrize('is_local', [True, False])
def test_proc_names_guests_of_this_machine_only(relay, reader, is_local):
    """The recording's guest is given the ids of a process here that looks like QEMU."""
    guest = Process('qemu-system-x86_64', '-c', 'read line', '-name', 'guest=shop,debug-threads=on',
                    stdin=subprocess.PIPE, executable='sh')
    name, pid = b'CPU 0/KVM'.ljust(16, b'\0'), struct.pack('<i', guest.pid)
    trace = shutil.copytree(recording('starved') / 'trace', scratch_directory() / 'trace')
    for stream in (trace / 'kernel').glob('ch_*'):
        data = stream.read_bytes().replace(struct.pack('<ii', 155, 152), pid + pid)
        stream.write_bytes(data.replace(name + struct.pack('<i', 155), name + pid))
    if is_local:
        metadata = trace / 'kernel/metadata'
        boot_id = Path('/proc/sys/kernel/random/boot_id').read_bytes().strip()
        metadata.write_bytes(re.sub(rb'(?<="monotonic";\n\tuuid = ")[^"]*', boot_id,
                                    metadata.read_bytes()))
    watcher = watch(relay.replay(trace, host=socket.gethostname()).url, '--reader', reader)
    assert watcher.wait_for(vm_pid=guest.pid)['vm'] == ('shop' if is_local else f'pid-{guest.pid}')


def test_a_packet_that_begins_at_the_clocks_zero_is_sound(relay):
    trace = shutil.copytree(recording('starved') / 'trace', scratch_directory() / 'trace')
    for name in 'ch_0', 'index/ch_0.idx':
        data = bytearray((trace / 'kernel' / name).read_bytes())
        begin = 40 if name.endswith('.idx') else 32
        data[begin:begin + 8] = bytes(8)
        (trace / 'kernel' / name).write_bytes(data)
    watcher = watch(relay.replay(trace).url, '--until-end', '--summary').finish()
    assert summary_of(watcher.records).has(events=15211, lost_packets=0)

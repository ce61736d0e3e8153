"""The messages to systemd, on a socket that stands in for its own. test_install.py checks the unit."""
import os
import signal
import socket

import pytest

from harness import TIMEOUT, free_port, recording, run, schedwatch, scratch_directory
from web import fetch


@pytest.fixture
def manager():
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(scratch_directory() / 'notify'))
        manager.settimeout(TIMEOUT)
        yield manager


def receive(manager):
    return manager.recv(4096).decode().split('\n')[0]


def is_empty(manager):
    manager.setblocking(False)
    try:
        return not manager.recv(4096, socket.MSG_PEEK)
    except BlockingIOError:
        return True
    finally:
        manager.settimeout(TIMEOUT)


def test_ready_reloading_and_stopping(manager, relay):
    port, query_socket = free_port(), scratch_directory() / 'socket'
    watcher = schedwatch('watch', relay.url, '--socket', query_socket, '--listen', port,
                         env={'NOTIFY_SOCKET': manager.getsockname()})
    assert receive(manager) == 'READY=1'
    assert query_socket.is_socket() and fetch(port, '/healthz')[0] == 200
    watcher.send_signal(signal.SIGHUP)
    assert [receive(manager), receive(manager)] == ['RELOADING=1', 'READY=1']
    assert watcher.stop() == 0
    assert receive(manager) == 'STOPPING=1' and is_empty(manager)


def test_watchdog_is_fed_while_the_relay_is_frozen(manager, relay):
    relay.freeze()
    schedwatch('watch', relay.url, '--socket', 'none',
               env={'NOTIFY_SOCKET': manager.getsockname(), 'WATCHDOG_USEC': 300000})
    assert sorted(receive(manager) for _ in range(5)) == ['READY=1'] + 4 * ['WATCHDOG=1']


def test_watchdog_of_another_process_is_left_alone(manager, relay):
    watcher = schedwatch('watch', relay.url, '--socket', 'none', env={
        'NOTIFY_SOCKET': manager.getsockname(), 'WATCHDOG_USEC': 3000, 'WATCHDOG_PID': os.getpid()})
    relay.feed(recording('starved') / 'trace')
    watcher.wait_for(rule='vcpu_stall')
    watcher.stop()
    assert [receive(manager), receive(manager)] == ['READY=1', 'STOPPING=1']


def test_neither_analyze_nor_a_failed_start_says_anything(manager, relay):
    env = {'NOTIFY_SOCKET': manager.getsockname(), 'WATCHDOG_USEC': 3000}
    run('analyze', recording('starved'), env=env)
    run('watch', relay.url, '--socket', 'none', '--listen', relay.live_port, env=env, status=1)
    assert is_empty(manager)

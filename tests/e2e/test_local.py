"""`watch --local` against real unprivileged daemons, in the user-space domain."""
import subprocess

import pytest

from alerts import fired
from harness import BINARY, Relay, SessionDaemon, wait_until, watch
from processes import descendants, is_running

LIBRARY = '''
#include <unistd.h>
void slow_in_library(void) { char byte; if (read(0, &byte, 1) < 0) _exit(1); }
'''
PROGRAM = '''
#include <dlfcn.h>
#include <unistd.h>
void tick(void) { usleep(1000); }
void serve(void (*call)(void)) { call(); }
int main(void)
{
    void (*call)(void) = dlsym(dlopen("./libslow.so", RTLD_NOW), "slow_in_library");
    tick();
    serve(call);
    return 0;
}
'''
RULE = ['--set', 'slow_function.function=slow_*', '--set', 'slow_function.above=300ms']


def start_slow_call(sessiond):
    """A program whose call lasts until its stdin is closed."""
    for source, flags in (LIBRARY, ['-shared', '-fPIC', '-o', 'libslow.so']), (PROGRAM, ['-o', 'app']):
        if not (sessiond.home / flags[-1]).exists():
            subprocess.run(['cc', '-finstrument-functions', '-xc', '-', *flags], input=source.encode(),
                           cwd=sessiond.home, check=True)
    return sessiond.spawn('./app', stdin=subprocess.PIPE,
                          env={'LD_PRELOAD': 'liblttng-ust-cyg-profile.so.1 liblttng-ust-dl.so.1'})


def watch_locally(sessiond, relay, *arguments):
    return sessiond.spawn(sessiond.install(BINARY), 'watch', '--local', '--domains=user',
                          '--socket=none', '--local-relay', relay.feed_url,
                          '--local-live-port', relay.live_port, *RULE, *arguments)


def await_tracing(sessiond):
    wait_until(lambda: sessiond.sessions().get('schedwatch'))


def assert_slow_call_is_seen(sessiond, watcher):
    program = start_slow_call(sessiond)
    alert = watcher.wait_for(rule='slow_function', state='firing', tid=program.pid)
    assert [frame['function'] for frame in alert['stack']] == ['main', 'serve', 'slow_in_library']
    program.popen.stdin.close()
    assert watcher.wait_for(id=alert['id'], state='resolved')['reason'] == 'recovered'


def test_one_command_starts_everything_and_leaves_nothing():
    sessiond = SessionDaemon(start=False)
    watcher = watch_locally(sessiond, Relay(start=False))
    await_tracing(sessiond)
    assert_slow_call_is_seen(sessiond, watcher)
    started = descendants(watcher.pid)
    assert watcher.stop() == 0
    wait_until(lambda: not any(map(is_running, started)))
    assert len(fired(watcher.records)) == 1


def test_it_outlives_a_relay_restart_and_spares_other_sessions(sessiond, relay):
    sessiond.lttng('create', 'theirs', '--no-output')
    watcher = watch_locally(sessiond, relay)
    await_tracing(sessiond)
    relay.restart()
    watcher.wait_for(rule='source_down', reason='recovered')
    await_tracing(sessiond)
    assert_slow_call_is_seen(sessiond, watcher)
    assert watcher.stop() == 0
    assert list(sessiond.sessions()) == ['theirs']


@pytest.mark.parametrize('reader', ['native', 'babeltrace'])
def test_a_central_watcher_survives_a_cleared_session(sessiond, relay, reader):
    watch_locally(sessiond, relay, '--stream-to', relay.feed_url).wait_for_log('streaming')
    start_slow_call(sessiond).popen.stdin.close()
    central = watch(relay.url, '--reader', reader, *RULE)
    central.wait_for_log('watching')
    sessiond.lttng('clear', 'schedwatch')
    wait_until(lambda: seen_a_call(sessiond, central))
    assert {alert['function'] for alert in fired(central.records, rule='slow_function')} == {
        'slow_in_library'}


def seen_a_call(sessiond, watcher):
    """A call that begins within the loss that a clear causes is rightly not trusted."""
    program = start_slow_call(sessiond)
    try:
        return watcher.wait_for(rule='slow_function', tid=program.pid, timeout=2)
    except AssertionError:
        return None
    finally:
        program.popen.stdin.close()


def test_rules_that_are_newer_than_a_configuration_do_not_add_the_kernel(sessiond):
    off = [f'--set={rule}.enabled=no' for rule in ('vcpu_preemption', 'vcpu_stall', 'context_switch_spike')]
    watcher = watch_locally(sessiond, Relay(), '--domains=auto', *off)
    await_tracing(sessiond)
    assert_slow_call_is_seen(sessiond, watcher)
    assert 'cannot fire' not in watcher.stderr

"""slow_function on real programs, with no kernel trace to lean on."""
import os
import shutil

import pytest

from alerts import fired
from harness import Process, run

EVENTS = 'lttng_ust_cyg_profile:*,lttng_ust_statedump:*,lttng_ust_lib:*'
PRELOAD = {'LD_PRELOAD': 'liblttng-ust-cyg-profile.so.1 liblttng-ust-dl.so.1'}
PRELUDE = '#include <setjmp.h>\n#include <stdio.h>\n#include <unistd.h>\n'
JOB = 'void job(void) { usleep(500000); }'


def build(sessiond, name, source, *flags):
    path = sessiond.home / name
    path.write_text(PRELUDE + source)
    Process('c++' if name.endswith('.cc') else 'cc', '-w', '-finstrument-functions', *flags, path,
            '-o', path.with_suffix('')).finish()
    path.with_suffix('').chmod(0o755)
    return path.with_suffix('')


def record(sessiond, action, channels=('one',), contexts=('vpid', 'vtid')):
    trace = sessiond.home / 'trace'
    sessiond.lttng('create', 'calls', f'--output={trace}')
    for channel in channels:
        sessiond.lttng('enable-channel', '--userspace', channel)
        sessiond.lttng('enable-event', '--userspace', f'--channel={channel}', EVENTS)
    sessiond.lttng('add-context', '--userspace', *(f'--type={name}' for name in contexts))
    sessiond.lttng('start')
    action()
    sessiond.lttng('destroy')
    return trace


def record_run(sessiond, *argv, **options):
    return record(sessiond, lambda: sessiond.run(*argv, env=PRELOAD), **options)


def slow_calls(trace, glob='*', *flags):
    return run('analyze', trace, '--set', f'slow_function.function={glob}',
               '--set', 'slow_function.above=300ms', *flags)


def stacks(process):
    """For each alert, the functions from the outermost to the slow one."""
    found = []
    for alert in fired(process.records, rule='slow_function'):
        names = [frame['function'] for frame in alert['stack']]
        found.append(' '.join(names[:names.index(alert['function']) + 1]))
    return found


@pytest.mark.parametrize('flags', [['-pie'], ['-no-pie']], ids=' '.join)
@pytest.mark.parametrize('successor', ['another', 'itself'])
def test_a_stack_ends_at_an_exec(sessiond, flags, successor):
    source = JOB + '''void launch(char *path) { execl(path, path, NULL); }
        int main(int count, char **words) { count > 1 ? launch(words[1]) : job(); }'''
    first = build(sessiond, 'first.c', source, *flags)
    second = first if successor == 'itself' else build(
        sessiond, 'second.c', JOB + 'int main(void) { job(); }', *flags)
    result = slow_calls(record_run(sessiond, first, second))
    assert stacks(result) == ['main', 'main job']
    assert 'pid_ns' not in result.stderr


def test_a_stack_outlasts_a_second_statedump(sessiond):
    program = build(sessiond, 'job.c', JOB + '''
        int main(void) { puts("in"); fflush(stdout); while (access("go", F_OK)) usleep(1000); job(); }''')

    def dump_again():
        process = sessiond.spawn(program, env=PRELOAD)
        process.wait_for_line('in')
        sessiond.lttng('regenerate', 'statedump')
        (sessiond.home / 'go').touch()
        process.finish()

    assert stacks(slow_calls(record(sessiond, dump_again), 'job')) == ['main job']


@pytest.mark.parametrize('level', ['-O0', '-O2'])
@pytest.mark.parametrize('main, slow', [
    ('if (!setjmp(out)) risky(); for (int i = 0; i < 10; i++) nap();', ['main']),
    ('for (volatile int i = 0; i < 10; i++) if (!setjmp(out)) { usleep(50000); fail(); }', ['main']),
    ('guard(0); guard(500000);', ['main', 'main guard']),
    ('guard(0); outer();', ['main', 'main outer', 'main outer job'])],
    ids=['calls go on', 'in a loop', 'left before', 'no jump'])
def test_a_frame_left_by_longjmp_is_not_slow(sessiond, level, main, slow):
    program = build(sessiond, 'jump.c', JOB + '''
        jmp_buf out;
        __attribute__((noinline)) void fail(void) { longjmp(out, 1); }
        __attribute__((noinline)) void risky(void) { fail(); }
        __attribute__((noinline)) void nap(void) { usleep(50000); }
        void guard(int pause) { if (!setjmp(out)) risky(); usleep(pause); }
        static inline void outer(void) { nap(); job(); }
        int main(void) { %s }''' % main, level)
    assert stacks(slow_calls(record_run(sessiond, program))) == slow


@pytest.mark.parametrize('symbol, name', [
    ('_ZN4shop4Cart8checkoutEi', 'shop::Cart::checkout'),
    ('_Z4sortIiEvPT_', 'sort<int>'),
    ('_ZN4shop4cart8checkout17h0123456789abcdefE', 'shop::cart::checkout'),
    ('_RNvNtCs1234_4shop4cart8checkout', 'shop::cart::checkout')])
def test_names_are_demangled_and_both_forms_match(sessiond, symbol, name):
    program = build(sessiond, 'named.c', f'void job(void) asm("{symbol}");' + JOB +
                    'int main(void) { job(); }')
    trace = record_run(sessiond, program)
    assert stacks(slow_calls(trace, name)) == stacks(slow_calls(trace, symbol)) == [f'main {name}']


@pytest.mark.parametrize('reader', ['native', 'babeltrace'])
def test_calls_in_two_channels_count_once(sessiond, reader):
    program = build(sessiond, 'deep.c', JOB + '''void down(int n) { n ? down(n - 1) : job(); }
        int main(void) { down(1); }''')
    trace = record_run(sessiond, program, channels=('one', 'two'))
    assert stacks(slow_calls(trace, 'job', '--reader', reader)) == ['main down down job']


def can_unshare():
    return os.geteuid() == 0 and shutil.which('unshare') and not Process('unshare', '-pf', 'true').wait()


@pytest.mark.parametrize('contexts', [('vpid', 'vtid'), ('vpid', 'vtid', 'pid_ns')], ids=' '.join)
def test_containers_are_told_apart_or_said_to_be_confused(sessiond, contexts):
    if not can_unshare():
        pytest.skip('PID namespaces need root')
    ticker = build(sessiond, 'ticker.c', '''void tick(void) { usleep(1000); }
        int main(void) { puts("in"); fflush(stdout); while (access("go", F_OK)) tick(); }''')
    worker = build(sessiond, 'worker.c', JOB + 'int main(void) { job(); }')

    def contained(program):
        user = sessiond.home.stat()
        return Process('unshare', '-pf', '--kill-child', 'setpriv', f'--reuid={user.st_uid}',
                       f'--regid={user.st_gid}', '--clear-groups', 'env',
                       f'LD_PRELOAD={PRELOAD["LD_PRELOAD"]}', program,
                       env=sessiond.env, cwd=sessiond.home)

    def run_both():
        ticking = contained(ticker)
        ticking.wait_for_line('in')
        contained(worker).finish()
        (sessiond.home / 'go').touch()
        ticking.finish()

    result = slow_calls(record(sessiond, run_both, contexts=contexts), 'job')
    assert stacks(result) == ['main job'] * ('pid_ns' in contexts)
    assert result.stderr.count('--type=pid_ns') == ('pid_ns' not in contexts)

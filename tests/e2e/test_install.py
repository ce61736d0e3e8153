"""The installation, the Debian package, and the unit, manual and completion that come with them."""
import os
import pwd
import re
import subprocess

import pytest

from harness import BINARY, BUILD, ROOT, Process, free_port, recording, run, schedwatch, scratch_directory
from web import fetch

DEMO_ALERTS = ['vcpu_preemption', 'vcpu_stall', 'context_switch_spike', 'vcpu_preemption']


def output_of(*argv, **options):
    done = subprocess.run([str(word) for word in argv], text=True, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, **options)
    assert done.returncode == 0, done.stdout
    return done.stdout


def install(prefix):
    output_of('cmake', '--install', BUILD, '--prefix', prefix)
    return prefix


@pytest.fixture(scope='module')
def prefix():
    return install(scratch_directory() / 'a prefix')


def demo_alerts(program):
    """What fires when an ordinary user runs the demo."""
    identity = {}
    if os.geteuid() == 0:
        nobody = pwd.getpwnam('nobody')
        identity = dict(user=nobody.pw_uid, group=nobody.pw_gid, extra_groups=[])
    demo = Process(program, 'demo', '--speed', 'max', '--format', 'json', '--socket', 'none', cwd='/',
                   env={'HOME': '/nonexistent', 'TMPDIR': '/tmp'}, **identity).finish()
    return [record['rule'] for record in demo.find(state='firing')]


def test_installed_demo_runs_as_an_ordinary_user(prefix):
    assert demo_alerts(prefix / 'bin/schedwatch') == DEMO_ALERTS


def test_unit_follows_the_prefix_and_is_accepted(prefix):
    unit = prefix / 'lib/systemd/system/schedwatch.service'
    assert (f'ExecStart="{prefix}/bin/schedwatch" watch --config "{prefix}/etc/schedwatch/schedwatch.conf" '
            in unit.read_text())
    verify = ('systemd-analyze', 'verify', '--man=no', '--recursive-errors=no', unit)
    assert 'schedwatch' not in output_of(*verify)
    for drop_in in 'ebpf-only.conf', 'unprivileged.conf':
        output_of('install', '-Dm644', '-t', f'{unit}.d', prefix / 'share/schedwatch/systemd' / drop_in)
        assert 'schedwatch' not in output_of(*verify)


def test_installing_again_keeps_the_configuration():
    config = install(scratch_directory()) / 'etc/schedwatch/schedwatch.conf'
    assert f'exec = {config.parents[2]}/share/schedwatch/hooks/syslog' in config.read_text()
    config.write_text('local = no\n')
    install(config.parents[2])
    assert config.read_text() == 'local = no\n'


def test_example_configuration_is_valid_with_every_example_in_use():
    home = scratch_directory()
    text = (ROOT / 'contrib/schedwatch.conf').read_text()
    # Left out: what would contact a server, run a hook, or need a file.
    (home / 'conf').write_text(re.sub(r'^#(?!alertmanager|exec |incident-dir)(?=\S)', '', text, flags=re.M))
    for config in ROOT / 'contrib/schedwatch.conf', home / 'conf':
        assert run('analyze', recording('starved'), '--config', config).find(rule='vcpu_stall')


@pytest.mark.skipif('SCHEDWATCH_SANITIZE:BOOL=ON' in (BUILD / 'CMakeCache.txt').read_text(),
                    reason='a sanitized build is never packaged')
def test_debian_package():
    home = scratch_directory()
    output_of('cpack', '-B', home, '-D', 'CPACK_DEBIAN_COMPRESSION_TYPE=gzip', cwd=BUILD)
    [package] = home.glob('schedwatch_*.deb')
    output_of('dpkg-deb', '--raw-extract', package, root := home / 'root')

    depends = set(re.findall(r'(?:^|, )([^ ,\n]+)', output_of('dpkg-deb', '--field', package, 'Depends')))
    depends = {name.removesuffix('t64') for name in depends}    # renamed so from Debian 13 on
    assert depends >= {'lttng-tools', 'tar', 'xz-utils', 'libbabeltrace2-0', 'libev4', 'libcurl4',
                       'libmicrohttpd12', 'libsystemd0'}
    assert any(name.startswith('liblttng-ctl') for name in depends)
    assert 'lttng-modules-dkms' not in depends
    assert (root / 'DEBIAN/conffiles').read_text() == '/etc/schedwatch/schedwatch.conf\n'
    for name in ('etc/schedwatch/schedwatch.conf', 'usr/share/man/man1/schedwatch.1.gz',
                 'usr/share/man/man5/schedwatch.conf.5.gz', 'usr/share/schedwatch/hooks/webhook',
                 'usr/share/bash-completion/completions/schedwatch'):
        assert (root / name).is_file()
    assert ('ExecStart=/usr/bin/schedwatch watch --config /etc/schedwatch/schedwatch.conf '
            '--state-dir %S/schedwatch\n'
            in (root / 'lib/systemd/system/schedwatch.service').read_text())
    assert demo_alerts(root / 'usr/bin/schedwatch') == DEMO_ALERTS


def commands():
    return re.findall(r'^  ([a-z]+)  ', run('--help').stdout, re.M)


def flags_of(command):
    options = run(command, '--help').stdout.split('\nOptions:\n')[1].split('\n\n')[0]
    return set(re.findall(r'^  (?:-., )?(--[a-z-]+)', options, re.M))


def words_of(page):
    return set(re.findall(r'[\w-]+', re.sub(r'\\f[BIR]', '', (ROOT / 'docs/man' / page).read_text())
                          .replace('\\-', '-')))


def keys_in(value):
    if isinstance(value, dict):
        return set(value).union(*(keys_in(inner) for key, inner in value.items() if key != 'exits'))
    return set().union(*map(keys_in, value)) if isinstance(value, list) else set()


def test_manual_pages_are_clean():
    assert output_of('mandoc', '-T', 'lint', '-W', 'style', *(ROOT / 'docs/man').iterdir()) == ''


def test_manual_has_every_command_and_flag():
    assert 'watch' in commands()
    for command in commands():
        assert {command, *flags_of(command)} - words_of('schedwatch.1') == set()
    assert {flag[2:] for flag in flags_of('watch') - {'--help', '--config'}} - words_of('schedwatch.conf.5') == set()


def test_manual_has_every_field_variable_and_metric(relay):
    home, port = scratch_directory(), free_port()
    analysis = run('analyze', *map(recording, ['tour', 'lossy', 'callstack']), '--summary', '--incident-dir', home,
                   '--set', 'slow_function.function=*', '--exec', 'env | grep -o "^SCHEDWATCH_[A-Z_]*="')
    names = keys_in(analysis.records) | set(re.findall(r'SCHEDWATCH_\w+', analysis.stderr))
    for question in 'running --cpu 1', 'thread --tid 155', 'switches', 'usage', 'vcpus', 'status':
        names |= keys_in(run('query', *question.split(), '--trace', recording('starved')).records)
    schedwatch('watch', relay.url, '--socket', 'none', '--listen', port, '-v').wait_for_log('serving')
    names |= set(re.findall(r'# TYPE (\w+)', fetch(port, '/metrics')[1]))
    assert {'SCHEDWATCH_RULE', 'call_ns', 'schedwatch_build_info'} < names
    assert names - words_of('schedwatch.1') == {name for name in os.environ if name.startswith('SCHEDWATCH_')}


def complete(line):
    """What bash would offer at the end of the line."""
    script = ('source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); '
              '_schedwatch "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}"')
    return output_of('bash', '-c', script, ROOT / 'contrib/completion/schedwatch.bash', BINARY,
                     *line.split(' ')).split()


def test_completion_follows_the_help():
    assert complete('') == ['--help', '--version', *commands()]
    for command in commands():
        assert set(complete(f'{command} --')) == flags_of(command)
    assert complete('watch --reader ') == complete('watch --reader =') == ['auto', 'native', 'babeltrace']
    assert complete('watch --format = j') == ['json']
    assert complete('query -v sw') == ['switches']
    assert complete('query -c s') == complete('watch ') == complete('nonsense --') == []

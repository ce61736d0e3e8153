"""contrib/check-layers, on small trees."""
import subprocess

import pytest

from harness import ROOT, scratch_directory


def check(files):
    root = scratch_directory()
    for name, text in ({'src/main.c': 'int main;'} | files).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text + '\n')
    for source in root.rglob('*.c'):
        compiled = root / 'build/CMakeFiles/all.dir' / f'{source.relative_to(root)}.o'
        compiled.parent.mkdir(parents=True, exist_ok=True)
        subprocess.run(['cc', '-c', '-I', root, source, '-o', compiled], check=True)
    done = subprocess.run([ROOT / 'contrib/check-layers', 'build'], cwd=root, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (bool(done.stdout), '')
    return done.stdout


def test_uses_that_go_down_pass():
    assert not check({'src/rules/a.c': '#include "src/rules/a.h"', 'src/rules/a.h': '#include "live/b.h"',
                      'live/b.h': '#include "providers/event.h"', 'providers/event.h': ''})


@pytest.mark.parametrize('user, used', [
    ('providers/host.h', 'live/a.h'), ('live/a.h', 'src/util/a.h'), ('src/rules/a.h', 'src/alerts/a.h'),
    ('providers/sched/a.h', 'providers/vcpu.h'), ('providers/vcpu.h', 'providers/explain/a.h')])
def test_a_use_that_goes_up(user, used):
    assert check({user: f'#include "{used}"', used: ''}).startswith(f'{user} uses {used}, but')


@pytest.mark.parametrize('files', [
    {'live/a.c': '#include "live/b.h"', 'live/b.c': '#include "a.h"', 'live/a.h': '', 'live/b.h': ''},
    {'live/a.c': 'extern int b; int *a = &b;', 'live/b.c': 'extern int a; int *b = &a;'},
    {'live/a/1.h': '#include "live/b/2.h"', 'live/b/2.h': '',
     'live/b/3.h': '#include "live/a/4.h"', 'live/a/4.h': ''}], ids=['includes', 'symbols', 'folders'])
def test_a_loop(files):
    assert check(files).startswith('a loop among live/a, live/b:')

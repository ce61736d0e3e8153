"""What the benchmarks stand on. Their timings are no part of the tests."""
import sys

from alerts import summary_of
from harness import ROOT, Process, analyze

sys.path.insert(0, str(ROOT / 'tests' / 'bench'))

import churn  # noqa: E402
import inputs  # noqa: E402
from tables import TARGETS, Row, Target, duration, render, update  # noqa: E402


def test_a_target_is_judged_towards_its_goal():
    fast, brief = Target('Speed', 20, 40, ' times'), Target('Pause', 100, 20, ' ms')
    assert [fast.row('', '', 19.9).met, fast.row('', '', 20).met] == [False, True]
    assert str(brief.row('a', 'b', 101)) == '| Pause | a | b | **101** ms (missed) | 100 | 20 |'
    assert list(map(duration, [2.04, 0.0996, 0.00005])) == ['2.0 s', '100 ms', '50 µs']


def test_an_update_changes_only_the_rows_that_were_measured():
    old = [Row('A | B', ['x', '1']), Row('A | B', ['y', '2']), Row('A | C', ['x', '3'])]
    new = [Row('A | B', ['y', '4']), Row('A | B', ['z', '5']), Row('D', ['6'])]
    assert update(f'# Page\n\n{render(old)}\n', new) == f'# Page\n\n{render([old[0], *new[:2], old[2], new[2]])}\n'
    assert f'| {TARGETS} |' in (ROOT / 'docs' / 'performance.md').read_text()


def test_the_made_up_guests_are_taken_for_guests():
    summary = summary_of(analyze(inputs.micro_vms(20), '--summary'))
    assert len(summary['vcpus']) == 200
    made = churn.write(100_000)
    summary = summary_of(analyze(made.trace, '--summary'))
    assert summary['events'] == made.events
    assert len({vcpu['vm'] for vcpu in summary['vcpus'] if vcpu['vm'].startswith('vm') and vcpu['cgroup']}) == 1600


def test_the_command_says_what_is_wrong():
    for arguments, complaint in (['speed'], 'there is no part speed'), (['--build=/nowhere'], 'or give --build'):
        assert complaint in Process(ROOT / 'tests' / 'bench' / 'run', *arguments).finish(2).stderr

"""What tracing costs the traced host, which only the lab can tell."""
import re
import subprocess
from argparse import Namespace
from collections.abc import Iterator

import harness
from tables import Row, Target

PEER, OURS = 'runqslower', 'watch --local --tracer ebpf'


def overhead(options: Namespace) -> Iterator[Row]:
    """The lab builds the checkout for its own Debian."""
    done = subprocess.run([harness.ROOT / 'contrib/lab/overhead', '13', options.lab], text=True,
                          stdout=subprocess.PIPE)
    added = {name: int(count) for count, name in re.findall(r'^ *\d+ +(\d+) +\d+\.\d+  (.+)', done.stdout, re.M)}
    assert {PEER, OURS} <= set(added), f'contrib/lab/overhead gave no counts:\n{done.stdout}'
    # It also fails on a sound count that is too high.
    assert not done.returncode or added[OURS] > added[PEER], f'contrib/lab/overhead failed:\n{done.stdout}'
    yield Target(f'Instructions that `{OURS}` adds to a switch', 1, 0.6, ' times', 2).row(
        f'{added[OURS]:,}', f'{PEER}: {added[PEER]:,}', added[OURS] / added[PEER])
    for name, count in added.items():
        yield Row(f'Tracer | Instructions added | Against `{PEER}`',
                  [f'`{name}`', f'{count:,}', f'{count / added[PEER]:.2f}'])

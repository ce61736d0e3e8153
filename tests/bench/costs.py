"""What a command costs from its start to its end."""
import os
import re
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import harness
from processes import cpu_seconds

EVENT_COUNT = re.compile(r'"type":"summary".*?"events":(\d+)|(\d+) Event messages')


class Cost(NamedTuple):
    seconds: float  # of CPU: user and system, children included
    mib: float      # at its peak
    events: int     # as it says itself, in a summary or a counter's line


def cost_of(*argv: object) -> Cost:
    """Peak memory is GNU time's, as this process's would count too. Its own CPU time is left out."""
    with (tempfile.NamedTemporaryFile('r') as peak, tempfile.TemporaryFile('w+') as output,
          tempfile.TemporaryFile('w+') as log):
        child = subprocess.Popen(['time', '-f', '%M', '-o', peak.name, *map(str, argv)], stdout=output, stderr=log)
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
        wrapper = cpu_seconds(child.pid)
        _, child.returncode, usage = os.wait4(child.pid, 0)
        output.seek(0)
        log.seek(0)
        assert not child.returncode, f'{" ".join(map(str, argv))} failed:\n{log.read()}'
        events = sum(int(ours or peers) for ours, peers in EVENT_COUNT.findall(output.read()))
        return Cost(usage.ru_utime + usage.ru_stime - wrapper, int(peak.read()) / 1024, events)


def cost_of_analysis(trace: Path, *options: str) -> Cost:
    return cost_of(harness.BINARY, 'analyze', trace, '--summary', *options)


def median(costs: list[Cost]) -> Cost:
    return Cost(*map(statistics.median_low, zip(*costs)))


def instructions_of(*argv: object, tool: str) -> int:
    """Of all its threads, start-up included."""
    out = harness.scratch_directory() / 'counts'
    harness.Process('valgrind', f'--tool={tool}', '--cache-sim=no', f'--{tool}-out-file={out}',
                    *argv).finish(timeout=1800)
    return int(re.search(r'^summary: (\d+)', out.read_text(), re.M)[1])

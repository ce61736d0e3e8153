"""What /proc says about processes that a test started."""
import os
from pathlib import Path


def _stat(pid):
    try:
        return Path(f'/proc/{pid}/stat').read_text().rpartition(')')[2].split()
    except OSError:
        return None


def is_running(pid):
    fields = _stat(pid)
    return bool(fields) and fields[0] != 'Z'


def children(pid):
    return [int(name) for name in os.listdir('/proc')
            if name.isdigit() and (fields := _stat(name)) and int(fields[1]) == pid]


def descendants(pid):
    return [each for child in children(pid) for each in [child, *descendants(child)]]


def cpu_seconds(pid):
    """Of all its threads, to the nanosecond."""
    return sum(int(task.joinpath('schedstat').read_text().split()[0])
               for task in Path(f'/proc/{pid}/task').iterdir()) / 1e9


def memory_mib(pid, key='VmRSS'):
    lines = Path(f'/proc/{pid}/status').read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(key + ':')) / 1024


def descriptors(pid):
    return len(os.listdir(f'/proc/{pid}/fd'))

"""What the figures are measured on."""
import os
import platform
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

import harness
from tables import Row

HEADING = 'Measured on | Which'


def describe() -> Iterator[Row]:
    cpuinfo = Path('/proc/cpuinfo').read_text()
    model = re.search(r'^model name\s*: (.*)', cpuinfo, re.M)
    yield Row(HEADING, ['Processor', f'{len(os.sched_getaffinity(0))} CPUs of {model[1] if model else platform.machine()}'
                        + ', in a virtual machine' * (' hypervisor' in cpuinfo)])
    versions = [f'{program} {".".join(map(str, harness.version_of(program)))}'
                for program in ('babeltrace2', 'lttng-relayd') if shutil.which(program)]
    yield Row(HEADING, ['System', ', '.join([platform.freedesktop_os_release()['PRETTY_NAME'], *versions])])

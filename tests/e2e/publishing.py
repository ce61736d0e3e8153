"""Driving tests/tools/publish_trace.c, which plays a recording's events through the publisher."""
import signal

from alerts import fired, vm_names
from harness import TOOLS, Process, expected, recording


def trace(name):
    return recording(name) / 'trace'


def publish(relay, name, *arguments, speed=20):
    return Process(TOOLS / 'publish_trace', '--relay', relay.feed_url, '--speed', speed, *arguments,
                   trace(name))


def guests(name):
    return [flag.replace('--vm-name', '--guest') for flag in vm_names(expected(name))]


def play(publisher):
    publisher.send_signal(signal.SIGUSR1)
    publisher.wait_for_line('^played')


def alerts(records):
    """Without what tells one session from another, or is known only beside an inventory."""
    def without(keys, fields):
        return {key: value for key, value in fields.items() if key not in keys}
    return [without(['id', 'session', 'late'], record)
            | {'culprits': [without(['executable'], culprit) for culprit in record['culprits']]}
            for record in fired(records)]

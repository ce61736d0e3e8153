"""Checks on alert records that several suites share."""
import calendar
import time


def seconds(text):
    """An RFC 3339 time from a record, in seconds since the epoch."""
    return calendar.timegm(time.strptime(text[:19], '%Y-%m-%dT%H:%M:%S')) + float(text[19:-1])


def fired(records, **fields):
    return [record for record in records if record.has(type='alert', state='firing', **fields)]


def summary_of(records):
    summary, = (record for record in records if record['type'] == 'summary')
    return summary


def assert_paired(records):
    """Every alert fires once, and then resolves once."""
    states = {}
    for record in records:
        if record['type'] == 'alert':
            states.setdefault(record['id'], []).append(record['state'])
    assert all(each == ['firing', 'resolved'] for each in states.values()), states


def vm_names(expected):
    """--vm-name flags for a recording's expected.json."""
    return sorted({f'--vm-name={vcpu["vm_pid"]}={vcpu["vm"]}'
                   for vcpu in expected['kernel_accounting']})

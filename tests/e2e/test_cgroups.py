"""Quotas and containers, as each tracer recorded them in the lab."""
import pytest

from alerts import fired, seconds
from harness import analyze, ask, expected, free_port, recording, run, wait_until, watch
from web import fetch

pytestmark = pytest.mark.parametrize('tracer', ['', '-lttng'], ids=['ebpf', 'lttng'])


def query(name, *arguments):
    answer, = run('query', '--trace', recording(name), *arguments).records
    return answer


def test_a_parents_quota_is_named_and_no_bystander_is_blamed(tracer):
    name = 'parent-quota' + tracer
    truth = expected(name)
    alert, = fired(analyze(recording(name)), cause='idle_cpu')
    assert 'the quota of /tenant (20 ms in each 100 ms)' in alert['summary'] and 'bystander' not in alert['summary']
    vcpu, = query(name, 'vcpus')['vcpus']
    assert vcpu['vm'] == 'web' and vcpu['vm_uuid'] == '11111111-2222-4333-8444-555555555555'
    assert vcpu['throttled_ns'] == pytest.approx(truth['kernel_throttled_ns'], rel=0.1)
    # By the end, the quota has been raised again.
    assert '/tenant (20 ms in each' in query(name, 'why', '--tid', vcpu['tid'])['summary']


def test_a_starved_container_names_the_other_and_a_service_its_quota(tracer):
    name = 'containers' + tracer
    truth = expected(name)
    starved, throttled = fired(analyze(recording(name), '--set=cgroup_preemption.cgroup=*'))
    assert starved['cgroup'] == truth['cgroups']['api']
    assert truth['marks']['batch-start'] < seconds(starved['time']) < truth['marks']['batch-end']
    assert starved['culprits'][0]['container'] in truth['cgroups']['batch']
    assert throttled.has(container='indexer.service', cause='idle_cpu', throttled_by=truth['cgroups']['indexer'])
    assert truth['marks']['quota-start'] < seconds(throttled['time'])
    assert not fired(analyze(recording(name), '--set=cgroup_preemption.cgroup=*, !indexer',
                             '--set', f'cgroup_preemption.culprit=!{starved["culprits"][0]["container"][:12]}'))


def test_usage_by_cgroup(tracer):
    name = 'containers' + tracer
    truth = expected(name)
    rows = {row['cgroup']: row for row in query(name, 'usage', '--by=cgroup')['cgroups']}
    api, batch, indexer = (rows[truth['cgroups'][each]] for each in ('api', 'batch', 'indexer'))
    assert (api['culprits'][0]['cgroup'], batch['thread_count']) == (batch['cgroup'], 3)
    assert indexer['throttled_ns'] == pytest.approx(truth['kernel_throttled_ns'], rel=0.1)
    assert {row['comm'] for row in query(name, 'usage', '--cgroup=indexer')['threads']} == {'indexer'}


def test_a_watcher_has_containers_in_its_metrics_and_status(relay, tracer):
    name, port = 'containers' + tracer, free_port()
    watcher = watch(relay.url, '--listen', port, '--set=cgroup_preemption.cgroup=indexer')
    wait_until(lambda: ask(watcher, 'alerts'))
    # The kernel's events do not wait for an inventory that comes apart from them.
    relay.replay(recording(name) / 'trace', '--hold=inf', speed=2)
    watcher.wait_for(state='resolved', container='indexer.service')
    sample, = (line for line in fetch(port, '/metrics')[1].splitlines()
               if 'container="indexer.service"' in line and 'cause="throttled"' in line)
    # Both of its threads wait out each throttle. At twice the speed, a sample may come too late to count.
    assert 0.5 < float(sample.split()[-1]) * 1e9 / 2 / expected(name)['kernel_throttled_ns'] < 1.1
    assert 'containers' in ask(watcher, 'status')['sessions'][0]

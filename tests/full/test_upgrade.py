"""From release 1.0 to this one, the two side by side, and back."""

import functools
import json

import pytest

from neutron_rp_sync.sandbox import agents
from neutron_rp_sync.sandbox.agents import OVS, restarted
from tests.harness import allocations
from tests.harness.cloud import (
    BR_A,
    BR_B,
    EGRESS,
    PROVIDERS,
    SYNCS,
    both,
    cmp1,
    codes,
)
from tests.harness.proxy import Gate, writes

PINNED = cmp1(b=None, packet_rate=9)
SYNCED = agents.sriov('cmp1', {'ens0': 5, 'ens1': 6})
FAILED = agents.ovs('lost', {'br-a': 5})
RETIRED = agents.sriov('cmp2', {'ens0': 5})
PENDING = agents.ovs('cmp2', {'br-a': 7})


@pytest.fixture
def cloud(full_plane, two_rpc_servers, release_1_0):
    """A cloud with the servers and the tables of 1.0."""
    cloud, plane = full_plane, full_plane.plane
    cloud.wipe()
    cloud.drop_our_tables()
    queues, cloud.queues = cloud.queues, ['rp_sync_agents']
    plane.releases = dict.fromkeys(plane.neutron_processes, release_1_0)
    try:
        plane.db_manage('neutron', 'upgrade', 'heads', release=release_1_0)
        cloud.postpone_audit()
        cloud.restart()
        yield cloud
    finally:
        cloud.kill()
        cloud.queues, plane.releases = queues, {}
        if 'rp_sync_history' not in cloud.our_tables():
            plane.db_manage('neutron', 'upgrade', 'heads')


def find_changes(old, new, path=()):
    """A later release may add fields, and change no other."""
    if isinstance(old, dict) and isinstance(new, dict):
        keys = old
    elif isinstance(old, list) and len(old) == len(new or ()):
        keys = range(len(old))
    else:
        return [] if old == new else [(path, old, new)]
    return [
        change
        for key in keys
        for change in find_changes(old[key], new[key], (*path, key))
    ]


def read_api(cloud):
    sync = cloud.sync(PINNED)['id']
    replies = {
        path: cloud.neutron.call('GET', path)
        for path in (
            f'{SYNCS}?host=cmp1&host=lost',
            f'{SYNCS}/{sync}',
            f'{SYNCS}/{sync}/plan',
            f'{PROVIDERS}?host=cmp1',
            f'{PROVIDERS}/{cloud.provider(BR_B)["uuid"]}',
        )
    }
    for method, path in (
        ('GET', f'{SYNCS}/absent'),
        ('GET', f'{SYNCS}?state=odd'),
        ('DELETE', f'{PROVIDERS}/{cloud.provider(BR_A)["uuid"]}'),
        ('DELETE', f'{PROVIDERS}/{cloud.provider(BR_B)["uuid"]}'),
    ):
        reply = cloud.neutron.request(method, path)
        error = reply.json().get('NeutronError', {})
        replies[method, path] = reply.status_code, error.get('type')
    return replies


def run_command(cloud, command, *arguments, release=None):
    client = {'PYTHONPATH': str(release)} if release else {}
    words = 'network', 'agent', *command.split(), *arguments
    return cloud.plane.openstack(*words, **client)


def run_commands(cloud, release=None):
    """Give each command's exit status, and what a script would read."""
    pinned, failed = (cloud.sync(state)['id'] for state in (PINNED, FAILED))
    results = []
    for command in (
        'sync list --host lost --check -f json -c Host -c State',
        f'sync show {pinned} -f json -c state -c resources_synced -c host',
        'provider list --host cmp1 -f json',
        f'resync {failed} --wait -f json -c Host -c State',
        f'provider prune {cloud.provider(BR_B)["uuid"]}',
    ):
        done = run_command(cloud, command, release=release)
        assert 'Traceback' not in done.stderr
        printed = json.loads(done.stdout) if '-f json' in command else None
        results.append([done.returncode, printed])
    return results


def check_the_new_client_on_1_0(cloud):
    run = functools.partial(run_command, cloud)

    for command, lacking in (
        ('sync status', 'status'),
        ('sync metrics', 'status'),
        ('sync history', 'history'),
        ('capacity list', 'capacity'),
        ('provider set --disable --host cmp1', 'provider-disable'),
        ('allocation list', 'allocation'),
    ):
        done = run(command)
        assert done.returncode == 1
        assert f'lacks the agent-resource-{lacking} extension' in done.stderr
    assert run('sync status --check').returncode == 3
    assert run('sync list --check --host cmp2').returncode == 0
    assert run('sync list --failed -f value -c Host').stdout == 'lost\n'
    assert run('sync show LOST -f value -c state').stdout == 'failed\n'
    assert (
        run('provider show -f value -c physnet', BR_A).stdout == 'physnet0\n'
    )
    assert run('provider prune --host cmp1 --dry-run').returncode == 0


def has_history(cloud):
    listed = cloud.neutron.call('GET', '/v2.0/extensions')['extensions']
    return 'agent-resource-history' in {each['alias'] for each in listed}


def test_up_side_by_side_and_back(cloud, release_1_0):
    plane = cloud.plane
    assert not has_history(cloud)
    for name in ('cmp1', 'cmp2'):
        cloud.add_hypervisor(name)
        cloud.add_memory(name)
    for state in (cmp1(), SYNCED, FAILED, agents.ovs('cmp2', {'br-a': 1})):
        cloud.report(state)
    servers = [cloud.allocate(BR_B, amount) for amount in (100, 20, 3)]
    assert codes(cloud.report(PINNED)) == ['capacity_in_use']
    results = run_commands(cloud, release_1_0)
    replies = read_api(cloud)
    assert [status for status, _ in results] == [1, 0, 0, 1, 1]
    check_the_new_client_on_1_0(cloud)
    with cloud.proxy.injecting(Gate()) as gate:
        cloud.heartbeat(PENDING)
        gate.wait()
        cloud.kill()
    tree = cloud.tree()

    # The upgrade.
    plane.db_manage('neutron', 'upgrade', 'heads')
    plane.releases = {}
    pending = f'cmp2:{OVS}:br-a'
    with cloud.proxy.recording() as requests:
        cloud.restart()
        cloud.settle()
        changes = find_changes(replies, read_api(cloud))
        changes += find_changes(results, run_commands(cloud, release_1_0))
        changes += find_changes(results, run_commands(cloud))
        cloud.audit()
        for state in (PINNED, SYNCED, PENDING):
            cloud.report(restarted(state))
            assert cloud.resync(state)['state'] == 'synced'
    assert has_history(cloud)
    assert changes == []
    (write,) = writes(requests)
    assert tree[pending]['uuid'] in write.path
    assert cloud.totals(pending) == both(7)
    cloud.release(servers.pop())
    cloud.audit()
    assert cloud.totals(BR_B) == {EGRESS: 120}
    assert cloud.read(BR_B, 'traits') == []

    # Side by side. RabbitMQ hands the heartbeats to each in turn.
    plane.releases = {'neutron-rpc-1': release_1_0}
    plane.reconfigure('neutron-rpc-1', {})
    cloud.log()
    recorded = cloud.sql('SELECT COUNT(*) FROM rp_sync_history')[0][0]
    totals = range(10, 22)
    for total in totals:
        sync = cloud.report(agents.ovs('cmp2', {'br-a': total}))
        assert (sync['state'], cloud.totals(pending)) == (
            'synced',
            both(total),
        )
        assert cloud.report(FAILED)['error_code'] == 'hypervisor_not_found'
        cloud.report(restarted(PINNED))
    # Only this release keeps a history, so both have written.
    recorded = (
        cloud.sql('SELECT COUNT(*) FROM rp_sync_history')[0][0] - recorded
    )
    assert 0 < recorded < len(totals)
    assert 'Traceback' not in cloud.log()

    # Leave for 1.0 what only this release makes: a pin with traits, a drain,
    # a deleted agent's hypervisors, the audit's findings and the history.
    plane.processes.kill('neutron-rpc-1')
    cloud.allocate(pending, 4)
    cloud.report(agents.ovs('cmp2', {}))
    assert cloud.read(pending, 'inventories')[EGRESS]['reserved'] == 4
    cloud.neutron.call(
        'PUT',
        f'{PROVIDERS}/{cloud.provider(BR_A)["uuid"]}',
        json={'agent_resource_provider': {'disabled': True}},
    )
    cloud.report(RETIRED)
    cloud.delete_agent(RETIRED)
    cloud.request_resync(FAILED)
    for _ in range(2):
        cloud.audit()
    assert cloud.candidates('physnet0') == []
    assert allocations.audited(cloud)['counts']['leaked'] == 3
    assert {
        name
        for name in cloud.our_tables()
        if not cloud.sql(f'SELECT 1 FROM {name}')
    } == {'rp_sync_chassis', 'rp_sync_chassis_syncs'}, 'see test_ovn_upgrade'
    history = cloud.sql('SELECT * FROM rp_sync_history')

    # And back.
    plane.releases = dict.fromkeys(plane.neutron_processes, release_1_0)
    cloud.restart()
    cloud.audit()
    assert not has_history(cloud)
    for state in (PINNED, SYNCED):
        assert cloud.resync(state)['state'] == 'synced'
    assert cloud.report(FAILED)['error_code'] == 'hypervisor_not_found'
    assert cloud.candidates('physnet0') == [BR_A]
    assert sorted(cloud.read(BR_B, 'allocations')) == sorted(servers)
    assert cloud.report(PENDING)['state'] == 'synced'
    assert sorted(cloud.candidates('physnet0')) == [BR_A, pending]
    assert 'Traceback' not in cloud.log()

    # And up again, to all that was stored.
    plane.releases = {}
    cloud.restart()
    assert cloud.sql('SELECT * FROM rp_sync_history') == history
    cloud.audit()
    assert cloud.candidates('physnet0') == [pending]
    assert sorted(cloud.read(BR_B, 'allocations')) == sorted(servers)

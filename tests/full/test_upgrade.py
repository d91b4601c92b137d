"""What an earlier release stored opens whole in this one."""

import time

import pytest

from neutron_rp_sync.sandbox import agents
from neutron_rp_sync.sandbox.agents import OVS, restarted
from tests.harness import allocations, nova_stand_in, releases, status
from tests.harness.cloud import (
    BR_A,
    BR_B,
    EGRESS,
    EVENTS,
    PROVIDERS,
    SYNCS,
    TEN_G,
    both,
    cmp1,
    codes,
    eventually,
)
from tests.harness.proxy import Gate
from tests.harness.tenant import Tenant

PINNED = cmp1(b=None, packet_rate=9)
SYNCED = agents.sriov('cmp1', {'ens0': 5, 'ens1': 6})
FAILED = agents.ovs('lost', {'br-a': 5})
PENDING = agents.ovs('cmp2', {'br-a': 7})
PENDING_BRIDGE = f'cmp2:{OVS}:br-a'
NIC = f'cmp1:{agents.SRIOV}:ens0'
DISABLED = f'cmp1:{agents.SRIOV}:ens1'
REMOVED_OPTIONS = {
    'rp_sync': {'assist_binding': False, 'sync_ovn_chassis': False}
}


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
        if key != 'host_alive'  # The release notes name its removal.
        for change in find_changes(old[key], new[key], (*path, key))
    ]


def read_api(cloud):
    sync = cloud.sync(PINNED)['id']
    paths = [
        f'{SYNCS}?host=cmp1&host=lost',
        f'{SYNCS}/{sync}',
        f'{PROVIDERS}?name={BR_A}&name={BR_B}',
    ]
    return {path: cloud.neutron.call('GET', path) for path in paths}


def set_disabled(cloud, **fields):
    path = f'{PROVIDERS}/{cloud.provider(DISABLED)["uuid"]}'
    cloud.neutron.call('PUT', path, json={'agent_resource_provider': fields})
    cloud.settle()


def offered(cloud):
    return sorted(
        name
        for number in range(4)
        if f'CUSTOM_PHYSNET_PHYSNET{number}'
        in cloud.placement.call('GET', '/traits')['traits']
        for name in cloud.candidates(f'physnet{number}')
    )


@pytest.fixture
def nova(full_plane):
    with nova_stand_in.running(time.time) as stand_in:
        yield stand_in
    for (port,) in full_plane.sql('SELECT id FROM ports'):
        full_plane.neutron.call('DELETE', f'/v2.0/ports/{port}')


def promise_unallocated(cloud, nova):
    """Give a server's port a guarantee while Neutron has no Nova to ask."""
    tenant, server = Tenant(cloud), nova.add_server('cmp1')
    allocations.edit(cloud, server, 'cmp1', {'MEMORY_MB': 1}, 'tenant')
    port = tenant.port('physnet2', {'binding:vnic_type': 'direct'})
    tenant.bind(port, server, 'cmp1')
    tenant.update(port, qos_policy_id=tenant.policy(egress=1))
    cloud.settle()
    assert cloud.read(NIC, 'allocations') == {}
    return server


def read_history(cloud):
    reply = cloud.neutron.call(
        'GET', EVENTS, params={'sort_key': 'id', 'sort_dir': 'asc'}
    )
    return reply['agent_resource_events']


@pytest.mark.parametrize(
    'release',
    [
        *(pytest.param(r, marks=pytest.mark.long) for r in ('1.0', '1.1')),
        '2.0',
    ],
)
def test_an_upgrade_keeps_all_that_was_stored(
    full_plane, installed, nova, release
):
    cloud, can_disable = full_plane, release != '1.0'
    with releases.running(cloud, installed(release)):
        for name in ('cmp1', 'cmp2'):
            cloud.add_hypervisor(name)
            cloud.add_memory(name)
        for state in (cmp1(), SYNCED, FAILED, agents.ovs('cmp2', {'br-a': 1})):
            cloud.report(state)
        servers = [cloud.allocate(BR_B, amount) for amount in (100, 20, 3)]
        assert codes(cloud.report(PINNED)) == ['capacity_in_use']
        if can_disable:
            set_disabled(cloud, disabled=True, disabled_reason='flaps')
            history = read_history(cloud)
            assert 'disable' in {event['action'] for event in history}
        guest = promise_unallocated(cloud, nova)
        replies, before = read_api(cloud), offered(cloud)
        with cloud.proxy.injecting(Gate()) as gate:
            cloud.heartbeat(PENDING)
            gate.wait()
            cloud.kill()

    cloud.restart({**REMOVED_OPTIONS, 'nova': nova.options})
    assert find_changes(replies, read_api(cloud)) == []
    cloud.settle()
    assert cloud.totals(PENDING_BRIDGE) == both(7)
    cloud.audit()
    eventually(lambda: guest in cloud.read(NIC, 'allocations'))
    for state in (PINNED, SYNCED, PENDING):
        cloud.report(restarted(state))
        assert cloud.resync(state)['state'] == 'synced'
    assert cloud.report(FAILED)['error_code'] == 'hypervisor_not_found'
    assert offered(cloud) == before
    assert sorted(cloud.read(BR_B, 'allocations')) == sorted(servers)

    cloud.release(servers.pop())
    cloud.audit()
    assert cloud.totals(BR_B) == {EGRESS: 120}
    assert BR_B not in offered(cloud)

    if can_disable:
        assert find_changes(history, read_history(cloud)[: len(history)]) == []
        (shown,) = cloud.neutron.call(
            'GET', PROVIDERS, params={'name': DISABLED}
        )['agent_resource_providers']
        assert (shown['disabled'], shown['disabled_reason']) == (True, 'flaps')
        assert DISABLED not in before
        set_disabled(cloud, disabled=False)
        assert offered(cloud) == sorted([*before, DISABLED])


@pytest.mark.long
@pytest.mark.parametrize(
    'old', ['neutron-api', 'neutron-rpc-0', 'neutron-periodic']
)
def test_a_process_of_2_0_runs_beside_this_release(full_cloud, installed, old):
    cloud = full_cloud
    cloud.plane.releases = {old: installed('2.0')}
    try:
        cloud.restart()
        cloud.add_hypervisor('cmp1')
        for total in 5, 6:
            assert cloud.report(cmp1(a=total))['state'] == 'synced'
            cloud.delete_provider(BR_B)
            cloud.audit()
            assert cloud.resync(cmp1())['state'] == 'synced'
            assert cloud.capacity() == {BR_A: both(total), BR_B: both(TEN_G)}
        assert status.level(cloud) == 'ok'
    finally:
        cloud.plane.releases = {}
        cloud.kill()


@pytest.mark.long
def test_the_client_of_2_0(full_cloud, installed):
    def run(command, *arguments):
        done = cloud.plane.openstack(
            *('network', 'agent', *command.split(), *arguments),
            PYTHONPATH=str(installed('2.0')),
        )
        assert done.returncode == 0, done.stderr
        return ' '.join(done.stdout.split())

    cloud = full_cloud
    cloud.add_hypervisor('cmp1')
    agent = cloud.report(cmp1())['id']
    cloud.audit()
    with Tenant(cloud) as tenant:
        port = tenant.port(egress=1000)
        server = tenant.schedule(port, 'cmp1')['device_id']
        assert 'Limit' not in (usage := run('usage list'))
        assert '1 Mbit/s' in usage
        for words, expected in (
            (['show', agent], 'sync_state | synced'),
            (['resync --wait', agent], 'synced'),
            (['sync list'], 'synced'),
            (['sync show', agent], 'br-a'),
            (['sync status --check'], 'OK'),
            (['sync metrics'], 'neutron_rp_sync_level 0'),
            (['sync history'], 'cmp1'),
            (['capacity list'], 'physnet0'),
            (['capacity fit', port], 'cmp1'),
            (['provider list'], 'br-b'),
            (['provider show', BR_A], server),
            (['provider set --disable', BR_B], 'br-b'),
            (['provider prune --all'], ''),
            (['allocation list'], 'No finding'),
            (['allocation repair --all'], 'nothing to repair'),
        ):
            assert expected in run(*words)

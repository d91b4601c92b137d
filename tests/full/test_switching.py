"""From the in-tree plugin to ours, and back."""

import pytest

from neutron_rp_sync.sandbox import agents
from tests.harness import fleet
from tests.harness.cloud import (
    BR_A,
    IN_TREE,
    SMART_NIC,
    both,
    eventually,
    without,
)
from tests.harness.proxy import writes


@pytest.mark.long
@pytest.mark.neutron(IN_TREE)
def test_there_and_back_with_an_allocation(full_cloud):
    cloud = full_cloud
    states = [
        *fleet.host('cmp1'),
        agents.ovs('cmp2', {}),
        agents.sriov('cmp2', {'ens1': 0}),
    ]
    for name in ('cmp1', 'cmp2'):
        cloud.add_hypervisor(name)
    assert all(map(cloud.report_in_tree, states))
    server = cloud.allocate(BR_A, 1000)
    tree = cloud.tree()

    with cloud.proxy.recording() as requests:
        cloud.restart()
        cloud.audit()
        syncs = [cloud.report(state) for state in states]
        assert all(
            s['state'] == 'synced' and s['last_synced_at'] for s in syncs
        )
        for state in states:
            cloud.report(agents.restarted(state))
            cloud.resync(state)
    assert all(each.path.endswith('/traits') for each in writes(requests))
    assert without(SMART_NIC, cloud.tree()) == without(SMART_NIC, tree)

    cloud.restart(IN_TREE)
    assert all(map(cloud.report_in_tree, states))
    assert cloud.tree() == tree
    assert list(cloud.read(BR_A, 'allocations')) == [server]
    cloud.delete_agent(states[0])
    assert cloud.sql('SELECT COUNT(*) FROM rp_sync_agents') == [(3,)]


@pytest.mark.long
@pytest.mark.neutron(IN_TREE)
def test_a_rolling_change_ends_right_after_one_audit(
    two_rpc_servers, full_cloud
):
    cloud, ours = full_cloud, {'DEFAULT': {'service_plugins': 'qos,rp_sync'}}
    hosts = fleet.names(6)
    for host in hosts:
        cloud.add_hypervisor(host)

    def report(round_):
        """Totals change, bridges come and go, some start flags are lost."""
        expected = {}
        for number, host in enumerate(hosts):
            count = 1 + (number + round_) % 3
            bridges = {f'br-{n}': 100 * round_ + n for n in range(count)}
            flag = round_ == 1 or (number + round_) % 2 == 0
            state = agents.ovs(host, bridges)
            cloud.heartbeat(agents.restarted(state) if flag else state)
            for name, total in bridges.items():
                expected[f'{host}:{agents.OVS}:{name}'] = both(total)
        return expected

    expected = report(1)
    eventually(lambda: cloud.capacity() == expected)
    cloud.forget_configuration()
    for name in ('neutron-rpc-0', 'neutron-api', 'neutron-periodic'):
        cloud.plane.reconfigure(name, ours)
    # Both plugins take heartbeats now.
    report(2)
    report(3)
    cloud.settle()
    # And the last reports reach the in-tree plugin alone.
    cloud.plane.processes.kill('neutron-rpc-0')
    expected = report(4)
    cloud.plane.launch('neutron-rpc-0')
    cloud.plane.reconfigure('neutron-rpc-1', ours)
    cloud.settle()
    assert cloud.capacity() != expected

    cloud.audit()

    assert cloud.capacity() == expected
    assert cloud.sql('SELECT DISTINCT resources_synced FROM agents') == [(1,)]

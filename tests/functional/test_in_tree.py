"""The same tree as the in-tree plugin's, and the way there and back."""

import pytest

from neutron_rp_sync.sandbox import agents
from tests.harness.cloud import (
    AGENT_RP,
    BR_A,
    BR_B,
    EGRESS,
    IN_TREE,
    SMART_NIC,
    TEN_G,
    amend,
    both,
    cmp1,
    recorded,
    without,
)

# Each has a hypervisor of its own, but for the default, which has no capacity.
HEARTBEATS = {
    'ovs-default': recorded('ovs-default', 'net1'),
    'ovs-qos-guide': recorded('ovs-qos-guide', 'vm'),
    'ovs-fqdn-hypervisor': recorded('ovs-fqdn-hypervisor', 'cmp1'),
    'bare-pps': recorded('ovs-fqdn-hypervisor-bare-pps', 'cmp2'),
    'sriov': agents.sriov('cmp3', {'ens1': 5, 'ens2': 6, 'ens3': 0}),
    'tunnel': amend(
        agents.ovs('cmp4', {'br-a': 5}, tunnel=7),
        packet_processing_with_direction={'cmp4': {'egress': 1, 'ingress': 2}},
        packet_processing_inventory_defaults={'max_unit': 1},
    ),
    'tunnel on a bridge': agents.ovs('cmp5', {'rp_tunnelled': 5}),
    'two hypervisors': amend(
        agents.ovs('cmp6', {'br-a': 5, 'br-b': 6}),
        hypervisors={'br-a': 'cmp6', 'br-b': 'dpu6'},
    ),
}
HYPERVISORS = [
    *('vm', 'cmp1.example.org', 'cmp2.example.org'),
    *('cmp3', 'cmp4', 'cmp5', 'cmp6', 'dpu6'),
]


def with_capacity(cloud):
    """Read the providers that have capacity, and their parents."""
    tree = cloud.tree()
    offering = {name for name, found in tree.items() if found['inventories']}
    parents = {tree[name]['parent'] for name in offering}
    return {name: tree[name] for name in tree if name in offering | parents}


@pytest.mark.series
@pytest.mark.neutron(IN_TREE)
def test_every_provider_with_capacity_equals_the_in_tree_plugins(cloud):
    for name in HYPERVISORS:
        cloud.add_hypervisor(name)
    verdicts = {k: cloud.report_in_tree(v) for k, v in HEARTBEATS.items()}
    assert {name for name in verdicts if not verdicts[name]} <= {'bare-pps'}
    theirs = with_capacity(cloud)
    assert len(theirs) >= 20

    cloud.reset()
    for name in HYPERVISORS:
        cloud.add_hypervisor(name)
    for name, state in HEARTBEATS.items():
        assert cloud.report(state)['resources_synced'] is verdicts[name]
    assert with_capacity(cloud) == without(SMART_NIC, theirs)


@pytest.mark.neutron(IN_TREE)
def test_what_the_in_tree_plugin_left_is_withdrawn_then_pruned(cloud):
    cloud.add_hypervisor('cmp1')
    assert cloud.report_in_tree(cmp1(tunnel=5))
    server = cloud.allocate(BR_B, 1000)
    assert cloud.report_in_tree(cmp1(b=None))
    tunnel = f'{AGENT_RP}:rp_tunnelled'

    cloud.restart({'rp_sync': {'audit_interval': 0}})
    before = cloud.tree()
    preview = cloud.openstack_json(
        'network', 'agent', 'resync', '--all', '--dry-run', warns=True
    )
    assert {
        row['Provider Name']
        for row in preview
        if row['Action'] != 'set_traits'
    } == {BR_B, tunnel}
    assert cloud.tree() == before
    orphans = cloud.openstack_json(
        'network', 'agent', 'provider', 'list', '--orphaned'
    )
    assert [row['Name'] for row in orphans] == [BR_B, tunnel]

    cloud.restart()
    cloud.audit()
    assert cloud.capacity() == {BR_A: both(TEN_G), BR_B: {EGRESS: 1000}}
    assert list(cloud.read(BR_B, 'allocations')) == [server]
    prune = 'network', 'agent', 'provider', 'prune', '--all'
    assert 'deleted' in cloud.openstack(*prune).stdout
    assert sorted(cloud.tree()) == [AGENT_RP, BR_A, BR_B]

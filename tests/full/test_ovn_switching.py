"""ML2/OVN's own code and this plugin hand the same tree to each other."""

import pytest

from tests.harness import ovn
from tests.harness.cloud import IN_TREE, both, eventually, without
from tests.harness.ovn import cms_options
from tests.harness.proxy import writes

pytestmark = [
    pytest.mark.long,
    pytest.mark.series,
    pytest.mark.needs(*ovn.PROGRAMS),
]

CHASSIS = {
    'cmp1': cms_options('cmp1', a=1000, b=2000),
    'gateway': (
        f'enable-chassis-as-gw, {cms_options("gateway", b=3000)};,'
        'resource_provider_inventory_defaults=allocation_ratio:1.5;reserved:9,'
        'availability-zones=az0:az1'
    ),
    'tunnel': (
        'resource_provider_bandwidths=rp_tunnelled:4000:,'
        'resource_provider_hypervisors=rp_tunnelled:tunnel'
    ),
    'smartnic': (
        'resource_provider_bandwidths=br-a:5:5;br-b:6:6,'
        'resource_provider_hypervisors=br-a:left;br-b:right'
    ),
}
HYPERVISORS = ('cmp1', 'gateway', 'tunnel', 'left', 'right')
BRIDGES = 6
BR_A = ovn.provider('br-a')


def all_synced(cloud):
    for name in CHASSIS:
        ovn.wait_for(cloud, name, state='synced')


def in_tree_writes(cloud, central, total):
    """Change a value, and change it back. Return the tree after that."""
    for value in (total, 1000):
        central.set('cmp1', cms_options('cmp1', a=value, b=2000))
        eventually(lambda v=value: cloud.totals(BR_A) == both(v))
        cloud.proxy.wait_until_idle(2)
    return cloud.tree()


def test_there_and_back_with_an_allocation(full_plane):
    cloud = full_plane
    with ovn.running() as central:
        cloud.reset(central.neutron('ovn', **IN_TREE))
        for name in HYPERVISORS:
            cloud.add_hypervisor(name)
        for name, options in CHASSIS.items():
            central.add(name, options, host=name)
        eventually(lambda: len(cloud.capacity()) == BRIDGES)
        cloud.proxy.wait_until_idle(2)
        tree = cloud.tree()
        server = cloud.allocate(BR_A, 100)

        with cloud.proxy.recording() as requests:
            cloud.restart(central.neutron('ovn'))
            all_synced(cloud)
            cloud.audit()
        assert all(each.path.endswith('/traits') for each in writes(requests))
        ours = without('CUSTOM_VNIC_TYPE_REMOTE_MANAGED', tree)
        # An allocation that no port explains may need any trait.
        assert cloud.tree() == {**ours, BR_A: tree[BR_A]}

        # From nothing, the plugin builds the same.
        cloud.wipe_placement()
        for name in HYPERVISORS:
            cloud.add_hypervisor(name)
        cloud.audit()
        assert cloud.tree() == ours
        server = cloud.allocate(BR_A, 100)

        cloud.restart(central.neutron('ovn', **IN_TREE))
        assert in_tree_writes(cloud, central, 1200) == tree

        # The plugin's cache is old by now.
        cloud.restart(central.neutron('ovn'))
        central.set('cmp1', cms_options('cmp1', a=1300))
        eventually(lambda: cloud.totals(ovn.provider('br-b')) == {})
        all_synced(cloud)
        assert cloud.totals(BR_A) == both(1300)
        assert server in cloud.read(BR_A, 'allocations')
        cloud.kill()

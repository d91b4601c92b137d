"""A bridge is not offered to an SR-IOV port, unless it can offload one."""

import uuid

import pytest

from neutron_rp_sync.sandbox import agents
from tests.harness import chassis, fleet, ovn
from tests.harness.cloud import BR_A, BR_B, EGRESS, amend, cmp1
from tests.harness.proxy import Gate

DIRECT = 'CUSTOM_VNIC_TYPE_DIRECT'
NIC = f'cmp1:{agents.SRIOV}:ens0'
SRIOV = amend(
    agents.sriov('cmp1', {'ens0': 1000}),
    device_mappings={'physnet0': ['ens0']},
)
SWITCHDEV = {'capabilities': ['switchdev']}


def for_direct(cloud, amount=5000):
    query = {
        'resources': f'{EGRESS}:{amount}',
        'required': f'CUSTOM_PHYSNET_PHYSNET0,{DIRECT}',
    }
    found = cloud.placement.call('GET', '/resource_providers', params=query)
    return sorted(each['name'] for each in found['resource_providers'])


@pytest.mark.parametrize(
    'order', [[SRIOV, cmp1()], [cmp1(), SRIOV]], ids=['nic', 'bridge']
)
def test_whichever_reports_first(cloud, order):
    cloud.add_hypervisor('cmp1')
    cloud.add_memory('cmp1')
    for state in order:
        cloud.report(state)
    assert (for_direct(cloud), for_direct(cloud, 1000)) == ([], [NIC])
    assert 'CUSTOM_VNIC_TYPE_NORMAL' in cloud.read(BR_A, 'traits')
    assert DIRECT in cloud.read(BR_B, 'traits')
    cloud.assert_audit_is_quiet()

    cloud.report(amend(SRIOV, bandwidths={}, device_mappings={}))
    assert for_direct(cloud) == [BR_A]


def test_an_agent_that_maps_the_physnet_needs_no_bandwidth(cloud, synced):
    cloud.report(amend(SRIOV, bandwidths={}))
    assert for_direct(cloud, 1) == []


@pytest.mark.stepped
def test_the_nic_comes_while_the_bridge_is_written(cloud):
    cloud.add_hypervisor('cmp1')
    with cloud.proxy.injecting(Gate(lambda r: r.is_write, once=True)) as gate:
        cloud.heartbeat(cmp1())
        gate.wait()
        cloud.heartbeat(SRIOV)
        cloud.until(lambda: cloud.sync(SRIOV)['state'] == 'synced')
    cloud.settle()
    assert for_direct(cloud, 1000) == [NIC]


@pytest.mark.stepped
def test_a_shared_physnet_costs_no_more_requests(cloud):
    def count(host, shared):
        cloud.add_hypervisor(host)
        found = []
        for raised_by in 0, 1:
            with cloud.proxy.recording() as requests:
                for state in fleet.host(host, raised_by, shared):
                    cloud.heartbeat(state)
                cloud.settle()
            found.append(len(requests))
        return found

    count('warm', False)
    assert count('shared', True) == count('apart', False) == [30, 8]


def test_the_option_is_applied_by_the_next_audit(cloud, synced):
    cloud.report(SRIOV)
    for physnets, expected in ((['Physnet0'], [BR_A]), ([], [])):
        value = (
            physnets if cloud.plane.form == 'stepped' else ','.join(physnets)
        )
        cloud.restart({'rp_sync': {'offloaded_physnets': value}})
        cloud.audit()
        assert for_direct(cloud) == expected


@pytest.mark.stepped
def test_a_chassis_leaves_direct_ports_to_the_nic_too(cloud):
    cloud.add_hypervisor('cmp1')
    with chassis.enabled(cloud) as southbound:
        southbound.report('ch1', ovn.cms_options(a=9000))
        assert for_direct(cloud) == [ovn.provider('br-a')]
        cloud.report(SRIOV)
        assert for_direct(cloud) == []


def test_an_offloaded_port_keeps_the_trait_through_a_migration(
    cloud, synced, tenant
):
    port = tenant.port(fields={'binding:vnic_type': 'direct'}, egress=100)
    server = cloud.allocate(BR_A, 100)
    allocation = {str(uuid.uuid4()): cloud.provider(BR_A)['uuid']}
    bound = tenant.update(
        port,
        device_id=server,
        host_id='cmp1',
        profile={**SWITCHDEV, 'allocation': allocation},
    )
    assert bound['binding:vif_type'] == 'ovs'
    cloud.report(SRIOV)
    assert for_direct(cloud) == [BR_A]

    migration = cloud.migrate(BR_A, server)
    tenant.update(port, host_id='cmp2')
    cloud.audit()
    # Nova matches the traits again if it reverts.
    assert for_direct(cloud) == [BR_A]
    cloud.release(migration)
    cloud.audit()
    assert for_direct(cloud) == []


def test_an_offloaded_port_with_no_guarantee_brings_the_trait_back(
    cloud, synced, tenant
):
    cloud.report(SRIOV)
    port = tenant.port(fields={'binding:vnic_type': 'direct'})
    tenant.update(port, host_id='cmp1', profile=SWITCHDEV)
    cloud.audit()
    assert for_direct(cloud) == [BR_A]

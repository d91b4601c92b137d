"""Which ports count, and what is read of their bindings."""

import pytest

from neutron_rp_sync.guarantees import reader as port_db
from neutron_rp_sync.sandbox import agents
from tests.harness.cloud import BR_A, cmp1


@pytest.mark.series
def test_which_ports_count(stepped_cloud, tenant):
    cloud = stepped_cloud
    cloud.add_hypervisor('cmp1')
    cloud.report(cmp1())
    cloud.report(agents.sriov('cmp1', {'ens0': 5}))
    policy = tenant.policy(egress=1)
    inheriting = {'network_id': tenant.network(qos_policy_id=policy)}

    def bound(fields=inheriting, physnet=None, **changes):
        port = tenant.port(physnet, fields)
        tenant.update(port, host_id='cmp1', **changes)
        return port

    named = {'allocation': {'group': cloud.provider(BR_A)['uuid']}}
    guaranteed = {
        bound(device_owner='anything'),
        bound(device_owner='network:dhcp', qos_policy_id=policy),
        bound(device_owner='network:mine', profile=named),
    }
    plain = {bound(device_owner='network:dhcp'), subport := bound()}
    cloud.sql(
        'INSERT INTO subports (port_id, trunk_id, segmentation_type, '
        "segmentation_id) VALUES (:id, 'trunk', 'vlan', 7)",
        id=subport,
    )
    direct = bound({'binding:vnic_type': 'direct'}, 'physnet2')
    failed = bound({}, 'physnet3', qos_policy_id=policy)

    read = {port.id: port for port in port_db.on_hosts(['CMP1'])}
    everything = port_db.on_hosts(['cmp1'], plain=True)
    cloud.sql('DELETE FROM subports')
    assert read.keys() == {*guaranteed, direct, failed}
    assert {port.id for port in everything if not port.groups} == {
        *plain,
        direct,
    }
    assert {read[port].bound_trait for port in guaranteed} == {
        'CUSTOM_PHYSNET_PHYSNET0'
    }
    assert [
        (read[p].vif_type, read[p].bound_trait) for p in (direct, failed)
    ] == [('hw_veb', 'CUSTOM_PHYSNET_PHYSNET2'), ('binding_failed', None)]


def test_the_bound_segment_need_not_be_the_first(stepped_cloud, tenant):
    stepped_cloud.report(cmp1())
    segments = [
        {'provider:network_type': 'vlan', 'provider:physical_network': name}
        for name in ('physnet3', 'physnet1')
    ]
    network = tenant.network(segments=segments)
    port = tenant.port(fields={'network_id': network}, egress=1)
    tenant.bind(port, 'server', 'cmp1')
    (read,) = port_db.everywhere()
    assert 'CUSTOM_PHYSNET_PHYSNET3' in read.groups[0].traits
    assert read.bound_trait == 'CUSTOM_PHYSNET_PHYSNET1'

"""A guaranteed server binds where it was scheduled, and stays bound."""

import pytest

from neutron_rp_sync.sandbox import agents
from tests.harness.allocations import findings
from tests.harness.cloud import EGRESS, PACKETS
from tests.harness.servers import HOSTS, KBPS, agent, bridge

long = pytest.mark.long


@long
def test_the_hypervisor_is_not_named_as_its_host(cloud, nova, servers, tenant):
    hypervisor = 'cmp4.example.org'
    nova.start_computes({'cmp4': hypervisor})
    states = [
        {**state, 'host': 'cmp4'}
        for state in (
            agent(hypervisor),
            agents.sriov(hypervisor, {'ens0': KBPS}),
        )
    ]
    try:
        for state in states:
            assert cloud.report(state)['state'] == 'synced'
        vlan = tenant.port(egress=4000, packets=10)
        tunnelled = tenant.port(None, egress=100)
        server = servers.boot(vlan, tunnelled, host='cmp4')
        for port in (vlan, tunnelled):
            assert tenant.show(port)['binding:vif_type'] == 'ovs'
        assert servers.held(server) == {
            bridge(hypervisor): {EGRESS: 4000},
            bridge(hypervisor, 'rp_tunnelled'): {EGRESS: 100},
            f'{hypervisor}:{agents.OVS}': {PACKETS: 10},
        }

        fields = {'binding:vnic_type': 'direct'}
        direct = tenant.port('physnet2', fields, egress=300)
        assert servers.held(servers.boot(direct, host='cmp4')) == {
            f'{hypervisor}:{agents.SRIOV}:ens0': {EGRESS: 300}
        }
        assert tenant.show(direct)['binding:vif_type'] == 'hw_veb'
        assert findings(cloud) == findings(cloud, host='cmp4') == []

        servers.live_migrate(server)
        shown = tenant.show(vlan)
        assert shown['binding:host_id'] in HOSTS
        assert shown['binding:vif_type'] == 'ovs'
    finally:
        servers.delete(*servers.all())
        nova.retire('cmp4')
        for state in states:
            cloud.delete_agent(state)


def test_a_guarantee_is_lowered_on_a_withdrawn_device(cloud, servers, tenant):
    port = tenant.port(egress=4000)
    server = servers.boot(port)
    cloud.report(agent('cmp1', a=None))
    tenant.update(port, qos_policy_id=tenant.policy(egress=1000))
    assert tenant.show(port)['binding:vif_type'] == 'ovs'
    assert servers.held(server) == {bridge('cmp1'): {EGRESS: 1000}}
    assert cloud.try_allocate(bridge('cmp1'), 1) is None

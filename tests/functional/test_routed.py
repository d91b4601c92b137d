"""A port of a routed network asks for its own segment, and fits only there."""

import pytest

from neutron_rp_sync.guarantees import physnets
from neutron_rp_sync.sandbox import agents
from tests.harness import racks
from tests.harness.cloud import EGRESS, TEN_G, eventually

pytestmark = [
    pytest.mark.neutron(
        {'DEFAULT': {'service_plugins': 'rp_sync,segments,qos'}}
    ),
    pytest.mark.series,
]
PHYSNET0, PHYSNET1 = 'CUSTOM_PHYSNET_PHYSNET0', 'CUSTOM_PHYSNET_PHYSNET1'
BR_A, BR_B = f'cmp1:{agents.OVS}:br-a', f'cmp2:{agents.OVS}:br-b'


def rack(host, **bridges):
    """Make a heartbeat with a bridge on each physnet."""
    state = agents.ovs(host, dict.fromkeys(bridges.values(), TEN_G))
    state['configurations']['bridge_mappings'] = bridges
    return agents.restarted(state)


def required(tenant, port):
    (group,) = tenant.show(port)['resource_request']['request_groups']
    return group['required'][0]


@pytest.fixture(autouse=True)
def _hosts(cloud):
    for host, bridges in (
        ('cmp1', {'physnet0': 'br-a'}),
        ('cmp2', {'physnet1': 'br-b'}),
    ):
        cloud.add_hypervisor(host)
        cloud.report(rack(host, **bridges))


def test_a_routed_network(cloud, run, tenant):
    network, _, subnets = racks.make_network(cloud, tenant, routed=True)

    def make_port(*subnets, **fields):
        if subnets:
            fields['fixed_ips'] = [{'subnet_id': each} for each in subnets]
        return tenant.port(fields={'network_id': network, **fields}, egress=5)

    first, second, deferred = *map(make_port, subnets), make_port()
    assert [required(tenant, p) for p in (first, second)] == [
        PHYSNET0,
        PHYSNET1,
    ]
    racks.wait_until_ready(cloud, network)
    assert required(tenant, deferred) == physnets.name_trait(network)
    assert run.column('Host', 'capacity fit', second) == ['cmp2']
    assert run.column('Host', 'capacity fit', deferred) == ['cmp1', 'cmp2']
    query = f'network_id={network}&fields=id&fields=resource_request'
    for port in cloud.neutron.call('GET', f'/v2.0/ports?{query}')['ports']:
        assert port.items() <= tenant.show(port['id']).items()

    assert tenant.try_bind(deferred, 'cmp2').ok
    assert required(tenant, deferred) == PHYSNET1
    cloud.settle()
    assert cloud.read(BR_B, 'inventories')[EGRESS]['reserved'] == 5
    direct = make_port(subnets[1], **{'binding:vnic_type': 'direct'})
    said = run('capacity fit', direct, status=1).stderr
    assert '(segment). The network is routed' in said
    assert "on 'physnet1'. Nova takes the PCI device" in said


def test_the_trait_comes_and_goes_with_the_second_physnet(cloud, tenant):
    network, segments, _ = racks.make_network(cloud, tenant, routed=False)
    port = tenant.port(fields={'network_id': network}, egress=5)
    racks.wait_until_ready(cloud, network)
    assert racks.list_having(cloud, network) == [BR_A, BR_B]
    cloud.neutron.call('DELETE', f'/v2.0/segments/{segments[1]}')
    assert required(tenant, port) == PHYSNET0
    trait = f'/traits/{physnets.name_trait(network)}'
    eventually(lambda: not cloud.placement.request('GET', trait).ok)

"""A port of a routed network fits only on the hosts of its segment."""

import pytest

from neutron_rp_sync.sandbox import agents
from tests.harness.cloud import TEN_G


def rack(host, **bridges):
    """Make a heartbeat with a bridge on each physnet."""
    state = agents.ovs(host, dict.fromkeys(bridges.values(), TEN_G))
    state['configurations']['bridge_mappings'] = bridges
    return agents.restarted(state)


@pytest.mark.long
@pytest.mark.neutron({'DEFAULT': {'service_plugins': 'qos,rp_sync,segments'}})
@pytest.mark.series
def test_fit_knows_the_segment(cloud, run, tenant):
    network = tenant.network('physnet0')
    (first,) = cloud.neutron.call(
        'GET', f'/v2.0/segments?network_id={network}'
    )['segments']
    second = tenant.create(
        'segments',
        'segment',
        network_id=network,
        network_type='vlan',
        physical_network='physnet1',
    )
    for host, bridges in (
        ('cmp1', {'physnet0': 'br-a'}),
        ('cmp2', {'physnet1': 'br-b'}),
    ):
        cloud.add_hypervisor(host)
        cloud.report(rack(host, **bridges))
    ports = []
    for number, segment in enumerate((first['id'], second)):
        subnet = tenant.create(
            'subnets',
            'subnet',
            network_id=network,
            segment_id=segment,
            ip_version=4,
            cidr=f'10.{number}.0.0/24',
        )
        fields = {'network_id': network, 'fixed_ips': [{'subnet_id': subnet}]}
        ports.append(tenant.port(fields=fields, egress=5))
    deferred = tenant.port(fields={'network_id': network}, egress=5)

    for port in (ports[0], deferred):
        assert run.column('Host', 'capacity fit', port) == ['cmp1']
    said = run('capacity fit', ports[1], status=1).stderr
    assert '(segment). The network is routed' in said
    assert "on 'physnet1'. Neutron asks for bandwidth on the first" in said

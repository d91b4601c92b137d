"""Networks whose segments are on physnet0 and physnet1."""

from neutron_rp_sync.guarantees import physnets
from tests.harness.cloud import eventually


def add_segment(tenant, network, physnet):
    fields = {'network_type': 'vlan', 'physical_network': physnet}
    return tenant.create('segments', 'segment', network_id=network, **fields)


def make_network(cloud, tenant, routed):
    """Return the network, its segments and its subnets."""
    fields = {
        'provider:network_type': 'vlan',
        'provider:physical_network': 'physnet0',
    }
    network = tenant.create('networks', 'network', **fields)
    path = f'/v2.0/segments?network_id={network}'
    (first,) = cloud.neutron.call('GET', path)['segments']
    segments = [first['id'], add_segment(tenant, network, 'physnet1')]
    subnets = [
        tenant.create(
            'subnets',
            'subnet',
            network_id=network,
            ip_version=4,
            cidr=f'10.{number}.0.0/24',
            **({'segment_id': segment} if routed else {}),
        )
        for number, segment in enumerate(segments if routed else segments[:1])
    ]
    return network, segments, subnets


def wait_until_ready(cloud, network):
    done = 'SELECT 1 FROM rp_sync_networks WHERE id = :id AND NOT pending_ms'
    eventually(lambda: cloud.sql(done, id=network))


def list_having(cloud, network):
    trait = physnets.name_trait(network)
    return sorted(k for k, v in cloud.tree().items() if trait in v['traits'])

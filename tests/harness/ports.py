"""Schedule and bind a guaranteed port, as Nova does."""

import uuid


def _create(cloud, path, kind, **fields):
    return cloud.neutron.call('POST', f'/v2.0/{path}', json={kind: fields})[
        kind
    ]


def guaranteed(cloud, kbps, kpps=None):
    network = _create(
        cloud,
        'networks',
        'network',
        **{
            'provider:network_type': 'vlan',
            'provider:physical_network': 'physnet0',
        },
    )
    policy = _create(cloud, 'qos/policies', 'policy', name='guaranteed')['id']
    rules = {
        'minimum_bandwidth_rule': {'min_kbps': kbps, 'direction': 'egress'}
    }
    if kpps:
        rules['minimum_packet_rate_rule'] = {
            'min_kpps': kpps,
            'direction': 'any',
        }
    for kind, fields in rules.items():
        _create(cloud, f'qos/policies/{policy}/{kind}s', kind, **fields)
    return _create(
        cloud,
        'ports',
        'port',
        network_id=network['id'],
        security_groups=[],
        qos_policy_id=policy,
    )


def schedule(cloud, port):
    """Claim the one candidate, and return its provider for each group."""
    request = port['resource_request']
    query = {
        'group_policy': 'none',
        'same_subtree': ','.join(
            f'_{group}' for group in request['same_subtree']
        ),
    }
    for group in request['request_groups']:
        amounts = (f'{k}:{v}' for k, v in group['resources'].items())
        query[f'resources_{group["id"]}'] = ','.join(amounts)
        query[f'required_{group["id"]}'] = ','.join(group['required'])
    found = cloud.placement.call('GET', '/allocation_candidates', params=query)
    (candidate,) = found['allocation_requests']
    cloud.placement.call(
        'PUT',
        f'/allocations/{uuid.uuid4()}',
        json={
            **candidate,
            'consumer_generation': None,
            'project_id': 'p',
            'user_id': 'u',
        },
    )
    return {group[1:]: rps[0] for group, rps in candidate['mappings'].items()}


def bind(cloud, port, host, allocation):
    fields = {
        'device_owner': 'compute:nova',
        'binding:host_id': host,
        'binding:profile': {'allocation': allocation},
    }
    path = f'/v2.0/ports/{port["id"]}'
    return cloud.neutron.call('PUT', path, json={'port': fields})['port']

"""Guaranteed ports, and what Nova would do with one."""

import uuid
from typing import Any

from neutron_rp_sync.sandbox.plane import Plane

Resource = dict[str, Any]

_PROJECT = 'demo'


def _create(plane: Plane, path: str, kind: str, **fields: object) -> Resource:
    reply = plane.neutron.call('POST', f'/v2.0/{path}', json={kind: fields})
    return dict(reply[kind])


def network(plane: Plane, name: str, physnet: str) -> Resource:
    segment = {
        'provider:network_type': 'vlan',
        'provider:physical_network': physnet,
    }
    return _create(
        plane, 'networks', 'network', name=name, project_id=_PROJECT, **segment
    )


def guaranteed(
    plane: Plane, name: str, on: Resource, kbps: int, kpps: int = 0
) -> Resource:
    policy = _create(
        plane, 'qos/policies', 'policy', name=name, project_id=_PROJECT
    )
    rules: dict[str, Resource] = {
        'minimum_bandwidth_rule': {'min_kbps': kbps, 'direction': 'egress'}
    }
    if kpps:
        rules['minimum_packet_rate_rule'] = {
            'min_kpps': kpps,
            'direction': 'any',
        }
    for kind, fields in rules.items():
        _create(plane, f'qos/policies/{policy["id"]}/{kind}s', kind, **fields)
    return _create(
        plane,
        'ports',
        'port',
        name=name,
        project_id=_PROJECT,
        network_id=on['id'],
        security_groups=[],
        qos_policy_id=policy['id'],
    )


def boot_server(plane: Plane, port: Resource, host: str) -> Resource:
    """Allocate the first candidate, and return the port, bound to it."""
    request = port['resource_request']
    query = {
        'group_policy': 'none',
        'same_subtree': ','.join(request['same_subtree']),
    }
    for group in request['request_groups']:
        amounts = (f'{k}:{v}' for k, v in group['resources'].items())
        query[f'resources{group["id"]}'] = ','.join(amounts)
        query[f'required{group["id"]}'] = ','.join(group['required'])
    found = plane.placement.call('GET', '/allocation_candidates', params=query)
    candidate, server = found['allocation_requests'][0], str(uuid.uuid4())
    owner = {'project_id': port['project_id'], 'user_id': _PROJECT}
    plane.placement.call(
        'PUT',
        f'/allocations/{server}',
        json={**candidate, **owner, 'consumer_generation': None},
    )
    providers = {k: v[0] for k, v in candidate['mappings'].items()}
    binding = {
        'device_id': server,
        'device_owner': 'compute:nova',
        'binding:host_id': host,
        'binding:profile': {'allocation': providers},
    }
    reply = plane.neutron.call(
        'PUT',
        f'/v2.0/ports/{port["id"]}',
        json={'port': binding},
        headers={'X-Roles': 'admin,service'},  # Only Nova may set a profile.
    )
    return dict(reply['port'])

"""The few hosts of the sandbox. One of them has no hypervisor."""

import time
import uuid

from neutron_rp_sync.sandbox import agents
from neutron_rp_sync.sandbox.plane import Plane
from neutron_rp_sync.sandbox.processes import SandboxError

GBIT = 1_000_000
AGENTS = (
    agents.ovs(
        'cmp1', {'br-a': 10 * GBIT, 'br-b': 25 * GBIT}, packet_rate=5000
    ),
    agents.sriov('cmp1', {'ens5f0': 40 * GBIT}),
    agents.ovs('cmp2', {'br-a': 10 * GBIT}),
    agents.dhcp('net1'),
)
BRIDGE = f'cmp1:{agents.OVS}:br-a'


def populate(plane: Plane) -> None:
    plane.add_hypervisor('cmp1')
    for agent in AGENTS:
        plane.heartbeat(agents.restarted(agent))
    settle(plane)
    _boot_server(plane, f'cmp1:{agents.OVS}:br-b', 2_500_000)


def beat(plane: Plane) -> None:
    for agent in AGENTS:
        plane.heartbeat(agent)


def settle(plane: Plane) -> None:
    deadline = time.monotonic() + 60
    while plane.neutron.call(
        'GET', '/v2.0/agent-resource-syncs?state=pending&state=syncing'
    )['agent_resource_syncs']:
        if time.monotonic() > deadline:
            raise SandboxError('The syncs did not finish within a minute.')
        time.sleep(0.1)


def provider_uuid(plane: Plane, name: str) -> str:
    found = plane.placement.call(
        'GET', '/resource_providers', params={'name': name}
    )['resource_providers']
    if not found:
        raise SandboxError(f'Placement has no provider named {name}.')
    return str(found[0]['uuid'])


def _boot_server(plane: Plane, provider: str, egress: int) -> None:
    """Allocate as Nova's scheduler does for a guaranteed port."""
    resources = {'resources': {'NET_BW_EGR_KILOBIT_PER_SEC': egress}}
    plane.placement.call(
        'PUT',
        f'/allocations/{uuid.uuid4()}',
        json={
            'allocations': {provider_uuid(plane, provider): resources},
            'consumer_generation': None,
            'project_id': 'demo',
            'user_id': 'demo',
        },
    )

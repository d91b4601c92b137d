"""The few hosts and ports of the sandbox. One host has no hypervisor."""

import time

from neutron_rp_sync.sandbox import agents, ports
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
    start_compute(plane, 'cmp1')
    for agent in AGENTS:
        plane.heartbeat(agents.restarted(agent))
    settle(plane)
    public = ports.network(plane, 'public', 'physnet0')
    storage = ports.network(plane, 'storage', 'physnet1')
    database = ports.guaranteed(plane, 'db', storage, 2_500_000, kpps=500)
    ports.boot_server(plane, database, 'cmp1')
    ports.guaranteed(plane, 'web', public, 8 * GBIT)
    ports.guaranteed(plane, 'backup', storage, 24 * GBIT)


def start_compute(plane: Plane, name: str) -> None:
    """Make the provider that nova-compute would."""
    inventories = {'VCPU': {'total': 64}, 'MEMORY_MB': {'total': 262144}}
    plane.placement.call(
        'PUT',
        f'/resource_providers/{plane.add_hypervisor(name)}/inventories',
        json={'inventories': inventories, 'resource_provider_generation': 0},
    )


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

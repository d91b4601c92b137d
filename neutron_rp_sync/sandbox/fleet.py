"""The sandbox's agents and ports. cmp2 starts without Nova's provider."""

from neutron_rp_sync.sandbox import agents, ports
from neutron_rp_sync.sandbox.plane import Plane

GBIT = 1_000_000
AGENTS = (
    agents.ovs(
        'cmp1', {'br-a': 10 * GBIT, 'br-b': 25 * GBIT}, packet_rate=5000
    ),
    agents.sriov('cmp1', {'ens5f0': 40 * GBIT}),
    agents.ovs('cmp2', {'br-a': 10 * GBIT}),
    agents.dhcp('net1'),
)


def populate(plane: Plane) -> str:
    """Create the agents, networks, ports and a server; return its UUID."""
    start_compute(plane, 'cmp1')
    for agent in AGENTS:
        plane.heartbeat(agents.restarted(agent))
    plane.processes.wait_until('neutron', lambda: _is_settled(plane))
    public = ports.network(plane, 'public', 'physnet0')
    storage = ports.network(plane, 'storage', 'physnet1')
    database = ports.guaranteed(plane, 'db', storage, 2_500_000, kpps=500)
    bound = ports.boot_server(plane, database, 'cmp1')
    ports.guaranteed(plane, 'web', public, 8 * GBIT)
    ports.guaranteed(plane, 'backup', storage, 24 * GBIT)
    return str(bound['device_id'])


def start_compute(plane: Plane, name: str) -> None:
    """Create a hypervisor's provider and inventories, as nova-compute does."""
    inventories = {'VCPU': {'total': 64}, 'MEMORY_MB': {'total': 262144}}
    plane.placement.call(
        'PUT',
        f'/resource_providers/{plane.add_hypervisor(name)}/inventories',
        json={'inventories': inventories, 'resource_provider_generation': 0},
    )


def beat(plane: Plane) -> None:
    for agent in AGENTS:
        plane.heartbeat(agent)


def _is_settled(plane: Plane) -> bool:
    path = '/v2.0/agent-resource-status-reports/cloud'
    status = plane.neutron.call('GET', path)['agent_resource_status_report']
    busy = status['agents']['pending'] + status['agents']['syncing']
    return not busy and status['audit']['age'] is not None

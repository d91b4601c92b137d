"""A short story, told with the real client and checked as it goes."""

import shlex

from neutron_rp_sync.sandbox import agents, fleet
from neutron_rp_sync.sandbox.plane import Plane
from neutron_rp_sync.sandbox.processes import SandboxError

_SYNC_COLUMNS = '-c host -c resources_synced -c sync_state -c sync_error'


def tell(plane: Plane) -> None:
    def run(command: str, *expected: str, absent: str | None = None) -> None:
        print(f'\n$ openstack {command}', flush=True)
        done = plane.openstack(
            *shlex.split(command), CLIFF_MAX_TERM_WIDTH='100'
        )
        print(done.stdout + done.stderr, end='', flush=True)
        missing = [text for text in expected if text not in done.stdout]
        if done.returncode or missing or (absent and absent in done.stdout):
            raise SandboxError(f'"openstack {command}" gave another result.')

    _say('Agents on cmp1 and cmp2 report their bandwidth and packet rate.')
    fleet.populate(plane)
    cmp1, cmp2 = (_ovs_agent(plane, host) for host in ('cmp1', 'cmp2'))
    run('network agent sync list', 'synced', 'hypervisor_not_found')

    _say('The providers of cmp1 are in Placement, and a server uses one.')
    run('network agent provider list', fleet.BRIDGE, '2.5 / 25 Gbit/s')

    _say('Nova has no hypervisor named cmp2, and the agent says so.')
    run(f'network agent show {cmp2} {_SYNC_COLUMNS}', 'failed', "named 'cmp2'")

    _say('nova-compute starts on cmp2. The next heartbeat heals the sync.')
    fleet.start_compute(plane, 'cmp2')
    fleet.beat(plane)
    fleet.settle(plane)
    run(f'network agent show {cmp2} {_SYNC_COLUMNS}', 'True', absent='failed')

    _say('Someone deletes the inventory of br-a on cmp1.')
    bridge = fleet.provider_uuid(plane, fleet.BRIDGE)
    plane.placement.call('DELETE', f'/resource_providers/{bridge}/inventories')

    _say('The audit would repair that within five minutes. We do not wait.')
    run(f'network agent resync {cmp1} --dry-run', 'egress: none -> 10 Gbit/s')
    run(f'network agent resync {cmp1} --wait', 'synced')
    run(f'network agent sync show {cmp1}', '0 / 10 Gbit/s', 'Placement holds')


def _say(words: str) -> None:
    print(f'\n# {words}', flush=True)


def _ovs_agent(plane: Plane, host: str) -> str:
    query = {'host': host, 'agent_type': agents.OVS}
    found = plane.neutron.call('GET', '/v2.0/agents', params=query)['agents']
    return str(found[0]['id'])

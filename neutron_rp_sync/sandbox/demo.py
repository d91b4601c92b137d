"""The demo: run real ``openstack`` commands, and check their output."""

import contextlib
import shlex
import threading
from collections.abc import Iterator

from neutron_rp_sync.sandbox import fleet
from neutron_rp_sync.sandbox.plane import Plane
from neutron_rp_sync.sandbox.processes import SandboxError

# In seconds. The defaults, 75 and 300, would make the demo too slow.
OPTIONS = {'DEFAULT': {'agent_down_time': 8}, 'rp_sync': {'audit_interval': 5}}
_PROVIDERS = '/v2.0/agent-resource-providers'


def tell(plane: Plane) -> None:
    def run(command: str, *expected: str, status: int = 0) -> str:
        command = f'network agent {command}'
        print(f'\n$ openstack {command}', flush=True)
        done = plane.openstack(*shlex.split(command))
        print(done.stdout + done.stderr, end='', flush=True)
        said = ' '.join((done.stdout + done.stderr).split())
        if done.returncode != status or not all(e in said for e in expected):
            raise SandboxError(f'"openstack {command}" gave another result.')
        return said

    with _heartbeats(plane) as alive:
        _say('Agents on cmp1 and cmp2 report their bandwidth. Is all well?')
        server = fleet.populate(plane)
        run('sync status', 'CRITICAL', 'hypervisor_not_found, on cmp2')
        agents = plane.neutron.call('GET', '/v2.0/agents?host=cmp2')['agents']
        fields = '-c host -c sync_state -c sync_error --max-width 76'
        run(f'show {agents[0]["id"]} {fields}', 'hypervisor_not_found')

        _say(
            'Nova had no hypervisor named cmp2. Now nova-compute starts there.'
        )
        fleet.start_compute(plane, 'cmp2')
        run('resync cmp2 --wait', 'synced')

        _say('Where could the port "web" go, with its 8 Gbit/s on physnet0?')
        run('capacity fit web', '| cmp1 ', '| cmp2 ')

        _say('The agent on cmp2 dies. Meanwhile, who has a guarantee?')
        alive.remove('cmp2')
        run('usage list', 'physnet1', '2.5 Gbit/s')

        _say("Placement is restored, and has lost that server's allocation.")
        plane.placement.call('DELETE', f'/allocations/{server}')
        _wait_for_reactions(plane)
        _say('Nobody has to act: the guarantee is reserved, and cmp2 closed.')
        run('capacity list', '2.5 Gbit/s reserved', 'its agent is down')

        _say('So "web" fits on cmp1 alone, and no guarantee is sold twice.')
        if 'cmp2' in run('capacity fit web', '| cmp1 '):
            raise SandboxError('The bridge on cmp2 still takes ports.')
        run('capacity fit backup', '22.5 Gbit/s free', status=1)


@contextlib.contextmanager
def _heartbeats(plane: Plane) -> Iterator[set[str]]:
    """Send heartbeats in a thread, for the hosts in the yielded set.

    Remove a host from the set to make its agents seem dead.
    """
    alive, over = {agent['host'] for agent in fleet.AGENTS}, threading.Event()

    def beat() -> None:
        while not over.wait(2):
            for agent in fleet.AGENTS:
                if agent['host'] in alive:
                    plane.heartbeat(agent)

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield alive
    finally:
        over.set()
        thread.join()


def _wait_for_reactions(plane: Plane) -> None:
    def has_reacted() -> bool:
        reply = plane.neutron.call('GET', _PROVIDERS)
        found = reply['agent_resource_providers']
        return any(each['reserved'] for each in found) and not any(
            figures['capacity']
            for each in found
            if each['host'] == 'cmp2'
            for figures in each['resources'].values()
        )

    plane.processes.wait_until('neutron', has_reacted)


def _say(words: str) -> None:
    print(f'\n# {words}', flush=True)

"""A short story, told with the real client and checked as it goes."""

import shlex

from neutron_rp_sync.sandbox import fleet
from neutron_rp_sync.sandbox.plane import Plane
from neutron_rp_sync.sandbox.processes import SandboxError


def tell(plane: Plane) -> None:
    def run(command: str, *expected: str, status: int = 0) -> str:
        command = f'network agent {command}'
        print(f'\n$ openstack {command}', flush=True)
        done = plane.openstack(*shlex.split(command))
        said = done.stdout + done.stderr
        print(said, end='', flush=True)
        if done.returncode != status or not all(e in said for e in expected):
            raise SandboxError(f'"openstack {command}" gave another result.')
        return said

    _say('Agents on cmp1 and cmp2 report their bandwidth. Is all well?')
    fleet.populate(plane)
    run('sync status', 'CRITICAL', 'hypervisor_not_found, on cmp2')

    _say('Nova had no hypervisor named cmp2. Now nova-compute starts there.')
    fleet.start_compute(plane, 'cmp2')
    _say('The next heartbeat would heal the sync. We do not wait for it.')
    run('resync cmp2 --wait', 'synced')
    run('sync status --check', 'OK: agents: 3 synced')

    _say('What is left to sell? One server has a guarantee on physnet1.')
    run('capacity list', '22.5 Gbit/s')

    _say('Where could the port "web" go, with its 8 Gbit/s on physnet0?')
    run('capacity fit web', '| cmp1 ', '| cmp2 ')

    _say('A cable on cmp1 is bad. Drain its bridge, with no agent restart.')
    bridge = shlex.quote(fleet.BRIDGE)
    run(
        f"provider set {bridge} --disable --disable-reason 'bad cable'", 'True'
    )

    _say('"web" now fits on cmp2 alone. And why does "backup" fit nowhere?')
    if 'cmp1' in run('capacity fit web', '| cmp2 '):
        raise SandboxError('The bridge on cmp1 still takes ports.')
    run('capacity fit backup', '22.5 Gbit/s free', status=1)


def _say(words: str) -> None:
    print(f'\n# {words}', flush=True)

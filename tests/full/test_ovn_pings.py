"""A crashed ovn-controller is noticed with nobody listing the agents."""

import time

import pytest

from tests.harness import ovn
from tests.harness.cloud import eventually

pytestmark = [
    pytest.mark.series,
    pytest.mark.needs(*ovn.PROGRAMS, 'ovn-controller', 'ovs-vswitchd'),
]
BRIDGE = ovn.provider('br-a')


@pytest.fixture
def start(full_plane):
    def start(down_time):
        cloud.kill()
        cloud.wipe()
        cloud.restart(central.neutron(DEFAULT={'agent_down_time': down_time}))
        cloud.add_hypervisor('cmp1')
        central.add('bystander', None, host='net1')
        controller.set(**{'ovn-cms-options': ovn.cms_options(a=5000)})
        controller.start()
        eventually(lambda: cloud.list_open() == {BRIDGE})
        return cloud, central, controller

    cloud = full_plane
    with (
        ovn.running() as central,
        ovn.controller(central, 'ch1', 'cmp1') as controller,
    ):
        yield start
        cloud.kill()
    cloud.sql('DELETE FROM rp_sync_chassis')


@pytest.mark.long
def test_a_killed_controller_is_closed_and_reopened(start):
    down_time = 20
    cloud, _, controller = start(down_time)
    controller.switch.processes.kill('controller')
    eventually(lambda: cloud.list_open() == set(), 3 * down_time)
    assert ovn.sync(cloud, 'ch1')['closed_reason'] == 'agent_down'
    controller.start()
    eventually(lambda: cloud.list_open() == {BRIDGE})


def test_only_a_killed_controller_seems_dead(start):
    down_time = 2
    cloud, central, controller = start(down_time)
    central.daemons.processes.kill('northd')
    end = time.monotonic() + 10 * down_time
    while time.monotonic() < end:
        listed = cloud.neutron.call('GET', '/v2.0/agents')['agents']
        assert [each['alive'] for each in listed] == [True, True]
        assert ovn.sync(cloud, 'ch1')['alive']
        assert cloud.list_open() == {BRIDGE}
        time.sleep(1)
    central.start_northd()
    controller.switch.processes.kill('controller')
    ovn.wait_for(cloud, 'ch1', alive=False)

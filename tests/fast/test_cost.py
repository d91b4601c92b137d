"""What a sync costs Placement, in requests."""

import pytest

from neutron_rp_sync.sandbox.agents import restarted
from tests.harness import fleet
from tests.harness.cloud import SNAPSHOT, cmp1
from tests.harness.proxy import writes


@pytest.fixture
def host(cloud):
    """A host as in the benchmark, in a cloud whose traits are defined."""
    for name in ('cmp0', 'cmp1'):
        cloud.add_hypervisor(name)
    for state in fleet.host('cmp0'):
        cloud.report(state)
    return fleet.host('cmp1')


def cost(cloud, states):
    with cloud.proxy.recording() as requests:
        for state in states:
            assert cloud.report(state)['state'] == 'synced'
    return len(requests) / len(states), len(writes(requests)) / len(states)


def test_a_first_sync_takes_15_requests(cloud, host):
    assert cost(cloud, host) == (15, 13)


@pytest.mark.smoke
def test_a_restart_takes_one_read(cloud, host):
    cost(cloud, host)
    assert cost(cloud, [restarted(state) for state in host]) == (1, 0)


def test_a_raised_bandwidth_takes_one_write(cloud, host):
    cost(cloud, host)
    raised = [restarted(state) for state in fleet.host('cmp1', raised_by=1)]
    assert cost(cloud, raised) == (4, 1)


def test_plain_heartbeats_take_none_and_an_audit_two(cloud, host):
    cost(cloud, host)
    assert cost(cloud, host) == (0, 0)
    for name in ('cmp0', 'cmp1'):
        cloud.add_memory(name)
    with cloud.proxy.recording() as requests:
        cloud.audit()
    assert [request.path for request in requests] == SNAPSHOT[:2]


def test_a_hypervisor_that_stays_missing_takes_one_read(stepped_cloud):
    # One process, since each keeps its own list of near matches.
    cloud = stepped_cloud
    cloud.report(cmp1())
    with cloud.proxy.recording() as requests:
        for _ in range(5):
            cloud.report(cmp1())
    assert ['?name=' in request.path for request in requests] == [True] * 5


def test_an_operator_goes_ahead_of_a_backlog(stepped_cloud):
    cloud = stepped_cloud
    states = fleet.create(cloud, 2)
    for state in states:
        cloud.heartbeat(state)
    cloud.settle()
    urgent = cloud.provider(f'{states[-1]["host"]}:{states[-1]["agent_type"]}')
    with cloud.proxy.recording() as requests:
        for state in states[:-1]:
            cloud.heartbeat(restarted(state))
        cloud.request_resync(states[-1])
        cloud.settle()
    # Only a manual sync looks its hypervisor up by name.
    assert '?name=' in requests[0].path
    assert any(urgent['uuid'] in request.path for request in requests)

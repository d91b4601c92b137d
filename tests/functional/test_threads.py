"""What needs the plugin's own threads, real time or a real kill to show."""

import time

import pytest

from neutron_rp_sync.sandbox.agents import restarted
from tests.harness import fleet, liveness
from tests.harness.cloud import (
    BR_A,
    LEASE_TIME,
    REAL_TIMEOUTS,
    WORKERS,
    both,
    cmp1,
    eventually,
)
from tests.harness.proxy import Gate


def test_five_restarts_in_a_row_end_at_the_fifth(cloud, synced):
    with cloud.proxy.injecting(lambda request: time.sleep(0.05)):
        for total in range(1, 6):
            cloud.heartbeat(restarted(cmp1(a=total)))
        eventually(lambda: cloud.sync(cmp1())['resources_synced'])
        assert cloud.totals(BR_A) == both(5)


def test_a_slow_sync_keeps_its_lease(cloud, synced):
    def lease_end():
        return cloud.sql('SELECT lease_expires_ms FROM rp_sync_agents')[0][0]

    with cloud.proxy.recording() as requests:
        with cloud.proxy.injecting(Gate()) as gate:
            cloud.heartbeat(restarted(cmp1()))
            gate.wait()
            first = lease_end()
            # By then the lease that it began with has run out.
            eventually(lambda: lease_end() > first + 1000 * LEASE_TIME)
        cloud.settle()
    assert len(requests) == 1
    assert cloud.sync(cmp1())['state'] == 'synced'


@pytest.mark.smoke
def test_a_change_outlives_a_kill_before_its_write(cloud, synced):
    with cloud.proxy.injecting(Gate()) as gate:
        cloud.heartbeat(cmp1(a=5))
        gate.wait()
        cloud.kill()
    assert cloud.sql('SELECT resources_synced FROM agents') == [(None,)]
    cloud.restart()
    cloud.settle()
    assert cloud.sync(cmp1())['resources_synced'] is True
    assert cloud.totals(BR_A) == both(5)


def test_a_process_bounds_its_syncs_and_their_connections(embedded_cloud):
    cloud = embedded_cloud
    states = fleet.create(cloud, 6)
    with cloud.proxy.recording() as requests:
        with cloud.proxy.injecting(Gate()):
            for state in states:
                cloud.heartbeat(state)
            eventually(lambda: cloud.proxy.active >= WORKERS)
        cloud.settle()
    assert cloud.proxy.most_active == WORKERS
    assert len({request.client_port for request in requests}) == WORKERS


@pytest.mark.neutron(
    {'rp_sync': {**REAL_TIMEOUTS, 'reserve_withdrawn': False}}
)
def test_what_a_server_leaves_is_closed_again_within_30_s(cloud, synced):
    server = cloud.allocate(BR_A, 1000)
    liveness.set_enabled(cloud, cmp1(), False)
    eventually(lambda: cloud.list_open() == {BR_A})
    cloud.settle()
    cloud.release(server)
    eventually(lambda: cloud.list_open() == set(), 30)

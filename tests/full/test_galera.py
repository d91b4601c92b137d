"""Neutron's servers on three Galera nodes, where no row lock is shared."""

import concurrent.futures

import pytest

from neutron_rp_sync.sandbox.agents import restarted
from tests.harness import galera, planes
from tests.harness.cloud import BR_A, BR_B, both, cmp1

pytestmark = [pytest.mark.long, pytest.mark.needs(*galera.PROGRAMS)]

ROUNDS = 100


@pytest.fixture
def cloud():
    with planes.running(galera.OnGalera) as running:
        running.reset()
        yield running


def test_no_call_fails_when_every_node_writes_to_one_agent(cloud, synced):
    def restart(first):
        for total in range(first, first + ROUNDS):
            assert cloud.heartbeat(restarted(cmp1(a=total, b=total)))

    def resync():
        for _ in range(ROUNDS):
            cloud.request_resync(cmp1())

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        for work in (
            pool.submit(restart, 1000),
            pool.submit(restart, 2000),
            pool.submit(resync),
            pool.submit(resync),
        ):
            work.result()
    assert cloud.plane.count_conflicts() > 0
    assert galera.find_failures_on_conflicts(cloud.log()) == []

    cloud.settle()
    options = cloud.agent(cmp1())['configurations']
    last = options['resource_provider_bandwidths']['br-a']['egress']
    assert cloud.capacity() == {BR_A: both(last), BR_B: both(last)}
    assert cloud.sync(cmp1())['state'] == 'synced'

"""A backlog of new agents, for which one listing replaces their lookups.

These take the embedded plane, whose one process has the whole backlog.
"""

import contextlib

import pytest

from neutron_rp_sync.sandbox import agents
from tests.harness import fleet
from tests.harness.cloud import (
    BR_A,
    BR_B,
    TEN_G,
    WORKERS,
    both,
    cmp1,
    eventually,
)
from tests.harness.proxy import Gate, Reply, placement_error, writes

CROWD = [agents.ovs(name, {'br-a': TEN_G}) for name in fleet.names(20)]
CROWD_CAPACITY = {
    f'{state["host"]}:{agents.OVS}:br-a': both(TEN_G) for state in CROWD
}


@pytest.fixture
def cloud(embedded_cloud):
    for name in (*fleet.names(len(CROWD)), 'cmp1'):
        embedded_cloud.add_hypervisor(name)
    return embedded_cloud


def is_listing(request):
    return (request.method, request.path) == ('GET', '/resource_providers')


def listings(requests):
    return len(list(filter(is_listing, requests)))


def arrive(cloud, states, fault=lambda request: None):
    """Send the heartbeats while no sync can advance; then leave the fault."""
    gate = Gate()
    cloud.proxy.fault = lambda request: gate(request) or fault(request)
    try:
        for state in states:
            cloud.heartbeat(state)
    finally:
        gate.open()


@contextlib.contextmanager
def after_the_listing(cloud, *last):
    """Run the block while the last agents are listed for and still wait."""
    late = [state['host'].encode() for state in CROWD[-WORKERS:]]
    gate = Gate(lambda request: any(name in request.body for name in late))
    with cloud.proxy.recording() as requests:

        def held():
            return [r for r in requests if any(n in r.body for n in late)]

        try:
            arrive(cloud, [*CROWD, *last], gate)
            eventually(lambda: len(held()) == WORKERS)
            assert listings(requests) == 1
            del requests[:]
            yield requests
        finally:
            gate.open()
        cloud.settle()


def test_one_listing_builds_the_tree_that_lookups_do(cloud):
    with cloud.proxy.recording() as requests:
        arrive(cloud, CROWD)
        cloud.settle()
    assert listings(requests) == 1
    assert cloud.capacity() == CROWD_CAPACITY
    # Those that start before the listing has ended read for themselves.
    reads = len(requests) - len(writes(requests))
    assert reads <= 1 + 2 * (3 * WORKERS)

    with cloud.proxy.recording() as requests:
        cloud.audit()
    assert len(requests) == 1, 'the syncs remember all that the audit needs'
    for state in CROWD:
        assert cloud.plan(state)['changes'] == []


def test_an_agent_that_was_listed_for_reads_nothing(cloud):
    with after_the_listing(cloud, cmp1()) as requests:
        pass
    assert requests == writes(requests)
    assert cloud.sync(cmp1())['resources_synced'] is True
    assert cloud.totals(BR_A) == both(TEN_G)


def test_a_few_new_agents_are_not_worth_a_listing(cloud):
    with cloud.proxy.recording() as requests:
        arrive(cloud, CROWD[: WORKERS + 7])
        cloud.settle()
    assert listings(requests) == 0
    assert len(cloud.capacity()) == WORKERS + 7


def test_nor_is_a_small_share_of_a_large_fleet(cloud):
    cloud.heartbeat(agents.dhcp('net'))
    cloud.sql(
        'WITH RECURSIVE n(i) AS '
        '(SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 400) '
        'INSERT INTO agents (id, host, agent_type, binary, topic, created_at, '
        'started_at, heartbeat_timestamp, configurations) '
        'SELECT i, i, agent_type, binary, topic, created_at, started_at, '
        'heartbeat_timestamp, configurations FROM n, agents'
    )
    with cloud.proxy.recording() as requests:
        arrive(cloud, CROWD)
        cloud.settle()
    assert listings(requests) == 0
    assert cloud.capacity() == CROWD_CAPACITY


def test_an_agent_that_comes_back_has_its_providers_compared(cloud):
    cloud.report(cmp1())
    cloud.delete_agent(cmp1())
    with after_the_listing(cloud, cmp1(b=None)) as requests:
        pass
    assert cloud.capacity() == {**CROWD_CAPACITY, BR_A: both(TEN_G)}
    assert [request for request in requests if request.status != 200] == []


def test_a_hypervisor_that_the_listing_lacks_is_looked_up(cloud):
    cloud.delete_provider('cmp1')
    with after_the_listing(cloud, cmp1()):
        cloud.add_hypervisor('cmp1')
    assert cloud.sync(cmp1())['resources_synced'] is True
    assert cloud.totals(BR_A) == both(TEN_G)


def test_a_hypervisor_is_recreated_after_the_listing(cloud):
    with after_the_listing(cloud, cmp1()):
        cloud.delete_provider('cmp1')
        cloud.add_hypervisor('cmp1')
    assert cloud.sync(cmp1())['resources_synced'] is True
    root = cloud.provider(BR_A)['root_provider_uuid']
    assert root == cloud.provider('cmp1')['uuid']


def test_a_hypervisor_is_deleted_after_the_listing(cloud):
    with after_the_listing(cloud, cmp1()):
        cloud.delete_provider('cmp1')
    assert cloud.sync(cmp1())['error_code'] == 'hypervisor_not_found'
    assert cloud.capacity() == CROWD_CAPACITY


def test_a_rename_after_the_listing_is_left_to_the_audit(cloud):
    with after_the_listing(cloud, cmp1()):
        cloud.update_provider('cmp1', name='cmp1.example.org')
    assert cloud.totals(BR_A) == both(TEN_G)
    cloud.audit()
    assert cloud.sync(cmp1())['error_code'] == 'hypervisor_not_found'


def test_two_agents_that_were_listed_for_share_a_hypervisor(cloud):
    first, second = cmp1(b=None), {**cmp1(a=None), 'host': 'cmp1-too'}
    with after_the_listing(cloud, first, second):
        pass
    assert (
        cloud.sync(first)['state'] == cloud.sync(second)['state'] == 'synced'
    )
    assert cloud.totals(BR_A) == cloud.totals(BR_B) == both(TEN_G)


def test_a_later_request_does_not_believe_the_listing(cloud):
    with after_the_listing(cloud, cmp1()):
        cloud.update_provider('cmp1', name='cmp1.example.org')
        cloud.heartbeat(agents.restarted(cmp1()))
    assert cloud.sync(cmp1())['error_code'] == 'hypervisor_not_found'
    assert cloud.capacity() == CROWD_CAPACITY


@pytest.mark.parametrize(
    'reply', [placement_error(500, 'Oops'), Reply(504), Reply(200, b'{"reso')]
)
def test_a_listing_that_fails_is_not_repeated_and_fails_nobody(cloud, reply):
    with cloud.proxy.recording() as requests:
        arrive(cloud, CROWD, lambda r: reply if is_listing(r) else None)
        cloud.settle()
    assert listings(requests) == 1
    assert cloud.capacity() == CROWD_CAPACITY
    assert cloud.sql('SELECT DISTINCT resources_synced FROM agents') == [(1,)]


def test_an_outage_still_costs_one_request_for_each(cloud):
    with cloud.proxy.recording() as requests:
        arrive(cloud, CROWD, lambda request: Reply(503))
        cloud.settle()
    assert len(requests) == len(CROWD)

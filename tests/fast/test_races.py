"""Overtaken attempts, lost leases, crashes and other writers."""

import datetime

import pytest

from neutron_rp_sync.sandbox import agents
from neutron_rp_sync.sandbox.agents import restarted
from tests.harness.cloud import (
    BR_A,
    BR_B,
    TEN_G,
    amend,
    both,
    cmp1,
)
from tests.harness.proxy import Gate, writes
from tests.harness.stepped import LEASE_TIME

FAR_FUTURE = 2**50

pytestmark = pytest.mark.stepped


def steal_lease(cloud):
    cloud.sql(
        "UPDATE rp_sync_agents SET lease_token = 'x', lease_expires_ms = :it",
        it=FAR_FUTURE,
    )


def end_lease(cloud):
    cloud.sql('UPDATE rp_sync_agents SET lease_expires_ms = 0')
    cloud.tick()


def test_ten_heartbeats_during_a_sync_add_nothing(cloud):
    cloud.add_hypervisor('cmp1')
    with cloud.proxy.recording() as requests:
        with cloud.proxy.injecting(Gate()) as gate:
            for _ in range(10):
                cloud.heartbeat(cmp1())
                gate.wait()
        cloud.settle()
    sync = cloud.sync(cmp1())
    assert (sync['state'], sync['requested_revision']) == ('synced', 1)
    assert [request.method for request in requests].count('POST') == 3


def test_an_overtaken_attempt_never_stores_true(cloud, synced):
    first = Gate(lambda request: request.is_write, once=True)
    second = Gate(lambda r: first.reached.is_set() and 'in_tree' in r.path)
    with cloud.proxy.injecting(
        lambda request: first(request) or second(request)
    ):
        cloud.heartbeat(cmp1(a=5))
        first.wait()
        cloud.write(BR_B, 'inventories', {})
        asked = cloud.request_resync(cmp1())
        first.open()
        second.wait()
        sync = cloud.sync(cmp1())
        second.open()
    assert sync['resources_synced'] is None
    assert sync['finished_revision'] == asked['requested_revision'] - 1
    cloud.settle()
    assert cloud.capacity() == {BR_A: both(5), BR_B: both(TEN_G)}


def test_a_heartbeat_whose_request_is_lost_mid_sync_is_seen(cloud, synced):
    with cloud.proxy.injecting(Gate(lambda request: request.is_write)) as gate:
        cloud.heartbeat(cmp1(a=55555))
        gate.wait()
        cloud.sql(
            'UPDATE agents SET configurations = '
            "REPLACE(configurations, '55555', '6')"
        )
    cloud.settle()
    assert cloud.totals(BR_A) == both(6)


def test_a_worker_that_lost_its_lease_writes_and_stores_nothing(cloud, synced):
    with cloud.proxy.recording() as requests:
        with cloud.proxy.injecting(Gate()) as gate:
            cloud.heartbeat(cmp1(a=5))
            gate.wait()
            steal_lease(cloud)
        cloud.work()
    sync = cloud.sync(cmp1())
    end_lease(cloud)
    assert writes(requests) == []
    assert (sync['resources_synced'], sync['finished_revision']) == (None, 1)
    cloud.settle()
    assert cloud.totals(BR_A) == both(5)


def test_a_lease_lost_among_the_writes_ends_them(cloud, synced):
    with cloud.proxy.recording() as requests:
        with cloud.proxy.injecting(Gate(lambda r: r.is_write)) as gate:
            cloud.heartbeat(cmp1(a=5, b=5))
            gate.wait()
            steal_lease(cloud)
            cloud.clock.advance(LEASE_TIME / 2)
        cloud.work()
    assert len(writes(requests)) == 1


def test_a_lease_lost_with_nothing_to_write_stores_no_result(cloud, synced):
    with cloud.proxy.injecting(Gate()) as gate:
        cloud.heartbeat(restarted(cmp1()))
        gate.wait()
        steal_lease(cloud)
    cloud.work()
    sync = cloud.sync(cmp1())
    assert (sync['resources_synced'], sync['finished_revision']) == (None, 1)


def test_a_write_carries_the_generation_that_was_read(cloud, synced):
    swapped = {'physnet0': 'br-b', 'physnet1': 'br-a'}
    with cloud.proxy.injecting(Gate(lambda r: r.is_write, once=True)) as gate:
        cloud.heartbeat(amend(cmp1(), bridge_mappings=swapped))
        gate.wait()
        cloud.add_trait(BR_A, 'CUSTOM_GOLD')
        cloud.add_trait(BR_B, 'CUSTOM_GOLD')
    cloud.settle()
    assert cloud.sync(cmp1())['state'] == 'synced'
    assert 'CUSTOM_GOLD' in cloud.read(BR_A, 'traits')
    assert 'CUSTOM_GOLD' in cloud.read(BR_B, 'traits')
    assert cloud.candidates('physnet1') == [BR_A]


def test_after_a_conflict_the_newest_report_is_written(cloud, synced):
    gate = Gate(lambda request: request.is_write, once=True)
    with cloud.proxy.recording() as requests:
        with cloud.proxy.injecting(gate):
            cloud.heartbeat(cmp1(a=55555))
            gate.wait()
            cloud.heartbeat(cmp1(a=6))
            cloud.allocate(BR_A, 1)
        cloud.settle()
    assert [r.status for r in requests if b'55555' in r.body] == [409]
    assert cloud.totals(BR_A) == both(6)


def test_an_agent_deleted_mid_sync_ends_it_quietly(cloud, synced):
    with cloud.proxy.recording() as requests:
        with cloud.proxy.injecting(Gate()) as gate:
            cloud.heartbeat(cmp1(a=5))
            gate.wait()
            cloud.delete_agent(cmp1())
        cloud.work()
    assert len(writes(requests)) == 2  # Its two bridges are closed.
    assert cloud.totals(BR_A) == both(TEN_G)
    assert cloud.candidates('physnet0') == []
    assert cloud.sql('SELECT * FROM rp_sync_agents') == []
    assert 'ERROR' not in cloud.log()


def test_a_full_comparison_stays_owed_through_an_outage(cloud, synced):
    with cloud.plane.placement_db.begin() as connection:
        connection.exec_driver_sql('UPDATE inventories SET total = 7')
    with cloud.proxy.refusing():
        assert cloud.resync(cmp1())['state'] == 'failed'
    assert cloud.report(cmp1())['trigger'] == 'retry'
    assert cloud.capacity() == {BR_A: both(TEN_G), BR_B: both(TEN_G)}


def test_a_kill_does_not_hide_a_hypervisor_that_was_written_to(cloud):
    for name in ('dpu1', 'dpu2'):
        cloud.add_hypervisor(name)
    cloud.report(agents.ovs('cmp1', {}))
    written = []

    def once_capacity_is_there(request):
        written.append(request.is_write and 'inventories' in request.path)
        return any(written[:-1])

    on_dpu1 = dict.fromkeys(('br-a', 'br-b'), 'dpu1')
    with cloud.proxy.injecting(Gate(once_capacity_is_there)) as gate:
        cloud.heartbeat(amend(cmp1(), hypervisors=on_dpu1))
        gate.wait()
        cloud.kill()
    # As if the next report had reached a server that then died as well.
    cloud.sql(
        'UPDATE agents SET configurations = '
        "REPLACE(configurations, 'dpu1', 'dpu2')"
    )
    cloud.restart()
    cloud.tick(LEASE_TIME + 1)
    cloud.settle()
    assert {name[:4] for name in cloud.capacity()} == {'dpu2'}


def test_the_sweep_takes_every_request_but_one_just_stored(cloud):
    def finished():
        cloud.work()
        return cloud.sql(
            'SELECT host FROM agents JOIN rp_sync_agents ON agent_id = id '
            'WHERE finished_revision = 2 ORDER BY host'
        )

    ages = {'fresh': 1, 'old': 3600, 'wrong-clock': -3600}
    ids = {host: cloud.report(agents.ovs(host, {}))['id'] for host in ages}
    for host, age in ages.items():
        then = cloud.clock.utcnow() - datetime.timedelta(seconds=age)
        cloud.sql(
            'UPDATE rp_sync_agents SET requested_revision = 2, '
            'requested_at = :at WHERE agent_id = :id',
            at=f'{then:%Y-%m-%d %H:%M:%S.%f}',
            id=ids[host],
        )
    cloud.tick()
    assert finished() == [('old',), ('wrong-clock',)]
    cloud.tick(LEASE_TIME / 4)
    assert len(finished()) == 3


def test_a_change_outlives_a_kill_before_its_write(cloud, synced):
    with cloud.proxy.injecting(Gate()) as gate:
        cloud.heartbeat(cmp1(a=5))
        gate.wait()
        cloud.kill()
    assert cloud.sql('SELECT resources_synced FROM agents') == [(None,)]
    cloud.restart()
    cloud.tick(LEASE_TIME + 1)
    cloud.settle()
    assert cloud.sync(cmp1())['resources_synced'] is True
    assert cloud.totals(BR_A) == both(5)


@pytest.mark.parametrize('part', ['traits', 'inventories', 'allocations'])
def test_a_plan_reads_again_when_a_provider_goes(cloud, synced, part):
    path = f'/resource_providers/{cloud.provider(BR_A)["uuid"]}'

    def delete_first(request):
        if request.path == f'{path}/{part}':
            cloud.placement.request('DELETE', path)

    with cloud.proxy.injecting(delete_first):
        plan = cloud.plan(cmp1())
    assert plan == cloud.plan(cmp1())
    changes = plan['changes']
    assert changes[0]['action'] == 'create_provider'


def test_a_resync_and_a_restart_are_both_honoured(cloud, synced):
    with cloud.plane.placement_db.begin() as connection:
        connection.exec_driver_sql('UPDATE inventories SET total = 7')
    cloud.request_resync(cmp1())
    cloud.heartbeat(restarted(cmp1(a=5)))
    cloud.settle()
    assert cloud.capacity() == {BR_A: both(5), BR_B: both(TEN_G)}

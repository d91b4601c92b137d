"""A fault in one of our tables leaves nothing half done."""

import itertools
import threading

import pytest
from oslo_db import exception as db_exception

from neutron_rp_sync.queue import store as queue_store
from neutron_rp_sync.sandbox import agents
from tests.harness import liveness
from tests.harness.cloud import BR_A, BR_B, PROVIDERS, both, cmp1, eventually
from tests.harness.proxy import Gate
from tests.harness.stepped import LEASE_TIME
from tests.harness.workers import Worker

pytestmark = [pytest.mark.series, pytest.mark.stepped]


def test_an_operator_is_served_without_the_history(cloud, synced):
    paths = [f'{PROVIDERS}/{cloud.provider(n)["uuid"]}' for n in (BR_A, BR_B)]
    cloud.expect_exception('Cannot add to the history')
    with cloud.without_table('rp_sync_history'):
        body = {'agent_resource_provider': {'disabled': True}}
        cloud.neutron.call('PUT', paths[0], json=body)
        cloud.settle()
        assert cloud.candidates('physnet0') == []
        cloud.report(cmp1(b=None))
        cloud.neutron.call('DELETE', paths[1])
        assert cloud.resync(cmp1())['trigger'] == 'manual'
    assert cloud.provider(BR_B) is None
    assert '"action":"prune"' in cloud.log()


def test_a_lease_is_renewed_again_after_an_error(cloud, synced, monkeypatch):
    def renew(*args, real=queue_store.renew):
        if errors:
            raise errors.pop()
        real(*args)

    def expiry():
        return cloud.sql('SELECT lease_expires_ms FROM rp_sync_agents')

    errors = [OSError('the database is gone')]
    monkeypatch.setattr(queue_store, 'renew', renew)
    cloud.restart({'rp_sync': {'lease_time': 1}})
    with cloud.proxy.injecting(Gate()) as gate:
        cloud.heartbeat(cmp1(a=5))
        gate.wait()
        before = expiry()
        cloud.clock.advance(0.6)
        eventually(lambda: expiry() != before, 10)
    cloud.settle()
    assert errors == []
    assert cloud.totals(BR_A) == both(5)


def test_a_sync_outlasts_a_dozen_deadlocks_in_a_row(cloud, synced):
    def deadlock(statement):
        if statement.startswith('UPDATE rp_sync_agents') and errors:
            raise errors.pop()

    errors = [db_exception.DBDeadlock() for _ in range(12)]
    cloud.heartbeat(cmp1(a=5))
    with cloud.watching_sql(deadlock):
        cloud.settle()
    assert errors == []
    assert cloud.sync(cmp1())['resources_synced'] is True
    assert cloud.totals(BR_A) == both(5)


def test_a_deleted_agent_is_forgotten_with_its_providers(cloud, synced):
    def count():
        tables = 'deleted_agents', 'host_index'
        return [len(cloud.sql(f'SELECT * FROM rp_sync_{t}')) for t in tables]

    assert count() == [0, 1]
    cloud.delete_agent(cmp1())
    cloud.audit()
    assert count() == [1, 0]
    cloud.wipe_placement()
    cloud.audit()
    assert count() == [0, 0]


@pytest.mark.neutron({'rp_sync': {'audit_interval': 0}})
def test_a_change_is_synced_though_its_request_cannot_be_stored(cloud, synced):
    cloud.expect_exception('Cannot store the request')
    with cloud.without_table('rp_sync_agents'):
        cloud.heartbeat(cmp1(a=5))
    assert cloud.agent(cmp1())['resources_synced'] is None
    assert cloud.report(cmp1(a=5))['state'] == 'synced'
    assert cloud.totals(BR_A) == both(5)


def test_an_agent_is_disabled_and_deleted_without_our_tables(cloud, synced):
    cloud.expect_exception('Cannot store the request', 'Cannot read agent')
    cloud.report(agents.ovs('net1', {}))
    with cloud.without_table('rp_sync_agents'):
        liveness.set_enabled(cloud, cmp1(), False)
    liveness.run_pass(cloud)
    assert cloud.candidates('physnet0') == []
    with cloud.without_table('rp_sync_agents'):
        cloud.delete_agent(cmp1())
    assert cloud.sync(cmp1()) is None


@pytest.mark.neutron({'rp_sync': {'audit_interval': 0}})
@pytest.mark.series
def test_a_kill_at_any_transaction_never_leaves_true_over_an_old_report(
    cloud, synced
):
    def die_at_the_nth(statement):
        thread = threading.current_thread()
        if statement.startswith('BEGIN') and next(seen) >= nth:
            died.append(nth)
            thread.killed = isinstance(thread, Worker)

    for nth in itertools.count():
        seen, died, state = itertools.count(), [], cmp1(a=nth + 1)
        with cloud.watching_sql(die_at_the_nth):
            cloud.workers.start(lambda state=state: cloud.heartbeat(state))
            cloud.work()
        agent = cloud.agent(state)
        reported = agent['configurations']['resource_provider_bandwidths']
        if agent['resources_synced']:
            assert cloud.totals(BR_A) == both(reported['br-a']['egress']), nth
        if not died:
            break
        cloud.clock.advance(LEASE_TIME + 1)
        assert cloud.report(state)['resources_synced'] is True
        assert cloud.totals(BR_A) == both(nth + 1)
    assert nth > 5


def test_a_heartbeat_whose_counters_change_runs_no_sql_of_ours(cloud, synced):
    def beat(devices):
        state = cmp1()
        state['configurations']['devices'] = devices
        cloud.clock.advance(30)
        with cloud.watching_sql() as statements:
            cloud.heartbeat(state)
        return statements

    with_us = beat(7)
    cloud.kill()
    assert with_us == beat(8)

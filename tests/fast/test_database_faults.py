"""A fault in one of our tables leaves nothing half done."""

import contextlib

import pytest

from neutron_rp_sync.db import queue
from tests.harness.cloud import BR_A, BR_B, PROVIDERS, both, cmp1, eventually
from tests.harness.proxy import Gate

pytestmark = pytest.mark.stepped


@contextlib.contextmanager
def without(cloud, table):
    cloud.sql(f'ALTER TABLE {table} RENAME TO hidden')
    try:
        yield
    finally:
        cloud.sql(f'ALTER TABLE hidden RENAME TO {table}')


def test_an_operator_is_served_without_the_history(cloud, synced):
    paths = [f'{PROVIDERS}/{cloud.provider(n)["uuid"]}' for n in (BR_A, BR_B)]
    cloud.expect_exception('Cannot add to the history')
    with without(cloud, 'rp_sync_history'):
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
    def renew(*args, real=queue.renew):
        if errors:
            raise errors.pop()
        real(*args)

    def expiry():
        return cloud.sql('SELECT lease_expires_ms FROM rp_sync_agents')

    errors = [OSError('the database is gone')]
    monkeypatch.setattr(queue, 'renew', renew)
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

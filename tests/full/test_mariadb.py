"""What only MariaDB's errors and character sets can show."""

import contextlib

import pytest

from neutron_rp_sync.sandbox import agents
from neutron_rp_sync.sandbox.agents import restarted
from tests.harness.cloud import BR_A, PROVIDERS, SYNCS, both, cmp1
from tests.harness.proxy import Gate
from tests.long import bench_scale

pytestmark = pytest.mark.series


@contextlib.contextmanager
def answering_1020(cloud, table):
    """Fail every other update, as innodb_snapshot_isolation fails some."""
    cloud.sql('CREATE SEQUENCE updates')
    cloud.sql(
        f'CREATE TRIGGER conflict BEFORE UPDATE ON {table} FOR EACH ROW '
        'IF NEXTVAL(updates) MOD 2 THEN '
        "SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 1020, MESSAGE_TEXT = "
        f"'Record has changed since last read in table ''{table}'''; END IF"
    )
    try:
        yield lambda: cloud.sql('SELECT NEXTVAL(updates)')[0][0] // 2
    finally:
        cloud.sql('DROP TRIGGER conflict')
        cloud.sql('DROP SEQUENCE updates')


def test_error_1020_is_retried(full_cloud):
    cloud = full_cloud
    cloud.add_hypervisor('cmp1')
    cloud.report(cmp1())
    with answering_1020(cloud, 'rp_sync_agents') as count_failures:
        assert cloud.report(cmp1(a=5))['state'] == 'synced'
        assert cloud.totals(BR_A) == both(5)
        assert cloud.resync(cmp1())['finished_revision'] == 3
        assert count_failures() >= 6


def test_no_value_in_a_query_is_a_server_error(full_cloud):
    cloud = full_cloud
    cloud.add_hypervisor('cmp1')
    cloud.report(cmp1())
    column = 'ALTER TABLE agents MODIFY host VARCHAR(255) {} NOT NULL'
    cloud.sql(column.format('CHARACTER SET latin1'))
    try:
        for path in (SYNCS, PROVIDERS):
            key = path.rpartition('/')[2].replace('-', '_')
            for text in ('網', '\N{ROCKET}', 'é'):
                for name in ('host', 'agent_type'):
                    found = cloud.neutron.call(
                        'GET', path, params={name: text}
                    )
                    assert found[key] == []
                reply = cloud.neutron.request('GET', f'{path}/{text}')
                assert reply.status_code == 404
            assert cloud.neutron.call('GET', path, params={'host': 'CMP1'})[
                key
            ]
        cloud.add_hypervisor('網')
        state = cmp1(a=5)
        state['configurations']['resource_provider_hypervisors']['br-a'] = '網'
        assert cloud.report(state)['state'] == 'synced'
    finally:
        cloud.sql(column.format(''))


@pytest.mark.long
def test_a_first_sync_reads_no_more_rows_in_a_larger_fleet(full_cloud):
    few, many = (
        bench_scale.rows_of_a_first_sync(full_cloud, n) for n in (15, 150)
    )
    assert 0 < many <= few + 10


def test_a_heartbeat_is_answered_while_our_rows_are_locked(full_cloud):
    cloud = full_cloud
    cloud.expect_exception('Lock wait timeout')
    cloud.add_hypervisor('cmp1')
    cloud.report(cmp1())
    with cloud.plane.neutron_db.connect() as connection:
        # A worker is then waiting too, and holds the agent's own row.
        with cloud.proxy.injecting(Gate()) as gate:
            cloud.heartbeat(restarted(cmp1()))
            gate.wait()
            connection.exec_driver_sql(
                'SELECT * FROM rp_sync_agents FOR UPDATE'
            )
        for state in cmp1(a=5), agents.ovs('cmp2', {}):
            cloud.heartbeat(state, timeout=8)
    assert cloud.report(cmp1(a=5))['state'] == 'synced'
    assert cloud.totals(BR_A) == both(5)

"""The status is never OK because the audit, or its own data, has failed."""

import re

import pytest

from tests.harness import many_ports
from tests.harness.cloud import BR_A, BR_B, EGRESS, SYNCS, cmp1
from tests.harness.proxy import Reply
from tests.harness.status import METRICS, level, problems
from tests.harness.tenant import Tenant

INTERVAL = 300
JUNK = ('{"counts": {"miss', '5', '{}', '[{"message": "m"}]', '{"seen": 5}')

pytestmark = [
    pytest.mark.stepped,
    pytest.mark.neutron({'rp_sync': {'audit_interval': INTERVAL}}),
]


@pytest.fixture
def lost(cloud, synced):
    """Return a function that goes back to just after an allocation is lost."""
    cloud.add_memory('cmp1')
    with Tenant(cloud) as tenant:
        ports = [tenant.port(egress=1000) for _ in range(2)]
        servers = [
            tenant.schedule(port, 'cmp1')['device_id'] for port in ports
        ]
        cloud.audit()
        assert level(cloud) == 'ok'
        cloud.release(servers[0])
        restores = cloud.save('neutron'), cloud.save('placement')
        start = cloud.now()

        def go_back():
            cloud.workers.queued.clear()
            cloud.restart({'rp_sync': {'audit_interval': INTERVAL}})
            cloud.clock.now = start
            for restore in restores:
                restore()

        yield go_back


def run_audits(cloud, before_each=lambda number: None):
    for number in range(3):
        before_each(number)
        cloud.tick(INTERVAL + 1)
        cloud.work()


def shape(path):
    return re.sub('[0-9a-f-]{36}', 'ID', path)


def test_whichever_request_fails(cloud, lost):
    with cloud.proxy.recording() as requests:
        run_audits(cloud)
    shapes = {shape(request.path) for request in requests}
    assert {'/resource_providers', '/allocations/ID'} < shapes
    for failing in sorted(shapes):
        lost()
        with cloud.proxy.injecting(
            lambda r, it=failing: Reply(503) if shape(r.path) == it else None
        ):
            run_audits(cloud)
        assert level(cloud) != 'ok', failing


@pytest.mark.parametrize(
    ('path', 'stage'),
    [('/allocation_candidates', 'drift'), ('/allocations/', 'allocations')],
)
def test_a_stage_that_fails_is_named(cloud, lost, path, stage):
    with cloud.proxy.injecting(
        lambda r: Reply(503) if r.path.startswith(path) else None
    ):
        for _ in range(2):
            run_audits(cloud)
    assert problems(cloud)['audit_overdue'] == 'critical'
    done = cloud.openstack(
        *('network', 'agent', 'sync', 'status', '--check'), status=2
    )
    assert re.search(f'Left unchecked: [a-z, ]*{stage}', done.stdout)
    cloud.audit()
    assert 'audit_overdue' not in problems(cloud)


@pytest.mark.parametrize(
    'part', [0, *(pytest.param(n, marks=pytest.mark.long) for n in (1, 2, 3))]
)
def test_whichever_query_fails(cloud, lost, part):
    cloud.expect_exception('the database is gone')
    with cloud.watching_sql() as seen:
        run_audits(cloud)
    statements = set(seen)
    assert len(statements) > 20
    for failing in sorted(statements)[part::4]:

        def fail(statement, failing=failing):
            if statement == failing:
                raise OSError('the database is gone')

        lost()
        with cloud.watching_sql(fail):
            run_audits(cloud)
        assert level(cloud) != 'ok', failing


def list_damage(cloud):
    for (name,) in cloud.sql('SELECT name FROM rp_sync_status'):
        row = f"UPDATE rp_sync_status SET {{}} WHERE name = '{name}'"
        yield from (row.format(f"value = '{junk}'") for junk in JUNK)
        yield row.format('updated_ms = 2 * updated_ms')
    for column in ('warnings', 'memory', 'leads', 'requested_by'):
        for junk in JUNK:
            yield f"UPDATE rp_sync_agents SET {column} = '{junk}'"
    yield 'UPDATE rp_sync_audit SET started_ms = 2 * started_ms'


@pytest.mark.parametrize(
    'part',
    [0, *(pytest.param(n, marks=pytest.mark.long) for n in range(1, 7))],
)
def test_whichever_row_is_damaged(cloud, lost, part):
    for index, damage in enumerate(list(list_damage(cloud))[part::7]):
        lost()
        run_audits(
            cloud, lambda n, i=index, d=damage: n == i % 3 and cloud.sql(d)
        )
        if index % 3 == 2:
            cloud.sql(damage)
        assert level(cloud) != 'ok', damage


def test_a_truncated_result_is_replaced(cloud, lost):
    cloud.sql(
        'UPDATE rp_sync_status SET value = SUBSTR(value, 1, 20) '
        "WHERE name = 'allocations'"
    )
    for _ in range(2):
        cloud.audit()
    assert problems(cloud) == {'allocation_missing': 'warning'}


@pytest.mark.parametrize('column', ['warnings', 'error_message'])
def test_a_damaged_sync_is_passed_over(cloud, synced, column):
    cloud.audit()
    for junk in JUNK:
        cloud.sql(f'UPDATE rp_sync_agents SET {column} = :junk', junk=junk)
        assert problems(cloud) == {}
        cloud.neutron.call('GET', METRICS)
        (sync,) = cloud.neutron.call('GET', SYNCS)['agent_resource_syncs']
        assert sync == synced
    assert cloud.report(cmp1(a=5))['state'] == 'synced'


@pytest.mark.parametrize('can_be_freed', [True, False])
def test_other_findings_do_not_crowd_out_a_leak(
    cloud, guests, stand_in, tenant, monkeypatch, can_be_freed
):
    monkeypatch.setattr('neutron_rp_sync.allocations.audit.MOST_ASKED', 3)
    kind = tenant.network(), tenant.policy(egress=1), 1
    bridge = cloud.provider(BR_A)['uuid']
    many_ports.insert_ports(cloud, {'cmp1': bridge}, [kind], 7)
    try:
        server = guests.boot(allocated={EGRESS: 9000}, provider=BR_B)
        if not can_be_freed:
            stand_in.update(server, status='ERROR')
        for _ in range(2):
            cloud.audit()
        assert problems(cloud)['allocation_leaked'] == 'warning'
        assert (guests.held(server) == {}) == can_be_freed
        cloud.audit()
        assert ('allocation_leaked' in problems(cloud)) != can_be_freed
    finally:
        many_ports.delete_ports(cloud, kind[0])

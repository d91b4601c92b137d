"""The commands say what is closed and why, and what is reserved."""

import pytest

from tests.harness.cloud import BR_A, EGRESS, TEN_G, cmp1

pytestmark = pytest.mark.stepped


def test_a_dead_agent(cloud, run, synced, tenant):
    port = tenant.port(egress=5)
    cloud.report(
        {**cmp1(), 'host': 'alive'}
        | {'configurations': {'resource_provider_bandwidths': {}}}
    )
    cloud.sql(
        "UPDATE agents SET heartbeat_timestamp = :then WHERE host = 'cmp1'",
        then='2020-01-01 00:00:00.000000',
    )
    cloud.tick(30)
    cloud.settle()
    for command in (
        'sync list --closed',
        'sync show cmp1',
        'provider list --closed',
        'capacity list',
        'capacity list --by-host',
        'sync history --max-width 200',
    ):
        assert 'because its agent is down' in run.words(command), command
    for words in (('show', synced['id']), ('provider show', BR_A)):
        assert run.json(*words)['closed_reason'] == 'agent_down'
    said = run('capacity fit', port, status=1, note='(closed)').stderr
    assert f"'{BR_A}' is closed, because its agent is down" in said


def test_a_reservation(cloud, run, synced, tenant):
    bound = tenant.schedule(tenant.port(egress=8_000_000), 'cmp1')
    cloud.release(bound['device_id'])
    cloud.audit()
    for command in ('provider list', 'capacity list'):
        assert 'egress 8 Gbit/s reserved' in run.words(command)
    assert run.json('provider show', BR_A)['reserved'] == {EGRESS: 8_000_000}
    rows = run.json('capacity list --physnet physnet0')
    assert [(r['Free'], r['Reserved']) for r in rows] == [
        (2_000_000, 8_000_000),
        (TEN_G, 0),
    ]
    port = tenant.port(egress=3_000_000)
    run('capacity fit', port, status=1, note='with 8 Gbit/s reserved')

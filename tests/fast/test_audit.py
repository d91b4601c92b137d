"""Drift is repaired with no heartbeat and no operator."""

import pytest

from neutron_rp_sync.sandbox.agents import OVS
from tests.harness import fleet
from tests.harness.cloud import (
    AGENT_RP,
    BR_A,
    BR_B,
    TEN_G,
    amend,
    both,
    cmp1,
)
from tests.harness.proxy import Gate, Reply, writes


def rebuild_compute_service(cloud):
    cloud.wipe_placement()
    cloud.add_hypervisor('cmp1')


def rename(cloud):
    path = f'/resource_providers/{cloud.provider(BR_A)["uuid"]}'
    cloud.placement.call('PUT', path, json={'name': 'edited'})


def move(name):
    return lambda cloud: cloud.update_provider(
        name, parent_provider_uuid=cloud.add_hypervisor('cmp9')
    )


def replace_root(cloud):
    path = f'/resource_providers/{cloud.provider("cmp1")["uuid"]}'
    cloud.placement.call('PUT', path, json={'name': 'cmp1-old'})
    cloud.add_hypervisor('cmp1')


DRIFTS = {
    'new root': rebuild_compute_service,
    'replaced root': replace_root,
    'provider deleted': lambda cloud: cloud.delete_provider(BR_A),
    'inventory deleted': lambda cloud: cloud.write(BR_A, 'inventories', {}),
    'traits deleted': lambda cloud: cloud.write(AGENT_RP, 'traits', []),
    'trait added': lambda cloud: cloud.add_trait(BR_A, 'CUSTOM_PHYSNET_X'),
    'renamed': rename,
    'device moved': move(BR_A),
    'agent provider moved': move(AGENT_RP),
}


@pytest.mark.parametrize('drift', DRIFTS)
def test_drift_is_repaired(cloud, synced, drift):
    before = cloud.tree()
    DRIFTS[drift](cloud)
    assert cloud.tree() != before
    cloud.audit()
    assert cloud.tree() == before
    sync = cloud.sync(cmp1())
    assert (sync['state'], sync['trigger']) == ('synced', 'audit')


@pytest.mark.parametrize('full_host', [False, True])
@pytest.mark.parametrize(
    'change',
    [
        cmp1(a=5),
        amend(cmp1(), bridge_mappings={'other': 'br-a', 'physnet1': 'br-b'}),
    ],
    ids=['total', 'trait'],
)
def test_a_restored_database_in_which_a_generation_repeats_is_repaired(
    stepped_cloud, change, full_host
):
    cloud = stepped_cloud
    cloud.add_hypervisor('cmp1')
    if not full_host:
        cloud.add_memory('cmp1')
    cloud.report(cmp1())
    restore = cloud.save('placement')
    cloud.report(change)
    right, generation = cloud.tree(), cloud.provider(BR_A)['generation']
    restore()
    cloud.allocate(BR_A, 1)
    assert cloud.provider(BR_A)['generation'] == generation
    assert cloud.tree() != right
    cloud.audit()
    assert cloud.tree() == right
    cloud.assert_audit_is_quiet()


def test_generations_are_compared_when_the_summaries_fail(cloud, synced):
    cloud.write(BR_A, 'inventories', {})
    with cloud.proxy.injecting(
        lambda r: Reply(503) if 'allocation_candidates' in r.path else None
    ):
        cloud.audit(fails=True)
    assert cloud.totals(BR_A) == both(TEN_G)


@pytest.mark.smoke
def test_a_deleted_compute_service_fails_the_agent_until_it_is_back(
    cloud, synced
):
    cloud.wipe_placement()
    cloud.audit()
    assert cloud.sync(cmp1())['error_code'] == 'hypervisor_not_found'
    cloud.add_hypervisor('cmp1')
    cloud.audit()
    assert cloud.sync(cmp1())['resources_synced'] is True
    assert cloud.totals(BR_A) == both(TEN_G)


def test_an_allocation_is_only_a_reason_to_read(cloud, synced):
    cloud.allocate(BR_A, 5)
    gate = Gate(lambda request: request.path.endswith('/inventories'))
    with cloud.proxy.recording() as requests, cloud.proxy.injecting(gate):
        cloud.audit(settle=False)
        gate.wait()
        assert cloud.sync(cmp1()) == synced
        gate.open()
        cloud.settle()
    assert writes(requests) == []
    assert cloud.sync(cmp1())['requested_revision'] == 1

    cloud.assert_audit_is_quiet()


def test_true_ends_before_the_audit_writes(cloud, synced):
    cloud.write(BR_A, 'inventories', {})
    with cloud.proxy.injecting(Gate(lambda r: r.is_write)) as gate:
        cloud.audit(settle=False)
        gate.wait()
        assert cloud.sync(cmp1())['resources_synced'] is None


@pytest.mark.parametrize('failing', ['/resource_providers', '/traits'])
def test_an_audit_that_cannot_read_changes_no_verdict(cloud, synced, failing):
    cloud.write(BR_A, 'inventories', {})
    with cloud.proxy.injecting(
        lambda request: Reply(503) if request.path.endswith(failing) else None
    ):
        cloud.audit(fails=failing == '/resource_providers')
    assert cloud.sync(cmp1()) == synced
    cloud.audit()
    assert cloud.totals(BR_A) == both(TEN_G)


def test_a_difference_seen_before_an_outage_ends_true(cloud, synced):
    for name in (BR_A, BR_B):
        cloud.write(name, 'inventories', {})
    second = cloud.provider(BR_B)['uuid']
    with cloud.proxy.injecting(
        lambda r: Reply(503) if second in r.path else None
    ):
        cloud.audit(fails=True)
    assert cloud.sync(cmp1())['resources_synced'] is False


def test_a_listing_that_is_cut_short_is_not_believed(cloud, synced):
    with cloud.proxy.injecting(Reply(200, b'{"resource_providers": [')):
        cloud.audit(fails=True)
    assert cloud.sync(cmp1()) == synced


def test_a_change_whose_request_was_lost_is_found(cloud, synced):
    cloud.sql(
        'UPDATE agents SET configurations = '
        "REPLACE(configurations, '10000000', '5')"
    )
    cloud.audit()
    assert cloud.capacity() == {BR_A: both(5), BR_B: both(5)}


def test_capacity_that_another_writer_left_is_withdrawn(cloud, synced):
    # Our memory is put back to before the tunnel's provider was written.
    cloud.report(cmp1())
    (before,) = cloud.sql('SELECT memory, report_digest FROM rp_sync_agents')
    (report,) = cloud.sql('SELECT configurations FROM agents')
    cloud.report(cmp1(tunnel=5))
    cloud.sql('UPDATE agents SET configurations = :it', it=report[0])
    cloud.sql(
        'UPDATE rp_sync_agents SET memory = :memory, report_digest = :digest',
        memory=before[0],
        digest=before[1],
    )
    cloud.audit()
    assert cloud.capacity() == {BR_A: both(TEN_G), BR_B: both(TEN_G)}


@pytest.mark.parametrize('br_a', [TEN_G, None])
def test_an_agent_with_no_row_is_listed_and_taken_over(cloud, synced, br_a):
    cloud.add_memory('cmp1')
    state = cmp1(a=br_a, b=None)
    with cloud.proxy.refusing():
        cloud.report(state)
    cloud.sql('DELETE FROM rp_sync_agents')
    for stored, shown in (
        (None, 'pending'),
        (False, 'failed'),
        (True, 'synced'),
    ):
        cloud.sql('UPDATE agents SET resources_synced = :it', it=stored)
        sync = cloud.sync(state)
        assert (sync['state'], sync['requested_revision']) == (shown, 0)
        assert (sync['finished_revision'], sync['last_synced_at']) == (0, None)

    cloud.audit()

    assert cloud.capacity() == ({BR_A: both(TEN_G)} if br_a else {})
    assert cloud.sync(state)['last_synced_at']
    cloud.assert_audit_is_quiet()


def test_the_first_change_after_a_switch_withdraws_the_old_tree(cloud, synced):
    cloud.sql('DELETE FROM rp_sync_agents')
    cloud.add_hypervisor('dpu1')
    cloud.report(amend(cmp1(b=None), hypervisors={'br-a': 'dpu1'}))
    assert cloud.capacity() == {f'dpu1:{OVS}:br-a': both(TEN_G)}


def test_a_dropped_bridge_that_no_sync_can_find_is_closed(cloud, synced):
    cloud.add_hypervisor('cmp2')
    elsewhere = cloud.provider('cmp2')['uuid']
    cloud.update_provider(BR_B, parent_provider_uuid=elsewhere)
    # As if the sync that made it had died before it stored its record.
    cloud.sql('UPDATE rp_sync_agents SET memory = NULL')
    cloud.report(cmp1(b=None))
    cloud.audit()
    assert cloud.list_open() == {BR_A}


def test_a_changed_server_option_is_applied(cloud, synced):
    cloud.restart({'ml2': {'tunnelled_network_rp_name': 'br-a'}})
    cloud.audit()
    assert 'CUSTOM_NETWORK_TUNNEL_PROVIDER' in cloud.read(BR_A, 'traits')
    assert cloud.candidates('physnet0') == [BR_A]


def test_a_quiet_audit_runs_as_many_statements_for_any_fleet(stepped_cloud):
    cloud, counts = stepped_cloud, []
    states = fleet.create(cloud, 6)
    for some in (states[:1], states[1:]):
        for state in some:
            cloud.report(state)
        cloud.audit()  # The very first also creates the rows of its results.
        with cloud.watching_sql() as statements:
            cloud.audit()
        counts.append(len(statements))
    assert 0 < counts[0] == counts[1]


def test_an_audit_that_raises_does_not_end_the_loop(stepped_cloud):
    cloud = stepped_cloud
    with cloud.without_table('rp_sync_audit'):
        # An exception that left a task would end Neutron's loop around it.
        for task in cloud.plane.periodic_tasks:
            task()
    assert 'The audit failed' in cloud.log()
    cloud.add_hypervisor('cmp1')
    cloud.report(cmp1())
    cloud.delete_provider(BR_A)
    cloud.audit()
    assert cloud.totals(BR_A) == both(TEN_G)


@pytest.mark.parametrize(('interval', 'audits'), [(0, 0), (300, 2)])
def test_the_audit_runs_once_in_an_interval_unless_that_is_zero(
    stepped_cloud, interval, audits
):
    cloud = stepped_cloud
    cloud.restart({'rp_sync': {'audit_interval': interval}})
    cloud.sql('DELETE FROM rp_sync_audit')
    with cloud.proxy.recording() as requests:
        for _ in range(5):
            cloud.tick(100)
    assert len(requests) == audits

"""When a sync runs, and when none does."""

import pytest

from neutron_rp_sync.sandbox import agents
from neutron_rp_sync.sandbox.agents import restarted
from tests.harness.cloud import (
    AGENT_RP,
    BR_A,
    BR_B,
    TEN_G,
    amend,
    both,
    cmp1,
    recorded,
)
from tests.harness.proxy import writes


@pytest.mark.smoke
def test_a_new_agent_is_synced(cloud, synced):
    assert synced['trigger'] == 'new_agent'
    assert cloud.agent(cmp1())['resources_synced'] is True
    assert cloud.capacity() == {BR_A: both(TEN_G), BR_B: both(TEN_G)}
    assert cloud.tree()[AGENT_RP]['parent'] == 'cmp1'
    assert cloud.candidates('physnet1') == [BR_B]


@pytest.mark.smoke
def test_a_restart_writes_the_new_report(cloud, synced):
    sync = cloud.report(restarted(cmp1(a=5)))
    assert (sync['trigger'], sync['state']) == ('restart', 'synced')
    assert cloud.totals(BR_A) == both(5)


def test_a_restart_repairs_what_was_edited(cloud, synced):
    cloud.write(BR_A, 'inventories', {})
    cloud.report(restarted(cmp1()))
    assert cloud.totals(BR_A) == both(TEN_G)


def test_a_change_is_synced_though_the_start_flag_was_lost(cloud, synced):
    sync = cloud.report(cmp1(a=5))
    assert (sync['trigger'], sync['state']) == ('changed', 'synced')
    assert cloud.totals(BR_A) == both(5)


def test_a_change_of_mappings_alone_is_a_change(cloud, synced):
    swapped = {'physnet0': 'br-b', 'physnet1': 'br-a'}
    cloud.report(amend(cmp1(), bridge_mappings=swapped))
    assert cloud.candidates('physnet0') == [BR_B]
    assert cloud.candidates('physnet1') == [BR_A]


@pytest.mark.smoke
def test_each_heartbeat_retries_until_one_succeeds(cloud):
    for attempt in (1, 2, 3):
        sync = cloud.report(cmp1())
        assert (sync['state'], sync['attempts']) == ('failed', attempt)
        assert cloud.agent(cmp1())['resources_synced'] is False
    cloud.add_hypervisor('cmp1')
    sync = cloud.report(cmp1())
    assert (sync['trigger'], sync['state']) == ('retry', 'synced')
    assert (sync['attempts'], sync['error_code']) == (0, None)
    assert cloud.totals(BR_A) == both(TEN_G)


@pytest.mark.smoke
def test_a_manual_resync_trusts_nothing_stored(cloud, synced):
    # The same generation, so that only a full comparison can tell.
    generation = cloud.provider(BR_A)['generation']
    with cloud.plane.placement_db.begin() as connection:
        connection.exec_driver_sql('UPDATE inventories SET total = 7')
    assert cloud.provider(BR_A)['generation'] == generation
    cloud.report(restarted(cmp1()))
    assert cloud.totals(BR_A) == both(7)

    assert cloud.resync(cmp1())['trigger'] == 'manual'
    assert cloud.totals(BR_A) == both(TEN_G)


def test_deleting_the_agent_withdraws_nothing_and_forces_a_sync(cloud, synced):
    before, totals = cloud.tree(), cloud.capacity()
    cloud.delete_agent(cmp1())
    cloud.audit()
    assert cloud.capacity() == totals

    cloud.delete_provider(BR_A)
    sync = cloud.report(cmp1())
    assert sync['trigger'] == 'new_agent'
    assert sync['id'] != synced['id']
    assert cloud.tree() == before


@pytest.mark.parametrize('br_a', [None, 0])
def test_a_new_row_withdraws_what_the_old_one_left(cloud, synced, br_a):
    cloud.delete_agent(cmp1())
    assert cloud.report(cmp1(a=br_a, b=0))['state'] == 'synced'
    assert cloud.capacity() == {}


def test_restarting_neutron_forces_no_sync(stepped_cloud):
    cloud = stepped_cloud
    cloud.add_hypervisor('cmp1')
    synced = cloud.report(cmp1())
    cloud.write(BR_A, 'inventories', {})
    with cloud.proxy.recording() as requests:
        cloud.restart()
        cloud.tick(300)
        assert cloud.report(cmp1()) == synced
    assert requests == []
    assert cloud.totals(BR_A) == {}


def test_a_plain_heartbeat_costs_nothing(cloud, synced):
    state = cmp1()
    state['configurations']['devices'] = 17
    cloud.log()
    with cloud.proxy.recording() as requests:
        assert cloud.report(state) == synced
    assert requests == []
    assert 'neutron_rp_sync' not in cloud.log()


def test_a_heartbeat_without_resources_is_left_alone(cloud):
    cloud.add_hypervisor('cmp1')
    state = amend(cmp1(), bandwidths=...)
    with cloud.proxy.recording() as requests:
        assert cloud.report(restarted(state)) is None
    assert requests == []
    cloud.audit()
    assert cloud.agent(state)['resources_synced'] is None
    assert cloud.tree() == {}


def test_an_agent_that_falls_silent_keeps_its_capacity(cloud, synced):
    before = cloud.tree()
    assert cloud.report(restarted(amend(cmp1(), bandwidths=...))) is None
    cloud.audit()
    assert cloud.tree() == before

    assert cloud.report(cmp1(a=5))['trigger'] == 'changed'
    assert cloud.totals(BR_A) == both(5)


@pytest.mark.parametrize(
    'state',
    [recorded('ovs-default', 'net1'), agents.sriov('net1', {})],
    ids=['ovs', 'sriov'],
)
def test_a_network_node_is_synced_without_a_request(cloud, state):
    with cloud.proxy.recording() as requests:
        assert cloud.report(state)['resources_synced'] is True
        assert cloud.report(restarted(state))['resources_synced'] is True
    assert requests == []


def test_an_agent_with_no_capacity_creates_nothing(cloud):
    cloud.add_hypervisor('cmp1')
    with cloud.proxy.recording() as requests:
        assert cloud.report(cmp1(a=0, b=0))['state'] == 'synced'
        assert cloud.resync(cmp1())['state'] == 'synced'
    assert writes(requests) == []
    assert cloud.tree() == {}

"""Two agents of one type on one hypervisor."""

import pytest

from neutron_rp_sync.sandbox.agents import restarted
from tests.harness.cloud import (
    AGENT_RP,
    BR_A,
    BR_B,
    PACKETS,
    TEN_G,
    amend,
    both,
    cmp1,
)
from tests.harness.proxy import Gate, placement_error, writes


def other(**options):
    return {**cmp1(**options), 'host': 'cmp1-renamed'}


def test_capacity_goes_only_when_neither_reports_it(cloud, synced):
    cloud.report(other(a=None, packet_rate=9))
    assert cloud.report(restarted(cmp1(b=None)))['state'] == 'synced'
    assert cloud.capacity() == {
        AGENT_RP: {PACKETS: 9},
        BR_A: both(TEN_G),
        BR_B: both(TEN_G),
    }
    assert cloud.candidates('physnet1') == [BR_B]

    cloud.report(other(a=None, b=None))
    assert cloud.capacity() == {BR_A: both(TEN_G)}


def test_the_agent_that_started_last_wins(cloud, synced):
    winner = cloud.report(other(a=5))
    assert winner['state'] == 'synced'
    assert cloud.totals(BR_A) == both(5)
    # With no heartbeat and no audit: the old row's agent is dead.
    loser = cloud.sync(cmp1())
    assert loser['resources_synced'] is False
    assert loser['error_code'] == 'provider_conflict'
    for named in (winner['id'], 'cmp1-renamed', BR_A):
        assert named in loser['error_message']

    with cloud.proxy.recording() as requests:
        cloud.report(cmp1())
        cloud.resync(cmp1())
        cloud.audit()
    assert writes(requests) == []

    assert cloud.report(restarted(cmp1()))['state'] == 'synced'
    assert cloud.totals(BR_A) == both(TEN_G)
    assert cloud.sync(other())['error_code'] == 'provider_conflict'


def test_the_loser_takes_over_what_the_winner_drops(cloud, synced):
    cloud.report(other(a=5))
    cloud.report(other(a=None))
    assert cloud.totals(BR_A) == both(TEN_G)
    assert cloud.sync(cmp1())['state'] == 'synced'


def test_deleting_the_winner_heals_the_loser(cloud, synced):
    cloud.report(other(a=5))
    cloud.delete_agent(other())
    assert cloud.report(cmp1())['state'] == 'synced'
    assert cloud.totals(BR_A) == both(TEN_G)


def test_a_peer_that_we_never_synced_keeps_its_capacity(cloud, synced):
    cloud.sql('DELETE FROM rp_sync_agents')
    cloud.report(other(b=None))
    assert cloud.totals(BR_B) == both(TEN_G)


def test_a_peer_that_falls_silent_keeps_its_capacity(cloud, synced):
    cloud.report(other(a=None))
    cloud.report(amend(other(), bandwidths=..., hypervisors=...))
    cloud.report(cmp1(b=None))
    assert cloud.totals(BR_B) == both(TEN_G)


def test_agents_that_share_leave_the_audit_nothing_to_do(cloud, synced):
    cloud.report(cmp1(b=None, packet_rate=3))
    cloud.report(other(a=None))
    cloud.assert_audit_is_quiet()


@pytest.mark.parametrize('method', ['PUT', 'GET'])
def test_failing_agents_do_not_wake_each_other_for_ever(cloud, synced, method):
    cloud.report(other())
    cloud.sql('UPDATE rp_sync_agents SET report_digest = NULL, memory = NULL')
    with cloud.proxy.injecting(
        lambda request: (
            placement_error(500, 'No')
            if request.method == method and 'inventories' in request.path
            else None
        )
    ):
        cloud.audit(seconds=10)
        for state in (cmp1(a=5), other(a=5)):
            cloud.heartbeat(state)
        cloud.settle(seconds=10)
    assert cloud.sync(other())['attempts'] in (1, 2)


def test_a_peer_that_comes_during_a_withdrawal_gets_its_capacity(
    cloud, synced
):
    with cloud.proxy.injecting(Gate(lambda r: r.is_write, once=True)) as gate:
        cloud.heartbeat(cmp1(b=None))
        gate.wait()
        cloud.heartbeat(other(a=None))
        cloud.until(lambda: cloud.sync(other())['resources_synced'])
    cloud.settle()
    assert cloud.candidates('physnet1') == [BR_B]


def test_a_winner_that_falls_silent_gives_way(cloud, synced):
    cloud.report(other(a=5))
    cloud.report(amend(other(), bandwidths=...))
    cloud.audit()
    assert cloud.totals(BR_A) == both(TEN_G)
    assert BR_A in cloud.list_open()


def test_the_audit_withdraws_what_only_a_deleted_peer_reported(cloud, synced):
    cloud.report(other(tunnel=8, packet_rate=9))
    cloud.delete_agent(other())
    cloud.audit()
    assert cloud.capacity() == {BR_A: both(TEN_G), BR_B: both(TEN_G)}

    cloud.report(other(packet_rate=9))
    cloud.delete_agent(other())
    cloud.audit()
    assert cloud.totals(AGENT_RP) == {}


def test_naming_a_hypervisor_in_passing_withdraws_nothing(cloud, synced):
    copied_config = other(a=None, b=None) | {'host': 'net1'}
    cloud.report(copied_config)
    cloud.delete_agent(cmp1())
    cloud.audit()
    cloud.resync(copied_config)
    assert cloud.capacity() == {BR_A: both(TEN_G), BR_B: both(TEN_G)}


@pytest.mark.parametrize('alike', [True, False])
def test_agents_on_one_hypervisor_cost_in_proportion(stepped_cloud, alike):
    """As when a template gives every host the same hypervisor name."""
    cloud = stepped_cloud
    cloud.add_hypervisor('cmp1')
    costs = []
    for number in range(16):
        state = cmp1(a=5 if alike else 5 + number) | {'host': f'host{number}'}
        with cloud.proxy.recording() as requests:
            cloud.heartbeat(state)
            cloud.settle()
        costs.append(len(requests))
    assert costs[-1] == costs[2] <= 20

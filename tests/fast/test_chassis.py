"""The life of a chassis, fed to the plugin with no OVN database."""

import json

import pytest
from neutron_lib.plugins import constants, directory

from neutron_rp_sync.periodic import last_run
from neutron_rp_sync.sandbox import agents
from neutron_rp_sync.service import RETRY_TICK
from neutron_rp_sync.sources.ovn import southbound
from neutron_rp_sync.sources.ovn.southbound import LogPosition
from neutron_rp_sync.sources.ovn.store import Behind
from neutron_rp_sync.sources.ovn.watcher import Watcher
from tests.harness import chassis, ovn
from tests.harness.cloud import EGRESS, PACKETS, PROVIDERS, SYNCS, both
from tests.harness.ovn import cms_options
from tests.harness.proxy import placement_error, writes

BR_A, BR_B = ovn.provider('br-a'), ovn.provider('br-b')
AS_REPORTED = {BR_A: both(10), BR_B: both(20)}

pytestmark = pytest.mark.stepped


@pytest.fixture
def fleet(cloud):
    with chassis.enabled(cloud) as fleet:
        cloud.add_hypervisor('cmp1')
        assert (
            fleet.report('old', cms_options(a=10, b=20))['state'] == 'synced'
        )
        yield fleet


def orphans(cloud):
    listed = cloud.neutron.call('GET', PROVIDERS)['agent_resource_providers']
    return {each['name'] for each in listed if each['orphaned']}


def at(index, leader=False, cluster='one'):
    return LogPosition(cluster, index, index, leader)


def test_a_failure_is_retried_soon_and_then_every_minute(cloud, fleet):
    start, attempts, times = cloud.now(), 1, []
    with cloud.proxy.injecting(placement_error(503, 'down')):
        fleet.report('old', cms_options(a=11, b=20))
        while len(times) < 6:
            cloud.tick(RETRY_TICK)
            cloud.settle()
            assert cloud.now() < start + 600
            if ovn.sync(cloud, 'old')['attempts'] > attempts:
                attempts += 1
                times.append(cloud.now())
    pauses = [b - a for a, b in zip([start, *times], times, strict=False)]
    assert pauses[0] <= 15 - RETRY_TICK
    assert 30 < pauses[-1] <= 60 - RETRY_TICK
    cloud.tick(60)
    cloud.settle()
    assert cloud.totals(BR_A) == both(11)


def test_an_unchanged_fleet_costs_nothing(cloud, fleet):
    before = cloud.sql('SELECT * FROM rp_sync_chassis')
    with cloud.proxy.recording() as requests:
        cloud.restart()
        fleet.report('old', f'other=1,{cms_options(a=10, b=20)}')
        cloud.tick(60)
        cloud.settle()
    assert requests == []
    assert cloud.sql('SELECT * FROM rp_sync_chassis') == before


def test_a_vanished_chassis_is_listed_for_a_day(cloud, fleet):
    assert fleet.remove('old')['alive'] is False
    cloud.clock.advance(86000)
    fleet.watch()
    cloud.audit()
    assert (ovn.sync(cloud, 'old')['state'], orphans(cloud)) == (
        'synced',
        set(),
    )
    cloud.clock.advance(500)
    fleet.watch()
    cloud.audit()
    assert ovn.sync(cloud, 'old') == {}
    assert orphans(cloud) == {ovn.provider(), BR_A, BR_B}
    assert cloud.capacity() == AS_REPORTED


@pytest.mark.parametrize('order', ['gone first', 'gone last', 'at once'])
def test_a_vanished_chassis_yields_for_good(cloud, fleet, order):
    if order == 'gone first':
        fleet.remove('old')
    elif order == 'at once':
        del fleet.rows['old']
    fleet.report('next', cms_options(a=11), host='renamed')
    if order == 'gone last':
        fleet.remove('old')
    assert cloud.capacity() == {BR_A: both(11)}

    with cloud.proxy.recording() as requests:
        fleet.remove('next')
        cloud.audit()
        fleet.report('next', cms_options(a=11), host='renamed')
    assert writes(requests) == []
    for name in ('old', 'next'):
        assert ovn.sync(cloud, name)['state'] == 'synced'

    fleet.remove('next')
    fleet.report('old', cms_options(a=10, b=20))
    assert cloud.capacity() == AS_REPORTED


def test_it_yields_to_a_chassis_with_no_option_on_its_host(cloud, fleet):
    fleet.report('old', cms_options(a=10, b=20), host='cmp1.example.org')
    fleet.remove('old')
    fleet.report('other', '', host='cmp2')
    assert cloud.capacity() == AS_REPORTED
    fleet.report('next', '', host='cmp1.example.org')
    assert cloud.capacity() == {}


def test_it_keeps_a_bridge_that_its_successor_mistyped(cloud, fleet):
    fleet.remove('old')
    fleet.report('next', cms_options(a=11, b='1G'), host='renamed')
    assert cloud.capacity() == {BR_A: both(11), BR_B: both(20)}
    fleet.report('next', cms_options(a=11), host='renamed')
    assert cloud.capacity() == {BR_A: both(11)}


@pytest.mark.series
def test_all_background_work_takes_one_place_in_the_launcher(stepped_cloud):
    plugin = directory.get_plugin(constants.PLACEMENT_REPORT)
    before = len(plugin.get_workers())
    with chassis.enabled(stepped_cloud):
        (group,) = plugin.get_workers()[before:]
        assert len(group.members) > len(stepped_cloud.plane.periodic_tasks)


def test_it_does_not_yield_to_a_dead_chassis(cloud, fleet):
    fleet.store.set_unresponsive({'old': 0})
    assert ovn.sync(cloud, 'old')['alive'] is False
    fleet.report('next', cms_options(a=11))
    fleet.remove('next')
    assert cloud.totals(BR_A) == both(11)


@pytest.mark.parametrize('name', ['old', 'next'])
def test_a_read_that_another_worker_overtook_is_dropped(cloud, fleet, name):
    def slow_read():
        reading = fleet.read()
        fleet.report(name, cms_options(a=12))
        return reading

    fleet.put(name, cms_options(a=11))
    assert fleet.store.refresh(slow_read) == {name}
    cloud.settle()
    assert cloud.totals(BR_A) == both(12)


def test_a_member_that_is_behind_is_not_believed(cloud, fleet):
    stale = fleet.read(at(7))
    fleet.put('old', cms_options(a=11))
    fleet.store.refresh(lambda: fleet.read(at(8)))
    with pytest.raises(Behind):
        fleet.store.refresh(lambda: stale)
    cloud.settle()
    assert cloud.capacity() == {BR_A: both(11)}

    # A cluster that was built anew counts from 1 again.
    fleet.put('old', cms_options(a=12))
    fleet.store.refresh(lambda: fleet.read(at(1, cluster='two')))
    cloud.settle()
    assert cloud.capacity() == {BR_A: both(12)}


class RestoredCluster:
    """A server whose log is shorter than the one that was read before."""

    def __init__(self, fleet, leader):
        self.read = lambda names: fleet.read(at(3, leader))
        self.connect = lambda: False
        self.wait_for_changes = lambda seconds: set()
        self.read_unresponsive = dict
        self.leave = southbound.Unavailable


@pytest.mark.parametrize('leader', [True, False])
def test_only_the_leader_of_a_restored_cluster_is_believed_in_the_end(
    cloud, fleet, leader
):
    fleet.put('old', cms_options(a=11))
    fleet.store.refresh(lambda: fleet.read(at(8)))
    fleet.put('old', cms_options(a=5))
    watcher = Watcher(RestoredCluster(fleet, leader), fleet.store)

    def watch(*pauses):
        for seconds in pauses:
            cloud.clock.advance(seconds)
            watcher.step()
        cloud.settle()
        return cloud.totals(BR_A), last_run.read(last_run.OVN).result(
            last_run.OVN
        ).error

    total, error = watch(0, 290)
    assert total == both(11) and 'older data' in error
    assert watch(20, 1) == ((both(5), None) if leader else (total, error))


def test_a_name_that_cannot_be_stored_stops_no_other_chassis(cloud, fleet):
    for name in ('x' * 256, 'old ', '', '\N{ROCKET}'):
        fleet.put(name, cms_options(a=99))
    fleet.report('old', cms_options(a=11), host='h' * 300)
    assert cloud.capacity() == {BR_A: both(11)}
    listed = cloud.neutron.call('GET', SYNCS)['agent_resource_syncs']
    assert [sync['id'] for sync in listed] == ['old']
    assert "chassis 'old ' is not synced" in cloud.log()


def test_a_damaged_row_is_written_again(cloud, fleet):
    cloud.sql("UPDATE rp_sync_chassis SET configurations = '{'")
    cloud.audit()
    assert cloud.capacity() == AS_REPORTED
    assert fleet.report('old', cms_options(a=11))['state'] == 'synced'
    assert cloud.capacity() == {BR_A: both(11)}


def test_a_deleted_chassis_comes_back_with_no_option(cloud, fleet):
    fleet.report('old', cms_options(a=10, b=20), host='unlike-cmp1')
    fleet.remove('old')
    cloud.clock.advance(86401)
    fleet.watch()
    assert ovn.sync(cloud, 'old') == {}
    fleet.report('old', '', host='unlike-cmp1')
    assert cloud.capacity() == {}


def test_the_first_sync_withdraws_what_ml2_left_behind(cloud, fleet):
    for table in ('rp_sync_chassis_syncs', 'rp_sync_chassis'):
        cloud.sql(f'DELETE FROM {table}')
    fleet.report('old', cms_options(a=0), host='unlike-cmp1')
    assert cloud.capacity() == {}


@pytest.mark.parametrize(
    'name', ['Cmp1.example.org', 'Rack 1 #2 & 50%?', 'ホスト', 'café']
)
def test_every_route_takes_any_name(cloud, fleet, name):
    cloud.add_hypervisor('cmp2')
    assert fleet.report(name, cms_options('cmp2', a=1), host='b')['id'] == name
    path = ovn.path(name)
    assert cloud.neutron.call('GET', f'{path}/plan')['changes'] == []
    cloud.neutron.call('PUT', f'{path}/resync', json={})
    cloud.settle()
    sync = ovn.sync(cloud, name)
    assert (sync['state'], sync['trigger']) == ('synced', 'manual')
    listed = cloud.neutron.call('GET', PROVIDERS, params={'agent_id': name})
    assert {each['name'] for each in listed['agent_resource_providers']} == {
        ovn.provider(None, 'cmp2'),
        ovn.provider('br-a', 'cmp2'),
    }


def test_a_name_that_no_path_can_hold_is_synced_and_listed(cloud, fleet):
    assert fleet.report('rack/1', cms_options(a=11)) == {}
    assert cloud.totals(BR_A) == both(11)
    listed = cloud.neutron.call('GET', SYNCS, params={'id': 'rack/1'})
    assert [s['state'] for s in listed['agent_resource_syncs']] == ['synced']


def test_every_command_takes_a_chassis(cloud, fleet):
    def run(*words):
        return cloud.openstack_json('network', 'agent', *words)

    nic = cloud.report(agents.sriov('cmp1', {'ens1': 9}))
    assert {row['ID'] for row in run('sync', 'list')} == {'old', nic['id']}
    assert run('sync', 'show', 'old')['agent_type'] == ovn.CONTROLLER

    cloud.write(BR_A, 'inventories', {EGRESS: {'total': 1}})
    assert BR_A in json.dumps(run('resync', 'old', '--dry-run'))
    assert cloud.totals(BR_A) == {EGRESS: 1}
    done = run('resync', '--all', '--wait')
    assert [row['State'] for row in done] == ['synced'] * 2
    assert cloud.totals(BR_A) == both(10)
    assert run('provider', 'show', BR_A)['agent_id'] == 'old'

    fleet.report('old', cms_options(a=10))
    listed = run('provider', 'list', '--orphaned')
    assert [row['Name'] for row in listed] == [BR_B]
    cloud.openstack('network', 'agent', 'provider', 'prune', BR_B)
    assert cloud.provider(BR_B) is None
    assert cloud.totals(BR_A) == both(10)


def test_a_packet_rate_is_kept_withdrawn_and_given_up(cloud, fleet):
    agent, bridges = ovn.provider(), ovn.cms_options(a=5)
    fleet.report('old', f'{bridges},{ovn.RATE}=:5000')
    assert cloud.totals(agent) == {PACKETS: 5000}
    sync = fleet.report('old', f'{ovn.cms_options(a=6)},{ovn.RATE}=5000')
    assert sync['error_code'] == 'invalid_report'
    assert cloud.totals(agent) == {PACKETS: 5000}
    assert cloud.totals(ovn.provider('br-a')) == both(6)
    fleet.report('old', bridges)
    assert cloud.totals(agent) == {}

    fleet.report('old', f'{ovn.RATE}=cmp1:7')
    assert cloud.capacity() == {agent: {PACKETS: 7}}
    fleet.remove('old')
    fleet.report('new', bridges)
    assert cloud.totals(agent) == {}


def test_without_ovn_the_rule_types_have_no_driver_of_ours(cloud):
    path = '/v2.0/qos/rule-types/minimum_packet_rate'
    drivers = cloud.neutron.call('GET', path)['rule_type']['drivers']
    assert [driver['name'] for driver in drivers] == ['openvswitch']

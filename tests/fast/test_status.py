"""``sync status``: each condition is provoked, and seen to clear again."""

import pytest

from neutron_rp_sync.periodic import last_run
from neutron_rp_sync.periodic.results import WatcherResult
from neutron_rp_sync.sandbox import agents
from neutron_rp_sync.sources.ovn import southbound
from neutron_rp_sync.sources.ovn.watcher import Watcher
from tests.harness import chassis, liveness, ovn, proxy
from tests.harness.cloud import BR_A, TEN_G, amend, cmp1
from tests.harness.proxy import Gate
from tests.harness.status import problems

EVERY_5_MINUTES = {'rp_sync': {'audit_interval': 300}}
CMP2 = agents.ovs('cmp2', {'br-a': 5})

pytestmark = [pytest.mark.stepped, pytest.mark.neutron(EVERY_5_MINUTES)]


@pytest.fixture
def sound(cloud, synced):
    cloud.audit()
    assert problems(cloud) == {}


def check(run, code):
    (line,) = run('sync status --check', status=code).stdout.splitlines()
    assert line.startswith(
        ('OK: ', 'WARNING: ', 'CRITICAL: ', 'UNKNOWN')[code]
    )
    return line


@pytest.mark.smoke
def test_a_sound_cloud_is_ok_from_its_first_audit_and_in_a_restart(cloud, run):
    fleet = [agents.ovs(f'cmp{n}', {'br-a': TEN_G}) for n in range(3)]
    for state in fleet:
        cloud.add_hypervisor(state['host'])
        cloud.heartbeat(state)
    cloud.audit(settle=False)
    assert problems(cloud) == {}
    cloud.settle()
    assert check(run, 0) == 'OK: agents: 3 synced.'

    # Long after the last request, which must not count as its start.
    for _ in range(4):
        cloud.tick(300)
        cloud.settle()
    cloud.restart(EVERY_5_MINUTES)
    for state in fleet:
        cloud.heartbeat(agents.restarted(state))
    assert problems(cloud) == {}
    cloud.audit(settle=False)
    assert problems(cloud) == {}
    cloud.settle()
    check(run, 0)


@pytest.mark.long
def test_a_bridge_on_its_way_out_is_no_orphan(cloud, sound):
    cloud.heartbeat(cmp1(b=None))
    cloud.audit(settle=False)
    assert problems(cloud) == {}


def test_no_periodic_worker(cloud, run, synced):
    assert 'seen yet' in check(run, 2)
    cloud.tick()
    check(run, 0)
    cloud.clock.advance(121)
    assert problems(cloud) == {'no_periodic_worker': 'critical'}
    cloud.tick()
    assert problems(cloud) == {}


@pytest.mark.parametrize(
    'audited_before', [True, pytest.param(False, marks=pytest.mark.long)]
)
def test_an_audit_that_does_not_finish(cloud, run, synced, audited_before):
    if audited_before:
        cloud.audit()
    with cloud.proxy.refusing():
        for seconds in (0, 300, 300, 299):
            cloud.tick(seconds)
        assert problems(cloud) == {}
        cloud.tick(2)
        assert problems(cloud) == {'audit_overdue': 'critical'}
        run('sync list --check', status=1, note='audit is overdue')
        run('sync list --check --host cmp1')
    cloud.audit()
    assert problems(cloud) == {}
    run('sync list --check')


@pytest.mark.long
def test_an_audit_is_overdue_though_no_worker_ever_ran(cloud, run, synced):
    run('sync list --check')
    cloud.clock.advance(901)
    run('sync list --check', status=1, note='audit is overdue')


def test_an_audit_that_is_off(cloud, run, sound):
    cloud.delete_agent(cmp1())
    cloud.audit()
    cloud.restart({'rp_sync': {'audit_interval': 0}})
    cloud.tick(3000)
    # What the last audit found could never clear.
    assert problems(cloud) == {'audit_off': 'warning'}
    check(run, 1)
    run('sync list --check')
    cloud.restart(EVERY_5_MINUTES)
    cloud.report(cmp1())
    cloud.audit()
    assert problems(cloud) == {}


def test_a_failed_agent_stays_failed_while_it_is_tried_again(
    cloud, run, sound
):
    cloud.report(CMP2)
    assert 'hypervisor_not_found, on cmp2' in check(run, 2)
    screen = run('sync status').stdout
    assert '1 synced, 1 failed' in screen
    assert 'Next: openstack network agent sync list --failed --long' in screen
    cloud.heartbeat(CMP2)
    assert problems(cloud) == {'hypervisor_not_found': 'critical'}
    cloud.add_hypervisor('cmp2')
    cloud.settle()
    assert problems(cloud) == {}


def test_a_sync_that_is_stuck(cloud, sound):
    cloud.heartbeat(cmp1(a=5))
    for _ in range(2):
        assert problems(cloud) == {}
        cloud.tick(301)
        # A heartbeat must not hide how long it has been.
        cloud.heartbeat(cmp1(a=5))
    assert problems(cloud) == {'stuck': 'critical'}
    assert cloud.sync(cmp1())['stuck'] is True
    cloud.settle()
    assert problems(cloud) == {}


def test_a_warning(cloud, run, sound):
    server = cloud.allocate(BR_A, 100)
    cloud.report(cmp1(a=5))
    assert 'capacity_in_use, on cmp1' in check(run, 1)
    cloud.release(server)
    cloud.audit()
    assert problems(cloud) == {}


def test_an_agent_that_is_down_with_capacity(cloud, run, sound):
    cloud.report(agents.ovs('net1', {}))
    cloud.tick(3601)
    cloud.report(agents.ovs('net2', {}))
    liveness.run_pass(cloud)
    assert problems(cloud) == {'agent_down': 'warning'}
    assert run.column('Host', 'sync list --warning agent-down') == ['cmp1']
    run('sync list --check')

    run('provider set --host cmp1 --disable')
    assert problems(cloud) == {}
    run('provider set --host cmp1 --enable')
    assert problems(cloud) == {'agent_down': 'warning'}
    assert cloud.report(cmp1())['warnings'] == []
    assert problems(cloud) == {}


@pytest.mark.long
def test_chassis_count_like_agents(cloud, run):
    with chassis.enabled(cloud, EVERY_5_MINUTES) as fleet:
        fleet.report('ch1', ovn.cms_options(a=10))
        cloud.audit()
        assert problems(cloud) == {'hypervisor_not_found': 'critical'}
        cloud.add_hypervisor('cmp1')
        cloud.audit()
        assert check(run, 0) == 'OK: agents: 1 synced.'

        cloud.add_hypervisor('cmp2')
        fleet.report('ch2', ovn.cms_options('cmp2', a=10), host='cmp2')
        # Its row goes whenever ovn-controller is restarted.
        fleet.remove('ch1')
        assert problems(cloud) == {}
        cloud.tick(3601)
        # This tier runs no watcher.
        last_run.put(last_run.OVN, WatcherResult(None))
        assert problems(cloud) == {'agent_down': 'warning'}
        fleet.report('ch1', ovn.cms_options(a=10))
        assert problems(cloud) == {}


def test_a_watcher_that_never_starts(cloud):
    with chassis.enabled(cloud):
        cloud.audit()
        assert problems(cloud) == {}
        cloud.tick(121)
        assert problems(cloud) == {'ovn_unreadable': 'critical'}


def test_an_ovn_database_that_cannot_be_read(cloud, run):
    def refuse():
        raise southbound.Unavailable('It refused.')

    with chassis.enabled(cloud, EVERY_5_MINUTES) as fleet:
        database = fleet.database(connect=refuse)
        watcher = Watcher(database, fleet.store)
        cloud.audit()
        watcher.step()
        assert check(run, 2) == 'CRITICAL: It refused.'
        database.connect = lambda: True
        watcher.step()
        assert problems(cloud) == {}

        # The watcher hangs, and the other periodic tasks go on.
        cloud.tick(121)
        assert problems(cloud) == {'ovn_unreadable': 'critical'}
        watcher.step()
        assert problems(cloud) == {}


def test_one_of_two_watchers_is_enough(cloud):
    def refuse():
        raise southbound.Unavailable('It refused.')

    with chassis.enabled(cloud, EVERY_5_MINUTES) as fleet:
        reading = Watcher(fleet.database(), fleet.store)
        cut_off = Watcher(fleet.database(connect=refuse), fleet.store)
        cloud.audit()
        for watcher in (reading, cut_off) * 3:
            cloud.tick(10)
            watcher.step()
            assert problems(cloud) == {}
        cloud.tick(45)
        cut_off.step()
        assert problems(cloud) == {'ovn_unreadable': 'critical'}


def test_a_finding_that_nova_cannot_confirm(cloud, run, sound):
    server = cloud.allocate(BR_A, 5)
    for expected in ({}, {'allocation_leaked': 'warning'}):
        cloud.audit()
        assert problems(cloud) == expected
    assert 'The audit found 1 leaked allocation.' in check(run, 1)
    cloud.release(server)
    cloud.audit()
    assert problems(cloud) == {}


def test_an_orphan_that_cannot_be_closed(cloud, run, sound):
    refusal = proxy.Reply(403)
    with cloud.proxy.injecting(lambda r: refusal if r.is_write else None):
        cloud.delete_agent(cmp1())
        for _ in range(2):
            cloud.audit()
    assert '2 providers with free capacity and no agent' in check(run, 1)
    for _ in range(2):
        cloud.tick(301)
        cloud.audit()
    assert problems(cloud) == {}


def test_physnets_of_two_hosts_that_make_one_trait(cloud, run, sound):
    cloud.add_hypervisor('cmp2')
    cloud.report(
        amend(CMP2, bridge_mappings={'PhysNet0': 'br-x', 'p': 'br-a'})
    )
    cloud.audit()
    assert "'PhysNet0' and 'physnet0'" in check(run, 1)
    cloud.report(CMP2)
    cloud.audit()
    assert problems(cloud) == {}


def test_the_line_for_nagios_has_no_performance_data(cloud, run, sound):
    cloud.report(agents.ovs('a|b=1\n\x1b[2J', {'br-a': 5}))
    assert r'a\x7cb=1\n\x1b[2J' in check(run, 2)


def test_it_asks_placement_nothing(cloud, run, sound):
    with cloud.proxy.recording() as requests, cloud.proxy.injecting(Gate()):
        shown = run.json('sync status')
    assert requests == []
    assert shown['agents'] == {
        'synced': 1,
        'failed': 0,
        'pending': 0,
        'syncing': 0,
    }
    assert (shown['audit']['age'], shown['audit']['differed']) == (0, 0)


def test_a_mistyped_flag_is_not_critical(cloud, run):
    run('sync status --chekc', status=3, note='--chekc')

"""A provider is open only while a live, enabled reporter reports it."""

import pytest
from neutron_lib.plugins import directory

from neutron_rp_sync.periodic import last_run
from neutron_rp_sync.periodic.results import WatcherResult
from neutron_rp_sync.sandbox import agents
from tests.harness import chassis, ovn, status
from tests.harness.cloud import (
    BR_A,
    BR_B,
    EGRESS,
    EVENTS,
    PACKETS,
    PROVIDERS,
    TEN_G,
    amend,
    cmp1,
    codes,
)
from tests.harness.liveness import kill, run_pass, set_enabled
from tests.harness.proxy import Reply, writes

pytestmark = [pytest.mark.series, pytest.mark.stepped]

# While no agent at all is alive, nothing is closed.
BYSTANDER = agents.ovs('net1', {})
DEFAULTS = {'reserved': 10, 'allocation_ratio': 2.0}
OVS = amend(cmp1(packet_rate=500), inventory_defaults=DEFAULTS)
SRIOV = agents.sriov('cmp1', {'ens0': TEN_G})
NIC = f'cmp1:{agents.SRIOV}:ens0'
CAUSES = {
    'agent_down': (kill, lambda cloud, state: cloud.heartbeat(state)),
    'agent_disabled': (
        lambda cloud, state: set_enabled(cloud, state, False),
        lambda cloud, state: set_enabled(cloud, state, True),
    ),
    'orphaned': (
        lambda cloud, state: cloud.delete_agent(state),
        lambda cloud, state: cloud.heartbeat(state),
    ),
}


@pytest.fixture(autouse=True)
def _hosts(cloud):
    cloud.add_hypervisor('cmp1')
    cloud.add_memory('cmp1')
    cloud.report(BYSTANDER)


def reasons(cloud):
    listed = cloud.neutron.call('GET', PROVIDERS)['agent_resource_providers']
    return {p['name']: p['closed_reason'] for p in listed if p['resources']}


def has_room(cloud, name, resource_class=EGRESS):
    server = cloud.try_allocate(name, 1, resource_class)
    if server:
        cloud.release(server)
    return bool(server)


def messages(cloud, name):
    query = {'provider_id': cloud.provider(name)['uuid']}
    events = cloud.neutron.call('GET', EVENTS, params=query)
    return [
        e['message'] for e in events['agent_resource_events'] if e['message']
    ]


@pytest.mark.smoke
@pytest.mark.parametrize('cause', CAUSES)
@pytest.mark.parametrize(
    ('state', 'device'),
    [(OVS, BR_A), pytest.param(SRIOV, NIC, marks=pytest.mark.long)],
    ids=['ovs', 'sriov'],
)
def test_it_is_closed_and_then_as_before(cloud, state, device, cause):
    begin, end = CAUSES[cause]
    cloud.report(state)
    servers = [cloud.allocate(device, 1000) for _ in range(2)]
    before, totals = cloud.tree(), cloud.capacity()
    begin(cloud, state)
    run_pass(cloud)

    assert not has_room(cloud, device)
    assert not has_room(cloud, device.rpartition(':')[0], PACKETS)
    assert cloud.capacity() == totals
    assert {k: v['traits'] for k, v in cloud.tree().items()} == {
        k: v['traits'] for k, v in before.items()
    }
    assert reasons(cloud) == dict.fromkeys(totals, cause)
    assert status.problems(cloud) == (
        {'agent_down': 'warning'} if cause == 'agent_down' else {}
    )
    if sync := cloud.sync(state):
        assert (sync['resources_synced'], sync['closed_reason']) == (
            True,
            cause,
        )
        assert status.read(cloud)['closed_agents'] == {cause: 1}

    # The writes of Nova: a migration, its revert, and a delete.
    migration = cloud.migrate(device, servers.pop())
    servers.append(cloud.migrate(device, migration))
    cloud.release(servers.pop())
    run_pass(cloud)
    assert not has_room(cloud, device)
    cloud.audit()
    assert not has_room(cloud, device)

    end(cloud, state)
    cloud.settle()
    assert cloud.tree() == before
    assert cloud.sync(state)['closed'] is False
    assert messages(cloud, device)[0].startswith('Closed, because ')


@pytest.mark.neutron({'rp_sync': {'reserve_withdrawn': False}})
@pytest.mark.parametrize('cause', ['agent_down', 'orphaned'])
def test_for_an_older_placement_only_what_is_free_is_reserved(cloud, cause):
    cloud.report(cmp1())
    first, _ = cloud.allocate(BR_A, 1000), cloud.allocate(BR_A, 500)
    CAUSES[cause][0](cloud, cmp1())
    run_pass(cloud)
    assert cloud.read(BR_A, 'inventories')[EGRESS]['reserved'] == TEN_G - 1500
    cloud.release(first)
    run_pass(cloud)
    assert cloud.read(BR_A, 'inventories')[EGRESS]['reserved'] == TEN_G - 500


def test_a_closed_fleet_costs_an_audit_and_a_pass_nothing(cloud):
    cloud.report(OVS)
    cloud.report(SRIOV)
    kill(cloud, OVS)
    cloud.delete_agent(SRIOV)
    run_pass(cloud)
    cloud.assert_audit_is_quiet()
    with cloud.proxy.recording() as requests:
        run_pass(cloud)
    assert requests == []
    assert cloud.sql('SELECT * FROM rp_sync_orphans') == []


def test_the_metrics_say_why(cloud, run):
    cloud.report(OVS)
    kill(cloud, OVS)
    run_pass(cloud)
    assert (
        'closed_agents{reason="agent_down"} 1\n' in run('sync metrics').stdout
    )
    assert 'Closed for that: 1.' in run('sync status --check', status=1).stdout
    cloud.report(OVS)
    assert messages(cloud, BR_A) == [
        'Closed, because its agent is down.',
        'Reopened.',
    ]


@pytest.mark.neutron({'DEFAULT': {'enable_new_agents': False}})
def test_a_new_agent_that_is_not_enabled_is_never_open(cloud):
    with cloud.proxy.recording() as requests:
        assert cloud.report(cmp1())['closed_reason'] == 'agent_disabled'
    written = [
        r.json['inventories'] for r in writes(requests) if 'invent' in r.path
    ]
    assert [each[EGRESS]['reserved'] for each in written] == [TEN_G, TEN_G]


def test_a_restart_within_the_down_time_costs_no_write(cloud):
    cloud.report(cmp1())
    with cloud.proxy.recording() as requests:
        cloud.tick(3590)
        cloud.heartbeat(BYSTANDER)
        cloud.settle()
        cloud.report(agents.restarted(cmp1()))
        run_pass(cloud)
    assert writes(requests) == []


def test_an_operators_disable_outlasts_a_reopening(cloud, run):
    cloud.report(cmp1())
    run('provider set --disable', BR_A)
    for begin, end in CAUSES.values():
        begin(cloud, cmp1())
        run_pass(cloud)
        end(cloud, cmp1())
        cloud.settle()
        assert reasons(cloud) == {BR_A: 'disabled', BR_B: None}
        assert [has_room(cloud, name) for name in (BR_A, BR_B)] == [
            False,
            True,
        ]


def test_a_dead_agent_that_is_enabled_stays_closed(cloud):
    cloud.report(cmp1())
    set_enabled(cloud, cmp1(), False)
    kill(cloud, cmp1())
    run_pass(cloud)
    assert status.problems(cloud) == {}
    set_enabled(cloud, cmp1(), True)
    cloud.settle()
    assert not has_room(cloud, BR_A)


@pytest.mark.parametrize('cause', ['agent_down', 'orphaned'])
def test_a_closing_outlasts_an_outage(cloud, cause):
    cloud.report(cmp1())
    with cloud.proxy.injecting(Reply(503)):
        CAUSES[cause][0](cloud, cmp1())
        run_pass(cloud)
    assert has_room(cloud, BR_A)
    run_pass(cloud)
    assert not has_room(cloud, BR_A)


def test_a_device_at_fault_is_closed_and_reopened_as_it_was(cloud):
    cloud.report(OVS)
    before = cloud.tree()
    broken = amend(
        OVS, bandwidths={'br-a': {'egress': '10G'}, 'br-b': both_ways()}
    )
    assert cloud.report(broken)['error_code'] == 'invalid_report'
    kill(cloud, broken)
    run_pass(cloud)
    assert not has_room(cloud, BR_A)
    cloud.report(broken)
    assert cloud.tree() == before


def both_ways():
    return {'egress': TEN_G, 'ingress': TEN_G}


def test_of_a_dead_and_a_live_agent_the_live_one_decides(cloud):
    live, dead = cmp1(b=None), {**cmp1(a=5), 'host': 'old'}
    cloud.report(live)
    cloud.report(dead)
    kill(cloud, dead)
    run_pass(cloud)
    assert cloud.candidates('physnet0', TEN_G) == [BR_A]
    assert cloud.candidates('physnet1') == []
    assert status.problems(cloud) == {'agent_down': 'warning'}
    assert 'agent delete' in cloud.sync(dead)['warnings'][0]['message']
    cloud.delete_agent(live)
    cloud.settle()
    assert cloud.candidates('physnet0') == []


def test_a_renamed_host_offers_its_bridge_once(cloud):
    cloud.report(cmp1(b=None))
    cloud.update_provider('cmp1', name='new')
    renamed = agents.ovs('new', {'br-a': TEN_G})
    assert codes(cloud.report(renamed)) == ['duplicate_capacity']
    kill(cloud, cmp1())
    run_pass(cloud)
    assert cloud.candidates('physnet0') == [f'new:{agents.OVS}:br-a']
    cloud.audit()
    assert codes(cloud.sync(renamed)) == []


def test_a_hypervisor_that_no_agent_names_is_closed(cloud):
    """As after a move under the in-tree plugin, which withdraws nothing."""
    cloud.add_hypervisor('dpu1')
    cloud.add_hypervisor('dpu2')
    cloud.report(amend(cmp1(b=None), hypervisors={'br-a': 'dpu1'}))
    cloud.sql('DELETE FROM rp_sync_agents')
    cloud.sql(
        'UPDATE agents SET configurations = '
        "REPLACE(configurations, 'dpu1', 'dpu2')"
    )
    cloud.audit()
    old, new = (f'{name}:{agents.OVS}:br-a' for name in ('dpu1', 'dpu2'))
    assert cloud.candidates('physnet0') == [new]
    assert reasons(cloud) == {old: 'orphaned', new: None}


@pytest.mark.parametrize(
    ('driver', 'state'),
    [
        ('sriovnicswitch', SRIOV),
        (
            'acme',
            agents.state(
                'cmp1',
                'Acme agent',
                'acme',
                {
                    'uplinks': {'physnet2': ['up0']},
                    'resource_provider_bandwidths': {'up0': {'egress': 9}},
                },
            ),
        ),
    ],
)
def test_the_providers_of_a_removed_driver_are_closed(cloud, driver, state):
    cloud.report(state)
    before, (name,) = cloud.tree(), cloud.candidates('physnet2')
    ml2 = directory.get_plugin().mechanism_manager
    with pytest.MonkeyPatch.context() as patch:
        others = [d for d in ml2.ordered_mech_drivers if d.name != driver]
        cloud.kill()
        patch.setattr(ml2, 'ordered_mech_drivers', others)
        cloud.restart()
        cloud.audit()
        assert cloud.candidates('physnet2') == []
        assert reasons(cloud) == {name: 'driver_removed'}
        assert status.problems(cloud) == {}
    cloud.restart()
    cloud.audit()
    assert cloud.tree() == before


@pytest.mark.neutron({'rp_sync': {'audit_interval': 0}})
@pytest.mark.parametrize('cause', CAUSES)
def test_with_the_audit_off_an_agent_never_synced_is_left_alone(cloud, cause):
    cloud.report(cmp1())
    cloud.sql('DELETE FROM rp_sync_agents')
    with cloud.proxy.recording() as requests:
        CAUSES[cause][0](cloud, cmp1())
        run_pass(cloud)
    assert requests == []


class TestChassis:
    BRIDGE, OPTIONS = ovn.provider('br-a'), ovn.cms_options(a=10)

    @pytest.fixture
    def fleet(self, cloud):
        with chassis.enabled(cloud) as fleet:
            fleet.report('ch1', self.OPTIONS)
            yield fleet

    @pytest.mark.parametrize('how', ['stops', 'crashes'])
    def test_it_is_closed_until_it_returns(self, cloud, fleet, how):
        before = cloud.tree()
        if how == 'stops':
            fleet.remove('ch1')
        else:
            fleet.store.set_unresponsive({'ch1': 0})
        run_pass(cloud)
        assert reasons(cloud) == {self.BRIDGE: 'agent_down'}
        assert cloud.candidates('physnet0') == []
        fleet.store.set_unresponsive({})
        fleet.report('ch1', self.OPTIONS)
        run_pass(cloud)
        assert cloud.tree() == before

    def test_a_quick_restart_costs_no_write(self, cloud, fleet):
        with cloud.proxy.recording() as requests:
            fleet.remove('ch1')
            cloud.tick(9)
            fleet.report('ch1', self.OPTIONS)
        assert writes(requests) == []

    @pytest.mark.parametrize(
        'word', ['It refused.', None], ids=['error', 'silent']
    )
    def test_none_is_closed_while_ovn_cannot_be_read(self, cloud, fleet, word):
        cloud.report(SRIOV)
        cloud.add_hypervisor('cmp2')
        fleet.report('ch2', ovn.cms_options('cmp2', a=10), host='cmp2')
        fleet.remove('ch1')
        # As before the watcher's first reading: ch2's bridge seems an orphan.
        cloud.sql("DELETE FROM rp_sync_chassis WHERE id = 'ch2'")
        kill(cloud, SRIOV)
        last_run.put(last_run.OVN, WatcherResult(word))
        cloud.tick(11 if word else 46)
        cloud.audit()
        assert len(cloud.candidates('physnet0')) == 2
        assert cloud.candidates('physnet2') == []

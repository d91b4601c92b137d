"""Each error code and each warning, and what its message names."""

import pytest

from neutron_rp_sync.sandbox import agents
from neutron_rp_sync.sandbox.agents import OVS, restarted
from tests.harness.cloud import (
    AGENT_RP,
    BR_A,
    BR_B,
    TEN_G,
    amend,
    both,
    cmp1,
    codes,
    recorded,
)
from tests.harness.proxy import RESET, Gate, Reply, placement_error, writes


def assert_fails(sync, code, *named):
    assert (sync['state'], sync['resources_synced']) == ('failed', False)
    assert sync['error_code'] == code
    for words in named:
        assert words in sync['error_message']


def test_a_short_host_name_is_told_of_the_fqdn(cloud):
    cloud.restart()  # A process keeps its list of near matches for a minute.
    cloud.add_hypervisor('cmp1.example.org')
    cloud.add_hypervisor('cmp10')
    sync = cloud.report(cmp1())
    assert_fails(
        sync,
        'hypervisor_not_found',
        "named 'cmp1'",
        "It has 'cmp1.example.org'.",
        'resource_provider_hypervisors',
    )
    # The host may keep its short name.
    assert '[DEFAULT] host' not in sync['error_message']
    assert cloud.tree() == {}


def test_a_resync_looks_for_near_matches_afresh(cloud):
    state = agents.ovs('cmp1.example.org', {'br-a': 5})
    cloud.report(state)
    cloud.add_hypervisor('CMP1')
    assert_fails(cloud.resync(state), 'hypervisor_not_found', "It has 'CMP1'")


def test_a_missing_hypervisor_holds_back_no_other(cloud):
    cloud.add_hypervisor('cmp1')
    sync = cloud.report(amend(cmp1(), hypervisors={'br-b': 'absent'}))
    assert_fails(sync, 'hypervisor_not_found', "'absent'")
    assert cloud.capacity() == {BR_A: both(TEN_G)}


def test_a_hypervisor_named_for_no_bandwidth_is_ignored(cloud):
    cloud.add_hypervisor('cmp1')
    unknown = {'rp_tunnelled': 'localhost', 'br-b': 'nowhere'}
    sync = cloud.report(amend(cmp1(b=0), hypervisors=unknown))
    assert (sync['state'], sync['warnings']) == ('synced', [])
    assert cloud.capacity() == {BR_A: both(TEN_G)}


def test_a_bare_packet_rate_names_its_option(cloud):
    cloud.add_hypervisor('cmp2.example.org')
    sync = cloud.report(recorded('ovs-fqdn-hypervisor-bare-pps', 'cmp2'))
    assert_fails(
        sync,
        'hypervisor_not_found',
        "named 'cmp2'",
        'resource_provider_packet_processing_without_direction',
        "':5000'",
    )
    assert codes(sync) == []
    assert cloud.totals(f'cmp2.example.org:{OVS}:br-a') == both(TEN_G)


def test_a_packet_rate_on_a_bridge_is_told_what_belongs_there(cloud, synced):
    rate = {'br-a': {'any': 70000}}
    sync = cloud.report(
        amend(cmp1(), packet_processing_without_direction=rate)
    )
    assert_fails(sync, 'hypervisor_not_found', "'br-a' is a bridge", "'cmp1'")
    assert 'nova-compute' not in sync['error_message']


def test_a_bandwidth_with_no_mapping_is_invalid(cloud, synced):
    state = cmp1(a=5)
    state['configurations']['resource_provider_bandwidths']['br-c'] = {
        'egress': 1
    }
    assert_fails(cloud.report(state), 'invalid_report', "'br-c'", 'mapping')
    assert cloud.capacity() == {BR_A: both(5), BR_B: both(TEN_G)}


@pytest.mark.parametrize('value', [float('nan'), 'fast'])
def test_a_bad_number_keeps_the_old_capacity(cloud, synced, value):
    sync = cloud.report(cmp1(a=value, b=5))
    assert_fails(
        sync,
        'invalid_report',
        'resource_provider_bandwidths',
        "'br-a'",
        repr(value),
    )
    assert cloud.capacity() == {BR_A: both(TEN_G), BR_B: both(5)}
    assert cloud.candidates('physnet0') == [BR_A]


@pytest.mark.parametrize(
    ('options', 'named'),
    [
        ({'bandwidths': None}, 'resource_provider_bandwidths: None'),
        (
            {'inventory_defaults': {'reserved': 2 * TEN_G}},
            'reserved = 20000000',
        ),
        ({'bridge_mappings': 5}, 'mapping'),
        ({'bridge_mappings': ...}, 'mapping'),
        ({'packet_processing_without_direction': {'cmp1': {'any': -5}}}, '-5'),
    ],
)
def test_a_bad_option_changes_nothing(cloud, synced, options, named):
    before = cloud.tree()
    assert_fails(
        cloud.report(amend(cmp1(), **options)), 'invalid_report', named
    )
    assert cloud.tree() == before


def test_a_lasting_failure_is_cheap_and_logged_once(cloud, synced):
    cloud.allocate(BR_B, 5)
    cloud.report(cmp1(a=-1, b=None))
    with cloud.proxy.recording() as requests:
        for _ in range(4):
            cloud.report(cmp1(a=-1, b=None))
    assert (len(requests), writes(requests)) == (4, [])
    cloud.report(cmp1(a=-2, b=None))
    cloud.report(cmp1(b=None))
    # The line about a result follows its commit.
    cloud.report(restarted(cmp1(b=None)))
    log = cloud.log()
    assert log.count('egress = -1') == log.count('egress = -2') == 1
    assert log.count('capacity_in_use') == log.count('is synced again') == 1


@pytest.mark.parametrize(
    ('fault', 'cause'),
    [
        (RESET, 'closed connection'),
        (Reply(502), '502'),
        (Reply(503, b'<html>'), '503'),
        (Reply(504), '504'),
        (Reply(200, b'<html>It works!</html>'), 'not JSON'),
        (Reply(200, b'{"versions": []}'), 'not JSON'),
        (Reply(404, b'<html>'), 'not JSON'),
    ],
)
def test_an_outage_costs_one_request_and_heals(cloud, synced, fault, cause):
    with cloud.proxy.recording() as requests, cloud.proxy.injecting(fault):
        sync = cloud.report(cmp1(a=5))
    assert_fails(sync, 'placement_unreachable', cloud.proxy.url, cause)
    assert len(requests) == 1
    assert cloud.report(cmp1(a=5))['state'] == 'synced'
    assert cloud.totals(BR_A) == both(5)


def test_a_refused_connection_is_named(cloud, synced):
    with cloud.proxy.refusing():
        sync = cloud.report(cmp1(a=5))
    assert_fails(sync, 'placement_unreachable', cloud.proxy.url, 'refused')


@pytest.mark.parametrize('status', [401, 403])
def test_a_change_during_an_auth_failure_is_not_lost(cloud, synced, status):
    def echo(request):
        return Reply(status, request.token.encode() + b' is refused')

    with cloud.proxy.injecting(echo):
        sync = cloud.report(cmp1(a=5))
    assert_fails(sync, 'placement_auth_failed', str(status), '[placement]')
    assert 'is refused' not in sync['error_message']
    assert cloud.report(cmp1(a=5))['resources_synced'] is True
    assert cloud.totals(BR_A) == both(5)


@pytest.mark.parametrize('name', [BR_A, AGENT_RP])
def test_the_holder_of_our_name_is_named(cloud, name):
    cloud.add_hypervisor('cmp1')
    holder = cloud.add_hypervisor(name)
    assert_fails(cloud.report(cmp1()), 'provider_conflict', holder, name)
    assert cloud.capacity() == ({BR_B: both(TEN_G)} if name == BR_A else {})
    cloud.delete_provider(name)
    assert cloud.report(cmp1())['state'] == 'synced'


def test_a_generation_conflict_that_lasts_is_reported(cloud, synced):
    uuid = cloud.provider(BR_A)['uuid']

    def allocate_first(request):
        if request.is_write and uuid in request.path:
            cloud.allocate(BR_A, 1)

    with cloud.proxy.injecting(allocate_first):
        sync = cloud.report(cmp1(a=500, b=5))
    assert_fails(sync, 'provider_conflict', 'generation conflict', BR_A)
    assert cloud.totals(BR_B) == both(5)


@pytest.mark.parametrize('status', [400, 500])
@pytest.mark.parametrize('method', ['GET', 'PUT'])
def test_a_rejection_holds_back_no_other_provider(
    cloud, synced, status, method
):
    uuid = cloud.provider(BR_A)['uuid']
    with cloud.proxy.injecting(
        lambda request: (
            placement_error(status, 'The moon\x1b[2J is wrong')
            if request.method == method and uuid in request.path
            else None
        )
    ):
        sync = cloud.report(cmp1(a=5, b=5))
    assert_fails(
        sync,
        'placement_rejected',
        r'The moon\x1b[2J',
        'req-00000000-1111',
        BR_A,
    )
    assert cloud.capacity() == {BR_A: both(TEN_G), BR_B: both(5)}


def test_an_unexpected_exception_is_an_internal_error(cloud, synced):
    listing = (
        b'{"resource_providers": [{"uuid": "u", "name": 5, "generation": 0, '
        b'"parent_provider_uuid": null, "root_provider_uuid": "u"}]}'
    )
    with cloud.proxy.injecting(
        lambda r: Reply(200, listing) if 'in_tree' in r.path else None
    ):
        sync = cloud.report(cmp1(a=5))
    assert_fails(sync, 'internal_error', 'AttributeError')
    assert cloud.report(cmp1(a=5))['state'] == 'synced'
    assert 'Traceback' in cloud.log()
    cloud.expect_exception('internal_error')


def test_a_broken_history_does_not_hold_up_a_result(cloud, synced):
    with cloud.without_table('rp_sync_history'):
        assert cloud.report(cmp1(a=5))['state'] == 'synced'
    assert 'to the history' in cloud.log()
    cloud.expect_exception('to the history')


def test_a_broken_table_does_not_fail_the_heartbeat(cloud, synced):
    with cloud.without_table('rp_sync_agents'):
        cloud.heartbeat(cmp1(a=5))
    assert 'left to the next heartbeat' in cloud.log()
    cloud.expect_exception('left to the next heartbeat')
    cloud.report(cmp1(a=5))
    assert cloud.totals(BR_A) == both(5)


def test_useless_capacity_is_written_with_a_warning(cloud):
    defaults = {'min_unit': 61, 'step_size': 60}
    cloud.add_hypervisor('cmp1')
    sync = cloud.report(
        amend(cmp1(a=100, b=None), inventory_defaults=defaults)
    )
    assert (sync['state'], codes(sync)) == ('synced', ['unschedulable'])
    assert 'no less than 120' in sync['warnings'][0]['message']
    assert BR_A in sync['warnings'][0]['message']
    assert cloud.totals(BR_A) == both(100)
    # Each of these fits a total of 100, were it not for the defaults.
    for amount in (1, 49, 50, 60, 61, 100):
        assert cloud.candidates('physnet0', amount) == []
    cloud.report(cmp1(a=100, b=None))
    assert cloud.candidates('physnet0', 100) == [BR_A]


def test_a_colon_in_a_device_is_unschedulable(cloud):
    cloud.add_hypervisor('cmp1')
    sync = cloud.report(agents.ovs('cmp1', {'eth0:1': 5}))
    assert codes(sync) == ['unschedulable']
    assert 'eth0:1' in sync['warnings'][0]['message']
    assert cloud.totals(f'{AGENT_RP}:eth0:1') == both(5)


def test_physnets_that_share_a_trait_are_named(cloud, synced):
    mappings = {'p0': 'br-a', 'P0': 'br-b'}
    sync = cloud.report(amend(cmp1(), bridge_mappings=mappings))
    assert (sync['state'], codes(sync)) == ('synced', ['trait_collision'])
    for physnet in mappings:
        assert repr(physnet) in sync['warnings'][0]['message']


def test_a_silent_placement_does_not_hold_the_heartbeat(cloud, synced):
    with cloud.proxy.injecting(Gate()) as gate:
        cloud.heartbeat(cmp1(a=5))
        gate.wait()
        # The heartbeat was answered, and the attempt is still waiting.
        assert cloud.sync(cmp1())['state'] == 'syncing'
        gate.open()
        cloud.settle()
    assert cloud.sync(cmp1())['state'] == 'synced'


def test_a_silent_placement_fails_the_attempt_at_the_timeout(cloud, synced):
    cloud.restart({'rp_sync': {'request_timeout': 2}})
    with cloud.proxy.injecting(Gate()):
        sync = cloud.report(cmp1(a=5))
    assert_fails(sync, 'placement_unreachable', 'timeout', '2 s')
    assert sync['attempts'] == 1

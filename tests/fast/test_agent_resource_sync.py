"""/agent-resource-syncs"""

import uuid

import pytest

from neutron_rp_sync.api.definitions import agent_resource_sync as definition
from neutron_rp_sync.sandbox import agents
from tests.harness.cloud import (
    AGENT_RP,
    BR_A,
    BR_B,
    EGRESS,
    PROVIDERS,
    SYNCS,
    TEN_G,
    amend,
    both,
    cmp1,
)
from tests.harness.proxy import Gate, writes

ATTRIBUTES = definition.RESOURCE_ATTRIBUTE_MAP[definition.SYNCS]


def listed(cloud, query=''):
    return cloud.neutron.call('GET', f'{SYNCS}?{query}')[
        'agent_resource_syncs'
    ]


@pytest.fixture
def fleet(cloud, synced):
    """Two synced agents, two failed, one with no row, three with no part."""
    cloud.report(agents.sriov('cmp1', {'ens1': 5}))
    cloud.report(agents.ovs('cmp2', {'br-a': 5}))
    cloud.report(agents.ovs('cmp3', {'br-a': -1}))
    rowless = cloud.report(agents.ovs('cmp4', {}))['id']
    cloud.sql('DELETE FROM rp_sync_agents WHERE agent_id = :id', id=rowless)
    cloud.sql(
        'UPDATE agents SET resources_synced = NULL, '
        "heartbeat_timestamp = '2020-01-01 00:00:00' WHERE id = :id",
        id=rowless,
    )
    cloud.heartbeat(agents.dhcp('net1'))
    cloud.heartbeat(amend(agents.ovs('old1', {}), bandwidths=...))
    nested = {'extra': {'resource_provider_bandwidths': {}}}
    cloud.heartbeat({**agents.ovs('cmp1a', {}), 'configurations': nested})


@pytest.mark.smoke
def test_show(cloud, synced):
    body = cloud.neutron.call('GET', f'{SYNCS}/{synced["id"].upper()}')
    sync = body['agent_resource_sync']
    times = [sync.pop(name) for name in list(sync) if name.endswith('_at')]
    assert len(times) == 3
    assert all(time.endswith('Z') for time in times)
    assert sync == {
        'id': cloud.agent(cmp1())['id'],
        'host': 'cmp1',
        'agent_type': agents.OVS,
        'alive': True,
        'state': 'synced',
        'resources_synced': True,
        'trigger': 'new_agent',
        'attempts': 0,
        'error_code': None,
        'error_message': None,
        'warnings': [],
        'requested_revision': 1,
        'finished_revision': 1,
        'failed': False,
        'stuck': False,
        'closed': False,
        'closed_reason': None,
    }


@pytest.mark.parametrize(
    ('method', 'suffix'), [('GET', ''), ('GET', '/plan'), ('PUT', '/resync')]
)
def test_a_404_says_why(cloud, method, suffix):
    silent = amend(cmp1(), bandwidths=...)
    cloud.heartbeat(agents.dhcp('net1'))
    cloud.heartbeat(silent)
    for agent_id, reason in (
        (cloud.agent(agents.dhcp('net1'))['id'], "'DHCP agent'"),
        (cloud.agent(silent)['id'], 'no resource_provider_bandwidths'),
        (uuid.uuid4(), 'no such agent'),
        ('%F0%9F%9A%80%25s', 'no such agent'),
    ):
        reply = cloud.neutron.request(
            method, f'{SYNCS}/{agent_id}{suffix}', json={}
        )
        assert reply.status_code == 404
        assert reason in reply.json()['NeutronError']['message']


def test_filters(cloud, fleet):
    for query, hosts in {
        '': 'cmp1 cmp1 cmp2 cmp3 cmp4',
        'host=CMP1': 'cmp1 cmp1',
        'host=cmp2&host=cmp3': 'cmp2 cmp3',
        'host=cmp%25': '',
        'host=%F0%9F%9A%80': '',
        'agent_type=NIC+Switch+agent': 'cmp1',
        'state=failed': 'cmp2 cmp3',
        'state=pending': 'cmp4',
        'state=failed&error_code=invalid_report': 'cmp3',
        'resources_synced=true': 'cmp1 cmp1',
        'resources_synced=False': 'cmp2 cmp3',
        'alive=false': 'cmp4',
        f'attempts={10**30}': '',
        'attempts=1': 'cmp2 cmp3',
        'requested_revision=0&finished_revision=0': 'cmp4',
        'trigger=new_agent&alive=true': 'cmp1 cmp1 cmp2 cmp3',
    }.items():
        assert (
            sorted(s['host'] for s in listed(cloud, query)) == hosts.split()
        ), query


def test_fields(cloud, synced):
    assert listed(cloud, 'fields=host&fields=state') == [
        {'host': 'cmp1', 'state': 'synced'}
    ]
    body = cloud.neutron.call('GET', f'{SYNCS}/{synced["id"]}?fields=state')
    assert body == {'agent_resource_sync': {'state': 'synced'}}


def test_every_sort_key_pages_both_ways(cloud, fleet):
    keys = [
        name for name, info in ATTRIBUTES.items() if info.get('is_sort_key')
    ]
    for key in keys:
        for direction in ('asc', 'desc'):
            order = f'sort_key={key}&sort_dir={direction}'
            whole = listed(cloud, order)
            values = [(s[key] is not None, s[key]) for s in whole]
            assert values == sorted(values, reverse=direction == 'desc'), order

            walked = listed(cloud, f'{order}&limit=2')
            while page := listed(
                cloud, f'{order}&limit=2&marker={walked[-1]["id"]}'
            ):
                assert len(page) == min(2, len(whole) - len(walked)), order
                walked += page
            assert walked == whole, order
            back = f'{order}&limit=2&marker={whole[3]["id"]}&page_reverse=true'
            assert listed(cloud, back) == whole[1:3], order


@pytest.mark.smoke
@pytest.mark.parametrize('collection', [SYNCS, PROVIDERS])
def test_what_does_not_exist_is_a_client_error(cloud, synced, collection):
    name = collection.rpartition('/')[2].replace('-', '_')[:-1]
    member = (
        synced['id'] if collection == SYNCS else cloud.provider(BR_A)['uuid']
    )
    attempts = [
        ('POST', '', {name: {}}),
        ('POST', '', {f'{name}s': [{}]}),
        ('POST', '', {}),
        ('PUT', '', {}),
        ('DELETE', '', None),
        ('PUT', f'/{member}', {name: {}}),
        ('PUT', f'/{member}', {name: {'host': 'x'}}),
        ('PATCH', f'/{member}', {}),
        ('DELETE', f'/{member}', None),
        ('GET', f'/{member}/resync', None),
        ('PUT', f'/{member}/plan', {}),
        ('POST', f'/{member}/resync', {}),
        ('GET', '?sort_key=warnings&sort_dir=asc', None),
        ('GET', '?sort_key=resources&sort_dir=asc', None),
        ('GET', '?colour=red', None),
        ('GET', '?alive=perhaps&orphaned=perhaps', None),
        ('GET', f'?limit=1&marker={uuid.uuid4()}', None),
    ]
    for spelling in (collection, collection.replace('-', '_')):
        for method, path, body in attempts:
            reply = cloud.neutron.request(method, spelling + path, json=body)
            assert 400 <= reply.status_code < 500, (method, spelling + path)
    assert cloud.sync(cmp1()) == synced


def test_a_resync_is_stored_before_it_is_answered(cloud, synced):
    cloud.sql("UPDATE agents SET heartbeat_timestamp = '2020-01-01 00:00:00'")
    with cloud.proxy.injecting(Gate()):
        sync = cloud.request_resync(cmp1())
    assert sync['state'] in ('pending', 'syncing')
    assert (sync['alive'], sync['resources_synced']) == (False, None)
    assert (sync['requested_revision'], sync['finished_revision']) == (2, 1)
    cloud.settle()
    assert cloud.sync(cmp1())['finished_revision'] == 2


def test_a_resync_needs_no_body(cloud, synced):
    body = cloud.neutron.call('PUT', f'{SYNCS}/{synced["id"]}/resync')
    assert body['agent_resource_sync']['requested_revision'] == 2


def test_an_agent_with_no_row_can_be_resynced(cloud, synced):
    cloud.sql('DELETE FROM rp_sync_agents')
    cloud.delete_provider(BR_A)
    assert cloud.resync(cmp1())['finished_revision'] == 1
    assert cloud.totals(BR_A) == both(TEN_G)


def test_a_plan_writes_nothing_and_the_resync_writes_the_plan(cloud, synced):
    server = cloud.allocate(BR_B, 1000)
    with cloud.proxy.refusing():
        before = cloud.report(cmp1(a=5, b=None, packet_rate=9))
    cloud.delete_provider(BR_A)
    cloud.update_provider(
        AGENT_RP, parent_provider_uuid=cloud.add_hypervisor('x')
    )

    with cloud.proxy.recording() as requests:
        plan = cloud.plan(cmp1())
    assert writes(requests) == []
    assert cloud.sync(cmp1()) == before
    live = {provider['name']: provider for provider in plan['providers']}
    assert sorted(live) == [AGENT_RP, BR_B]
    assert live[BR_B]['resources'][EGRESS]['used'] == 1000
    assert live[BR_B]['consumers'] == [
        {'id': server, 'resources': {EGRESS: 1000}}
    ]
    assert [each['code'] for each in plan['warnings']] == ['capacity_in_use']

    with cloud.proxy.recording() as requests:
        cloud.resync(cmp1())
    made = []
    for request in writes(requests):
        body, parts = request.json, request.path.split('/')
        if len(parts) == 4:
            made.append((f'set_{parts[3]}', parts[2], body[parts[3]]))
        else:
            action = 'create' if request.method == 'POST' else 'update'
            after = {
                'name': body['name'],
                'parent_id': body['parent_provider_uuid'],
            }
            made.append(
                (f'{action}_provider', body.get('uuid', parts[-1]), after)
            )
    assert len(made) == 6
    assert made == [
        (change['action'], change['provider_id'], change['after'])
        for change in plan['changes']
    ]
    assert cloud.plan(cmp1())['changes'] == []


def test_a_plan_lists_no_child_of_a_parent_that_cannot_be_made(cloud):
    for name in ('cmp1', AGENT_RP):
        cloud.add_hypervisor(name)
    cloud.report(cmp1())
    assert cloud.plan(cmp1())['changes'] == []


def test_a_plan_foresees_errors(cloud):
    cloud.add_hypervisor('cmp1')
    holder = cloud.add_hypervisor(BR_A)
    cloud.report(amend(cmp1(), hypervisors={'br-b': 'absent'}))
    plan = cloud.plan(cmp1())
    assert plan['changes'] == []
    messages = {error['code']: error['message'] for error in plan['errors']}
    assert holder in messages['provider_conflict']
    assert "'absent'" in messages['hypervisor_not_found']


def test_only_what_needs_placement_is_a_503_without_it(cloud, synced):
    provider = f'{PROVIDERS}/{cloud.provider(BR_A)["uuid"]}'
    with cloud.proxy.refusing():
        assert listed(cloud) == [synced]
        cloud.neutron.call('GET', f'{SYNCS}/{synced["id"]}')
        for method, path in (
            ('GET', f'{SYNCS}/{synced["id"]}/plan'),
            ('GET', PROVIDERS),
            ('GET', provider),
            ('DELETE', provider),
        ):
            reply = cloud.neutron.request(method, path)
            assert reply.status_code == 503
            assert 'placement_unreachable' in reply.text
            assert 'refused' in reply.text


def test_a_silent_placement_is_a_503_after_one_timeout(cloud, synced):
    cloud.restart({'rp_sync': {'request_timeout': 2}})
    with cloud.proxy.recording() as requests, cloud.proxy.injecting(Gate()):
        reply = cloud.neutron.request('GET', f'{SYNCS}/{synced["id"]}/plan')
    assert (reply.status_code, len(requests)) == (503, 1)
    assert 'timeout' in reply.text

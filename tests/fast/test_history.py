"""``sync history``: what changed, with its values, and who asked."""

import pytest

from neutron_rp_sync.history import store as history
from neutron_rp_sync.sandbox import agents
from tests.harness.cloud import (
    BR_A,
    BR_B,
    EGRESS,
    EVENTS,
    PROVIDERS,
    SYNCS,
    TEN_G,
    amend,
    cmp1,
)

DAY = 86400


def events(cloud, **filters):
    reply = cloud.neutron.call('GET', EVENTS, params=filters)
    return reply['agent_resource_events']


def ask(cloud, method, path, body=None):
    """Make a request as one user, and return its request ID."""
    reply = cloud.neutron.request(
        method, path, json=body, headers={'X-User-Id': 'an-operator'}
    )
    assert reply.ok, reply.text
    cloud.settle()
    return reply.headers['x-openstack-request-id']


def test_it_tells_the_whole_story_after_the_agent_is_gone(
    stepped_cloud, run, synced
):
    cloud, start = stepped_cloud, events(stepped_cloud)[-1]['id']
    bridge = f'{PROVIDERS}/{cloud.provider(BR_B)["uuid"]}'
    cloud.report(cmp1(a=5_000_000))
    cause = cloud.report(cmp1(a='5G'))['error_message']
    cloud.report(cmp1(a=5_000_000))
    fields = {'disabled': True, 'disabled_reason': 'CRC errors'}
    drain = ask(cloud, 'PUT', bridge, {'agent_resource_provider': fields})
    cloud.delete_agent(cmp1())
    cloud.settle()
    prune = ask(cloud, 'DELETE', bridge)

    story = events(cloud, marker=start)
    assert [
        (e['action'], e['provider_name'], e['user_id'] or e['trigger'])
        for e in story
    ] == [
        ('set_inventories', BR_A, 'changed'),
        ('failed', None, 'changed'),
        ('recovered', None, 'changed'),
        ('disable', BR_B, 'an-operator'),
        ('set_inventories', BR_B, 'an-operator'),
        ('set_inventories', BR_A, 'closed'),
        ('prune', BR_B, 'an-operator'),
    ]
    change, failure, recovery, disable, closed, *_ = story
    totals = [change[side][EGRESS]['total'] for side in ('before', 'after')]
    assert totals == [TEN_G, 5_000_000]
    assert (failure['after'], failure['message']) == ('invalid_report', cause)
    assert recovery['before'] == 'invalid_report'
    assert disable['message'] == 'CRC errors'
    assert closed['after'][EGRESS]['reserved'] == TEN_G
    assert [story[i]['request_id'] for i in (3, 4, 6)] == [drain, drain, prune]

    table = run('sync history --host CMP1 --max-width 120').stdout
    for words in (
        'egress: 10 Gbit/s -> 5 Gbit/s',
        'failed: invalid_report',
        'recovered from invalid_report',
        'disabled: CRC errors',
        'egress reserved: 0 kbit/s -> 10 Gbit/s',
        'add CUSTOM_PHYSNET_PHYSNET1',
        ' CUSTOM_VNIC_TYPE_* ',
        'pruned',
    ):
        assert words in table
    assert drain in run('sync history --long').stdout
    for typed in (synced['id'].upper(), synced['id'][:8].upper(), 'CMP1'):
        assert disable['id'] in run.column('ID', 'sync history', typed)


def test_a_single_vnic_trait_is_named(cloud, run, synced):
    normal = 'CUSTOM_VNIC_TYPE_NORMAL'
    cloud.write(BR_A, 'traits', [*{*cloud.read(BR_A, 'traits')} - {normal}])
    cloud.resync(cmp1())
    assert f'add {normal}' in run.words('sync history --max-width 120')


def test_the_request_id_of_a_resync_goes_to_placement(cloud, synced):
    cloud.write(BR_A, 'inventories', {})
    cloud.log()
    with cloud.proxy.recording() as requests:
        request_id = ask(cloud, 'PUT', f'{SYNCS}/{synced["id"]}/resync', {})
    assert {request.global_request_id for request in requests} == {request_id}
    assert [e['action'] for e in events(cloud, request_id=request_id)] == [
        'resync',
        'set_inventories',
    ]
    (line,) = [x for x in cloud.log().splitlines() if '{} to {"NET' in x]
    assert BR_A in line


@pytest.mark.parametrize(
    'times', [3, pytest.param(1000, marks=pytest.mark.long)]
)
def test_what_is_no_news_adds_no_row(cloud, synced, times):
    start = events(cloud)[-1]['id']
    cloud.report(agents.restarted(cmp1()))
    cloud.audit()
    failing = agents.ovs('cmp2', {'br-a': 5})
    for _ in range(times):
        cloud.heartbeat(failing)
        cloud.settle()
    assert cloud.sync(failing)['attempts'] == times
    assert [e['action'] for e in events(cloud, marker=start)] == ['failed']


def test_old_rows_go_in_bounded_batches(stepped_cloud, synced, monkeypatch):
    cloud, old = stepped_cloud, len(events(stepped_cloud))
    monkeypatch.setattr(history, 'PURGE_BATCH', 5)
    assert 5 < old <= 10
    cloud.tick(30 * DAY - 10)
    cloud.report(cmp1(a=5))
    assert len(events(cloud)) == old + 1
    cloud.tick(20)
    assert len(events(cloud)) == old + 1 - 5
    cloud.tick()
    assert [e['after'][EGRESS]['total'] for e in events(cloud)] == [5]


@pytest.mark.long
def test_filters(stepped_cloud, run):
    cloud = stepped_cloud
    cloud.add_hypervisor('cmp1')
    cloud.add_hypervisor('dpu1.example.org')
    cloud.clock.advance(-7200)
    cloud.report(cmp1())
    cloud.clock.advance(7200)
    on_dpu = {'br-a': 'dpu1.example.org'}
    cloud.report(amend(agents.ovs('cmp2', {'br-a': 5}), hypervisors=on_dpu))
    for flags, hosts in {
        '': {'cmp1', 'cmp2'},
        '--since 3h': {'cmp1', 'cmp2'},
        '--since 90m': {'cmp2'},
        '--host DPU1.example.org': {'cmp2'},
        'cmp2 --host dpu1.example.org': {'cmp2'},
        'cmp1 --host cmp2': set(),
        'cmp1 --since 1h': set(),
        '%': set(),
    }.items():
        assert set(run.column('Host', f'sync history {flags}')) == hosts, flags
    # It is the agent's own row, which names no hypervisor.
    cloud.resync(agents.ovs('cmp2', {}))
    assert events(cloud, host='dpu1.example.org')[-1]['action'] == 'resync'
    run('sync history --host cmp01', note="Did you mean --host 'cmp1'?")
    lines = run('sync history -f value').stdout.splitlines()
    assert {line.split()[7] for line in lines} == {'open-vswitch'}


def test_paging_and_bad_queries(cloud, synced):
    ids = [event['id'] for event in events(cloud)]

    def page(**query):
        return [event['id'] for event in events(cloud, limit=2, **query)]

    assert page(marker=ids[1]) == ids[2:4]
    assert page(marker=ids[4], page_reverse=True) == ids[2:4]
    assert page(sort_key='id', sort_dir='desc') == ids[:-3:-1]
    assert (
        page(marker=2**70) == page(id=2**70) == page(host='\U0001f50c') == []
    )
    for query in ('since=soon', 'marker=x', 'sort_key=host&sort_dir=asc'):
        reply = cloud.neutron.request('GET', f'{EVENTS}?{query}')
        assert reply.status_code == 400, query

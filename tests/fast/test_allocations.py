"""Findings, with no Nova to ask: each is listed as not verified."""

import json
import uuid

import pytest

from neutron_rp_sync.guarantees import reader as port_db
from neutron_rp_sync.sandbox import agents
from tests.harness import allocations, proxy
from tests.harness.allocations import FINDINGS, REPAIRS, brief, edit, findings
from tests.harness.cloud import (
    AGENT_RP,
    BR_A,
    BR_B,
    EGRESS,
    INGRESS,
    PACKETS,
    cmp1,
)
from tests.harness.shell import Shell
from tests.harness.tenant import Tenant

GUARANTEE = {EGRESS: 4000}


@pytest.fixture
def tenant(cloud):
    cloud.add_hypervisor('cmp1')
    cloud.report(cmp1(10_000, 10_000, tunnel=10_000, packet_rate=1000))
    tenant = Tenant(cloud)
    yield tenant
    tenant.clean_up()


@pytest.fixture
def boot(cloud, tenant):
    """Bind a port on br-a, and allocate this much for it."""

    def boot(allocated=GUARANTEE, port=None, provider=BR_A):
        server = str(uuid.uuid4())
        if allocated:
            edit(cloud, server, provider, allocated)
        port = port or tenant.port(egress=4000)
        tenant.bind(port, server, 'cmp1', cloud.provider(provider)['uuid'])
        return server

    return boot


@pytest.mark.smoke
def test_the_amounts_are_neutrons_own_resource_request(stepped_cloud, request):
    tenant = Tenant(stepped_cloud)
    request.addfinalizer(tenant.clean_up)
    inherited = tenant.network(qos_policy_id=tenant.policy(ingress=7))
    segments = [
        {'provider:network_type': 'vlan', 'provider:physical_network': name}
        for name in ('physnet1', 'physnet0')
    ]
    two_segments = tenant.network(segments=segments)
    direct = {'binding:vnic_type': 'direct'}
    guaranteed = [
        tenant.port(egress=1, ingress=2, packets=3),
        tenant.port(packets_in=4, packets_out=5),
        tenant.port(None, egress=6),
        tenant.port(fields={'network_id': inherited}),
        tenant.port(fields={'network_id': inherited}, packets=8),
        tenant.port(fields={'network_id': two_segments}, egress=9),
        tenant.port('physnet2', direct, egress=10),
    ]
    no_rule = {'network_id': inherited, 'qos_policy_id': tenant.policy()}
    others = [tenant.port(), tenant.port(fields=no_rule)]
    for port in guaranteed + others:
        tenant.bind(port, 'server', 'cmp1')
    tenant.port(egress=11)  # It is not bound.

    read = {
        port.id: [(g.resources, g.traits) for g in port.groups]
        for port in port_db.everywhere()
        if port.groups
    }
    assert [tenant.show(port)['resource_request'] for port in others] == [
        None,
        None,
    ]
    assert read == {
        port: [
            (group['resources'], set(group['required']))
            for group in tenant.show(port)['resource_request'][
                'request_groups'
            ]
        ]
        for port in guaranteed
    }


@pytest.mark.smoke
def test_each_finding_and_the_command(cloud, tenant, boot):
    shell = Shell(cloud)
    boot()
    assert shell('allocation list --check').stdout == 'No finding.\n'

    port = tenant.port(egress=4000)
    missing = boot({EGRESS: 1000}, port)
    leaked = cloud.allocate(BR_B, 500, INGRESS)
    unplaced = str(uuid.uuid4())
    tenant.bind(tenant.port(None, egress=9, packets=1), unplaced, 'cmp1')
    assert brief(cloud) == [
        ('leaked', leaked, {}, {INGRESS: 500}),
        ('missing', missing, GUARANTEE, {EGRESS: 1000}),
        ('unplaced', unplaced, {EGRESS: 9}, {}),
        ('unplaced', unplaced, {PACKETS: 1}, {}),
    ]
    assert brief(cloud, host='Cmp1') == brief(cloud)

    (row,) = shell.json('allocation list --finding', ' Missing')
    assert row['Ports'] == [port]
    assert (row['Provider Name'], row['Host']) == (BR_A, 'cmp1')
    assert row['Verified'] is False
    assert "Neutron's [nova] options" in row['Cure']
    assert '4 findings' in shell('allocation list --check', status=1).stderr
    words = shell('allocation list --finding missing -f value').stdout.split()
    assert words[:4] == [missing, 'missing', 'cmp1', f'{EGRESS}=4000']
    shell('allocation list --host cmp-1', note="Did you mean --host 'cmp1'")


def test_nothing_is_repaired_without_nova(cloud, boot):
    shell = Shell(cloud)
    server = boot({EGRESS: 9000})
    with cloud.proxy.recording() as requests:
        for argument in (server, '--all'):
            said = shell('allocation repair', argument, status=1).stderr
            assert "Neutron's [nova] options" in said
    assert proxy.writes(requests) == []


def test_repair_says_what_is_wrong_with_its_arguments(cloud, boot):
    shell = Shell(cloud)
    for arguments, words in (
        ([], 'or give --all'),
        (['--all', str(uuid.uuid4())], 'or give --all'),
        (['web-1'], "'web-1' is not a UUID"),
        ([str(uuid.uuid4())], 'It holds no allocation'),
    ):
        assert words in shell('allocation repair', *arguments, status=1).stderr
    assert 'nothing to repair' in shell('allocation repair', boot()).stdout


def test_a_bad_repair_request(cloud):
    for fields in (
        {},
        {'consumer_id': 7},
        {'consumer_id': 'x' * 256},
        {'consumer_id': 'x', 'seen': 'yesterday'},
        {'consumer_id': 'x', 'seen': 7},
        {'consumer_id': 'x', 'seen': '9' * 5000},
        {'consumer_id': 'x', 'steps': []},
    ):
        body = {'agent_resource_allocation_repair': fields}
        reply = cloud.neutron.request('POST', REPAIRS, json=body)
        assert reply.status_code == 400, fields


def test_groups_are_matched_by_class(cloud, tenant):
    server = str(uuid.uuid4())
    bridge, agent = (cloud.provider(n)['uuid'] for n in (BR_A, AGENT_RP))
    for named in ((bridge, agent), (agent, bridge)):
        port = tenant.port(egress=4000, packets=10)
        tenant.bind(port, server, 'cmp1', *named)
    edit(cloud, server, BR_A, {EGRESS: 8000})
    edit(cloud, server, AGENT_RP, {PACKETS: 20})
    assert brief(cloud, host='cmp1') == []


def name_in_profile(cloud, allocation):
    """Past the API, where no driver would bind such a port."""
    profile = json.dumps({'allocation': allocation})
    cloud.sql('UPDATE ml2_port_bindings SET profile = :p', p=profile)


def test_whatever_the_profile_names(cloud, boot):
    server = boot(None)
    unplaced = [('unplaced', server, GUARANTEE, {})]
    for nothing in (7, [], {}, {'group': None}):
        name_in_profile(cloud, nothing)
        assert brief(cloud) == unplaced
    cloud.sql("UPDATE ml2_port_bindings SET profile = ''")
    assert brief(cloud) == unplaced

    for gone in (str(uuid.uuid4()), '../traits?x=%'):
        name_in_profile(cloud, {'group': gone})
        for query in ({}, {'host': 'cmp1'}):
            (found,) = findings(cloud, **query)
            assert (found['finding'], found['provider_name']) == (
                'misplaced',
                BR_A,
            )

    name_in_profile(cloud, {'group': cloud.add_hypervisor('switch')})
    assert brief(cloud) == brief(cloud, host='cmp1') == []

    # The form of Neutron 19, with no groups.
    name_in_profile(cloud, cloud.provider(BR_A)['uuid'])
    assert brief(cloud) == [('missing', server, GUARANTEE, {})]

    # With no bridge in its place, a provider that is gone is still named.
    name_in_profile(cloud, {'group': gone})
    cloud.report(cmp1(None))
    (found,) = findings(cloud)
    assert (found['finding'], found['provider_id']) == ('missing', gone)


def test_an_inactive_binding_does_not_count(cloud, boot):
    boot()
    cloud.sql(
        'INSERT INTO ml2_port_bindings (port_id, host, profile, vif_type, '
        "status) SELECT port_id, 'cmp2', profile, vif_type, 'INACTIVE' "
        'FROM ml2_port_bindings'
    )
    assert brief(cloud) == []


def test_host_is_the_providers(cloud, boot):
    """The port is on cmp1, and names a bridge of cmp2's hypervisor."""
    cloud.add_hypervisor('hv2')
    cloud.report({**agents.ovs('hv2', {'br-a': 10_000}), 'host': 'cmp2'})
    boot(None)
    far = cloud.provider(f'hv2:{agents.OVS}:br-a')['uuid']
    name_in_profile(cloud, {'group': far})
    (found,) = findings(cloud)
    assert (found['finding'], found['host']) == ('misplaced', 'cmp1')
    assert findings(cloud, host='cmp1') == [found]

    name_in_profile(cloud, {})
    for table in ('ml2_port_bindings', 'ml2_port_binding_levels'):
        cloud.sql(f"UPDATE {table} SET host = 'cmp2'")
    assert findings(cloud, host='cmp1') == []
    for name in ('cmp2', 'HV2'):
        assert [each[0] for each in brief(cloud, host=name)] == ['unplaced']
    assert findings(cloud, host='網\U0001f600%') == []


def test_only_what_the_host_offers_is_unplaced(cloud, tenant):
    port, server = tenant.port('physnet1', egress=1), str(uuid.uuid4())
    tenant.bind(port, server, 'cmp1')
    assert brief(cloud) == [('unplaced', server, {EGRESS: 1}, {})]
    cloud.report(cmp1(10_000, 0, packet_rate=1000))
    assert brief(cloud) == []  # That bridge has no bandwidth.
    tenant.update(port, qos_policy_id=tenant.policy(packets_in=1))
    assert brief(cloud) == []  # The host's packet rate has no direction.
    tenant.update(port, qos_policy_id=tenant.policy(packets=1))
    assert brief(cloud) == [('unplaced', server, {PACKETS: 1}, {})]


def test_host_finds_faults_that_cancel_out(cloud, boot):
    missing, leaked = boot(None), cloud.allocate(BR_A, 4000)
    assert brief(cloud) == []
    assert brief(cloud, host='cmp1') == [
        ('leaked', leaked, {}, GUARANTEE),
        ('missing', missing, GUARANTEE, {}),
    ]


def test_requests_follow_the_findings(cloud, boot, tenant):
    def count():
        with cloud.proxy.recording() as requests:
            findings(cloud)
        return len([r for r in requests if 'allocations' in r.path])

    for _ in range(3):
        boot({EGRESS: 1}, tenant.port(egress=1))
    assert count() == 0
    cloud.allocate(BR_A, 1)
    assert count() == 2


def test_paging_sorting_and_fields(cloud, tenant):
    consumers = sorted(cloud.allocate(BR_A, 1) for _ in range(5))
    ids = sorted(each['id'] for each in findings(cloud))
    assert findings(cloud, limit=2, marker=ids[0], fields='id') == [
        {'id': each} for each in ids[1:3]
    ]
    backwards = findings(cloud, sort_key='consumer_id', sort_dir='desc')
    assert [each['consumer_id'] for each in backwards] == consumers[::-1]
    (one,) = findings(cloud, consumer_id=consumers[0])
    shown = cloud.neutron.call('GET', f'{FINDINGS}/{one["id"]}')
    assert shown == {'agent_resource_allocation': one}

    # The last finding of a page may be gone before the next page is read.
    cloud.release(one['consumer_id'])
    assert [each['id'] for each in findings(cloud, marker=one['id'])] == [
        each for each in ids if each > one['id']
    ]
    gone = cloud.neutron.request('GET', f'{FINDINGS}/{one["id"]}')
    assert gone.status_code == 404


def test_a_device_id_stays_text(cloud, tenant):
    typed = '=1+1/../\x1b[2J'
    bridge = cloud.provider(BR_A)['uuid']
    tenant.bind(tenant.port(egress=1), typed, 'cmp1', bridge)
    shell = Shell(cloud)
    with cloud.proxy.recording() as requests:
        assert '\x1b' not in shell('allocation list').stdout
        assert '"\'=1+1' in shell('allocation list -f csv').stdout
        assert '\x1b' not in shell('allocation repair --all').stdout
    assert not [each for each in requests if '1+1' in each.path]


def test_placement_is_down(cloud, boot):
    server = boot()
    with cloud.proxy.injecting(proxy.Reply(503)):
        for words in (['list'], ['repair', server]):
            said = Shell(cloud)('allocation', *words, status=1).stderr
            assert 'it answered 503' in said


def test_the_audit_counts_what_it_finds_twice(cloud, boot):
    def audit():
        with cloud.proxy.recording() as requests:
            cloud.audit()
        assert all('inventories' in r.path for r in proxy.writes(requests))
        found = allocations.audited(cloud)
        return found['counts']['missing'], found['confirmed_missing']

    server = boot(None)
    assert audit() == (0, 0)
    assert audit() == (1, 0)
    edit(cloud, server, BR_A, {EGRESS: 1})
    assert audit() == (0, 0)
    assert audit() == (1, 0)
    edit(cloud, server, BR_A, GUARANTEE)
    assert audit() == (0, 0)

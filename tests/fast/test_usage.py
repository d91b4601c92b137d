"""Who uses what: ``usage list``, and the ports of a provider."""

import collections

import pytest

from neutron_rp_sync.sandbox import agents
from tests.harness.cloud import (
    AGENT_RP,
    BR_A,
    BR_B,
    EGRESS,
    PROVIDERS,
    TEN_G,
    cmp1,
)
from tests.harness.proxy import RESET
from tests.harness.tenant import Tenant

pytestmark = pytest.mark.stepped

USAGES = '/v2.0/agent-resource-usages'
OTHER = '0f6e2a9c4b7d4e13a58c96d0b1f3e7a2'


def usages(cloud, headers=None, **query):
    reply = cloud.neutron.call('GET', USAGES, params=query, headers=headers)
    return reply['agent_resource_usages']


@pytest.mark.smoke
def test_usage_is_the_sum_of_the_resource_requests(cloud, synced, tenant, run):
    cloud.report(cmp1(tunnel=TEN_G, packet_rate=900))
    expected = collections.Counter()
    with Tenant(cloud, OTHER) as other:
        for owner, physnet, amounts in (
            (tenant, 'physnet0', {'egress': 1000, 'packets': 7}),
            (tenant, 'physnet0', {'egress': 500, 'ingress': 3}),
            (tenant, None, {'egress': 20}),
            (other, 'physnet1', {'egress': 40}),
        ):
            port = owner.schedule(owner.port(physnet, **amounts), 'cmp1')
            for group in port['resource_request']['request_groups']:
                for name, amount in group['resources'].items():
                    where = physnet if 'BW' in name else None
                    expected[owner.project_id, where, name] += amount
        tenant.port(egress=9)  # It is not bound.

        with cloud.proxy.recording() as requests:
            found = usages(cloud)
        assert requests == []
        assert expected == {
            (row['project_id'], row['physnet'], row['resource_class']): row[
                'guaranteed'
            ]
            for row in found
        }
        assert usages(cloud, limit=2, marker=found[0]['id']) == found[1:3]
        assert usages(cloud, kind='TUNNEL', fields='ports') == [{'ports': 1}]

        reader = {'X-Project-Id': OTHER, 'X-Roles': 'reader'}
        own = [{'guaranteed': 40}]
        assert usages(cloud, reader, limit=1, fields='guaranteed') == own
        assert usages(cloud, reader, project_id='tenant') == []

        assert run.column(
            'Guaranteed', 'usage list --project', OTHER.upper()
        ) == [40]
        assert run.column('Ports', 'usage list --physnet physnet0') == [2, 1]
        table = run('usage list').stdout
        assert '1.5 Mbit/s' in table
        assert max(map(len, table.splitlines())) <= 80
        run('usage list --physnet PHYSNET0', note="--physnet 'physnet0'?")


def test_a_drain_names_every_server(cloud, stand_in, synced, tenant, run):
    stand_in.page_size = 2
    bridge = cloud.provider(BR_A)['uuid']
    servers = {
        name: stand_in.add_server(name=name)
        for name in ('guaranteed', 'plain', 'unplaced', 'elsewhere')
    }
    cloud.try_allocate(BR_A, 5, consumer=servers['guaranteed'])
    tenant.bind(tenant.port(egress=5), servers['guaranteed'], 'cmp1', bridge)
    tenant.bind(tenant.port(), servers['plain'], 'cmp1')
    tenant.bind(tenant.port(egress=7), servers['unplaced'], 'cmp1')
    tenant.bind(tenant.port('physnet1'), servers['elsewhere'], 'cmp1')

    def carried(name):
        path = f'{PROVIDERS}/{cloud.provider(name)["uuid"]}'
        shown = cloud.neutron.call('GET', path)['agent_resource_provider']
        assert {port['project_id'] for port in shown['ports']} <= {'tenant'}
        return {p['server_name']: p['guarantee'] for p in shown['ports']}

    on_br_a = {'guaranteed': {EGRESS: 5}, 'plain': {}, 'unplaced': {EGRESS: 7}}
    assert carried(BR_A) == on_br_a
    assert (carried(BR_B), carried(AGENT_RP)) == ({'elsewhere': {}}, {})
    for command in ('provider set --disable', 'provider show'):
        said = run.words(command, BR_A)
        for name, server in servers.items():
            assert (f"'{name}' ({server})" in said) == (name in on_br_a)
    assert run.column('Servers', 'provider set --disable', BR_A) == [3]
    with stand_in.proxy.injecting(RESET):
        assert f'device {servers["plain"]}' in run.words('provider show', BR_A)
    cloud.delete_agent(cmp1())
    cloud.settle()
    assert carried(BR_A) == {'guaranteed': {EGRESS: 5}}


def test_a_plain_sriov_port_may_be_on_any_nic(cloud, synced, tenant, run):
    cloud.report(agents.sriov('cmp1', dict.fromkeys(('e1', 'e2', 'e3'), 9)))
    port = tenant.port('physnet2', {'binding:vnic_type': 'direct'})
    tenant.bind(port, 'a-server', 'cmp1')
    assert [
        [
            p['certain']
            for p in run.json('provider show', f'cmp1:{agents.SRIOV}:{nic}')[
                'ports'
            ]
        ]
        for nic in ('e1', 'e2', 'e3')
    ] == [[False], [], [False]]

"""/agent-resource-providers"""

import uuid

import pytest

from neutron_rp_sync.sandbox import agents
from neutron_rp_sync.sandbox.agents import OVS
from tests.harness.cloud import (
    AGENT_RP,
    BR_A,
    BR_B,
    EGRESS,
    INGRESS,
    PROVIDERS,
    SNAPSHOT,
    TEN_G,
    amend,
    cmp1,
)
from tests.harness.shell import Shell
from tests.harness.tenant import Tenant


def listed(cloud, query=''):
    found = cloud.neutron.call('GET', f'{PROVIDERS}?{query}')
    return found['agent_resource_providers']


def names(cloud, query=''):
    return sorted(provider['name'] for provider in listed(cloud, query))


def delete(cloud, name):
    return cloud.neutron.request(
        'DELETE', f'{PROVIDERS}/{cloud.provider(name)["uuid"]}'
    )


def add_child(cloud, parent, name):
    body = {
        'name': name,
        'parent_provider_uuid': cloud.provider(parent)['uuid'],
    }
    cloud.placement.call('POST', '/resource_providers', json=body)


@pytest.mark.smoke
def test_list_and_show(cloud, synced):
    server = cloud.allocate(BR_A, 25)
    (found,) = listed(cloud, 'device=br-a')
    assert found == {
        'id': cloud.provider(BR_A)['uuid'],
        'name': BR_A,
        'parent_id': cloud.provider(AGENT_RP)['uuid'],
        'agent_id': synced['id'],
        'agent_type': OVS,
        'host': 'cmp1',
        'hypervisor': 'cmp1',
        'device': 'br-a',
        'physnet': 'physnet0',
        'orphaned': False,
        'disabled': False,
        'disabled_reason': None,
        'closed': False,
        'closed_reason': None,
        'reserved': {},
        'resources': {
            EGRESS: {'total': TEN_G, 'capacity': TEN_G, 'used': 25},
            INGRESS: {'total': TEN_G, 'capacity': TEN_G, 'used': 0},
        },
    }
    shown = cloud.neutron.call('GET', f'{PROVIDERS}/{found["id"].upper()}')
    assert shown['agent_resource_provider'] == {
        **found,
        'traits': sorted(cloud.read(BR_A, 'traits')),
        'consumers': [{'id': server, 'resources': {EGRESS: 25}, 'ports': []}],
        'ports': [],
        'prune': {
            'refusal': f"the agent {synced['id']} on 'cmp1' reports it",
            'children': [],
            'forcible': False,
        },
    }


def test_show_names_the_ports_of_each_consumer(cloud, synced):
    tenant, server = Tenant(cloud), cloud.allocate(BR_A, 25)
    port = tenant.port(egress=25)
    tenant.bind(port, server, 'cmp1', cloud.provider(BR_A)['uuid'])
    shown = Shell(cloud).words('provider show', BR_A)
    tenant.clean_up()
    assert f'port {port}' in shown


def test_only_a_name_and_a_uuid_together_make_a_provider_ours(cloud, synced):
    foreign = [
        'cmp1:OVN Controller agent',
        f'{AGENT_RP}:lookalike',
        'cmp1_gpu',
    ]
    for name in foreign:
        add_child(cloud, 'cmp1', name)
    assert names(cloud) == [AGENT_RP, BR_A, BR_B]
    for name in ('cmp1', *foreign):
        assert delete(cloud, name).status_code == 404
        assert cloud.provider(name)
    for absent in (uuid.uuid4(), 'not-a-uuid'):
        assert (
            cloud.neutron.request('GET', f'{PROVIDERS}/{absent}').status_code
            == 404
        )


def test_filters_sorting_and_paging(cloud, synced):
    cloud.add_hypervisor('dpu2')
    cloud.report(
        amend(agents.ovs('cmp2', {'br-a': 5}), hypervisors={'br-a': 'dpu2'})
    )
    cloud.report(cmp1(b=None))
    on_dpu2 = [f'dpu2:{OVS}', f'dpu2:{OVS}:br-a']
    for query, expected in {
        'host=CMP1': [AGENT_RP, BR_A, BR_B],
        'host=cmp2': on_dpu2,
        'host=Dpu2': on_dpu2,
        'host=nowhere': [],
        'hypervisor=dpu2&device=br-a': on_dpu2[1:],
        'physnet=physnet0': [BR_A, on_dpu2[1]],
        'orphaned=true': [BR_B],
        f'agent_id={synced["id"]}': [AGENT_RP, BR_A],
        f'name={BR_A}&name=cmp1&name=': [BR_A],
        f'id={cloud.provider(BR_B)["uuid"]}': [BR_B],
    }.items():
        assert names(cloud, query) == expected, query

    order = (
        'sort_key=physnet&sort_dir=desc&sort_key=name&sort_dir=asc'
        '&fields=name&fields=id'
    )
    whole = listed(cloud, order)
    assert [p['name'] for p in whole] == [
        BR_A,
        on_dpu2[1],
        AGENT_RP,
        BR_B,
        on_dpu2[0],
    ]
    after = f'{order}&limit=2&marker={whole[2]["id"]}'
    assert listed(cloud, after) == whole[3:]
    assert listed(cloud, f'{after}&page_reverse=true') == whole[:2]


def test_a_listing_reads_only_the_trees_that_it_shows(cloud, synced):
    cloud.add_hypervisor('cmp2')
    cloud.report(agents.ovs('cmp2', {'br-a': 5}))
    for name in ('cmp1', 'cmp2'):
        cloud.add_memory(name)

    def read(query):
        with cloud.proxy.recording() as requests:
            listed(cloud, query)
        return [request.path for request in requests]

    assert read('fields=name') == SNAPSHOT[:1]
    tree = f'{SNAPSHOT[1]}&in_tree={cloud.provider("cmp1")["uuid"]}'
    assert read('device=br-b') == [SNAPSHOT[0], tree]
    assert read('host=cmp1')[-1] == tree
    assert set(SNAPSHOT).isdisjoint(read('host=cmp1'))


def test_what_is_an_orphan(cloud, synced):
    for state, orphans in (
        (cmp1(a=0, b=-1), []),
        (amend(cmp1(), bandwidths=None), []),
        (amend(cmp1(), bandwidths=...), [BR_A]),
        (cmp1(a=None, b=None), [BR_A, BR_B]),
        (agents.ovs('cmp1', {}) | {'host': 'other'}, [BR_A, BR_B]),
    ):
        cloud.report(state)
        assert names(cloud, 'orphaned=true') == orphans
        assert names(cloud, 'orphaned=true&host=cmp1') == orphans
    cloud.sql('DELETE FROM rp_sync_agents')
    cloud.sql('DELETE FROM agents')
    assert names(cloud, 'orphaned=true&host=cmp1') == [AGENT_RP, BR_A, BR_B]


@pytest.mark.smoke
def test_delete_takes_only_unused_orphans(cloud, synced):
    def refusal(name):
        reply = delete(cloud, name)
        assert reply.status_code == 409
        assert cloud.provider(name)
        return reply.json()['NeutronError']['message']

    server = cloud.allocate(BR_B, 1)
    assert synced['id'] in refusal(BR_A)
    cloud.delete_agent(cmp1())
    assert server in refusal(BR_B)
    assert BR_A in refusal(AGENT_RP)

    cloud.release(server)
    for name in (BR_A, BR_B, AGENT_RP):
        assert delete(cloud, name).status_code == 204
    assert cloud.tree() == {}


@pytest.mark.stepped  # Real workers would close it first.
def test_an_allocation_that_beats_a_delete_is_named(cloud, synced):
    cloud.delete_agent(cmp1())
    servers = []
    with cloud.proxy.injecting(
        lambda r: (
            servers.append(cloud.allocate(BR_A, 1)) if r.is_write else None
        )
    ):
        reply = delete(cloud, BR_A)
    assert reply.status_code == 409
    assert servers[0] in reply.text


def test_a_pruned_provider_costs_later_syncs_nothing(cloud, synced):
    cloud.report(cmp1(b=None))
    assert delete(cloud, BR_B).status_code == 204
    cloud.settle()
    with cloud.proxy.recording() as requests:
        cloud.report(agents.restarted(cmp1(b=None)))
    assert len(requests) == 1

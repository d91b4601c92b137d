"""A network that spans physnets on layer 2 has a trait of its own."""

import pytest

from neutron_rp_sync.guarantees import physnets
from neutron_rp_sync.sandbox import agents
from tests.harness import liveness, proxy
from tests.harness.cloud import BR_A, BR_B, EGRESS, amend
from tests.harness.guests import REPORT
from tests.harness.racks import list_having

pytestmark = [pytest.mark.series, pytest.mark.stepped]

FIRST, NORMAL = 'CUSTOM_PHYSNET_PHYSNET0', 'CUSTOM_VNIC_TYPE_NORMAL'
RACK_2 = amend(
    agents.ovs('cmp2', {'br-b': 9000}), bridge_mappings={'physnet1': 'br-b'}
)
ON_CMP2 = f'cmp2:{agents.OVS}:br-b'
ONLY_B = amend(
    REPORT,
    bridge_mappings={'physnet1': 'br-b'},
    bandwidths={'br-b': {'egress': 10_000, 'ingress': 10_000}},
)


def span(tenant, *names):
    return tenant.network(
        segments=[
            {'provider:network_type': 'vlan', 'provider:physical_network': n}
            for n in names or ('physnet0', 'physnet1')
        ]
    )


def follow(cloud, passes=2):
    for _ in range(passes):
        cloud.tick(6)
        cloud.settle()


def required(tenant, port):
    return tenant.show(port)['resource_request']['request_groups'][0][
        'required'
    ]


def list_defined(cloud):
    path = '/traits?name=startswith:CUSTOM_NEUTRON_NETWORK_'
    return cloud.placement.call('GET', path)['traits']


@pytest.fixture
def network(cloud, guests, tenant):
    cloud.add_hypervisor('cmp2')
    cloud.add_memory('cmp2')
    cloud.report(RACK_2)
    return span(tenant)


@pytest.fixture
def port(tenant, network):
    return tenant.port(fields={'network_id': network}, egress=4000)


@pytest.mark.smoke
def test_ports_ask_for_the_trait_once_the_bridges_have_it(
    cloud, run, tenant, network, port
):
    liveness.set_enabled(cloud, RACK_2, False)
    cloud.settle()
    with cloud.proxy.injecting(
        lambda r: proxy.Reply(503) if r.is_write else None
    ):
        follow(cloud)
    assert required(tenant, port) == [FIRST, NORMAL]
    follow(cloud, 3)
    assert list_having(cloud, network) == [BR_A, ON_CMP2]
    assert required(tenant, port) == [physnets.name_trait(network), NORMAL]
    liveness.set_enabled(cloud, RACK_2, True)
    cloud.settle()
    assert run.column('Host', 'capacity fit', port) == ['cmp1', 'cmp2']
    cloud.assert_audit_is_quiet()

    direct = {'network_id': network, 'binding:vnic_type': 'direct'}
    assert required(tenant, tenant.port(fields=direct, egress=1))[0] == FIRST
    assert required(tenant, tenant.port(egress=1)) == [FIRST, NORMAL]


def test_every_form_of_a_list_agrees_with_the_show(
    cloud, tenant, network, port
):
    def listed(query=''):
        with cloud.watching_sql() as statements:
            found = cloud.neutron.call('GET', f'/v2.0/ports?{query}')['ports']
        # Neutron 26 itself reads the packet rates again for each port.
        its_own = 'BEGIN', 'SELECT qos_minimum_packet_rate_rules.'
        return found, sum(not each.startswith(its_own) for each in statements)

    follow(cloud)
    shown = tenant.show(port)
    assert physnets.name_trait(network) in str(shown)
    for query in (
        '',
        f'id={port}',
        'limit=1&page_reverse=true',
        'fields=resource_request',
    ):
        ((found,), _) = listed(query)
        assert found['resource_request'] == shown['resource_request']
    assert list(found) == ['resource_request']
    alone = cloud.neutron.call(
        'GET', f'/v2.0/ports/{port}?fields=resource_request'
    )
    assert alone['port'] == found

    few = listed()[1]
    fields = {
        k: shown[k] for k in ('network_id', 'qos_policy_id', 'project_id')
    }
    cloud.neutron.call('POST', '/v2.0/ports', json={'ports': [fields] * 9})
    assert listed()[1] == few


def test_a_guarantee_is_allocated_on_the_bridge_that_ml2_bound(
    cloud, guests, tenant
):
    network = span(tenant, 'physnet3', 'physnet1', 'physnet0')
    follow(cloud)
    assert list_having(cloud, network) == [BR_B]
    port = tenant.port(fields={'network_id': network})
    server = guests.boot(port)
    assert guests.give(port, egress=8000) == 200
    assert guests.held(server) == {BR_B: {EGRESS: 8000}}
    second = tenant.port(fields={'network_id': network}, egress=8000)
    assert tenant.try_bind(second).status_code == 409


def test_what_release_2_0_allocated_on_the_wrong_bridge_is_moved(
    cloud, guests, tenant
):
    network = span(tenant, 'physnet1', 'physnet0')
    port = tenant.port(fields={'network_id': network}, egress=4000)
    server = guests.boot(port, allocated={EGRESS: 4000}, provider=BR_A)
    follow(cloud)
    for _ in range(3):
        cloud.audit()
    assert guests.held(server) == {BR_B: {EGRESS: 4000}}
    assert guests.named(port) == [BR_B]


def test_the_trait_stays_while_an_allocation_may_need_it(
    cloud, guests, tenant, network, port
):
    cloud.report(ONLY_B)
    follow(cloud)
    assert list_having(cloud, network) == [BR_B, ON_CMP2]
    server = guests.boot(port, allocated={EGRESS: 4000}, provider=BR_B)
    cloud.report(REPORT)
    assert list_having(cloud, network) == [BR_A, BR_B, ON_CMP2]
    migration = guests.begin_resize(server)
    tenant.update(port, host_id='cmp2', profile={})
    cloud.audit()
    assert BR_B in list_having(cloud, network)
    cloud.release(migration['uuid'])
    cloud.audit()
    assert list_having(cloud, network) == [BR_A, ON_CMP2]


def test_a_new_mapping_moves_the_trait_at_once(cloud, network):
    follow(cloud)
    cloud.report(ONLY_B)
    assert list_having(cloud, network) == [BR_B, ON_CMP2]
    mappings = REPORT['configurations']['bridge_mappings']
    cloud.report(amend(ONLY_B, bridge_mappings=mappings))
    assert list_having(cloud, network) == [ON_CMP2]  # br-a has no bandwidth.


@pytest.mark.parametrize('how', ['withdrawn', 'frozen', 'orphaned'])
def test_a_bridge_that_is_not_offered_gets_it_and_loses_it(
    cloud, tenant, network, how
):
    cloud.allocate(ON_CMP2, 5)
    if how == 'orphaned':
        cloud.delete_agent(RACK_2)
    else:
        typo = {'br-b': {'egress': 'fast'}}
        cloud.report(amend(RACK_2, bandwidths=typo if how == 'frozen' else {}))
    follow(cloud)
    assert list_having(cloud, network) == [BR_A, ON_CMP2]
    cloud.neutron.call('DELETE', f'/v2.0/networks/{network}')
    follow(cloud)
    assert list_having(cloud, network) == list_defined(cloud) == []


def test_a_rebuilt_placement_and_a_deletion_while_it_is_down(cloud, network):
    follow(cloud)
    cloud.wipe_placement()
    cloud.placement.call('DELETE', f'/traits/{physnets.name_trait(network)}')
    for host in 'cmp1', 'cmp2':
        cloud.add_hypervisor(host)
    cloud.audit()
    assert list_having(cloud, network) == [BR_A, ON_CMP2]
    with cloud.proxy.injecting(proxy.Reply(503)):
        cloud.neutron.call('DELETE', f'/v2.0/networks/{network}')
        follow(cloud)
    follow(cloud)
    assert list_having(cloud, network) == list_defined(cloud) == []
    assert cloud.sql('SELECT * FROM rp_sync_networks') == []


@pytest.mark.neutron({'rp_sync': {'audit_interval': 0}})
def test_it_takes_over_no_agent_while_the_audit_is_off(
    cloud, tenant, network, port
):
    cloud.sql('DELETE FROM rp_sync_agents')  # As after the in-tree plugin.
    before = cloud.tree()
    follow(cloud)
    assert cloud.tree() == before
    assert required(tenant, port) == [FIRST, NORMAL]

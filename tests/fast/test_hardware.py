"""A port counts on the device that it uses: cards, smart NICs and NICs."""

import json

import pytest

from neutron_rp_sync.sandbox import agents
from tests.harness import allocations, chassis, ovn, status
from tests.harness.allocations import brief, repair, results
from tests.harness.cloud import EGRESS, PROVIDERS, amend, codes

pytestmark = pytest.mark.stepped


def offered_to(cloud, vnic_type):
    trait = f'CUSTOM_VNIC_TYPE_{vnic_type.upper().replace("-", "_")}'
    found = cloud.tree().items()
    return sorted(
        k for k, v in found if trait in v['traits'] and v['inventories']
    )


def add_card(fleet, number, hypervisor='cmp1'):
    options = ovn.cms_options(hypervisor, **{f'c{number}': 10_000})
    return fleet.report(
        f'card{number}',
        f'card-serial-number=SN{number},{options}',
        host=f'dpu{number}',
        mappings=f'physnet0:br-c{number}',
    )


@pytest.fixture
def fleet(cloud):
    with chassis.enabled(cloud) as fleet:
        yield fleet


def test_a_card_binds_remote_managed_ports_and_no_others(cloud, fleet):
    cloud.add_hypervisor('cmp1')
    cloud.add_memory('cmp1')
    card = ovn.provider('br-c1')
    assert codes(add_card(fleet, 1)) == []
    assert offered_to(cloud, 'normal') == []
    assert codes(fleet.report('own', ovn.cms_options(a=5))) == []
    assert offered_to(cloud, 'normal') == [ovn.provider('br-a')]
    assert offered_to(cloud, 'remote-managed') == [card]
    cloud.assert_audit_is_quiet()

    # The hypervisor's own chassis does not replace a card that restarts.
    fleet.remove('card1')
    assert offered_to(cloud, 'remote-managed') == [card]


@pytest.mark.parametrize('hypervisor', ['cmp1', 'cmp1.example.org'])
def test_a_port_is_allocated_on_its_own_card(
    cloud, guests, fleet, tenant, hypervisor
):
    port = tenant.port()
    server = guests.boot(port)
    cloud.delete_agent(agents.ovs('cmp1', {}))
    cloud.update_provider('cmp1', name=hypervisor)
    for number in 1, 2:
        add_card(fleet, number, hypervisor)
    # The fast tier has no ML2/OVN to bind it.
    cloud.sql(
        "UPDATE ml2_port_bindings SET vnic_type = 'remote-managed', "
        'profile = :profile',
        profile=json.dumps({'card_serial_number': 'SN2'}),
    )
    assert guests.give(port, egress=4000) == 200
    first, second = (ovn.provider(b, hypervisor) for b in ('br-c1', 'br-c2'))
    cloud.audit()
    assert guests.held(server) == {second: {EGRESS: 4000}}
    assert (guests.free(first), guests.free(second)) == (10_000, 6000)


def test_a_smart_nic_s_port_is_matched_by_its_hypervisor(
    cloud, stand_in, guests, tenant
):
    assert offered_to(cloud, 'smart-nic') == []
    state = amend(
        agents.ovs('card1', {'br-a': 9000}), hypervisors={'br-a': 'node1'}
    )
    state['configurations']['baremetal_smartnic'] = True
    cloud.add_hypervisor('node1')
    cloud.add_memory('node1')
    cloud.report(state)
    bridge = f'node1:{agents.OVS}:br-a'
    assert offered_to(cloud, 'smart-nic') == [bridge]

    stand_in.add_host('ironic1', 'node1')
    server = stand_in.add_server('ironic1')
    allocations.edit(cloud, server, 'node1', {'MEMORY_MB': 1}, 'tenant')
    port = tenant.port(fields={'binding:vnic_type': 'smart-nic'})
    tenant.bind(port, server, 'card1')
    assert guests.give(port, egress=4000) == 200
    assert guests.held(server) == {bridge: {EGRESS: 4000}}
    allocations.edit(cloud, server, bridge, {})
    assert results(repair(cloud, server)) == ['repaired']
    assert brief(cloud) == []


def test_a_drained_nic_refuses_nothing_while_another_is_open(
    cloud, guests, tenant
):
    nics = amend(
        agents.sriov('cmp1', {'ens0': 5000, 'ens1': 9000}),
        device_mappings={'physnet2': ['ens0', 'ens1']},
    )
    cloud.report(nics)
    port = tenant.port('physnet2', {'binding:vnic_type': 'direct'})
    guests.boot(port)

    def drain(name):
        uuid = cloud.provider(f'cmp1:{agents.SRIOV}:{name}')['uuid']
        body = {'agent_resource_provider': {'disabled': True}}
        cloud.neutron.call('PUT', f'{PROVIDERS}/{uuid}', json=body)

    drain('ens0')
    assert guests.give(port, egress=4000) == 200
    assert guests.give(port, egress=6000) == 409  # It may be on ens0.
    drain('ens1')
    assert guests.give(port, egress=4500) == 409


@pytest.mark.parametrize('order', [('cmp1', 'cmp2'), ('cmp2', 'cmp1')])
def test_two_hosts_that_name_one_hypervisor_are_warned(cloud, fleet, order):
    for host in order:
        cloud.add_hypervisor(host)
        fleet.report(host, ovn.cms_options('cmp1', a=5), host=host)
    cloud.audit()
    for host in order:
        (warning,) = ovn.sync(cloud, host)['warnings']
        assert warning['code'] == 'shared_hypervisor'
        assert "'cmp1', 'cmp2'" in warning['message']
        assert 'resource_provider_hypervisors' in warning['message']
    assert status.problems(cloud) == {'shared_hypervisor': 'warning'}

    fleet.report('cmp2', ovn.cms_options('cmp2', a=5), host='cmp2')
    assert status.problems(cloud) == {}

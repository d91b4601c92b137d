"""Reports that are valid, though not of the usual kind."""

import pytest

from neutron_rp_sync.sandbox import agents
from neutron_rp_sync.sandbox.agents import OVS, restarted
from tests.harness.cloud import BR_A, EGRESS, TEN_G, amend, both, cmp1
from tests.harness.proxy import writes


def test_only_the_bandwidths_are_required(cloud):
    cloud.add_hypervisor('cmp1')
    configurations = {
        'bridge_mappings': {'physnet0': 'br-a'},
        'resource_provider_bandwidths': {'br-a': {'egress': TEN_G}},
    }
    sync = cloud.report({**cmp1(), 'configurations': configurations})
    assert sync['state'] == 'synced'
    ours = cloud.read(BR_A, 'inventories')
    cloud.write(BR_A, 'inventories', {EGRESS: {'total': TEN_G}})
    assert ours == cloud.read(BR_A, 'inventories')


def test_a_ratio_that_the_database_rounds_is_written_once(cloud, synced):
    state = amend(cmp1(), inventory_defaults={'allocation_ratio': 1.23456789})
    cloud.report(state)
    ratio = cloud.read(BR_A, 'inventories')[EGRESS]['allocation_ratio']
    assert ratio == pytest.approx(1.23456789, rel=1e-5)
    with cloud.proxy.recording() as requests:
        cloud.resync(state)
    assert writes(requests) == []


@pytest.mark.parametrize(
    'name',
    [
        'a b',
        'a&name=b',
        '100%',
        '%41',
        '../x',
        '\'"',
        'a\nb\x1b[2J',
        'узел',
        'a+b#c?',
    ],
)
def test_odd_names_stay_text(cloud, name):
    cloud.add_hypervisor('a')
    state = agents.ovs(name, {name: 5})
    assert cloud.report(state)['error_code'] == 'hypervisor_not_found'
    cloud.add_hypervisor(name)
    assert cloud.report(state)['state'] == 'synced'
    assert cloud.capacity() == {f'{name}:{OVS}:{name}': both(5)}
    assert cloud.tree()[f'{name}:{OVS}']['parent'] == name
    cloud.report(restarted(agents.ovs(name, {})))
    assert cloud.capacity() == {}
    ours = [
        line for line in cloud.log().split('\n') if 'neutron_rp_sync' in line
    ]
    assert any(repr(name) in line for line in ours)
    assert all(line.isprintable() for line in ours)


@pytest.mark.parametrize('name', ['\N{ROCKET}', '\ud800', 'a\x00b'])
def test_a_name_that_a_database_may_refuse_harms_no_other(cloud, name):
    cloud.add_hypervisor('cmp1')
    sync = cloud.report(agents.ovs('cmp1', {name: 1, 'br-a': 5}))
    assert sync['error_code'] in (None, 'invalid_report', 'placement_rejected')
    assert cloud.totals(BR_A) == both(5)
    sync = cloud.report(amend(cmp1(a=6), hypervisors={'br-b': name}))
    assert sync['error_code'] not in (None, 'internal_error')
    assert cloud.totals(BR_A) == both(6)


@pytest.mark.smoke
def test_a_third_party_driver_takes_part(cloud):
    cloud.add_hypervisor('cmp1')
    configurations = {
        'uplinks': {'fabric': ['up0']},
        'resource_provider_bandwidths': {'up0': {'egress': 5, 'ingress': 5}},
    }
    state = agents.state('cmp1', 'Acme agent', 'acme', configurations)
    assert cloud.report(state)['state'] == 'synced'
    assert cloud.capacity() == {'cmp1:Acme agent:up0': both(5)}
    assert 'CUSTOM_VNIC_TYPE_NORMAL' in cloud.read(
        'cmp1:Acme agent:up0', 'traits'
    )
    assert cloud.candidates('fabric') == ['cmp1:Acme agent:up0']

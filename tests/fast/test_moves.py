"""Hosts and hypervisors that are renamed, mistyped or deleted."""

import pytest

from neutron_rp_sync.sandbox import agents
from neutron_rp_sync.sandbox.agents import OVS, restarted
from tests.harness.cloud import (
    AGENT_RP,
    BR_A,
    BR_B,
    PACKETS,
    TEN_G,
    amend,
    both,
    cmp1,
    codes,
)
from tests.harness.proxy import placement_error, writes

BRIDGES = {'br-a': TEN_G, 'br-b': TEN_G}
FQDN = 'cmp1.example.org'


def under(hypervisor, bridges=BRIDGES, **options):
    """Make a heartbeat of cmp1's agent that names another hypervisor."""
    return {**agents.ovs(hypervisor, bridges, **options), 'host': 'cmp1'}


def offered_by(hypervisor):
    return {f'{hypervisor}:{OVS}:{name}': both(TEN_G) for name in BRIDGES}


def rename_hypervisor(cloud, old, new):
    path = f'/resource_providers/{cloud.provider(old)["uuid"]}'
    cloud.placement.call('PUT', path, json={'name': new})


def test_capacity_stays_until_its_new_hypervisor_exists(cloud, synced):
    cloud.report(cmp1(packet_rate=9))
    before, moved = cloud.tree(), under(FQDN, packet_rate=9)
    sync = cloud.report(restarted(moved))
    assert sync['error_code'] == 'hypervisor_not_found'
    assert cloud.plan(moved)['changes'] == []
    cloud.report(moved)
    cloud.resync(moved)
    cloud.audit()
    assert cloud.tree() == before

    cloud.add_hypervisor(FQDN)
    assert cloud.report(moved)['state'] == 'synced'
    assert cloud.capacity() == {
        f'{FQDN}:{OVS}': {PACKETS: 9},
        **offered_by(FQDN),
    }


def test_a_mistyped_hypervisor_holds_only_what_names_it(cloud, synced):
    cloud.report(cmp1(tunnel=8, packet_rate=9))
    mistyped = amend(
        cmp1(a=5),
        hypervisors={'br-b': 'cmp11'},
        packet_processing_without_direction={'cmp11': {'any': 7}},
    )
    assert cloud.report(mistyped)['error_code'] == 'hypervisor_not_found'
    assert cloud.capacity() == {
        AGENT_RP: {PACKETS: 9},
        BR_A: both(5),
        BR_B: both(TEN_G),
    }


def test_capacity_stays_while_its_new_provider_is_refused(cloud, synced):
    cloud.add_hypervisor('dpu1')
    with cloud.proxy.injecting(
        lambda r: placement_error(400, 'No') if r.method == 'POST' else None
    ):
        assert cloud.report(under('dpu1'))['state'] == 'failed'
    assert cloud.capacity() == offered_by('cmp1')
    cloud.report(under('dpu1'))
    assert cloud.capacity() == offered_by('dpu1')


def test_a_host_that_is_renamed_offers_each_bridge_once(cloud, synced):
    server = cloud.allocate(BR_B, 5)
    rename_hypervisor(cloud, 'cmp1', 'cmp2')
    cloud.delete_agent(cmp1())
    sync = cloud.report(agents.ovs('cmp2', BRIDGES))
    assert (sync['state'], codes(sync)) == ('synced', ['capacity_in_use'])
    assert cloud.candidates('physnet0') == [f'cmp2:{OVS}:br-a']
    assert cloud.candidates('physnet1') == [f'cmp2:{OVS}:br-b']

    cloud.release(server)
    cloud.audit()
    assert cloud.capacity() == offered_by('cmp2')
    cloud.assert_audit_is_quiet()


def test_the_old_agent_of_a_renamed_host_is_named(cloud, synced):
    rename_hypervisor(cloud, 'cmp1', 'cmp2')
    renamed = agents.ovs('cmp2', BRIDGES)
    sync = cloud.report(renamed)
    assert codes(sync) == ['duplicate_capacity']
    assert synced['id'] in sync['warnings'][0]['message']
    assert cloud.capacity() == offered_by('cmp1') | offered_by('cmp2')

    cloud.delete_agent(cmp1())
    cloud.audit()
    assert cloud.capacity() == offered_by('cmp2')
    assert codes(cloud.sync(renamed)) == []


def test_an_agent_follows_its_renamed_hypervisor(cloud, synced):
    rename_hypervisor(cloud, 'cmp1', FQDN)
    assert cloud.report(restarted(under(FQDN)))['state'] == 'synced'
    assert cloud.capacity() == offered_by(FQDN)


def test_a_rename_leaves_another_type_of_agent_alone(cloud, synced):
    cloud.report(agents.sriov('cmp1', {'ens0': 5}))
    rename_hypervisor(cloud, 'cmp1', 'cmp2')
    cloud.delete_agent(cmp1())
    cloud.report(agents.ovs('cmp2', BRIDGES))
    assert cloud.candidates('physnet2') == [f'cmp1:{agents.SRIOV}:ens0']


def test_a_broken_report_of_another_host_holds_nothing_here(cloud, synced):
    cloud.report(amend(cmp1(), bandwidths=None) | {'host': 'net1'})
    assert cloud.report(cmp1(b=None))['state'] == 'synced'
    assert cloud.capacity() == {BR_A: both(TEN_G)}


@pytest.mark.parametrize('hypervisor', ['cmp1', FQDN, 'dpu1'])
def test_a_deleted_agent_that_comes_back_empty_is_withdrawn(cloud, hypervisor):
    cloud.add_hypervisor(hypervisor)
    cloud.report(under(hypervisor, packet_rate=9))
    cloud.delete_agent(cmp1())
    assert cloud.report(agents.ovs('cmp1', {}))['state'] == 'synced'
    assert cloud.capacity() == {}


def test_a_deleted_agent_does_not_withdraw_what_another_took_over(cloud):
    cloud.add_hypervisor('dpu1')
    cloud.report(under('dpu1'))
    cloud.delete_agent(cmp1())
    cloud.report(agents.ovs('dpu1', BRIDGES))
    with cloud.proxy.recording() as requests:
        assert cloud.report(agents.ovs('cmp1', {}))['state'] == 'synced'
    assert writes(requests) == []

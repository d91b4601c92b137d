"""Capacity that is no longer reported, and what is not ours to touch."""

import uuid

import pytest

from neutron_rp_sync.sandbox.agents import OVS, restarted
from tests.harness.cloud import (
    AGENT_RP,
    BR_A,
    BR_B,
    EGRESS,
    INGRESS,
    PACKETS,
    RESERVES_TOTAL,
    TEN_G,
    amend,
    both,
    cmp1,
    codes,
)
from tests.harness.proxy import Gate, writes


def test_a_removed_bridge_is_no_candidate_and_is_not_deleted(cloud, synced):
    with cloud.proxy.recording() as requests:
        sync = cloud.report(restarted(cmp1(b=None)))
    assert (sync['state'], sync['warnings']) == ('synced', [])
    assert cloud.candidates('physnet1') == []
    assert cloud.read(BR_B, 'traits') == []
    assert cloud.capacity() == {BR_A: both(TEN_G)}
    parts = [request.path.rpartition('/')[2] for request in writes(requests)]
    assert parts == ['inventories', 'traits']


@pytest.mark.smoke
def test_an_allocated_bridge_is_pinned_and_can_migrate(cloud):
    """With the default of reserve_withdrawn, on each release's Placement."""
    cloud.add_hypervisor('cmp1')
    defaults = {'reserved': 10, 'allocation_ratio': 2.0, 'min_unit': 100}
    cloud.report(amend(cmp1(), inventory_defaults=defaults))
    server = cloud.allocate(BR_B, 1000)

    sync = cloud.report(restarted(cmp1(b=None)))

    assert (sync['state'], codes(sync)) == ('synced', ['capacity_in_use'])
    assert server in sync['warnings'][0]['message']
    assert BR_B in sync['warnings'][0]['message']
    assert cloud.read(BR_B, 'inventories') == {
        EGRESS: {
            'total': 1000,
            'reserved': 1000 if RESERVES_TOTAL else 0,
            'min_unit': 1,
            'max_unit': 2**31 - 1,
            'step_size': 1,
            'allocation_ratio': 1.0,
        }
    }
    assert cloud.try_allocate(BR_B, 1) is None
    migration = cloud.migrate(BR_B, server)
    assert list(cloud.read(BR_B, 'allocations')) == [migration]


@pytest.mark.stepped
@pytest.mark.parametrize('reserve', [True, False])
def test_a_pin_keeps_its_traits_until_nothing_is_allocated(
    cloud, synced, reserve
):
    cloud.restart({'rp_sync': {'reserve_withdrawn': reserve}})
    traits = sorted(cloud.read(BR_B, 'traits'))
    first, second = cloud.allocate(BR_B, 1000), cloud.allocate(BR_B, 500)
    cloud.report(cmp1(b=None))
    assert cloud.candidates('physnet1') == []

    cloud.release(first)
    assert cloud.candidates('physnet1') == ([] if reserve else [BR_B])
    cloud.audit()
    assert cloud.candidates('physnet1') == []
    assert sorted(cloud.read(BR_B, 'traits')) == traits

    cloud.release(second)
    cloud.audit()
    assert (cloud.totals(BR_B), cloud.read(BR_B, 'traits')) == ({}, [])


def test_the_audit_lowers_a_pin_and_then_deletes_it(cloud, synced):
    first, second = cloud.allocate(BR_B, 1000), cloud.allocate(BR_B, 500)
    cloud.report(cmp1(b=None))
    assert cloud.totals(BR_B) == {EGRESS: 1500}

    cloud.release(first)
    cloud.audit()
    assert cloud.totals(BR_B) == {EGRESS: 500}
    (warning,) = cloud.sync(cmp1())['warnings']
    assert second in warning['message']
    assert first not in warning['message']

    cloud.release(second)
    cloud.audit()
    assert cloud.totals(BR_B) == {}
    assert cloud.sync(cmp1())['warnings'] == []


def test_an_allocation_made_during_a_withdrawal_is_pinned(cloud, synced):
    gate = Gate(lambda r: r.is_write and 'inventories' in r.path, once=True)
    with cloud.proxy.injecting(gate):
        cloud.heartbeat(cmp1(b=None))
        gate.wait()
        cloud.allocate(BR_B, 700)
    cloud.settle()
    assert cloud.totals(BR_B) == {EGRESS: 700}
    assert 'CUSTOM_PHYSNET_PHYSNET1' in cloud.read(BR_B, 'traits')
    assert cloud.sync(cmp1())['state'] == 'synced'


def test_a_pinned_bridge_can_come_back(cloud, synced):
    before = cloud.tree()
    cloud.allocate(BR_B, 1000)
    cloud.report(cmp1(b=None))
    assert cloud.report(cmp1())['warnings'] == []
    assert cloud.tree() == before


def test_zero_means_no_inventory(cloud, synced):
    amounts = {'egress': 0, 'ingress': 8}
    sync = cloud.report(amend(cmp1(), bandwidths={'br-a': amounts}))
    assert sync['state'] == 'synced'
    assert cloud.totals(BR_A) == {INGRESS: 8}


def test_a_total_below_the_usage_is_written_with_a_warning(cloud, synced):
    server = cloud.allocate(BR_A, 1000)
    sync = cloud.report(cmp1(a=400))
    assert cloud.totals(BR_A) == both(400)
    assert server in sync['warnings'][0]['message']
    assert codes(cloud.report(restarted(cmp1(a=400)))) == ['capacity_in_use']
    assert codes(cloud.report(cmp1(a=500))) == ['capacity_in_use']

    cloud.release(server)
    cloud.audit()
    assert cloud.sync(cmp1())['warnings'] == []


def test_a_packet_rate_is_withdrawn_and_pinned_too(cloud, synced):
    cloud.report(cmp1(packet_rate=5000))
    server = cloud.allocate(AGENT_RP, 30, PACKETS)
    directed = {'cmp1': {'egress': 9, 'ingress': None}}
    sync = cloud.report(
        amend(cmp1(), packet_processing_with_direction=directed)
    )
    assert cloud.totals(AGENT_RP) == {
        PACKETS: 30,
        'NET_PACKET_RATE_EGR_KILOPACKET_PER_SEC': 9,
    }
    assert server in sync['warnings'][0]['message']

    cloud.release(server)
    cloud.report(cmp1())
    assert cloud.totals(AGENT_RP) == {}


def test_everything_is_withdrawn_when_nothing_is_reported(cloud, synced):
    cloud.report(cmp1(tunnel=5, packet_rate=5))
    assert cloud.report(cmp1(a=None, b=None))['state'] == 'synced'
    assert cloud.capacity() == {}
    assert len(cloud.tree()) == 4


@pytest.mark.parametrize('br_a', [TEN_G, 5, None])
def test_what_an_operator_added_survives(cloud, synced, br_a):
    cloud.add_trait(BR_A, 'CUSTOM_GOLD')
    cloud.add_trait(BR_A, 'CUSTOM_PHYSNET_STRAY')
    cloud.placement.call('PUT', '/resource_classes/CUSTOM_QUEUES')
    queues = {'CUSTOM_QUEUES': {'total': 8, 'reserved': 2}}
    cloud.write(BR_A, 'inventories', cloud.read(BR_A, 'inventories') | queues)
    aggregates = [str(uuid.uuid4())]
    cloud.write(BR_A, 'aggregates', aggregates)
    before = cloud.read(BR_A, 'inventories')['CUSTOM_QUEUES']

    cloud.report(restarted(cmp1(a=br_a)))

    assert 'CUSTOM_GOLD' in cloud.read(BR_A, 'traits')
    assert 'CUSTOM_PHYSNET_STRAY' not in cloud.read(BR_A, 'traits')
    assert cloud.read(BR_A, 'inventories')['CUSTOM_QUEUES'] == before
    assert cloud.totals(BR_A).get(EGRESS) == br_a
    assert cloud.read(BR_A, 'aggregates') == aggregates


def test_novas_provider_is_never_written(cloud, synced):
    before = cloud.provider('cmp1')
    cloud.report(cmp1(packet_rate=5))
    cloud.report(cmp1(a=None, b=None))
    assert cloud.provider('cmp1') == before
    assert before['generation'] == 0


def test_a_bridge_moves_to_another_hypervisor(cloud, synced):
    cloud.add_hypervisor('dpu1')
    cloud.report(amend(cmp1(), hypervisors={'br-b': 'dpu1'}))
    assert cloud.capacity() == {
        BR_A: both(TEN_G),
        f'dpu1:{OVS}:br-b': both(TEN_G),
    }

    cloud.report(cmp1())
    assert cloud.capacity() == {BR_A: both(TEN_G), BR_B: both(TEN_G)}
    with cloud.proxy.recording() as requests:
        cloud.report(restarted(cmp1()))
    assert len(requests) == 1, 'the old hypervisor is not forgotten'


def test_capacity_is_withdrawn_under_a_renamed_hypervisor(cloud, synced):
    cloud.placement.call(
        'PUT',
        f'/resource_providers/{cloud.provider("cmp1")["uuid"]}',
        json={'name': 'cmp1.new'},
    )
    cloud.report(amend(cmp1(b=None), hypervisors={'br-a': 'cmp1.new'}))
    assert cloud.capacity() == {f'cmp1.new:{OVS}:br-a': both(TEN_G)}


def test_an_old_hypervisor_that_is_gone_is_no_error(cloud, synced):
    cloud.wipe_placement()
    cloud.add_hypervisor('dpu1')
    sync = cloud.report(amend(cmp1(b=None), hypervisors={'br-a': 'dpu1'}))
    assert sync['state'] == 'synced'
    assert cloud.capacity() == {f'dpu1:{OVS}:br-a': both(TEN_G)}


def test_a_removed_bridge_is_withdrawn_wherever_it_was_put(cloud, synced):
    elsewhere = cloud.add_hypervisor('cmp9')
    cloud.placement.call(
        'PUT',
        f'/resource_providers/{cloud.provider(BR_B)["uuid"]}',
        json={'name': 'renamed', 'parent_provider_uuid': elsewhere},
    )
    cloud.report(cmp1(b=None))
    assert cloud.capacity() == {BR_A: both(TEN_G)}


def test_a_missing_hypervisor_does_not_keep_a_bridge_alive(cloud, synced):
    path = f'/resource_providers/{cloud.provider("cmp1")["uuid"]}'
    cloud.placement.call('PUT', path, json={'name': 'cmp1.new'})
    assert cloud.report(cmp1(b=None))['error_code'] == 'hypervisor_not_found'
    assert cloud.capacity() == {BR_A: both(TEN_G)}
    assert len(cloud.plan(cmp1())['providers']) == 3

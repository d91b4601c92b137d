"""The audit mends allocations with no operator, and knows when not to."""

import uuid

import pytest

from neutron_rp_sync.sandbox import agents
from tests.harness import allocations, chassis, liveness, ovn, proxy, status
from tests.harness.allocations import brief, edit
from tests.harness.cloud import AGENT_RP, BR_A, EGRESS, INGRESS
from tests.harness.guests import KBPS, REPORT

FOUR = {EGRESS: 4000}
BR_NEW = f'{AGENT_RP}:br-new'


def audit(cloud, times=1):
    for _ in range(times):
        cloud.audit()
    return status.problems(cloud)


@pytest.mark.smoke
def test_one_allocation_is_lost_and_another_servers_port_is_deleted(
    cloud, guests, tenant
):
    gone = tenant.port(egress=4000)
    leaking = guests.boot(gone, allocated=FOUR)
    missing = guests.boot(tenant.port(egress=3000), allocated={})
    cloud.neutron.call('DELETE', f'/v2.0/ports/{gone}')
    assert audit(cloud) == {}
    assert guests.held(missing) == {BR_A: {EGRESS: 3000}}
    # Only what two audits have found is freed.
    assert guests.held(leaking) == {BR_A: FOUR}
    assert audit(cloud) == {}
    assert (guests.held(leaking), guests.free()) == ({}, 7000)
    (event,) = allocations.history(cloud, leaking)
    assert (event['trigger'], event['before']) == ('audit', FOUR)


def test_an_unplaced_port_is_placed(cloud, stand_in, guests, tenant):
    port = tenant.port(egress=4000)
    server = guests.boot(port)
    edit(cloud, server, BR_A, {INGRESS: 5})
    # The binding has queued the server, and that only adds.
    cloud.tick(20)
    cloud.settle()
    assert guests.held(server) == {BR_A: {**FOUR, INGRESS: 5}}
    assert (guests.named(port), stand_in.told) == ([BR_A], [port])


def test_a_renamed_bridge(cloud, stand_in, guests, tenant):
    port = tenant.port(egress=4000)
    server = guests.boot(port, allocated=FOUR)
    cloud.report(agents.ovs('cmp1', {'br-new': KBPS}))
    with guests.staying_bound(port):
        audit(cloud)
        assert guests.held(server) == {BR_A: FOUR}
        audit(cloud)
    assert (guests.held(server), guests.named(port)) == (
        {BR_NEW: FOUR},
        [BR_NEW],
    )
    assert (guests.free(BR_NEW), stand_in.told) == (6000, [port])
    assert audit(cloud) == {}


def test_nothing_moves_off_an_agent_that_is_only_down(cloud, guests, tenant):
    port = tenant.port(egress=4000)
    server = guests.boot(port, allocated=FOUR)
    liveness.set_enabled(cloud, REPORT, False)
    cloud.settle()
    with chassis.enabled(cloud) as fleet:
        fleet.report('ch1', ovn.cms_options(a=KBPS))
        assert audit(cloud, 3) == {'allocation_misplaced': 'warning'}
        assert guests.held(server) == {BR_A: FOUR}
        cloud.delete_agent(REPORT)
        audit(cloud, 2)
        assert guests.held(server) == {ovn.provider('br-a'): FOUR}


def test_a_sound_cloud_gets_no_write(cloud, stand_in, guests, tenant):
    guests.boot(tenant.port(egress=4000), allocated=FOUR)
    specs = {f'resources1:{EGRESS}': '4000'}
    guests.boot(allocated=FOUR, extra_specs=specs)
    with cloud.proxy.recording() as requests:
        assert audit(cloud, 3) == {}
    assert proxy.writes(requests) == stand_in.told == []


@pytest.mark.parametrize(
    'boots', [11, pytest.param(50, marks=pytest.mark.long)]
)
def test_the_brake_holds_after_neutrons_database_is_restored(
    cloud, guests, tenant, run, boots
):
    missing = guests.boot(tenant.port(egress=4000), allocated={})
    restore = cloud.save('neutron')
    port, provider = tenant.port(egress=1), cloud.provider(BR_A)['uuid']
    newer = [guests.boot(allocated={EGRESS: 1}) for _ in range(boots)]
    tenant.bind(port, newer[0], 'cmp1', provider)
    restore()
    assert audit(cloud, 3)['repair_needed'] == 'critical'
    assert len(cloud.read(BR_A, 'allocations')) == boots + 1
    assert guests.held(missing) == {BR_A: FOUR}

    for server in newer[11:]:
        cloud.release(server)
    assert 'repair_needed' in audit(cloud)
    run('allocation repair --all')
    assert (audit(cloud), brief(cloud)) == ({}, [])


@pytest.mark.neutron({'rp_sync': {'audit_interval': 0}})
def test_with_the_audit_off_nothing_is_mended(cloud, guests, tenant):
    missing = guests.boot(tenant.port(egress=4000), allocated={})
    for _ in range(3):
        cloud.tick(400)
        cloud.settle()
    assert guests.held(missing) == {}


def test_a_repair_leaves_no_stale_group_id(cloud, guests, tenant):
    port = tenant.port(egress=4000, packets=10)
    server = guests.boot(port)
    uuids = [cloud.provider(name)['uuid'] for name in (BR_A, AGENT_RP)]
    tenant.bind(port, server, 'cmp1', *uuids)
    edit(cloud, server, BR_A, FOUR)
    allocations.repair(cloud, server)
    assert guests.named(port) == [BR_A, AGENT_RP]


def test_the_counters_of_a_pruned_provider_go(cloud, guests, tenant):
    port = tenant.port()
    guests.boot(port)
    assert guests.give(port, egress=1) == 200
    gone = str(uuid.uuid4())
    cloud.sql('INSERT INTO rp_sync_admission_counts VALUES (:id, 3)', id=gone)
    audit(cloud)
    assert cloud.sql('SELECT provider_id FROM rp_sync_admission_counts') == [
        (cloud.provider(BR_A)['uuid'],)
    ]


def test_a_guarantee_that_2_0_left_pending_is_placed(cloud, guests, tenant):
    port = tenant.port(egress=4000)
    server = guests.boot(port)
    cloud.sql('DELETE FROM rp_sync_servers')
    cloud.sql('INSERT INTO rp_sync_admissions VALUES (:id, 0, 1)', id=port)
    cloud.restart()
    cloud.tick(20)
    cloud.settle()
    assert (guests.held(server), guests.named(port)) == ({BR_A: FOUR}, [BR_A])


def test_a_lost_share_is_not_given_to_a_forged_device_id(
    cloud, guests, tenant
):
    port = tenant.port(egress=4000)
    owner, other = guests.boot(port, allocated={}), guests.boot()
    assert guests.put('port', port, device_id=other).ok
    audit(cloud, 2)
    assert (guests.held(other), guests.free()) == ({}, 6000)
    assert guests.put('port', port, device_id=owner).ok
    audit(cloud)
    assert guests.held(owner) == {BR_A: FOUR}

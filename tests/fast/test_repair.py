"""Findings and repairs, with the stand-in for Nova."""

import pytest

from neutron_rp_sync.sandbox import agents
from tests.harness import allocations, proxy, status
from tests.harness.allocations import (
    brief,
    edit,
    findings,
    look,
    reason,
    repair,
    results,
)
from tests.harness.cloud import AGENT_RP, BR_A, BR_B, EGRESS, amend
from tests.harness.guests import KBPS, REPORT

FOUR, EIGHT = {EGRESS: 4000}, {EGRESS: 8000}
BR_NEW = f'{AGENT_RP}:br-new'
RENAMED = agents.ovs('cmp1', {'br-new': KBPS, 'br-b': KBPS}, KBPS, 1000)


@pytest.fixture
def port(tenant):
    return tenant.port(egress=4000)


@pytest.fixture
def missing(guests, port):
    return guests.boot(port, allocated={})


def audit_twice(cloud):
    for _ in range(2):
        cloud.audit()
    return status.problems(cloud)


def test_requests_to_nova_do_not_grow_with_the_leaks(cloud, stand_in, missing):
    counts = []
    for more in (10, 30):
        for _ in range(more):
            stand_in.add_server(id=cloud.allocate(BR_A, 1))
        with stand_in.proxy.recording() as requests:
            assert results(look(cloud, missing)) == ['repairable']
        counts.append(len(requests))
    assert counts[0] == counts[1]


def test_a_port_was_moved_from_a_server_that_leaks(
    cloud, stand_in, guests, port
):
    stand_in.page_size = 1
    owner, other = guests.boot(port, allocated=FOUR), guests.boot()
    assert guests.put('port', port, device_id=other).ok
    assert f'{owner} of the same project' in reason(repair(cloud, other))
    assert f'{port} names this provider' in reason(repair(cloud, owner))


def test_a_check_of_an_unknown_host_fails(guests, run):
    done = run('allocation list --host nosuch --check', status=1)
    assert "'nosuch'" in done.stderr
    assert 'No finding' not in done.stdout
    run('allocation list --host CMP1 --check')


@pytest.mark.smoke
@pytest.mark.parametrize('may_reshape', [True, False])
def test_a_reservation_becomes_the_allocation_on_a_full_bridge(
    cloud, guests, tenant, missing, may_reshape
):
    guests.boot(tenant.port(egress=6000), allocated={EGRESS: 6000})
    cloud.resync(REPORT)
    assert guests.free() == 0
    offered = []

    def watch(request):
        offered.append(guests.free())
        if not may_reshape:
            request.headers['X-Roles'] = 'admin'

    with cloud.proxy.injecting(watch):
        assert results(repair(cloud, missing)) == ['repaired']
        cloud.settle()
    assert (guests.held(missing), guests.free()) == ({BR_A: FOUR}, 0)
    assert max(offered) == (0 if may_reshape else 4000)


def test_a_repair_takes_nothing_of_the_operators_reserved(
    cloud, guests, missing
):
    defaults = {'reserved': 1000, 'allocation_ratio': 0.5}
    cloud.report(amend(REPORT, inventory_defaults=defaults))
    rival = cloud.allocate(BR_A, 500)
    assert results(repair(cloud, missing)) == ['repaired']
    cloud.settle()
    assert cloud.read(BR_A, 'inventories')[EGRESS]['reserved'] == 1000

    edit(cloud, missing, BR_A, {})
    edit(cloud, rival, BR_A, {EGRESS: 501})
    assert '3999 of 4500 are free' in reason(repair(cloud, missing))


def test_a_sync_gets_in_before_the_write(cloud, guests, missing):
    cloud.allocate(BR_A, 6000)

    def reserve_first(request):
        if request.is_write:
            cloud.proxy.fault = None
            cloud.write(
                BR_A,
                'inventories',
                {EGRESS: {'total': KBPS, 'reserved': 4000}},
            )

    with cloud.proxy.injecting(reserve_first):
        assert results(repair(cloud, missing)) == ['repaired']
    assert guests.held(missing) == {BR_A: FOUR}


@pytest.mark.smoke
def test_a_port_is_moved_to_its_renamed_bridge(cloud, guests, tenant):
    port = tenant.port(egress=8000)
    server = guests.boot(port, allocated=EIGHT)
    cloud.report(RENAMED)
    assert guests.free(BR_NEW) == 2000
    assert (
        brief(cloud)
        == brief(cloud, host='cmp1')
        == [('misplaced', server, EIGHT, {})]
    )
    with guests.staying_bound(port):
        assert results(repair(cloud, server)) == ['repaired'] * 2
    cloud.settle()
    assert (guests.held(server), guests.named(port)) == (
        {BR_NEW: EIGHT},
        [BR_NEW],
    )
    assert (guests.free(BR_NEW), brief(cloud)) == (2000, [])


def test_a_port_that_cannot_be_moved_keeps_its_allocation(cloud, guests, port):
    server = guests.boot(port, allocated={EGRESS: 4500})
    cloud.report(agents.ovs('cmp1', {'br-new': 3999}))
    steps = {each['finding']: each for each in repair(cloud, server)['steps']}
    assert 'no longer fits' in steps['misplaced']['reason']
    assert (guests.held(server), guests.named(port)) == ({BR_A: FOUR}, [BR_A])


@pytest.mark.parametrize('on', ['bridge', 'NIC'])
def test_a_profile_that_lost_its_allocation(cloud, guests, tenant, on):
    provider, port = BR_A, tenant.port(egress=4000)
    if on == 'NIC':
        cloud.report(agents.sriov('cmp1', dict.fromkeys('abc', KBPS)))
        provider = f'cmp1:{agents.SRIOV}:c'
        port = tenant.port(
            'physnet2', {'binding:vnic_type': 'direct'}, egress=4000
        )
    server = guests.boot(port)
    edit(cloud, server, provider, FOUR)
    assert brief(cloud) == [('unplaced', server, FOUR, FOUR)]
    with guests.staying_bound(port), cloud.proxy.recording() as requests:
        assert results(repair(cloud, server)) == ['repaired']
    assert proxy.writes(requests) == brief(cloud) == []
    assert guests.named(port) == [provider]


@pytest.mark.parametrize('leak', [4000, 5000])
def test_a_member_gives_a_port_to_a_stranger_who_leaks(
    cloud, guests, port, leak
):
    server = guests.boot(port, allocated=FOUR)
    stranger = guests.boot(allocated={EGRESS: leak}, project='other')
    assert guests.put('port', port, device_id=stranger).ok
    for consumer in (server, stranger, server):
        repair(cloud, consumer)
    assert guests.held(server) == {BR_A: FOUR}
    assert guests.held(stranger) == {}


@pytest.mark.parametrize('project', ['other', 'tenant'])
def test_no_edit_of_a_port_is_critical(cloud, guests, tenant, port, project):
    second = tenant.port(egress=1000)
    guests.boot(port, second, allocated={EGRESS: 5000})
    other = guests.boot(project=project)
    assert guests.put('port', port, device_id=other).ok
    assert guests.put('port', second, device_owner='x').ok
    # So that the sums differ, and the audit looks.
    cloud.allocate(BR_A, 1)
    assert audit_twice(cloud) == {
        'allocation_missing': 'warning',
        'allocation_leaked': 'warning',
    }


def test_a_lost_allocation_that_cannot_be_mended_is_critical(cloud, missing):
    cloud.release(missing)
    assert audit_twice(cloud) == {'allocation_missing': 'critical'}


def test_an_offloaded_servers_port_blocks_nobody(
    cloud, stand_in, guests, port, missing
):
    stand_in.update(missing, status='SHELVED_OFFLOADED', host=None)
    cloud.release(missing)
    neighbour = guests.boot(allocated=FOUR)
    assert results(repair(cloud, neighbour)) == ['repaired']
    (found,) = findings(cloud)
    assert f'"openstack port unset --host {port}"' in found['cure']
    assert repair(cloud, missing)['steps'][0]['needs_other_cure']
    assert audit_twice(cloud) == {'allocation_abandoned': 'warning'}


def test_a_port_that_failed_to_bind(cloud, guests, tenant, run):
    port = tenant.port('physnet3', egress=4000)
    server = guests.boot(port, allocated=FOUR)
    assert (
        brief(cloud)
        == brief(cloud, host='cmp1')
        == [('unbound', server, FOUR, {})]
    )
    assert f'openstack port set --host cmp1 {port}' in reason(
        repair(cloud, server)
    )
    assert audit_twice(cloud) == {'allocation_unbound': 'warning'}
    assert (
        'allocation_findings{finding="unbound"} 1'
        in run('sync metrics').stdout
    )


def test_a_consumer_that_is_no_server_is_freed_by_name(
    cloud, stand_in, guests, tenant
):
    server = guests.boot()
    migration = stand_in.add_migration(server, 'finished', source='far')
    gone, plain = guests.boot(allocated=FOUR), tenant.port()
    del stand_in.servers[gone]
    edit(cloud, migration['uuid'], BR_B, FOUR)
    assert repair(cloud, gone)['steps'][0]['needs_other_cure']
    assert (
        'open migration'
        in repair(cloud, migration['uuid'], named=True)['error']
    )

    stand_in.add_host('far')
    stand_in.in_down_cell.add('far')
    for consumer in (gone, migration['uuid']):
        assert 'A cell of Nova' in reason(repair(cloud, consumer, named=True))
    stand_in.in_down_cell.clear()
    tenant.bind(plain, gone, 'cmp1')
    assert results(repair(cloud, gone, named=True)) == ['left']

    tenant.update(plain, host_id='')
    migration['status'] = 'confirmed'
    for consumer in (gone, migration['uuid']):
        assert results(repair(cloud, consumer, named=True)) == ['repaired']
    assert list(allocations.resources(cloud, gone).values()) == [
        {'MEMORY_MB': 1}
    ]
    assert brief(cloud) == []


def test_a_server_in_a_cell_that_is_down(cloud, stand_in, missing):
    stand_in.in_down_cell.add('cmp1')
    assert 'A cell of Nova' in reason(repair(cloud, missing, named=True))


def test_no_server_hides_a_finding_for_ever(cloud, stand_in, guests, missing):
    lost = [('missing', missing, FOUR, {})]
    for state in ('RESCUE', 'SHELVED'):
        stand_in.update(missing, status=state)
        assert results(look(cloud, missing)) == ['repairable']

    stand_in.update(missing, status='ACTIVE')
    stand_in.add_action(missing, 'attach_interface', finished=())
    assert brief(cloud) == []
    cloud.clock.advance(61)
    assert brief(cloud) == lost

    stand_in.update(missing, status='VERIFY_RESIZE')
    assert brief(cloud) == []
    cloud.clock.advance(86_401)
    cloud.report(REPORT)
    assert brief(cloud) == lost
    assert 'is VERIFY_RESIZE' in repair(cloud, missing)['error']


def test_findings_and_cures_fit_80_columns(
    cloud, guests, tenant, run, missing
):
    healed = guests.boot(tenant.port(egress=1), allocated={})
    cloud.release(healed)
    cloud.allocate(BR_B, 1)
    for command in ('allocation list', 'allocation repair --all --dry-run'):
        said = run(command).stdout
        assert max(map(len, said.splitlines())) <= 80, said
        assert 'placement audit' not in said
        assert (
            'nova-manage placement heal_allocations --skip-port-allocations '
            f'--instance {healed}'
        ) in said.replace('\\\n', '').splitlines()
    assert f'openstack network agent allocation repair {missing}' in (
        run('allocation list').stdout.splitlines()
    )

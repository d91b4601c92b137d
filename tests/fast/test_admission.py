"""A port's own update: lease, ask Nova, claim, check, settle."""

import contextlib
import uuid

import pytest
import sqlalchemy as sa
from neutron_lib import exceptions
from neutron_lib.callbacks import events, priority_group, registry, resources
from oslo_db import exception as db_exc

from neutron_rp_sync.admission.port_update import PortUpdate
from neutron_rp_sync.sandbox import agents
from tests.harness import allocations, proxy, status
from tests.harness.allocations import brief, waiting
from tests.harness.cloud import (
    AGENT_RP,
    BR_A,
    EGRESS,
    INGRESS,
    PACKETS,
    amend,
)
from tests.harness.guests import REPORT

pytestmark = pytest.mark.series

EIGHT = {EGRESS: 8000}
DIRECT = {'binding:vnic_type': 'direct'}
NIC = f'cmp1:{agents.SRIOV}:ens0'


@pytest.fixture
def port(tenant):
    return tenant.port()


@pytest.fixture
def server(guests, port):
    return guests.boot(port)


def wait(cloud, seconds):
    cloud.tick(seconds)
    cloud.settle()


@pytest.mark.smoke
def test_it_is_exact_when_the_reply_comes(cloud, guests, tenant, port, server):
    steps = [
        ({'egress': 4000}, {BR_A: {EGRESS: 4000}}),
        (
            {'egress': 8000, 'packets': 9},
            {BR_A: EIGHT, AGENT_RP: {PACKETS: 9}},
        ),
        ({'ingress': 1}, {BR_A: {INGRESS: 1}}),
        ({'packets': 9}, {AGENT_RP: {PACKETS: 9}}),
    ]
    with guests.staying_bound(port):
        for amounts, held in steps:
            reply = guests.put(
                'port', port, qos_policy_id=tenant.policy(**amounts)
            )
            assert reply.ok, reply.text
            assert (guests.held(server), guests.named(port)) == (held, [*held])
        shown = tenant.update(port, qos_policy_id=tenant.policy(egress=1))
        assert shown['binding:profile'] == tenant.show(port)['binding:profile']
        assert guests.put('port', port, qos_policy_id=None).ok
    assert guests.held(server) == {}
    assert 'allocation' not in tenant.show(port)['binding:profile']
    assert waiting(cloud) == cloud.owed() == brief(cloud) == []
    events = allocations.history(cloud, server, 'place')
    assert {event['trigger'] for event in events} == {'port_update'}


@pytest.mark.smoke
def test_what_does_not_fit_is_refused(cloud, guests, tenant, port, server):
    policy = tenant.policy(egress=40_000)
    network = tenant.show(port)['network_id']
    with cloud.proxy.recording() as requests:
        for kind, id in (('port', port), ('network', network)):
            reply = guests.put(kind, id, qos_policy_id=policy)
            assert reply.status_code == 409
            assert 'too little capacity left (egress)' in reply.text
            assert 'cmp1' not in reply.text
    assert proxy.writes(requests) == waiting(cloud) == []
    assert tenant.show(port)['resource_request'] is None


def test_a_boot_that_is_only_allocated_counts(cloud, guests, port, server):
    cloud.allocate(BR_A, 3000)
    assert guests.give(port, egress=7001) == 409
    assert guests.give(port, egress=7000) == 200


def test_a_closed_provider_admits_nothing(cloud, guests, port, server):
    agent = f'/v2.0/agents/{cloud.agent(REPORT)["id"]}'
    cloud.neutron.call('PUT', agent, json={'agent': {'admin_state_up': False}})
    wait(cloud, 30)
    assert guests.give(port, egress=1) == 409


def test_a_frozen_provider_admits_only_what_placement_checks(
    cloud, guests, five, port, server
):
    cloud.report(amend(REPORT, inventory_defaults={'reserved': 'some'}))
    assert guests.give(port, egress=1) == 409
    assert guests.give(port, packets=10) == 200
    assert guests.give(five[0], egress=10_001) == 409
    assert guests.give(five[0], egress=8000) == 200


def test_a_rule_on_the_data_plane_only(cloud, guests, port, server):
    cloud.report(amend(REPORT, bandwidths={}))
    with cloud.proxy.recording() as requests:
        assert guests.give(port, egress=40_000) == 200
        cloud.settle()
    assert proxy.writes(requests) == waiting(cloud) == brief(cloud) == []


@pytest.mark.parametrize('kind', ['port', 'network'])
def test_one_group_that_does_not_fit_refuses_both(cloud, guests, tenant, kind):
    network = tenant.network(qos_policy_id=tenant.policy(egress=1000))
    port = tenant.port(fields={'network_id': network})
    server = guests.boot(port, allocated={EGRESS: 1000})
    id = port if kind == 'port' else network
    assert guests.give(id, kind, egress=2000, packets=1001) == 409
    assert guests.held(server) == {BR_A: {EGRESS: 1000}}

    assert guests.give(id, kind, egress=2000, packets=1000) == 200
    cloud.settle()
    assert guests.held(server) == {
        BR_A: {EGRESS: 2000},
        AGENT_RP: {PACKETS: 1000},
    }
    assert guests.named(port) == [BR_A, AGENT_RP]
    assert tenant.show(port)['binding:profile']['pci_slot']


@contextlib.contextmanager
def on_port_update(event, callback, offset):
    def call(*args, **options):
        callback()

    priority = priority_group.PRIORITY_DEFAULT + offset
    registry.subscribe(call, resources.PORT, event, priority)
    try:
        yield
    finally:
        registry.unsubscribe(call, resources.PORT, event)


def test_a_port_gains_its_networks_policy_by_its_owner(
    cloud, guests, tenant, port, server
):
    network = tenant.show(port)['network_id']
    for amount, answer in ((10_001, 409), (8000, 200)):
        assert guests.put('port', port, device_owner='network:x').ok
        assert guests.give(network, 'network', egress=amount) == 200
        reply = guests.put('port', port, device_owner='compute:nova')
        assert reply.status_code == answer
    cloud.settle()
    assert guests.held(server) == {BR_A: EIGHT}


@pytest.mark.parametrize(
    'nics', [['ens0'], ['ens0', 'other', 'ens2']], ids=len
)
def test_an_sr_iov_port(cloud, guests, tenant, nics):
    cloud.report(agents.sriov('cmp1', dict.fromkeys(nics, 10_000)))
    port = tenant.port('physnet2', DIRECT)
    server = guests.boot(port)
    with guests.staying_bound(port):
        assert guests.give(port, egress=10_001) == 409
        assert guests.give(port, egress=8000) == 200
        cloud.settle()
    assert guests.free(NIC) == 2000
    if len(nics) == 1:
        assert (guests.held(server), guests.named(port)) == (
            {NIC: EIGHT},
            [NIC],
        )
    else:
        assert guests.held(server) == {}
        (found,) = allocations.findings(cloud)
        assert 'several NICs' in found['cure']
        assert 'a detach or a revert can fail' in found['cure']


def test_a_container_s_port_stays_reserved(cloud, stand_in, guests, tenant):
    container = tenant.port()
    del stand_in.servers[guests.boot(container)]
    assert guests.give(container, egress=8000) == 200
    for _ in range(3):
        cloud.audit()
    assert guests.free() == 2000
    assert cloud.read(BR_A, 'allocations') == {}
    assert allocations.findings(cloud) == waiting(cloud) == []


def test_an_update_that_changes_no_policy_runs_none_of_our_sql(
    cloud, guests, tenant
):
    port = tenant.port(egress=1000)
    guests.boot(port, allocated={EGRESS: 1000})
    plain = tenant.port()
    guests.boot(plain)
    same, no_guarantee = tenant.show(port)['qos_policy_id'], tenant.policy()
    ours = []

    def note(connection, cursor, statement, *rest):
        # Each resource_request that Neutron shows costs a read of segments.
        if 'rp_sync' in statement and 'is_ready' not in statement:
            ours.append(statement)

    sa.event.listen(cloud.plane.engine, 'before_cursor_execute', note)
    try:
        for changes in (
            {'name': 'n'},
            {'device_owner': 'x'},
            {'qos_policy_id': same},
        ):
            assert guests.put('port', port, **changes).ok
        assert ours == []
        assert guests.put('port', plain, qos_policy_id=no_guarantee).ok
        assert len(ours) == 1
    finally:
        sa.event.remove(cloud.plane.engine, 'before_cursor_execute', note)


def test_a_cloud_with_no_nova_only_reserves(cloud, synced, tenant, port):
    tenant.bind(port, str(uuid.uuid4()), 'cmp1')
    tenant.update(port, qos_policy_id=tenant.policy(egress=8000))
    cloud.settle()
    assert cloud.read(BR_A, 'inventories')[EGRESS]['reserved'] == 8000
    assert waiting(cloud) == []


@pytest.fixture
def five(guests, tenant):
    """A port of 5,000 kbit/s, and its server."""
    port = tenant.port(egress=5000)
    return port, guests.boot(port, allocated={EGRESS: 5000})


@pytest.mark.smoke
@pytest.mark.parametrize('amount', [1000, 8000])
def test_a_failed_update_changes_no_allocation(
    cloud, guests, tenant, five, amount
):
    port, server = five
    taken = tenant.show(tenant.port())['mac_address']
    policy = tenant.policy(egress=amount)

    def fail():
        raise exceptions.MacAddressInUse(net_id='', mac=taken)

    with on_port_update(events.PRECOMMIT_UPDATE, fail, 5):
        assert (
            guests.put('port', port, qos_policy_id=policy).status_code == 409
        )
    assert guests.held(server) == {BR_A: {EGRESS: 5000}}
    assert (guests.named(port), waiting(cloud)) == ([BR_A], [])


def test_an_update_that_neutron_retries_allocates_once(guests, five):
    port, server = five
    errors = [db_exc.DBDeadlock(), db_exc.DBDeadlock()]

    def deadlock():
        if errors:
            raise errors.pop()

    with on_port_update(events.PRECOMMIT_UPDATE, deadlock, 5):
        assert guests.give(port, egress=10_000, packets=10) == 200
    assert errors == []
    assert guests.held(server) == {
        BR_A: {EGRESS: 10_000},
        AGENT_RP: {PACKETS: 10},
    }


def test_a_port_falls_back_on_its_networks_policy(cloud, guests, tenant):
    network = tenant.network(qos_policy_id=tenant.policy(egress=8000))
    port = tenant.port(fields={'network_id': network}, egress=1000)
    server = guests.boot(port, allocated={EGRESS: 1000})
    rival = cloud.allocate(BR_A, 2001)
    assert guests.put('port', port, qos_policy_id=None).status_code == 409
    assert guests.held(server) == {BR_A: {EGRESS: 1000}}
    cloud.release(rival)
    assert guests.put('port', port, qos_policy_id=None).ok
    assert (guests.held(server), guests.named(port)) == ({BR_A: EIGHT}, [BR_A])
    # It has no policy of its own to lose.
    with cloud.proxy.recording() as requests:
        assert guests.put('port', port, qos_policy_id=None).ok
    assert (requests, guests.held(server)) == ([], {BR_A: EIGHT})


@pytest.mark.parametrize('rival', ['a boot', 'another update'])
def test_of_two_that_want_the_last_room_one_wins(
    cloud, guests, tenant, port, server, rival
):
    other = tenant.port(egress=1000)
    guests.boot(other, allocated={EGRESS: 1000})
    eight, won = tenant.policy(egress=8000), []

    def come_first(request):
        if request.is_write:
            cloud.proxy.fault = None
            won.append(
                cloud.allocate(BR_A, 7000)
                if rival == 'a boot'
                else guests.put('port', other, qos_policy_id=eight).ok
            )

    with cloud.proxy.injecting(come_first):
        assert guests.put('port', port, qos_policy_id=eight).status_code == 409
    assert won[0]
    assert (guests.held(server), guests.free()) == ({}, 2000)
    assert tenant.show(port)['qos_policy_id'] is None


def test_a_second_update_of_the_server_waits_for_the_first(
    cloud, guests, tenant, five
):
    port, server = five
    second, answers = tenant.port(), []
    tenant.bind(second, server, 'cmp1')
    one = tenant.policy(egress=1)

    def update_the_second():
        if not answers:
            answers.append(None)
            answers.append(guests.put('port', second, qos_policy_id=one))

    # After the first one's claim, and before its transaction.
    with on_port_update(events.BEFORE_UPDATE, update_the_second, 5):
        assert guests.give(port, egress=8000) == 200
    assert answers[1].json()['NeutronError']['type'] == 'GuaranteeServerBusy'
    assert guests.held(server) == {BR_A: EIGHT}


@pytest.mark.parametrize(
    ('limit', 'amount'),
    [('max_unit', 8000), ('min_unit', 999), ('step_size', 1500)],
)
def test_the_unit_limits_apply(
    cloud, guests, tenant, port, server, limit, amount
):
    cloud.report(amend(REPORT, inventory_defaults={limit: 1000}))
    container = tenant.port()
    tenant.bind(container, '', 'cmp1')
    for each in (port, container):
        assert guests.give(each, egress=amount) == 409
        assert guests.give(each, egress=1000) == 200
    assert waiting(cloud) == []


def test_max_unit_limits_the_sum_of_a_servers_ports(
    cloud, guests, tenant, five
):
    cloud.report(amend(REPORT, inventory_defaults={'max_unit': 6000}))
    second = tenant.port()
    tenant.bind(second, five[1], 'cmp1')
    assert guests.give(second, egress=1001) == 409
    assert guests.give(second, egress=1000) == 200


def test_a_swap_to_a_rate_that_the_host_lacks(guests, port, server):
    assert guests.give(port, packets=10) == 200
    assert guests.give(port, packets_in=10) == 409
    assert guests.held(server) == {AGENT_RP: {PACKETS: 10}}


def test_a_vdpa_port_gains_and_swaps(cloud, guests, tenant):
    port = tenant.port()
    server = guests.boot(port)
    cloud.sql(
        "UPDATE ml2_port_bindings SET vnic_type = 'vdpa' WHERE port_id = :id",
        id=port,
    )
    for amount in (4000, 5000):
        assert guests.give(port, egress=amount) == 200
        assert guests.held(server) == {BR_A: {EGRESS: amount}}


BUSY = {
    'live migration': ('MIGRATING', 'running', None),
    'resize': ('VERIFY_RESIZE', 'finished', None),
    'build': ('BUILD', None, None),
    'shelve': ('ACTIVE', None, 'shelve'),
    'attach': ('ACTIVE', None, 'attach_interface'),
    'detach': ('ACTIVE', None, 'detach_interface'),
}


def test_it_is_refused_while_nova_works_on_the_ports(
    cloud, stand_in, guests, tenant, five
):
    port, server = five
    policies = [tenant.policy(egress=8000), tenant.policy(egress=1), None]
    for name, (state, migration, action) in BUSY.items():
        stand_in.update(server, status=state)
        if migration:
            stand_in.add_migration(server, migration)
        if action:
            stand_in.add_action(server, action, finished=[False])
        for policy in policies:
            reply = guests.put('port', port, qos_policy_id=policy)
            assert reply.status_code == 409, name
        stand_in.migrations.clear()
        stand_in.actions[server].clear()
    assert (guests.held(server), waiting(cloud)) == (
        {BR_A: {EGRESS: 5000}},
        [],
    )


def test_no_other_task_refuses_it(cloud, stand_in, guests, five):
    port, server = five
    stand_in.add_action(server, 'createImage', finished=[False])
    # A crash has left this record open.
    stand_in.add_migration(server, 'migrating')
    cloud.clock.advance(86_401)
    cloud.report(REPORT)
    stand_in.add_action(server, 'reboot', finished=[False])
    with stand_in.proxy.recording() as asked:
        for amount, state in enumerate(('ERROR', 'REBOOT', 'SHUTOFF'), 4999):
            stand_in.update(server, status=state, task='image_uploading')
            assert guests.give(port, egress=amount) == 200
            assert guests.held(server) == {BR_A: {EGRESS: amount}}
    # For these, Nova would call Neutron back.
    paths = {request.path.partition('?')[0] for request in asked}
    assert not paths & {f'/v2.1/servers/{server}', '/v2.1/servers/detail'}


def test_an_action_that_is_just_ending_is_waited_for(stand_in, guests, five):
    port, server = five
    action = stand_in.add_action(server, 'attach_interface', finished=[False])

    def end_it(request):
        if len(asked) > 6:
            action['events'][0]['finish_time'] = action['start_time']

    with stand_in.proxy.recording() as asked, stand_in.proxy.injecting(end_it):
        assert guests.give(port, egress=8000) == 200


def test_a_flavors_bandwidth_is_kept(guests, tenant):
    port = tenant.port(egress=1000)
    server = guests.boot(port, allocated={EGRESS: 1300})
    for amount in (8000, 1):
        assert guests.give(port, egress=amount) == 200
        assert guests.held(server) == {BR_A: {EGRESS: amount + 300}}
    assert guests.put('port', port, qos_policy_id=None).ok
    assert guests.held(server) == {BR_A: {EGRESS: 300}}


def test_a_provider_of_another_service_is_swapped_on(
    cloud, guests, tenant, five
):
    port, server = five
    body = {
        'name': 'switch',
        'parent_provider_uuid': cloud.provider('cmp1')['uuid'],
    }
    switch = cloud.placement.call('POST', '/resource_providers', json=body)[
        'uuid'
    ]
    cloud.write('switch', 'inventories', {EGRESS: {'total': 7000}})
    allocations.edit(cloud, server, 'switch', {EGRESS: 5000})
    allocations.edit(cloud, server, BR_A, {})
    cloud.sql(
        'UPDATE ml2_port_bindings SET profile = replace(profile, :old, :new)',
        old=cloud.provider(BR_A)['uuid'],
        new=switch,
    )
    assert guests.give(port, egress=7001) == 409
    assert guests.give(port, egress=7000) == 200
    assert guests.held(server) == {'switch': {EGRESS: 7000}}
    assert guests.named(port) == ['switch']


@pytest.mark.parametrize(
    'step', [events.BEFORE_UPDATE, events.PRECOMMIT_UPDATE]
)
@pytest.mark.parametrize('amount', [1000, 8000])
def test_neutron_is_killed(cloud, guests, tenant, five, step, amount):
    """Before the transaction the update is lost, and after it the settle."""
    port, server = five
    policy = tenant.policy(egress=amount)

    def die():
        cloud.kill()
        if step == events.BEFORE_UPDATE:
            raise exceptions.ServiceUnavailable

    with on_port_update(step, die, 5), pytest.MonkeyPatch.context() as patch:
        patch.setattr(PortUpdate, 'finish', lambda self: None)
        guests.put('port', port, qos_policy_id=policy)
    cloud.restart()
    assert status.read(cloud)['waiting']['servers'] == 1
    wait(cloud, 61)
    expected = 5000 if step == events.BEFORE_UPDATE else amount
    assert guests.held(server) == {BR_A: {EGRESS: expected}}
    assert (guests.named(port), waiting(cloud)) == ([BR_A], [])


@pytest.mark.parametrize('down', ['Placement', 'Nova', 'its cell'])
def test_a_service_is_down(cloud, stand_in, guests, tenant, five, port, down):
    plain = guests.boot(port)
    service = cloud.proxy if down == 'Placement' else stand_in.proxy
    if down == 'its cell':
        stand_in.in_down_cell.add('cmp1')
    with service.injecting(None if down == 'its cell' else proxy.Reply(503)):
        for each in (port, five[0]):
            assert guests.give(each, egress=1000) == 503
    assert guests.held(plain) == {}
    assert guests.held(five[1]) == {BR_A: {EGRESS: 5000}}
    assert tenant.show(port)['qos_policy_id'] is None
    assert waiting(cloud) == []


def test_what_waits_is_shown(cloud, stand_in, guests, run, five):
    port, server = five

    def hang_up():
        cloud.proxy.fault = lambda request: proxy.Reply(503)

    with on_port_update(events.AFTER_UPDATE, hang_up, 5):
        assert guests.give(port, egress=1000) == 200
    wait(cloud, 601)
    assert status.problems(cloud)['servers_waiting'] == 'warning'
    assert server in run('sync status').stdout
    assert 'neutron_rp_sync_waiting_servers 1\n' in run('sync metrics').stdout
    cloud.proxy.fault = None
    wait(cloud, 41)
    assert guests.held(server) == {BR_A: {EGRESS: 1000}}
    assert status.read(cloud)['waiting'] == {'servers': 0, 'age': 0}


def test_a_nova_that_refuses_us_is_no_worse_than_in_tree(
    cloud, stand_in, guests, five, port, server
):
    with stand_in.proxy.injecting(proxy.Reply(403)):
        assert guests.give(five[0], egress=1000) == 200
        assert guests.give(port, egress=8000) == 200
        cloud.settle()
    assert guests.held(five[1]) == {BR_A: {EGRESS: 1000}}
    assert (guests.held(server), guests.free()) == ({}, 1000)


def test_without_the_service_role(cloud, guests, five):
    port, server = five
    with cloud.proxy.injecting(
        lambda r: r.headers.update({'X-Roles': 'admin'})
    ):
        assert guests.give(port, egress=8000) == 200
        cloud.audit()
    assert guests.held(server) == {BR_A: EIGHT}
    assert status.problems(cloud) == {'no_service_role': 'warning'}
    cloud.audit()
    assert status.problems(cloud) == {}


def test_a_late_write_does_not_undo_a_migration(cloud, stand_in, guests, five):
    port, server = five
    cloud.add_hypervisor('cmp2')
    cloud.add_memory('cmp2')
    generation = allocations.read(cloud, server)['consumer_generation']

    def migrate_first(request):
        if request.is_write:
            cloud.proxy.fault = None
            guests.begin_resize(server)
            # Until the consumer has the generation that the write carries.
            for _ in range(generation):
                allocations.edit(
                    cloud, server, 'cmp2', {'MEMORY_MB': 1}, 'tenant'
                )

    with cloud.proxy.injecting(migrate_first):
        assert guests.give(port, egress=8000) == 409
    assert list(allocations.resources(cloud, server)) == [
        cloud.provider('cmp2')['uuid']
    ]


@pytest.mark.parametrize(
    'edit', [{'device_owner': 'network:x'}, {'device_id': ''}], ids=str
)
def test_a_member_disowns_a_port_first(cloud, guests, five, edit):
    port, server = five
    assert guests.put('port', port, **edit).ok
    assert guests.give(port, egress=10_001) == 409
    assert guests.give(port, egress=8000) == 200
    cloud.audit()
    assert (guests.held(server), guests.named(port)) == ({BR_A: EIGHT}, [BR_A])
    assert guests.free() == 2000


def test_a_strangers_server_is_given_nothing(cloud, guests, tenant, port):
    stranger = guests.boot(project='other')
    tenant.bind(port, '', 'cmp1')
    assert guests.put('port', port, device_id=stranger).ok
    assert guests.give(port, egress=8000) == 200
    guests.set_status('ACTIVE', port)
    for _ in range(2):
        cloud.audit()
    assert (guests.held(stranger), guests.free()) == ({}, 2000)


@pytest.mark.parametrize('end', ['unset', 'unbound', 'deleted'])
def test_a_containers_guarantee_is_reserved_while_it_lasts(
    cloud, guests, tenant, port, end
):
    tenant.bind(port, str(uuid.uuid4()), 'cmp1')
    with cloud.proxy.injecting(proxy.Reply(503)):
        assert guests.give(port, egress=8000) == 200
        cloud.settle()
    wait(cloud, 11)
    assert guests.free() == 2000
    assert cloud.sync(REPORT)['state'] == 'synced'
    if end == 'unset':
        assert guests.put('port', port, qos_policy_id=None).ok
    elif end == 'unbound':
        tenant.update(port, host_id='')
    else:
        cloud.neutron.call('DELETE', f'/v2.0/ports/{port}')
    cloud.settle()
    assert guests.free() == 10_000

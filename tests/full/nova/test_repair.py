"""What a repair writes, and each way in which it could do harm."""

import concurrent.futures
import uuid

import pytest

from tests.harness import allocations, proxy
from tests.harness.allocations import (
    brief,
    edit,
    look,
    look_again,
    reason,
    repair,
    results,
)
from tests.harness.cloud import EGRESS, INGRESS, PACKETS, eventually
from tests.harness.servers import agent, bridge

BR_A, BR_B = bridge('cmp1'), bridge('cmp1', 'br-b')
GUARANTEE = {EGRESS: 4000}
long = pytest.mark.long


@pytest.fixture
def port(tenant):
    return tenant.port(egress=4000)


@pytest.fixture
def server(servers, port):
    return servers.boot(port)


@pytest.fixture
def missing(cloud, server):
    edit(cloud, server, BR_A, {})
    return server


@pytest.fixture
def leaking(cloud, server):
    edit(cloud, server, BR_B, {EGRESS: 500})
    return server


@pytest.fixture
def no_writes(cloud, server):
    with cloud.proxy.recording() as requests:
        yield
    assert [r for r in proxy.writes(requests) if 'alloc' in r.path] == []


def test_it_changes_our_classes_on_our_providers_once(
    cloud, servers, tenant, shell
):
    port = tenant.port(egress=4000, ingress=100, packets=10)
    server = servers.boot(port)
    cloud.placement.call('PUT', '/resource_classes/CUSTOM_QUEUE')
    inventories = cloud.read(BR_A, 'inventories')
    cloud.write(
        BR_A, 'inventories', {**inventories, 'CUSTOM_QUEUE': {'total': 8}}
    )
    foreign = f'switch-{uuid.uuid4()}'
    cloud.add_hypervisor(foreign)
    cloud.write(foreign, 'inventories', {EGRESS: {'total': 100}})
    edit(cloud, server, foreign, {EGRESS: 7})
    edit(cloud, server, BR_A, {EGRESS: 4000, INGRESS: 100, 'CUSTOM_QUEUE': 2})
    sound = allocations.resources(cloud, server)
    owner = allocations.read(cloud, server)
    edit(cloud, server, BR_A, {INGRESS: 900, 'CUSTOM_QUEUE': 2})
    edit(cloud, server, BR_B, {EGRESS: 500})
    edit(cloud, server, 'cmp1:Open vSwitch agent', {PACKETS: 3})

    with cloud.proxy.recording() as requests:
        planned = shell.column('Result', 'allocation repair --all --dry-run')
        assert planned == ['would be repaired'] * 3
        assert proxy.writes(requests) == []

        typed = f' {server.upper()} '
        done = shell.column('Result', 'allocation repair', typed, server)
        assert done == ['repaired'] * 3
        assert allocations.resources(cloud, server) == sound
        now = allocations.read(cloud, server)
        for field in ('project_id', 'user_id'):
            assert now[field] == owner[field]

        assert repair(cloud, server)['steps'] == []
        assert len(proxy.writes(requests)) == 1
    assert brief(cloud, host='cmp1') == []
    (event,) = [
        each
        for each in allocations.history(cloud, server)
        if each['provider_name'] == BR_B
    ]
    assert (event['before'], event['after']) == ({EGRESS: 500}, {})
    assert event['user_id'] and event['request_id']


@long
def test_a_migration_starts_between_the_looks(cloud, servers, leaking):
    first = look(cloud, leaking)
    servers.migrate(leaking)
    with cloud.proxy.recording() as requests:
        assert 'is VERIFY_RESIZE' in look_again(cloud, first)['error']

        # The migration now holds the leak, and is no server to repair.
        (migration,) = cloud.read(BR_B, 'allocations')
        outcome = look(cloud, migration)
        assert 'open migration' in outcome['error']
        assert outcome['seen'] is None

        # Back at rest with the same amounts. Nova cannot revert a leak, so it
        # is made anew.
        edit(cloud, migration, BR_B, {})
        servers.revert(leaking)
        edit(cloud, leaking, BR_B, {EGRESS: 500})
        assert 'changed after the dry run' in reason(look_again(cloud, first))
    assert proxy.writes(requests) == []


@long
def test_a_migration_ends_between_the_looks(
    cloud, servers, missing, no_writes
):
    first = look(cloud, missing)
    servers.migrate(missing)
    servers.confirm(missing)
    assert look_again(cloud, first)['steps'] == []
    assert servers.held(missing) == {bridge('cmp2'): GUARANTEE}


@long
def test_a_migration_starts_just_before_the_write(cloud, servers, leaking):
    first = look(cloud, leaking)

    def migrate_first(request):
        if request.is_write:
            servers.begin(leaking, 'migrate')
            # Not to its end: the plugin's request would time out.
            eventually(lambda: leaking not in cloud.read(BR_B, 'allocations'))

    with (
        cloud.proxy.injecting(migrate_first),
        cloud.proxy.recording() as requests,
    ):
        outcome = look_again(cloud, first)
    assert [each.status for each in proxy.writes(requests)] == [409]
    assert 'Placement refused' in reason(outcome)
    servers.wait(leaking, 'VERIFY_RESIZE')
    assert servers.held(leaking) == {bridge('cmp2'): GUARANTEE}


@long
def test_the_allocation_changes_while_nova_is_asked(
    cloud, nova, servers, leaking
):
    first = look(cloud, leaking)
    with (
        concurrent.futures.ThreadPoolExecutor() as pool,
        nova.proxy.injecting(proxy.Gate()) as question,
        cloud.proxy.recording() as requests,
    ):
        second = pool.submit(look_again, cloud, first)
        question.wait()
        edit(cloud, leaking, BR_B, {EGRESS: 600})
        question.open()
        assert 'changed after the dry run' in reason(second.result())
    assert proxy.writes(requests) == []


@long
@pytest.mark.parametrize(
    ('fault', 'held'),
    [
        (proxy.LOSE_REPLY, {BR_A: GUARANTEE}),
        (proxy.placement_error(500, 'Oops'), {}),
    ],
    ids=['lost reply', '500'],
)
def test_a_write_in_doubt_is_recorded(cloud, servers, missing, fault, held):
    first = look(cloud, missing)
    with (
        cloud.proxy.injecting(lambda r: fault if r.is_write else None),
        cloud.proxy.recording() as requests,
    ):
        outcome = look_again(cloud, first)
    assert len(proxy.writes(requests)) == 1
    assert 'may have been written' in outcome['steps'][0]['reason']
    assert servers.held(missing) == held
    (event,) = allocations.history(cloud, missing)
    assert 'may have been written' in event['message']


def test_a_port_is_being_detached(
    cloud, nova, servers, tenant, port, server, no_writes
):
    gate = proxy.Gate(lambda request: request.is_write)
    with nova.placement_proxy.injecting(gate):
        servers.begin_detach(server, port)
        gate.wait()
        assert not tenant.show(port)['device_id']
        assert servers.held(server) == {BR_A: GUARANTEE}
        assert servers.show(server)['OS-EXT-STS:task_state'] is None
        assert brief(cloud) == []
        assert 'detach_interface' in repair(cloud, server)['error']
    servers.wait(server)
    assert servers.held(server) == {}


def test_a_member_disowns_a_port(cloud, servers, port, server, no_writes):
    for device_id, owner in (
        ('', 'compute:nova'),
        ('../os-services?\x1b[2J', 'compute:nova'),
        (str(uuid.uuid4()), 'compute:nova'),
        (server.upper(), 'compute:nova'),
    ):
        assert servers.put(
            'port', port, device_id=device_id, device_owner=owner
        ).ok
        assert ('leaked', server, {}, GUARANTEE) in brief(cloud, host='cmp1')
        assert f'{port} names this provider' in reason(repair(cloud, server))
        assert 'Nova has no server' in reason(repair(cloud, device_id))
    assert servers.put('port', port, device_id=server, device_owner='mine').ok
    assert brief(cloud, host='cmp1') == []
    assert servers.held(server) == {BR_A: GUARANTEE}


@long
@pytest.mark.parametrize(
    ('host', 'why'),
    [('cmp1', 'of the same project still'), ('cmp2', "server is on 'cmp2'")],
)
def test_a_member_gives_a_port_to_another_server(
    cloud, servers, port, server, no_writes, shell, host, why
):
    other = servers.boot(host=host)
    assert servers.put('port', port, device_id=other).ok
    assert brief(cloud, host='cmp1') == [
        ('leaked', server, {}, GUARANTEE),
        ('missing', other, GUARANTEE, {}),
    ]
    said = shell('allocation repair', server, other, status=1).stderr
    assert why in said
    assert f'{port} names this provider' in said


@long
def test_all_mends_what_is_missing_before_it_frees(
    cloud, servers, tenant, shell, missing
):
    other = servers.boot()
    edit(cloud, other, BR_A, {EGRESS: 500})
    assert 'repair its server first' in reason(look(cloud, other))
    assert shell.column('Result', 'allocation repair --all') == 2 * [
        'repaired'
    ]
    assert servers.held(missing) == {BR_A: GUARANTEE}
    assert servers.held(other) == {}


@long
def test_nova_does_not_answer(cloud, nova, shell, missing, no_writes):
    first = look(cloud, missing)
    for fault, words in (
        (proxy.RESET, 'Nova cannot be asked'),
        (proxy.Reply(503), 'Nova answered 503'),
        (proxy.Reply(404), 'Nova answered 404 to GET /os-migrations'),
        (proxy.Reply(200, b'<html>'), "not JSON of Nova's kind"),
    ):
        with nova.proxy.injecting(fault):
            (found,) = allocations.findings(cloud)
            assert (found['finding'], found['verified']) == ('missing', False)
            assert words in found['cure']
            assert words in reason(look_again(cloud, first))
    with nova.proxy.refusing():
        said = shell('allocation repair --all', status=1).stderr
    assert 'Nova cannot be asked' in said


@long
def test_nova_hangs(cloud, nova, servers, tenant, missing, no_writes):
    for _ in range(12):
        cloud.allocate(BR_B, 1)
    with nova.proxy.injecting(proxy.Gate()), nova.proxy.recording() as asked:
        found = allocations.findings(cloud)
    assert [each['verified'] for each in found] == 13 * [False]
    assert len(asked) <= 4


@long
def test_the_user_of_nova_is_no_admin(cloud, missing, no_writes):
    reader = cloud.plane.keystone.credentials('reader')
    cloud.forget_configuration()
    cloud.plane.reconfigure('neutron-api', {'nova': reader})
    (found,) = allocations.findings(cloud)
    assert found['consumer_type'] == 'unverified'
    assert 'needs the admin role' in found['cure']
    assert 'needs the admin role' in reason(repair(cloud, missing))


def test_the_amount_no_longer_fits(cloud, missing, no_writes):
    first = look(cloud, missing)
    rival = cloud.allocate(BR_A, 7000)
    words = reason(look_again(cloud, first))
    assert f'needs 4000 more of {EGRESS}, and 3000 of 10000 are free' in words
    cloud.release(rival)
    cloud.report(agent('cmp1', a=None))
    assert 'no agent reports it' in reason(repair(cloud, missing))


@long
def test_a_leak_on_a_withdrawn_device_is_freed(cloud, servers, server):
    edit(cloud, server, BR_A, {EGRESS: 9000})
    cloud.report(agent('cmp1', a=None))
    assert results(repair(cloud, server)) == ['repaired']
    assert servers.held(server) == {BR_A: GUARANTEE}


@long
def test_the_consumer_is_an_ended_migration_or_no_server(
    cloud, servers, run, server
):
    servers.migrate(server)
    (migration,) = cloud.read(BR_A, 'allocations')
    servers.confirm(server)
    edit(cloud, migration, BR_A, GUARANTEE)
    stranger = cloud.allocate(BR_B, 1)

    found = {f['consumer_id']: f for f in allocations.findings(cloud)}
    assert found.keys() == {migration, stranger}
    assert found[migration]['consumer_type'] == 'migration'
    assert found[migration]['server_id'] == server
    assert found[stranger]['consumer_type'] == 'other'
    assert run.column('Result', 'allocation repair --all') == 2 * ['left']
    freed = run.column('Result', 'allocation repair', migration, stranger)
    assert freed == 2 * ['repaired']
    assert brief(cloud) == []


@long
def test_a_server_in_error_is_listed_and_left(
    cloud, servers, missing, no_writes
):
    servers.begin(missing, 'os-resetState', {'state': 'error'})
    assert brief(cloud) == [('missing', missing, GUARANTEE, {})]
    assert 'is in ERROR' in reason(repair(cloud, missing))


@long
@pytest.mark.parametrize(
    ('action', 'status'),
    [
        ('os-stop', 'SHUTOFF'),
        ('pause', 'PAUSED'),
        ('suspend', 'SUSPENDED'),
        ('rescue', 'RESCUE'),
    ],
)
def test_a_server_that_does_not_run_is_at_rest(
    cloud, servers, missing, action, status
):
    servers.do(missing, action, status=status)
    assert results(repair(cloud, missing)) == ['repaired']
    assert servers.held(missing) == {BR_A: GUARANTEE}


@long
def test_a_flavor_that_asks_for_bandwidth(cloud, servers, port):
    specs = {
        f'resources1:{EGRESS}': '300',
        'trait1:CUSTOM_PHYSNET_PHYSNET0': 'required',
        'group_policy': 'none',
    }
    server = servers.boot(port, flavor=servers.flavor('wide', specs))
    assert servers.held(server) == {BR_A: {EGRESS: 4300}}
    assert brief(cloud) == []
    edit(cloud, server, BR_A, {EGRESS: 9000})
    assert 'The flavor asks' in reason(repair(cloud, server))
    assert servers.held(server) == {BR_A: {EGRESS: 9000}}


@long
def test_a_server_with_no_allocation_is_left_to_nova(cloud, server, no_writes):
    cloud.release(server)
    assert 'heal_allocations --skip' in reason(repair(cloud, server))


def test_a_member_is_refused(cloud, servers, missing, no_writes):
    (found,) = allocations.findings(cloud)
    one = f'{allocations.FINDINGS}/{found["id"]}'
    seen = look(cloud, missing)['seen']
    fields = {'consumer_id': missing, 'seen': seen}
    second_look = {'agent_resource_allocation_repair': fields}
    for method, path, body in (
        ('GET', allocations.FINDINGS, None),
        ('POST', allocations.FINDINGS, {'agent_resource_allocation': {}}),
        ('GET', one, None),
        ('PUT', one, {'agent_resource_allocation': {}}),
        ('DELETE', one, None),
        ('POST', allocations.REPAIRS, second_look),
        ('POST', f'{allocations.REPAIRS}/', second_look),
        ('GET', allocations.REPAIRS, None),
    ):
        with cloud.proxy.recording() as requests:
            reply = cloud.neutron.request(
                method, path, json=body, headers=servers.as_member
            )
        assert reply.status_code in (403, 404), (method, path, reply.text)
        assert requests == []

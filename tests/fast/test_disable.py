"""``provider set``: a disabled provider takes no new port, come what may."""

import pytest
import requests

from neutron_rp_sync.sandbox import agents
from tests.harness import chassis, ovn
from tests.harness.cloud import (
    AGENT_RP,
    BR_A,
    BR_B,
    EGRESS,
    PROVIDERS,
    TEN_G,
    both,
    cmp1,
)
from tests.harness.proxy import Gate, placement_error


def put(cloud, name, /, **fields):
    return cloud.neutron.request(
        'PUT',
        f'{PROVIDERS}/{cloud.provider(name)["uuid"]}',
        json={'agent_resource_provider': fields},
    )


def test_it_stays_closed_until_it_is_enabled(cloud, run, synced):
    def come_back():
        cloud.delete_agent(cmp1())
        assert cloud.candidates('physnet0') == []
        cloud.report(cmp1())

    def rebuild():
        cloud.wipe_placement()
        cloud.add_hypervisor('cmp1')
        cloud.audit()

    def reopen_by_hand():
        cloud.write(BR_A, 'inventories', {EGRESS: {'total': TEN_G}})
        cloud.add_trait(BR_A, 'CUSTOM_PHYSNET_PHYSNET0')
        cloud.audit()

    cloud.allocate(BR_A, 1000)
    run('provider set --disable', BR_A)
    for event in (
        lambda: None,
        lambda: cloud.report(agents.restarted(cmp1())),
        come_back,
        lambda: cloud.resync(cmp1()),
        cloud.audit,
        reopen_by_hand,
        rebuild,
    ):
        event()
        assert cloud.candidates('physnet0') == []
        assert cloud.candidates('physnet1') == [BR_B]
        sync = cloud.sync(cmp1())
        assert (sync['state'], sync['warnings']) == ('synced', [])

    assert run.column('Name', 'provider list --disabled --host CMP1') == [BR_A]
    run('provider set --enable', BR_A)
    assert cloud.candidates('physnet0', TEN_G) == [BR_A]
    assert cloud.totals(BR_A) == both(TEN_G)


@pytest.mark.long
def test_its_server_keeps_its_allocation_and_can_move(cloud, run, synced):
    server = cloud.allocate(BR_A, 1000)
    (row,) = run.json('provider set --disable', BR_A)
    assert (row['Disabled'], row['Servers']) == (True, 1)
    assert list(cloud.read(BR_A, 'allocations')) == [server]
    assert f'{BR_A} is disabled' in run('provider list').stdout
    cloud.release(cloud.migrate(BR_A, server))
    cloud.audit()
    assert cloud.totals(BR_A) == both(TEN_G)
    assert cloud.list_open() == {BR_B}


@pytest.mark.long
def test_a_host_is_every_agent_and_the_packet_rate(cloud, run, synced):
    cloud.report(cmp1(packet_rate=500))
    cloud.report(agents.sriov('cmp1', {'ens1': 5}))
    cloud.add_hypervisor('cmp2')
    cloud.report(agents.ovs('cmp2', {'br-a': 5}))
    before, were_open = cloud.tree(), cloud.list_open()
    run('provider set --host CMP1 --disable')
    assert cloud.list_open() == {f'cmp2:{agents.OVS}:br-a'}
    run('provider set --host cmp1 --enable')
    assert cloud.tree() == before

    run('provider set --disable', AGENT_RP, note='only the packet rate')
    assert were_open - cloud.list_open() == {AGENT_RP}


@pytest.mark.long
def test_a_chassis_is_drained_like_an_agent(stepped_cloud, run):
    cloud = stepped_cloud
    cloud.add_hypervisor('cmp1')
    bridge, options = ovn.provider('br-a'), ovn.cms_options(a=10)
    with chassis.enabled(cloud) as fleet:
        fleet.report('Old.1', options)
        run('provider set --disable', bridge)
        fleet.remove('Old.1')
        fleet.report('new', options)
        assert not cloud.list_open()
        run('provider set --enable', bridge)
        assert cloud.list_open() == {bridge}
        assert run.column('Free', 'capacity list') == [10, 10]
        assert 'disable' in run.column('Action', 'sync history Old.1')


def test_an_orphan_is_closed_though_no_agent_syncs_it(cloud, run, synced):
    server = cloud.allocate(BR_A, 1000)
    cloud.delete_agent(cmp1())
    run('provider set --host cmp1 --disable')
    assert cloud.candidates('physnet0') == cloud.candidates('physnet1') == []
    assert list(cloud.read(BR_A, 'allocations')) == [server]

    # As in a backup from before the drain.
    cloud.write(BR_A, 'inventories', {EGRESS: {'total': TEN_G}})
    cloud.audit()
    assert cloud.candidates('physnet0') == []


@pytest.mark.stepped  # Real workers would close it first.
def test_an_orphan_is_closed_though_a_server_lands_meanwhile(cloud, synced):
    cloud.delete_agent(cmp1())
    path, servers = f'{PROVIDERS}/{cloud.provider(BR_A)["uuid"]}', []

    def land_once(request):
        if request.is_write and not servers:
            servers.append(cloud.allocate(BR_A, 1000))

    with cloud.proxy.injecting(land_once):
        body = {'agent_resource_provider': {'disabled': True}}
        cloud.neutron.call('PUT', path, json=body)
    assert cloud.candidates('physnet0') == []
    assert list(cloud.read(BR_A, 'allocations')) == servers


@pytest.mark.long
def test_a_prune_forgets_that_it_was_disabled(cloud, run, synced):
    run('provider set --host cmp1 --disable')
    run('provider prune', BR_A, status=1, note='reports it')
    cloud.delete_agent(cmp1())
    cloud.delete_provider(BR_B)
    run('provider prune --host cmp1')
    assert run.json('provider list') == []
    cloud.report(cmp1())
    assert cloud.capacity() == {BR_A: both(TEN_G), BR_B: both(TEN_G)}


def test_the_reason_shows_with_the_provider_and_stays_text(cloud, run, synced):
    reason = '=1+1 \x1b[2J 網\n\U0001f50c'.ljust(255, '.')
    run('provider set --disable --disable-reason', reason, BR_A)
    assert run.json('provider show', BR_A)['disabled_reason'] == reason
    for words in (
        ['provider list'],
        ['provider list -f csv'],
        ['provider show', BR_A],
        ['sync show cmp1'],
        ['sync history'],
    ):
        text = run(*words).stdout
        assert '[2J' in text, words
        assert text.replace('\n', '').isprintable(), words
        assert '"=1+1' not in text
    (logged,) = [x for x in cloud.log().splitlines() if 'disable on' in x]
    assert '[2J' in logged
    assert logged.isprintable()

    run('provider set --disable', BR_A)
    assert run.json('provider show', BR_A)['disabled_reason'] == reason


def test_what_is_refused_changes_nothing(cloud, run, synced):
    for words, status, note in (
        (['--disable', 'cmp1'], 1, 'give --host'),
        (['--disable', BR_A, '--host', 'cmp1'], 1, 'Either'),
        (['--disable', '--host', ''], 2, 'must not be empty'),
        (['--disable', '--host', 'cmp1.example.org'], 1, "--host 'cmp1'?"),
        (['--enable', '--disable-reason', 'x', BR_A], 1, 'needs --disable'),
        (['--disable', '--disable-reason', 'x' * 256, BR_A], 1, '255'),
        (['--disable', cloud.provider('cmp1')['uuid']], 1, 'not a Neutron'),
    ):
        run('provider set', *words, status=status, note=note)
    for fields in (
        {},
        {'disabled': 'maybe'},
        {'disabled': None},
        {'disabled_reason': 'x'},
        {'disabled': False, 'disabled_reason': 'x'},
        {'disabled': True, 'disabled_reason': 5},
        {'disabled': True, 'name': 'x'},
    ):
        assert put(cloud, BR_A, **fields).status_code == 400, fields
    assert cloud.sync(cmp1()) == synced
    assert run.json('provider list --disabled') == []


@pytest.mark.long
def test_it_says_so_if_placement_has_not_taken_it(cloud, run, synced):
    refusal = placement_error(500, 'Oops')
    with cloud.proxy.injecting(lambda r: refusal if r.is_write else None):
        run('provider set --disable', BR_A, status=1, note='is stored')
    cloud.report(cmp1())
    assert cloud.candidates('physnet0') == []


def test_it_says_so_of_an_orphan_too(stepped_cloud, run, synced):
    cloud, refusal = stepped_cloud, placement_error(500, 'Oops')
    gate = Gate(lambda request: request.is_write, once=True)
    cloud.delete_agent(cmp1())
    with cloud.proxy.injecting(lambda r: refusal if r.is_write else None):
        run('provider set --disable', BR_A, status=1, note='Oops')
    with cloud.proxy.injecting(gate):
        cloud.tick(60)
        gate.wait()
        run('provider set --disable', BR_A, status=1, note='still running')
    cloud.settle()
    assert cloud.candidates('physnet0') == []


def test_a_slow_disable_of_an_orphan_does_not_outlast_its_enable(
    stepped_cloud, synced
):
    cloud = stepped_cloud
    cloud.delete_agent(cmp1())
    gate = Gate(lambda request: request.is_write, once=True)
    path = f'{PROVIDERS}/{cloud.provider(BR_A)["uuid"]}'
    body = {'agent_resource_provider': {'disabled': True}}
    with cloud.proxy.injecting(gate):
        cloud.workers.start(
            lambda: requests.put(cloud.neutron.url + path, json=body)
        )
        assert gate.reached.is_set()
        assert put(cloud, BR_A, disabled=False).ok
        cloud.heartbeat(cmp1())
        cloud.until(lambda: cloud.sync(cmp1())['state'] == 'synced')
    cloud.settle()
    assert cloud.candidates('physnet0', TEN_G) == [BR_A]

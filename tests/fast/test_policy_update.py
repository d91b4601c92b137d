"""A network's policy, and a rule in use: all ports fit, or none changes."""

import pytest

from neutron_rp_sync.admission.policy_update import PolicyUpdate
from neutron_rp_sync.sandbox import agents
from tests.harness import allocations, many_ports, proxy
from tests.harness.allocations import waiting
from tests.harness.cloud import AGENT_RP, BR_A, EGRESS, PACKETS, amend
from tests.harness.guests import REPORT

pytestmark = pytest.mark.series

CMP2 = f'cmp2:{agents.OVS}:br-a'


@pytest.fixture
def policy(tenant):
    return tenant.policy(egress=1000)


@pytest.fixture
def network(tenant, policy):
    return tenant.network(qos_policy_id=policy)


@pytest.fixture
def boot(guests, tenant, network):
    def boot(flavor=0):
        port = tenant.port(fields={'network_id': network})
        return port, guests.boot(port, allocated={EGRESS: 1000 + flavor})

    return boot


@pytest.fixture(params=['network', 'rule'])
def change(request, guests, tenant, network, policy):
    """Set the egress of the network's ports, and return the status."""
    if request.param == 'network':
        return lambda amount: guests.give(network, 'network', egress=amount)
    return lambda amount: tenant.set_rule(policy, 'egress', amount).status_code


@pytest.mark.smoke
def test_a_few_servers_are_exact_when_the_reply_comes(
    cloud, stand_in, guests, boot, change
):
    (port, server), (other, with_flavor) = boot(), boot(flavor=300)
    with guests.staying_bound(port, other):
        assert change(4851) == 409
        for amount in (4850, 1):
            assert change(amount) == 200
            assert guests.held(server) == {BR_A: {EGRESS: amount}}
            assert guests.held(with_flavor) == {BR_A: {EGRESS: amount + 300}}
            assert guests.named(port) == guests.named(other) == [BR_A]
    assert sorted(stand_in.told) == sorted(2 * [port, other])
    assert waiting(cloud) == []


@pytest.mark.smoke
def test_a_rule_is_added_and_deleted(guests, tenant, policy, boot):
    port, server = boot()
    assert tenant.set_rule(policy, 'packets', 1001).status_code == 409
    assert tenant.set_rule(policy, 'packets', 1000).ok
    assert guests.named(port) == [BR_A, AGENT_RP]
    assert tenant.set_rule(policy, 'egress', None).ok
    assert guests.held(server) == {AGENT_RP: {PACKETS: 1000}}
    assert guests.named(port) == [AGENT_RP]


def test_a_network_gains_and_loses_its_policy(guests, tenant):
    port = tenant.port()
    server, network = guests.boot(port), tenant.show(port)['network_id']
    with guests.staying_bound(port):
        assert guests.give(network, 'network') == 200
        assert guests.give(network, 'network', egress=8000) == 200
        assert guests.held(server) == {BR_A: {EGRESS: 8000}}
        assert guests.named(port) == [BR_A]
        assert guests.put('network', network, qos_policy_id=None).ok
    assert guests.held(server) == {}


def test_many_servers_of_a_host_share_one_write(cloud, guests, boot, change):
    servers = [boot()[1] for _ in range(6)]
    with cloud.proxy.recording() as requests:
        assert change(1500) == 200
        assert len(waiting(cloud)) == 6
        cloud.settle()
    assert [guests.held(each) for each in servers] == 6 * [
        {BR_A: {EGRESS: 1500}}
    ]
    written = [
        r for r in requests if r.path == '/reshaper' and r.status == 204
    ]
    assert (len(written), guests.free()) == (1, 1000)


def test_the_unit_limits_apply_to_a_servers_sum(
    cloud, guests, tenant, network, change
):
    cloud.report(amend(REPORT, inventory_defaults={'max_unit': 3000}))
    ports = [tenant.port(fields={'network_id': network}) for _ in range(2)]
    guests.boot(*ports, allocated={EGRESS: 2000})
    assert (change(1501), change(1500)) == (409, 200)


def test_one_port_of_many_does_not_fit_and_then_neutron_dies(
    cloud, guests, network, boot, monkeypatch
):
    _, server = boot()
    cloud.add_hypervisor('cmp2')
    cloud.report(agents.ovs('cmp2', {'br-a': 800_000}))
    many_ports.insert_ports(cloud, {'cmp2': None}, [(network, None, 0)], 399)
    try:
        assert guests.give(network, 'network', egress=2006) == 409
        assert waiting(cloud) == []
        with monkeypatch.context() as patch:
            patch.setattr(PolicyUpdate, 'finish', lambda self: None)
            assert guests.give(network, 'network', egress=2005) == 200
        cloud.restart()
        cloud.tick(20)
        cloud.until(lambda: guests.free(CMP2) == 5)
        cloud.until(lambda: guests.held(server) == {BR_A: {EGRESS: 2005}})
    finally:
        many_ports.delete_ports(cloud, network)


def test_it_is_refused_while_a_server_moves(stand_in, guests, boot, change):
    _, server = boot()
    for state in ('MIGRATING', 'VERIFY_RESIZE', 'BUILD'):
        stand_in.update(server, status=state)
        if state != 'BUILD':
            stand_in.add_migration(server, 'running')
        assert change(2000) == 409
        stand_in.migrations.clear()
    stand_in.update(server, status='ACTIVE')
    # A server that does not have the policy is no obstacle.
    stand_in.add_server(status='MIGRATING')
    assert change(2000) == 200


def test_it_is_refused_between_scheduling_and_binding(
    stand_in, guests, tenant, network, change
):
    server = guests.boot(allocated={EGRESS: 1000}, status='BUILD')
    assert change(2000) == 200
    tenant.port(fields={'network_id': network})
    assert change(3000) == 409
    stand_in.update(server, status='ACTIVE')
    assert change(3000) == 200


@pytest.mark.stepped
def test_a_raise_that_waits_counts_beside_a_boot_in_flight(
    cloud, tenant, policy, boot
):
    for _ in range(6):
        boot()
    cloud.allocate(BR_A, 1000)
    container = tenant.port(egress=1000)
    assert tenant.set_rule(policy, 'egress', 1500).ok
    assert len(waiting(cloud)) == 6
    assert tenant.try_bind(container).status_code == 409


@pytest.mark.parametrize('down', ['Placement', 'Nova'])
def test_a_service_is_down(
    cloud, stand_in, guests, tenant, boot, change, down
):
    port, _ = boot()
    before = tenant.show(port)
    service = cloud.proxy if down == 'Placement' else stand_in.proxy
    with service.injecting(proxy.Reply(503)):
        assert change(2000) == 503
    assert (tenant.show(port), waiting(cloud)) == (before, [])


@pytest.fixture
def resize(cloud, stand_in, guests, tenant):
    """Take a server to cmp2 as far as VERIFY_RESIZE. Return the migration."""
    cloud.add_hypervisor('cmp2')
    cloud.add_memory('cmp2')
    cloud.report(agents.ovs('cmp2', {'br-a': 20_000}))

    def resize(port, server, amount):
        migration = guests.begin_resize(server)
        allocations.edit(cloud, server, 'cmp2', {'MEMORY_MB': 1}, 'tenant')
        allocations.edit(cloud, server, CMP2, {EGRESS: amount})
        (group,) = tenant.show(port)['resource_request']['request_groups']
        named = {group['id']: cloud.provider(CMP2)['uuid']}
        tenant.update(port, host_id='cmp2', profile={'allocation': named})
        migration['status'] = 'finished'
        stand_in.update(server, status='VERIFY_RESIZE', task=None, host='cmp2')
        return migration['uuid']

    return resize


def test_a_resize_that_nobody_confirms_blocks_only_for_a_day(
    cloud, guests, boot, change, resize
):
    port, server = boot()
    migration = resize(port, server, 1000)
    assert change(2000) == 409
    cloud.clock.advance(86_401)
    assert change(10_001) == 409  # The source is too small.
    assert change(10_000) == 200
    assert guests.held(server) == {CMP2: {EGRESS: 10_000}}
    assert guests.held(migration) == {BR_A: {EGRESS: 10_000}}
    assert (guests.named(port), waiting(cloud)) == ([CMP2], [])


def test_a_resize_overtakes_the_settle(
    cloud, stand_in, guests, boot, change, resize, monkeypatch
):
    port, server = boot(flavor=300)
    monkeypatch.setattr(PolicyUpdate, 'finish', lambda self: None)
    assert change(2000) == 200
    migration = resize(port, server, 2300)
    cloud.tick(20)
    cloud.settle()
    assert guests.held(server) == {CMP2: {EGRESS: 2300}}
    assert guests.held(migration) == {BR_A: {EGRESS: 2300}}
    assert (stand_in.told, waiting(cloud)) == ([port], [])


def test_a_port_that_is_attached_before_the_settle_keeps_its_share(
    cloud, guests, tenant, boot, change, monkeypatch
):
    _, server = boot()
    monkeypatch.setattr(PolicyUpdate, 'finish', lambda self: None)
    assert change(1) == 200
    allocations.edit(cloud, server, BR_A, {EGRESS: 5000})
    tenant.bind(
        tenant.port(egress=4000), server, 'cmp1', cloud.provider(BR_A)['uuid']
    )
    cloud.tick(20)
    cloud.settle()
    assert guests.held(server) == {BR_A: {EGRESS: 5000}}
    for _ in range(2):
        cloud.audit()
    assert guests.held(server) == {BR_A: {EGRESS: 4001}}

"""A bound port gains a guarantee: it is checked, reserved and placed."""

import contextlib
import uuid

import pytest
import sqlalchemy as sa
from neutron_lib import exceptions
from neutron_lib.callbacks import events, priority_group, registry, resources

from neutron_rp_sync.sandbox import agents
from tests.harness import allocations, many_ports, proxy, status
from tests.harness.allocations import brief
from tests.harness.cloud import (
    AGENT_RP,
    BR_A,
    BR_B,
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


def pending(cloud):
    return cloud.sql('SELECT port_id FROM rp_sync_admissions')


@pytest.mark.smoke
def test_it_is_reserved_at_once_and_placed_at_rest(
    cloud, stand_in, guests, tenant, port, server
):
    stand_in.update(server, task='resize_prep')
    with guests.staying_bound(port):
        assert guests.give(port, egress=8000, packets=10) == 200
        cloud.settle()
        assert (guests.free(), guests.free(AGENT_RP, PACKETS)) == (2000, 990)
        assert guests.held(server) == {}
        revision = tenant.show(port)['revision_number']

        stand_in.update(server, task=None)
        wait(cloud, 15)
    assert guests.held(server) == {BR_A: EIGHT, AGENT_RP: {PACKETS: 10}}
    assert guests.named(port) == [BR_A, AGENT_RP]
    assert tenant.show(port)['revision_number'] == revision + 1
    assert (guests.free(), guests.free(AGENT_RP, PACKETS)) == (2000, 990)
    assert cloud.read(BR_A, 'inventories')[EGRESS]['reserved'] == 0
    assert len(allocations.history(cloud, server, 'place')) == 2
    assert pending(cloud) == brief(cloud) == []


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
    assert proxy.writes(requests) == pending(cloud) == []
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


def test_a_frozen_provider_admits_nothing(cloud, guests, port, server):
    cloud.report(amend(REPORT, inventory_defaults={'reserved': 'some'}))
    assert guests.give(port, egress=40_000) == 409
    assert guests.give(port, packets=10) == 200


def test_a_rule_on_the_data_plane_only(cloud, guests, port, server):
    cloud.report(amend(REPORT, bandwidths={}))
    with cloud.proxy.recording() as requests:
        assert guests.give(port, egress=40_000) == 200
        cloud.settle()
    assert requests == pending(cloud) == brief(cloud) == []


@pytest.mark.parametrize('kind', ['port', 'network'])
def test_a_refusal_leaves_what_neutron_allocates_alone(
    cloud, guests, tenant, kind
):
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


def test_a_port_falls_back_on_its_networks_policy(cloud, guests, tenant):
    """The QoS plugin then frees the port's whole allocation."""
    network = tenant.network(qos_policy_id=tenant.policy(egress=8000))
    port = tenant.port(fields={'network_id': network}, egress=1000)
    server = guests.boot(port, allocated={EGRESS: 1000})
    rival = cloud.allocate(BR_A, 2001)
    assert guests.put('port', port, qos_policy_id=None).status_code == 409
    assert guests.held(server) == {BR_A: {EGRESS: 1000}}
    cloud.release(rival)
    assert guests.put('port', port, qos_policy_id=None).ok
    cloud.settle()
    assert (guests.held(server), guests.named(port)) == ({BR_A: EIGHT}, [BR_A])


@pytest.mark.smoke
def test_no_policy_of_a_network_empties_a_profile(
    cloud, guests, tenant, port, server
):
    network = tenant.show(port)['network_id']
    with guests.staying_bound(port):
        assert guests.give(network, 'network') == 200
        assert guests.give(network, 'network', egress=8000) == 200
        cloud.settle()
        assert (guests.held(server), guests.named(port)) == (
            {BR_A: EIGHT},
            [BR_A],
        )
        assert guests.put('network', network, qos_policy_id=None).ok
    assert guests.held(server) == {}


def test_one_port_of_a_hundred_does_not_fit(
    cloud, guests, tenant, port, server
):
    network = tenant.show(port)['network_id']
    cloud.add_hypervisor('cmp2')
    cloud.report(agents.ovs('cmp2', {'br-a': 99_000}))
    many_ports.insert_ports(cloud, {'cmp2': None}, [(network, None, 0)], 99)
    guests.boot(tenant.port(egress=9001), allocated={EGRESS: 9001})
    try:
        assert guests.give(network, 'network', egress=1000) == 409
        assert pending(cloud) == []
        assert guests.give(network, 'network', egress=999) == 200
        cloud.settle()
        assert guests.held(server) == {BR_A: {EGRESS: 999}}
        assert guests.free() == 0
        assert guests.free(f'cmp2:{agents.OVS}:br-a') == 99
    finally:
        many_ports.delete_ports(cloud, network)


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


def test_the_update_fails_after_the_check(cloud, guests, port, server):
    def fail():
        raise exceptions.BadRequest(resource='port', msg='too late')

    with cloud.proxy.recording() as requests:
        with on_port_update(events.PRECOMMIT_UPDATE, fail, 5):
            assert guests.give(port, egress=8000) == 400
        wait(cloud, 60)
    assert proxy.writes(requests) == pending(cloud) == []


def test_neutron_is_killed_after_the_commit(
    cloud, guests, tenant, port, server
):
    policy = tenant.policy(egress=8000)
    # From then on no callback of ours is subscribed.
    with on_port_update(events.PRECOMMIT_UPDATE, cloud.kill, 5):
        tenant.update(port, qos_policy_id=policy)
    cloud.restart()
    cloud.settle()
    assert guests.free() == 10_000
    wait(cloud, 30)
    assert (guests.held(server), guests.free()) == ({BR_A: EIGHT}, 2000)


@pytest.mark.parametrize('down', ['Placement', 'Nova'])
def test_a_service_is_down(cloud, stand_in, guests, port, server, down):
    service = cloud.proxy if down == 'Placement' else stand_in.proxy
    with service.injecting(proxy.Reply(503)):
        assert guests.give(port, egress=10_001) == 409
        assert guests.give(port, egress=8000) == 200
        cloud.work()
        assert guests.held(server) == {}
        assert down == 'Placement' or guests.free() == 2000
    wait(cloud, 15)
    assert (guests.held(server), guests.free()) == ({BR_A: EIGHT}, 2000)


def test_the_server_starts_to_move(cloud, stand_in, guests, port, server):
    def migrate_first(request):
        if request.is_write and 'inventories' not in request.path:
            cloud.proxy.fault = None
            stand_in.update(server, task='resize_prep')
            cloud.migrate('cmp1', server)

    with cloud.proxy.injecting(migrate_first):
        assert guests.give(port, egress=8000) == 200
        cloud.settle()
    wait(cloud, 15)
    assert allocations.resources(cloud, server) == {}
    assert (guests.named(port), guests.free()) == ([None], 2000)
    assert pending(cloud)


@pytest.mark.parametrize(
    'edit',
    [
        {'device_owner': 'mine'},
        {'device_owner': 'network:x'},
        {'device_owner': '', 'device_id': ''},
    ],
    ids=str,
)
def test_a_member_disowns_a_port_first(cloud, guests, tenant, edit):
    port = tenant.port(egress=1000)
    server = guests.boot(port, allocated={EGRESS: 1000})
    assert guests.put('port', port, **edit).ok
    assert guests.give(port, egress=10_001) == 409
    assert guests.give(port, egress=8000) == 200
    cloud.settle()
    assert guests.free() <= 2000

    assert guests.put(
        'port', port, device_id=server, device_owner='compute:nova'
    ).ok
    for _ in range(2):
        cloud.audit()
        assert status.level(cloud) != 'critical'
    wait(cloud, 300)
    assert (guests.held(server), guests.named(port)) == ({BR_A: EIGHT}, [BR_A])
    assert guests.free() == 2000


def test_a_strangers_server_is_given_nothing(cloud, guests, port, server):
    stranger = guests.boot(project='other')
    assert guests.put('port', port, device_id=stranger).ok
    assert guests.give(port, egress=8000) == 200
    cloud.settle()
    assert (guests.held(stranger), guests.free()) == ({}, 2000)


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


def test_the_rules_of_a_disowned_ports_policy_change(
    cloud, guests, tenant, port, server
):
    policy = tenant.policy()
    assert guests.put('port', port, device_owner='x', qos_policy_id=policy).ok
    path = f'/v2.0/qos/policies/{policy}/minimum_bandwidth_rules'

    def send(method, path, amount):
        body = {'minimum_bandwidth_rule': {'min_kbps': amount}}
        reply = cloud.neutron.request(method, path, json=body)
        cloud.settle()
        return reply

    assert send('POST', path, 10_001).status_code == 409
    rule = send('POST', path, 1000).json()['minimum_bandwidth_rule']['id']
    assert guests.held(server) == {BR_A: {EGRESS: 1000}}
    assert send('PUT', f'{path}/{rule}', 10_001).status_code == 409
    assert send('PUT', f'{path}/{rule}', 8000).ok
    assert (guests.held(server), guests.named(port)) == ({BR_A: EIGHT}, [BR_A])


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


def test_what_stays_reserved(cloud, stand_in, guests, tenant):
    """A container's port, and one that is bound on a second segment."""
    container = tenant.port()
    del stand_in.servers[guests.boot(container)]
    segments = [
        {'provider:network_type': 'vlan', 'provider:physical_network': name}
        for name in ('physnet3', 'physnet1')
    ]
    routed = tenant.port(
        fields={'network_id': tenant.network(segments=segments)}
    )
    server = guests.boot(routed)
    for port in (container, routed):
        assert guests.give(port, egress=8000) == 200
    for _ in range(3):
        cloud.audit()
    assert guests.free(BR_A) == guests.free(BR_B) == 2000
    assert (
        cloud.read(BR_A, 'allocations')
        == cloud.read(BR_B, 'allocations')
        == {}
    )
    (found,) = allocations.findings(cloud)
    assert found['consumer_id'] == server
    assert 'first segment' in found['cure']
    assert pending(cloud) == []


def test_the_audit_places_what_was_never_admitted(cloud, guests, tenant):
    port = tenant.port(egress=8000)
    server = guests.boot(port)
    # Placing frees nothing.
    allocations.edit(cloud, server, BR_A, {INGRESS: 5})
    for _ in range(2):
        cloud.audit()
    wait(cloud, 15)
    assert guests.held(server) == {BR_A: {**EIGHT, INGRESS: 5}}
    assert guests.named(port) == [BR_A]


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
        if 'rp_sync' in statement or 'bound_physnet' in statement:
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
    assert pending(cloud) == []


def test_neutron_binds_the_port_again_for_its_own_part(
    cloud, stand_in, guests, tenant
):
    port = tenant.port(egress=1000)
    server = guests.boot(port, allocated={EGRESS: 1000}, task='rebooting')
    # The workers run at once, while the port is not bound.
    with on_port_update(events.AFTER_UPDATE, cloud.work, 5):
        assert guests.give(port, egress=2000, packets=600) == 200
    assert guests.free(AGENT_RP, PACKETS) == 400
    stand_in.update(server, task=None)
    wait(cloud, 15)
    assert guests.held(server)[AGENT_RP] == {PACKETS: 600}

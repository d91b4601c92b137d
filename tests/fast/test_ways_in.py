"""The ways, other than a new policy, by which a port comes to count."""

import uuid

import pytest
from neutron_lib.callbacks import events, registry, resources

from neutron_rp_sync.allocations import audit as allocation_audit
from neutron_rp_sync.db import engine
from tests.harness import allocations, liveness, proxy, status
from tests.harness.allocations import brief
from tests.harness.cloud import BR_A, BR_B, EGRESS
from tests.harness.guests import KBPS, REPORT
from tests.harness.tenant import AS_NOVA, Tenant

pytestmark = pytest.mark.series

EIGHT = {EGRESS: 8000}


@pytest.fixture
def tenant(cloud):
    restore = cloud.save('neutron')
    yield Tenant(cloud, subnets=True)
    restore()


def audit(cloud, times=2):
    for _ in range(times):
        cloud.audit()


def findings(cloud):
    return {
        (each['finding'], *each['port_ids'])
        for each in allocations.findings(cloud)
    }


def error(reply):
    return reply.status_code, reply.json()['NeutronError']['type']


def create_bound(cloud, tenant, *amounts):
    network = tenant.network()
    ports = [
        {
            'project_id': 'tenant',
            'network_id': network,
            'qos_policy_id': tenant.policy(egress=amount),
            'binding:host_id': 'cmp1',
            'device_owner': 'compute:kuryr',
        }
        for amount in amounts
    ]
    body = {'ports': ports} if len(ports) > 1 else {'port': ports[0]}
    reply = cloud.neutron.request(
        'POST', '/v2.0/ports', json=body, headers=AS_NOVA
    )
    cloud.settle()
    return reply


def add_to_router(guests, tenant, **amounts):
    """Make a router's port, which an L3 agent has yet to bind."""
    port = tenant.port(fields={'network_id': tenant.network()}, **amounts)
    router = tenant.create('routers', 'router')
    path = f'routers/{router}/add_router_interface'
    assert guests.call('PUT', path, port_id=port).ok
    return port


@pytest.fixture
def abandoned(cloud, guests, tenant):
    """A port of 10,000 kbit/s that was disowned, and whose server is gone."""
    port = tenant.port(egress=1000)
    server = guests.boot(port, allocated={EGRESS: 1000})
    assert guests.put('port', port, device_id='').ok
    guests.delete(server)
    assert guests.give(port, egress=KBPS) == 200
    cloud.audit()
    assert guests.free() == 0
    cloud.audit()
    return port


@pytest.mark.smoke
def test_a_container_is_bound_only_if_it_fits(cloud, guests, tenant):
    assert create_bound(cloud, tenant, 8000).status_code == 201
    assert guests.free() == 2000
    refused = create_bound(cloud, tenant, 8000)
    assert error(refused) == (409, 'GuaranteeRefused')
    for words in ("'cmp1'", BR_A, '2 Mbit/s left', '8 Mbit/s more'):
        assert words in refused.text
    # Each fits alone, and ML2 binds none before the bulk is committed.
    assert create_bound(cloud, tenant, 1500, 1500).status_code == 409
    assert len(cloud.sql('SELECT id FROM ports')) == 1

    port = tenant.port(egress=2001)
    assert error(tenant.try_bind(port)) == (409, 'GuaranteeRefused')
    assert tenant.show(port)['binding:host_id'] == ''
    assert tenant.try_bind(tenant.port('physnet1', egress=2001)).ok
    cloud.settle()
    assert (guests.free(), guests.free(BR_B)) == (2000, 7999)


def test_a_first_binding_counts_a_boot_in_flight(cloud, guests, tenant):
    cloud.allocate(BR_A, 8000)
    assert tenant.try_bind(tenant.port(egress=8000)).status_code == 409
    with cloud.proxy.injecting(proxy.Reply(503)):
        assert tenant.try_bind(tenant.port(egress=1000)).ok


def test_a_server_that_nova_did_not_schedule_for_is_allocated(
    cloud, stand_in, guests, tenant
):
    network = tenant.network(qos_policy_id=tenant.policy(egress=8000))
    server = guests.boot(
        tenant.port(fields={'network_id': network}), status='BUILD'
    )
    cloud.settle()
    assert (guests.held(server), guests.free()) == ({}, 2000)
    stand_in.update(server, status='ACTIVE')
    cloud.tick(20)
    cloud.settle()
    assert (guests.held(server), guests.free()) == ({BR_A: EIGHT}, 2000)


def test_a_router_s_port_counts_only_while_it_fits(cloud, guests, tenant):
    first, second = (add_to_router(guests, tenant, egress=8000) for _ in 'ab')
    for port in first, second:
        cloud.clock.advance(1)
        assert tenant.try_bind(port).ok
    # A member's edit does not make it another kind of port.
    guests.put('port', second, device_owner='compute:nova')
    audit(cloud, 3)
    assert guests.free() == 2000
    assert findings(cloud) == {('unmet', second)}
    (problem,) = status.read(cloud)['problems']
    assert problem['level'] == 'warning'
    assert f'1 unmet port: {second}' in problem['message']

    assert tenant.try_bind(first, 'cmp2').ok
    audit(cloud, 1)
    assert (guests.free(), findings(cloud) - {('unbound', first)}) == (
        2000,
        set(),
    )


@pytest.mark.parametrize('way', ['rebind', 'dhcp', 'retry', 'activation'])
def test_what_cannot_be_refused_yields(cloud, guests, tenant, way):
    guests.boot(tenant.port(egress=8000), allocated=EIGHT)
    port, fields = tenant.port(egress=8000), {}
    path = f'/v2.0/ports/{port}/bindings'
    if way == 'dhcp':
        fields['device_owner'] = 'network:dhcp'
    elif way == 'retry':
        assert guests.put('port', port, qos_policy_id=None).ok
        liveness.kill(cloud, REPORT)
        assert tenant.try_bind(port).ok
        assert guests.give(port, egress=8000) == 200
        cloud.report(REPORT)
    else:
        assert tenant.try_bind(port, 'cmp2', device_owner='compute:zun').ok
    if way == 'activation':
        cloud.neutron.call(
            'POST', path, json={'binding': {'host': 'cmp1'}}, headers=AS_NOVA
        )
        cloud.neutron.call('PUT', f'{path}/cmp1/activate', headers=AS_NOVA)
    else:
        assert tenant.try_bind(port, **fields).ok
    guests.set_status('ACTIVE', port)
    assert guests.put('port', port, device_owner='mine').ok
    audit(cloud)
    assert guests.free() == 2000
    assert findings(cloud) == {('unmet', port)}
    assert status.problems(cloud) == {'allocation_unmet': 'warning'}


@pytest.mark.stepped
def test_an_unmet_port_takes_no_other_s_reservation(cloud, guests, tenant):
    assert create_bound(cloud, tenant, 7000).ok
    sibling, port = tenant.port(egress=1000), tenant.port(egress=8000)
    server = guests.boot(sibling, allocated={EGRESS: 1000})
    owner = {'device_id': server, 'device_owner': 'compute:nova'}
    assert tenant.try_bind(port, 'cmp2', **owner).ok
    assert tenant.try_bind(port).ok
    cloud.sql("UPDATE ports SET status = 'ACTIVE'")
    cloud.tick(20)
    for each, amount in (port, 7999), (port, 8001), (sibling, 1500):
        assert guests.give(each, egress=amount) == 200
    assert guests.held(server) == {BR_A: {EGRESS: 1500}}
    allocations.edit(cloud, server, BR_A, {})
    audit(cloud)
    assert guests.held(server) == {BR_A: {EGRESS: 1500}}
    assert (guests.free(), findings(cloud)) == (1500, {('unmet', port)})

    assert guests.give(port, egress=1000) == 200
    cloud.settle()
    assert guests.free() == 500
    audit(cloud)
    assert guests.held(server) == {BR_A: {EGRESS: 2500}}
    assert (guests.free(), findings(cloud)) == (500, set())


def test_a_leak_is_no_cover_for_an_edited_port(cloud, guests, tenant):
    ports = [tenant.port(egress=4000) for _ in 'ab']
    first, second = (guests.boot(p, allocated={EGRESS: 4000}) for p in ports)
    cloud.sql("UPDATE ports SET status = 'ACTIVE'")
    assert guests.put('port', ports[0], device_id=second).ok
    assert guests.put('port', ports[1], device_id='', device_owner='').ok
    assert guests.call('DELETE', f'ports/{ports[1]}').ok
    audit(cloud, 3)
    assert guests.held(first) == {BR_A: {EGRESS: 4000}}


def test_a_distributed_router_s_port_gets_no_host(guests, tenant):
    network = tenant.network(qos_policy_id=tenant.policy(egress=4000))
    port = tenant.port(fields={'network_id': network})
    owner = 'network:router_interface_distributed'
    assert tenant.try_bind(port, device_owner=owner).ok
    assert (tenant.show(port)['binding:host_id'], guests.free()) == ('', KBPS)


@pytest.mark.parametrize('how', ['removed', 'trunk deleted'])
def test_a_subport_that_leaves_its_trunk_yields(cloud, guests, tenant, how):
    guests.boot(tenant.port(egress=8000), allocated=EIGHT)
    port = tenant.port(egress=8000)
    subports = [
        {'port_id': port, 'segmentation_type': 'vlan', 'segmentation_id': 5}
    ]
    trunk = tenant.create(
        'trunks', 'trunk', port_id=tenant.port(), sub_ports=subports
    )
    assert tenant.try_bind(port).ok
    guests.set_status('ACTIVE', port)
    assert findings(cloud) == set()
    if how == 'removed':
        path = f'trunks/{trunk}/remove_subports'
        assert guests.call('PUT', path, sub_ports=subports).ok
    else:
        assert guests.call('DELETE', f'trunks/{trunk}').ok
    audit(cloud)
    assert (guests.free(), findings(cloud)) == (2000, {('unmet', port)})


def test_an_abandoned_port_holds_nothing(cloud, guests, run, abandoned):
    assert guests.free() == KBPS
    (found,) = allocations.findings(cloud)
    assert found['finding'] == 'abandoned'
    assert f'"openstack port unset --host {abandoned}"' in found['cure']
    # No edit of it brings the reservation back.
    for device_id in str(uuid.uuid4()), 'x':
        assert guests.put('port', abandoned, device_id=device_id).ok
        cloud.audit()
        assert guests.free() == KBPS
    assert status.problems(cloud) == {'allocation_abandoned': 'warning'}
    assert 'port unset' in run.words('allocation repair --all')
    cloud.openstack('port', 'unset', '--host', abandoned)
    assert findings(cloud) == set()


@pytest.mark.parametrize(('taken', 'free'), [(0, 0), (1, KBPS - 1)])
def test_an_abandoned_port_comes_back_only_if_it_fits(
    cloud, guests, tenant, abandoned, taken, free
):
    if taken:
        guests.boot(tenant.port(egress=taken), allocated={EGRESS: taken})
    guests.set_status('ACTIVE', abandoned)
    audit(cloud, 3)
    assert guests.free() == free
    assert (('unmet', abandoned) in findings(cloud)) == bool(taken)
    assert status.level(cloud) == 'warning'


@pytest.mark.parametrize(
    'why', ['stopped', 'zun', 'moving', 'router', 'nova down', 'cell down']
)
def test_a_port_that_is_down_and_not_abandoned(
    cloud, stand_in, guests, tenant, why
):
    if why == 'router':
        assert tenant.try_bind(add_to_router(guests, tenant, egress=8000)).ok
    else:
        port = tenant.port(egress=8000)
        server = guests.boot(port)
        # With a flavor that asks for bandwidth, the audit allocates nothing.
        specs = {f'resources:{EGRESS}': '1'}
        stand_in.update(server, status='SHUTOFF', extra_specs=specs)
        assert guests.put('port', port, device_id='').ok
    if why == 'zun':
        del stand_in.servers[server]
    elif why != 'router':
        cloud.release(server)
    if why == 'moving':
        stand_in.update(server, host='cmp2', status='VERIFY_RESIZE')
        stand_in.add_migration(server, 'finished')
    elif why == 'nova down':
        del stand_in.servers[server]
        stand_in.proxy.fault = lambda request: proxy.Reply(503)
    elif why == 'cell down':
        stand_in.in_down_cell.add('cmp1')
    audit(cloud, 3)
    assert guests.free() == 2000
    assert 'abandoned' not in str(findings(cloud))


@pytest.mark.parametrize(
    'device_id', ['', 'x', 'another server', 'unrecorded']
)
def test_a_guarantee_is_never_both_allocated_and_reserved(
    cloud, guests, tenant, device_id
):
    assert create_bound(cloud, tenant, 1000).ok
    port = tenant.port(egress=4000)
    server = guests.boot(port, allocated={EGRESS: 4000})
    cloud.sql("UPDATE ports SET status = 'ACTIVE'")
    if device_id == 'another server':
        device_id = guests.boot()
        assert guests.put('port', port, device_id=device_id).ok
        guests.delete(server)
    elif device_id == 'unrecorded':  # It was edited under release 2.0.
        cloud.sql("UPDATE ports SET device_id = '' WHERE id = :id", id=port)
    else:
        assert guests.put('port', port, device_id=device_id).ok
    for _ in range(3):
        cloud.audit()
        assert guests.free() == 5000


def test_a_member_cannot_apply_the_audit_s_brake(
    cloud, guests, tenant, monkeypatch
):
    monkeypatch.setattr(allocation_audit, '_MOST_LOSERS', 1)
    policy = {'qos_policy_id': tenant.policy(egress=1)}
    ports = [tenant.port(fields=policy) for _ in range(2)]
    for port in ports:
        guests.boot(port, allocated={EGRESS: 1})
        assert guests.put('port', port, device_id='', device_owner='').ok
        assert guests.call('DELETE', f'ports/{port}').ok
    for _ in range(3):
        cloud.audit()
        assert status.level(cloud) != 'critical'
    assert (guests.free(), brief(cloud)) == (KBPS, [])
    assert cloud.sql('SELECT * FROM rp_sync_port_losses') == []


def test_a_bare_metal_port_that_no_driver_binds_is_no_finding(
    cloud, guests, tenant
):
    port = tenant.port(egress=5)
    tenant.bind(port, guests.boot(), 'node1')
    assert findings(cloud) == {('unbound', port)}
    # Only OVN's QoS driver lets such a port have the rule.
    cloud.sql("UPDATE ml2_port_bindings SET vnic_type = 'baremetal'")
    assert findings(cloud) == set()


def test_no_check_takes_a_second_connection(
    cloud, guests, tenant, monkeypatch
):
    """With the pool empty, each such request would wait for another's."""
    in_transaction, seconds, real = [], [], engine.get

    def note(resource, event, trigger, payload):
        in_transaction[:] = [payload.context.session]

    class Watched:
        name = real().name

        def begin(self):
            seconds.extend(s for s in in_transaction if s.in_transaction())
            return real().begin()

    policy, other = tenant.policy(egress=5), tenant.policy(egress=6)
    network = tenant.network(qos_policy_id=policy)
    quota = {'quota': {'guaranteed_egress_kbps': 100}}
    cloud.neutron.call('PUT', '/v2.0/quotas/tenant', json=quota)
    watched = [
        (resources.PORT, events.BEFORE_CREATE),
        (resources.PORT, events.BEFORE_UPDATE),
        (resources.NETWORK, events.BEFORE_UPDATE),
        (resources.NETWORK, events.PRECOMMIT_UPDATE),
    ]
    monkeypatch.setattr(engine, 'get', Watched)
    for each in watched:
        registry.subscribe(note, *each, priority=0)
    try:
        port = tenant.port(fields={'network_id': network})
        guests.boot(port)
        assert guests.put('network', network, qos_policy_id=other).ok
        assert guests.give(port, egress=7) == 200
    finally:
        for each in watched:
            registry.unsubscribe(note, *each)
    assert in_transaction and seconds == []

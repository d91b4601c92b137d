"""A sound cloud gives no finding, whatever Nova is in the middle of."""

import concurrent.futures
import contextlib
import threading

import pytest

from tests.harness import allocations
from tests.harness.cloud import EGRESS, PACKETS
from tests.harness.proxy import Gate, writes
from tests.harness.servers import agent, bridge

long = pytest.mark.long


def listed(cloud):
    return [
        *allocations.findings(cloud),
        *allocations.findings(cloud, host=['cmp1', 'cmp2']),
    ]


@contextlib.contextmanager
def staying_sound(cloud, nova):
    """List and audit without a pause. Fail on a finding, or if we allocate."""
    done = threading.Event()

    def watch():
        found = []
        while not done.is_set():
            found.extend(listed(cloud))
            cloud.sql('UPDATE rp_sync_audit SET started_ms = 0')
        return found

    with (
        concurrent.futures.ThreadPoolExecutor() as pool,
        nova.proxy.recording() as asked,
        cloud.proxy.recording() as requests,
    ):
        watcher = pool.submit(watch)
        try:
            yield
        finally:
            done.set()
        assert watcher.result() == []
    assert asked, 'no listing met an operation that was under way'
    assert [r for r in writes(requests) if 'inventories' not in r.path] == []
    cloud.audit()
    assert not any(
        inventory['reserved']
        for name, provider in cloud.tree().items()
        if name.startswith(('cmp1:Open', 'cmp2:Open'))
        for inventory in provider['inventories'].values()
    )


def test_at_each_write_of_nova_to_placement(cloud, nova, servers, tenant):
    """Stop Nova just before each write, where the two sides differ most."""
    port, second = tenant.port(egress=4000, packets=10), tenant.port(egress=1)
    found, stops = [], []

    def list_first(request):
        if request.is_write and request.path.startswith('/allocations'):
            stops.append(request)
            found.extend(allocations.findings(cloud))

    with (
        nova.placement_proxy.injecting(list_first),
        nova.proxy.recording() as asked,
    ):
        server = servers.boot(port)
        servers.attach(server, second)
        servers.detach(server, second)
        servers.migrate(server)
        assert listed(cloud) == []
        servers.confirm(server)
        servers.do(server, 'shelve', status='SHELVED_OFFLOADED')
        assert listed(cloud) == []
        servers.do(server, 'unshelve')
        servers.delete(server)
    assert found == []
    assert len(stops) >= 9
    assert any('os-instance-actions/' in each.path for each in asked)


@long
def test_while_servers_come_move_and_go(cloud, nova, servers, tenant):
    port, second = tenant.port(egress=4000, packets=10), tenant.port(egress=1)
    with staying_sound(cloud, nova):
        server = servers.boot(port)
        for _ in range(3):
            servers.attach(server, second)
            servers.detach(server, second)
        servers.migrate(server)
        servers.revert(server)
        servers.migrate(server)
        servers.confirm(server)
        servers.live_migrate(server)
        servers.do(server, 'shelve', status='SHELVED_OFFLOADED')
        servers.do(server, 'unshelve')
        servers.delete(server)


@long
def test_an_operation_that_ends_before_nova_is_asked(
    cloud, nova, servers, tenant
):
    port = tenant.port(egress=4000)
    server = servers.boot(port)
    with (
        concurrent.futures.ThreadPoolExecutor() as pool,
        nova.placement_proxy.injecting(Gate(lambda r: r.is_write)) as write,
        nova.proxy.injecting(Gate()) as question,
    ):
        servers.begin_detach(server, port)
        write.wait()
        listing = pool.submit(allocations.findings, cloud)
        question.wait()
        write.open()
        servers.wait(server)
        question.open()
        assert listing.result() == []


@long
def test_two_ports_a_trunk_a_router_and_dhcp(cloud, servers, tenant):
    network = tenant.network(qos_policy_id=tenant.policy(egress=1000))
    on_it = {'network_id': network}
    parent, child = tenant.port(fields=on_it), tenant.port(fields=on_it)
    subport = {
        'port_id': child,
        'segmentation_type': 'vlan',
        'segmentation_id': 7,
    }
    tenant.create('trunks', 'trunk', port_id=parent, sub_ports=[subport])
    server = servers.boot(parent, tenant.port(egress=2000, packets=10))
    # As the agents of that host would.
    tenant.update(child, host_id='cmp1', device_owner='trunk:subport')
    dhcp = tenant.port(fields={**on_it, 'device_owner': 'network:dhcp'})
    tenant.update(dhcp, host_id='cmp1')
    router = f'/v2.0/routers/{tenant.create("routers", "router")}'
    leg = {'port_id': tenant.port(fields=on_it)}
    cloud.neutron.call('PUT', f'{router}/add_router_interface', json=leg)
    try:
        tenant.update(leg['port_id'], host_id='cmp1')
        for port in (child, dhcp, leg['port_id']):
            assert tenant.show(port)['resource_request']
        assert servers.held(server) == {
            bridge('cmp1'): {EGRESS: 3000},
            'cmp1:Open vSwitch agent': {PACKETS: 10},
        }
        assert listed(cloud) == []
    finally:
        path = f'{router}/remove_router_interface'
        cloud.neutron.call('PUT', path, json=leg)


@long
def test_rules_on_the_data_plane_only(cloud, servers, tenant):
    cloud.report(agent('cmp1', a=None))
    port = tenant.port()
    servers.boot(port)
    tenant.update(port, qos_policy_id=tenant.policy(egress=1000))
    assert listed(cloud) == []
    # The same port is unplaced as soon as its host has bandwidth to sell.
    cloud.report(agent('cmp1'))
    assert {each['finding'] for each in listed(cloud)} == {'unplaced'}

"""The checks against members harm no sound cloud, on the real Nova."""

import pytest

from tests.harness import allocations, status
from tests.harness.cloud import EGRESS, eventually
from tests.harness.servers import HOSTS, KBPS, bridge

long = pytest.mark.long


def reserved(cloud, host):
    return cloud.read(bridge(host), 'inventories')[EGRESS]['reserved']


@long
def test_idle_servers_keep_their_guarantees(cloud, servers, tenant):
    ports = [tenant.port(egress=1000) for _ in range(3)]
    stopped, rescued, shelved = map(servers.boot, ports)
    servers.do(stopped, 'os-stop', status='SHUTOFF')
    servers.do(rescued, 'rescue', {}, 'RESCUE')
    servers.do(shelved, 'shelve', status='SHELVED_OFFLOADED')
    # One has only its port to show for it, until the audit mends that.
    allocations.edit(cloud, stopped, bridge('cmp1'), {})
    assert servers.put('port', ports[1], device_id='').ok
    for _ in range(10):
        cloud.audit()
        assert 'abandoned' not in str(allocations.findings(cloud))
    assert servers.put('port', ports[1], device_id=rescued).ok
    servers.do(shelved, 'unshelve')
    for server in stopped, rescued, shelved:
        assert list(servers.held(server).values()) == [{EGRESS: 1000}]
    assert allocations.findings(cloud) == []


@long
def test_a_disowned_port_of_a_deleted_server(cloud, servers, tenant):
    # Nova would unbind a port that it was given. One that it made, it looks
    # up by the device_id.
    network = tenant.network()
    server = servers.boot(network=network)
    (shown,) = cloud.neutron.call('GET', f'/v2.0/ports?device_id={server}')[
        'ports'
    ]
    port = shown['id']
    assert servers.put('port', port, device_id='').ok
    servers.delete(server)
    assert servers.put(
        'port', port, qos_policy_id=tenant.policy(egress=KBPS)
    ).ok
    for _ in range(2):
        cloud.audit()
    assert reserved(cloud, 'cmp1') == 0
    assert allocations.brief(cloud) == [('abandoned', '', {EGRESS: KBPS}, {})]
    servers.boot(tenant.port(egress=KBPS))
    cloud.neutron.call('DELETE', f'/v2.0/ports/{port}')


@long
def test_a_router_fails_over_to_a_full_host(cloud, servers, tenant):
    servers.boot(tenant.port(egress=KBPS), host='cmp2')
    port, router = tenant.port(egress=8000), tenant.create('routers', 'router')
    path = f'/v2.0/routers/{router}/%s_router_interface'
    cloud.neutron.call('PUT', path % 'add', json={'port_id': port})
    for host in HOSTS:  # As the L3 agents report it.
        assert tenant.update(port, host_id=host)['binding:vif_type'] == 'ovs'
    for _ in range(2):
        cloud.audit()
    assert status.problems(cloud) == {'allocation_unmet': 'warning'}
    assert reserved(cloud, 'cmp1') == reserved(cloud, 'cmp2') == 0
    cloud.neutron.call('PUT', path % 'remove', json={'port_id': port})


@long
def test_a_boot_on_a_guaranteed_network(cloud, servers, tenant):
    """Nova cannot see the request, and tries the hosts in turn."""
    network = tenant.network(qos_policy_id=tenant.policy(egress=8000))
    booted = [servers.boot(network=network, host=None) for _ in HOSTS]
    eventually(lambda: all(map(servers.held, booted)))
    assert {
        k: v for each in booted for k, v in servers.held(each).items()
    } == {bridge(host): {EGRESS: 8000} for host in HOSTS}
    refused = servers.begin_boot(network=network, host=None)
    eventually(lambda: servers.show(refused)['status'] != 'BUILD', 120)
    assert servers.show(refused)['status'] == 'ERROR'
    assert 'Refused a guarantee: its host has too little' in cloud.log()
    assert 'oversold' not in status.problems(cloud)

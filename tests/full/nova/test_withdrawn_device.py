"""A server lives on after its device is withdrawn, and nothing new fits."""

import pytest

from tests.harness import allocations
from tests.harness.cloud import EGRESS
from tests.harness.servers import agent, bridge

OLD, NEW = bridge('cmp1'), bridge('cmp2')
GUARANTEE = {EGRESS: 4000}
long = pytest.mark.long


@pytest.fixture
def port(tenant):
    return tenant.port(egress=4000)


@pytest.fixture
def server(cloud, servers, port):
    server = servers.boot(port)
    cloud.report(agent('cmp1', a=None))
    assert_closed(cloud)
    return server


def assert_closed(cloud):
    """Check the pin as Nova left it, with no sync in between."""
    assert EGRESS in cloud.totals(OLD)
    assert OLD not in cloud.candidates('physnet0')
    assert cloud.try_allocate(OLD, 1) is None


def assert_freed(cloud):
    assert_closed(cloud)
    cloud.audit()
    assert cloud.totals(OLD) == {}
    assert cloud.read(OLD, 'traits') == []
    assert allocations.findings(cloud) == []


@pytest.fixture
def assert_runs_on(servers, tenant, server, port):
    def check(host):
        shown = tenant.show(port)
        assert servers.host(server) == shown['binding:host_id'] == host
        assert shown['binding:vif_type'] == 'ovs'
        assert servers.held(server) == {bridge(host): GUARANTEE}

    return check


@pytest.mark.long
def test_reboot_revert_and_confirm(cloud, servers, server, assert_runs_on):
    servers.do(server, 'reboot', {'type': 'HARD'})
    assert_runs_on('cmp1')
    assert_closed(cloud)

    servers.migrate(server)
    cloud.audit()
    assert_closed(cloud)
    servers.revert(server)
    assert_runs_on('cmp1')
    assert_closed(cloud)

    servers.migrate(server)
    servers.confirm(server)
    assert_runs_on('cmp2')
    assert_freed(cloud)


@long
def test_a_new_server_is_refused(servers, tenant, server):
    refused = servers.boot(tenant.port(egress=1), status='ERROR')
    assert 'No valid host' in servers.show(refused)['fault']['message']


@long
def test_live_migration(cloud, servers, server, assert_runs_on):
    servers.live_migrate(server)
    assert_runs_on('cmp2')
    assert_freed(cloud)


@long
def test_evacuation(cloud, servers, server, assert_runs_on):
    try:
        servers.evacuate(server)
        # Nova frees the source only when its host returns.
        assert servers.held(server) == {OLD: GUARANTEE, NEW: GUARANTEE}
        cloud.audit()
        assert_closed(cloud)
        assert allocations.findings(cloud) == []
        assert allocations.repair(cloud, server)['steps'] == []
    finally:
        servers.bring_back('cmp1')
    assert_runs_on('cmp2')
    assert_freed(cloud)


@long
def test_shelve_and_unshelve(cloud, servers, server, assert_runs_on):
    servers.do(server, 'shelve', status='SHELVED_OFFLOADED')
    assert_closed(cloud)
    servers.do(server, 'unshelve')
    assert_runs_on('cmp2')
    assert_freed(cloud)


@long
def test_detach(cloud, servers, server, port):
    servers.detach(server, port)
    assert servers.held(server) == {}
    assert_freed(cloud)


@long
def test_delete(cloud, servers, server):
    servers.delete(server)
    assert_freed(cloud)


@long
def test_the_room_that_one_server_leaves_stays_closed(cloud, servers, tenant):
    first, second = (servers.boot(tenant.port(egress=4000)) for _ in 'ab')
    cloud.report(agent('cmp1', a=None))
    servers.delete(first)
    assert_closed(cloud)
    cloud.audit()
    assert cloud.totals(OLD) == GUARANTEE
    servers.migrate(second)
    servers.confirm(second)
    assert_freed(cloud)


@long
def test_a_disabled_provider_is_drained(cloud, servers, tenant, shell):
    ports = [tenant.port(egress=4000, packets=10) for _ in 'ab']
    first, second = map(servers.boot, ports)
    held = servers.held(first)
    shell('provider set --host cmp1 --disable')
    try:
        assert_closed(cloud)
        for server in (first, second):
            assert servers.show(server)['status'] == 'ACTIVE'
            assert servers.held(server) == held
        newcomer = servers.boot(tenant.port(egress=1), status='ERROR')
        assert 'No valid host' in servers.show(newcomer)['fault']['message']

        servers.migrate(first)
        servers.revert(first)
        assert servers.held(first) == held
        assert tenant.show(ports[0])['binding:vif_type'] == 'ovs'
        servers.migrate(first)
        servers.confirm(first)
        servers.live_migrate(second)
        for port in map(tenant.show, ports):
            assert port['binding:host_id'] == 'cmp2'
            assert port['binding:vif_type'] == 'ovs'
        cloud.audit()
        assert_closed(cloud)
        assert cloud.read(OLD, 'allocations') == {}
        assert allocations.findings(cloud) == []
    finally:
        shell('provider set --host cmp1 --enable')
    assert OLD in cloud.candidates('physnet0', 10_000)

"""A drain, a fit and the status, with real servers."""

import pytest

from tests.harness import allocations
from tests.harness.servers import agent, bridge

pytestmark = pytest.mark.long


def test_a_drained_bridge_takes_no_server_and_lets_its_own_go(
    cloud, servers, tenant, shell
):
    server, port = servers.boot(tenant.port(egress=10)), tenant.port(egress=10)
    assert shell.column('Host', 'capacity fit', port) == ['cmp1', 'cmp2']
    shell('provider set --disable', bridge('cmp1'))
    try:
        assert shell.column('Host', 'capacity fit', port) == ['cmp2']
        servers.boot(port, host='cmp1', status='ERROR')
        assert servers.show(server)['status'] == 'ACTIVE'
        servers.migrate(server)
        servers.revert(server)
        servers.live_migrate(server)
        assert servers.host(server) == 'cmp2'
        cloud.audit()
        shell('sync status --check')
    finally:
        shell('provider set --enable', bridge('cmp1'))
    assert servers.host(servers.boot(tenant.port(egress=10))) == 'cmp1'


def test_a_missing_allocation_is_critical_only_if_it_cannot_be_mended(
    cloud, servers, tenant, shell
):
    server = servers.boot(tenant.port(egress=10))
    allocations.edit(cloud, server, bridge('cmp1'), {})
    cloud.report(agent('cmp1', a=9))
    for _ in range(2):
        cloud.audit()
    said = shell('sync status --check', status=2).stdout
    assert 'The audit found 1 missing allocation, and Nova confirms 1.' in said
    cloud.report(agent('cmp1'))
    for _ in range(2):
        cloud.audit()
    assert (
        'egress: 0 kbit/s -> 10 kbit/s'
        in shell('sync history -c Change').stdout
    )
    shell('sync status --check')

"""A prune harms no server, on the real Nova."""

import pytest

from tests.harness.servers import agent, bridge

pytestmark = pytest.mark.long


def test_a_removed_bridge_stays_while_nova_compute_runs(
    cloud, nova, servers, tenant, shell
):
    removed = bridge('cmp1', 'br-b')
    nova.restart_computes('cmp1')  # It has cached the bridge now.
    first, second = (servers.boot(tenant.port(egress=10)) for _ in 'ab')
    servers.migrate(second)
    cloud.report(agent('cmp1', b=None))

    shell(
        'provider prune', removed, status=1, note="nova-compute runs on 'cmp1'"
    )
    shell('provider prune --all')
    assert cloud.provider(removed)
    servers.confirm(second)
    servers.boot(tenant.port(egress=10))
    servers.delete(first)

    shell('provider prune --force', removed, note='SIGHUP')
    assert not cloud.provider(removed)
    nova.restart_computes('cmp1')
    servers.boot(tenant.port(egress=10))

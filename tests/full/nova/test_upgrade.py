"""A running server, through the upgrade from 1.0, a repair, and back."""

import pytest

from tests.harness import allocations
from tests.harness.cloud import EGRESS
from tests.harness.servers import bridge

BR_A = bridge('cmp1')
HELD = {BR_A: {EGRESS: 4000}}


@pytest.fixture
def run_release(cloud, options):
    """Restart Neutron on an earlier release, or with None on this one."""
    plane = cloud.plane

    def restart(release):
        plane.releases = dict.fromkeys(plane.neutron_processes, release)
        cloud.restart(options)

    yield restart
    plane.releases = {}


@pytest.mark.long
def test_a_repair_outlives_the_way_back(
    cloud, servers, tenant, shell, run_release, release_1_0
):
    run_release(release_1_0)
    port = tenant.port(egress=4000)
    server = servers.boot(port)
    assert servers.held(server) == HELD
    allocations.edit(cloud, server, BR_A, {})

    run_release(None)
    shell('allocation list --check', status=1)
    allocations.repair(cloud, server)
    assert servers.held(server) == HELD
    history = allocations.history(cloud, server)
    assert [event['after'] for event in history] == [HELD[BR_A]]

    run_release(release_1_0)
    assert 'lacks' in shell('allocation list', status=1).stderr
    cloud.audit()
    assert servers.held(server) == HELD
    servers.live_migrate(server)
    assert servers.held(server) == {bridge('cmp2'): {EGRESS: 4000}}

    run_release(None)
    assert allocations.history(cloud, server) == history
    shell('allocation list --check')
    assert tenant.show(port)['binding:vif_type'] == 'ovs'

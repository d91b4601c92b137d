"""Findings and repairs, with the stand-in for Nova."""

import pytest

from tests.harness import allocations
from tests.harness.allocations import edit, look, reason, repair, results
from tests.harness.cloud import BR_A, EGRESS, cmp1
from tests.harness.shell import Shell
from tests.harness.tenant import Tenant

GUARANTEE = {EGRESS: 4000}


@pytest.fixture
def tenant(cloud, stand_in):
    cloud.add_hypervisor('cmp1')
    cloud.add_memory('cmp1')
    cloud.report(cmp1(10_000, 10_000, tunnel=10_000, packet_rate=1000))
    with Tenant(cloud) as tenant:
        yield tenant


@pytest.fixture
def boot(cloud, stand_in, tenant):
    """Make a server on cmp1, with this much of br-a, and bind its port."""

    def boot(allocated, port=None, **fields):
        server = stand_in.add_server(**fields)
        edit(cloud, server, 'cmp1', {'MEMORY_MB': 1})
        edit(cloud, server, BR_A, allocated)
        if port:
            tenant.bind(port, server, 'cmp1', cloud.provider(BR_A)['uuid'])
        return server

    return boot


def test_requests_to_nova_do_not_grow_with_the_leaks(
    cloud, stand_in, tenant, boot
):
    server = boot({}, tenant.port(egress=4000))
    counts = []
    for more in (10, 30):
        for _ in range(more):
            stand_in.add_server(id=cloud.allocate(BR_A, 1))
        with stand_in.proxy.recording() as requests:
            assert results(look(cloud, server)) == ['repairable']
        counts.append(len(requests))
    assert counts[0] == counts[1]


def test_a_port_may_have_been_moved_from_a_server_that_leaks(
    cloud, stand_in, tenant, boot
):
    stand_in.page_size = 1
    server = boot({}, tenant.port(egress=4000))
    owner = boot(GUARANTEE)
    assert f'{owner} of the same project' in reason(repair(cloud, server))
    stand_in.update(owner, extra_specs={f'resources1:{EGRESS}': '4000'})
    assert results(repair(cloud, server)) == ['repaired']
    assert len(allocations.history(cloud, server)) == 1


def test_a_check_of_an_unknown_host_fails(cloud, tenant):
    shell = Shell(cloud)
    done = shell('allocation list --host nosuch --check', status=1)
    assert "'nosuch'" in done.stderr
    assert 'No finding' not in done.stdout
    shell('allocation list --host CMP1 --check')

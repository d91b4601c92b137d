"""The hint for a missing hypervisor lists all Placement, and is rationed."""

import pytest

from neutron_rp_sync.sandbox import agents
from tests.harness.cloud import BR_A, WORKERS, both, cmp1, eventually
from tests.harness.proxy import Gate

pytestmark = pytest.mark.stepped


def is_listing(request):
    return (request.method, request.path) == ('GET', '/resource_providers')


def lost_agents(count):
    return [agents.ovs(f'lost{n}', {'br-a': 5}) for n in range(count)]


def test_thirty_plans_and_resyncs_share_a_few_listings(cloud):
    states = lost_agents(30)
    with cloud.proxy.recording() as requests:
        for state in states:
            cloud.report(state)
            cloud.plan(state)
            assert cloud.resync(state)['error_code'] == 'hypervisor_not_found'
    assert 1 <= sum(map(is_listing, requests)) <= 3

    cloud.add_hypervisor('lost0.example.org')
    cloud.clock.advance(60)
    assert 'lost0.example.org' in cloud.resync(states[0])['error_message']


def test_a_healthy_agent_does_not_wait_for_a_hint(cloud, synced):
    def is_written():
        cloud.workers.run()
        return cloud.totals(BR_A) == both(5)

    with cloud.proxy.injecting(Gate(is_listing)) as gate:
        for state in lost_agents(WORKERS + 1):
            cloud.heartbeat(state)
        gate.wait()
        cloud.clock.advance(2)
        cloud.heartbeat(cmp1(a=5))
        # Well within request_timeout, which would end the listing too.
        eventually(is_written, 20)


def test_a_restart_does_not_make_a_queued_resync_less_thorough(cloud):
    cloud.report(cmp1())
    cloud.add_hypervisor('CMP1')
    cloud.request_resync(cmp1())
    cloud.heartbeat(agents.restarted(cmp1(a=5)))
    cloud.settle()
    assert "It has 'CMP1'" in cloud.sync(cmp1())['error_message']

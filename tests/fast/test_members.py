"""A member learns whether its own port fits, and nothing of the cloud."""

import concurrent.futures

import pytest

from neutron_rp_sync.capacity import turns
from tests.harness.allocations import FINDINGS, REPAIRS
from tests.harness.cloud import BR_A, BR_B, PROVIDERS, SYNCS, TEN_G, eventually
from tests.harness.proxy import Gate, Reply, placement_error
from tests.harness.tenant import Tenant

pytestmark = pytest.mark.stepped

BASE = '/v2.0/agent-resource'
MEMBER = {'X-Project-Id': 'tenant', 'X-Roles': 'member,reader'}
SECRETS = ('cmp1', 'br-a', 'br-b', 'vSwitch', 'stranger', 'cable', 'Gbit')


@pytest.fixture
def ask(cloud, synced):
    providers = [provider.uuid for provider in cloud.providers().values()]
    secrets = [*SECRETS, *providers, synced['id'], cloud.proxy.url]

    def ask(method, path, body=None):
        reply = cloud.neutron.request(method, path, headers=MEMBER, json=body)
        # What it has typed itself may come back.
        told = [s for s in secrets if s in reply.text and s not in path]
        assert told == [], (path, reply.text)
        return reply

    return ask


def test_the_owner_gets_yes_or_no_with_the_cause(cloud, tenant, ask):
    def fit(port):
        reply = ask('GET', f'{BASE}-fits/{port}')
        found = reply.json()['agent_resource_fit']
        assert 'hosts' not in found and 'PHYSNET' not in reply.text
        return found['fits'], found['reason'] and found['reason']['code']

    small = tenant.port(egress=5)
    assert fit(small) == (True, None)
    assert ask('GET', f'{BASE}-fits/{small}?fields=fits').json() == {
        'agent_resource_fit': {'fits': True}
    }
    assert fit(tenant.port(egress=TEN_G + 1)) == (False, 'amount')
    assert fit(tenant.port('physnet3', egress=5)) == (False, 'physnet')
    drain = {'disabled': True, 'disabled_reason': 'bad cable'}
    cloud.neutron.call(
        'PUT',
        f'{PROVIDERS}/{cloud.provider(BR_A)["uuid"]}',
        json={'agent_resource_provider': drain},
    )
    cloud.settle()
    assert fit(small) == (False, 'amount')
    for fault in (Reply(503), placement_error(400, f'{BR_A} is broken')):
        with cloud.proxy.injecting(fault):
            assert ask('GET', f'{BASE}-fits/{small}').status_code == 503


def test_a_project_waits_between_fits_in_a_large_cloud(
    cloud, tenant, ask, monkeypatch
):
    monkeypatch.setattr(turns, '_AGENTS_PER_SECOND', 1)
    path = f'{BASE}-fits/{tenant.port(egress=5)}'
    assert ask('GET', path).status_code == 200
    with cloud.proxy.recording() as requests:
        refused = ask('GET', path)
    assert (refused.status_code, requests) == (503, [])
    assert refused.json()['NeutronError']['type'] == 'AgentResourceFitBusy'
    assert cloud.neutron.request('GET', path).status_code == 200  # An admin.
    cloud.tick(1.1)
    assert ask('GET', path).status_code == 200


def test_few_fits_wait_for_a_placement_that_hangs(cloud, synced, tenant):
    def fit(project):
        headers = project and {**MEMBER, 'X-Project-Id': project}
        path = f'{BASE}-fits/{ports[project or "a"]}'
        return cloud.neutron.request('GET', path, headers=headers).status_code

    ports = {name: Tenant(cloud, name).port(egress=5) for name in 'abc'}
    with concurrent.futures.ThreadPoolExecutor() as pool:
        with cloud.proxy.injecting(Gate()):
            waiting = []
            for project, refused in ('a', 'a'), ('b', 'c'), (None, None):
                waiting.append(pool.submit(fit, project))
                eventually(lambda: Gate.held() == len(waiting))
                assert fit(refused) == 503
        assert [each.result() for each in waiting] == [200] * 3
    assert fit('c') == 200


def test_no_other_route_tells_anything(cloud, synced, tenant, ask):
    network = tenant.network(shared=True)
    with Tenant(cloud, 'stranger') as stranger:
        port = stranger.port(fields={'network_id': network}, egress=5)
        stranger.schedule(port, 'cmp1')
        cloud.allocate(BR_B, 5)
        sync = f'{SYNCS}/{synced["id"]}'
        provider = f'{PROVIDERS}/{cloud.provider(BR_A)["uuid"]}'
        lists = ('status-reports', 'metrics', 'events', 'capacities', 'fits')
        with cloud.proxy.recording() as requests:
            for path in (
                *(SYNCS, sync, f'{sync}/plan', PROVIDERS, provider, FINDINGS),
                *(f'{BASE}-{name}' for name in lists),
                *(f'{BASE}-status-reports/cloud', f'{BASE}-fits/{port}'),
                f'{FINDINGS}/{port}',
            ):
                assert ask('GET', path).status_code in (403, 404, 405), path
            repair = {'agent_resource_allocation_repair': {'consumer_id': 'x'}}
            for request in (
                ('PUT', f'{sync}/resync', {}),
                (
                    'PUT',
                    provider,
                    {'agent_resource_provider': {'disabled': True}},
                ),
                ('PUT', f'{provider}/force_prune', {}),
                ('DELETE', provider),
                ('POST', REPAIRS, repair),
                ('POST', f'{BASE}-usages', {'agent_resource_usage': {}}),
            ):
                assert 400 <= ask(*request).status_code < 500, request
            assert (
                ask('GET', f'{BASE}-usages').json()['agent_resource_usages']
                == []
            )
        assert requests == []

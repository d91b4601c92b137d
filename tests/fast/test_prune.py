"""A prune never takes a provider from under a running nova-compute."""

import json

import pytest
from keystoneauth1 import loading
from oslo_config import cfg

from neutron_rp_sync.sandbox import agents
from tests.harness.cloud import BR_A, BR_B, EVENTS, PROVIDERS, cmp1
from tests.harness.proxy import RESET, Reply

pytestmark = pytest.mark.stepped


@pytest.fixture
def orphan(cloud, stand_in, synced):
    """The path of br-b, which cmp1 no longer reports."""
    cloud.report(cmp1(b=None))
    return f'{PROVIDERS}/{cloud.provider(BR_B)["uuid"]}'


def refusal(cloud, path):
    reply = cloud.neutron.request('DELETE', path)
    assert reply.status_code == 409
    assert cloud.provider(BR_B)
    return reply.json()['NeutronError']['message']


def test_it_waits_until_nova_compute_is_down(cloud, stand_in, orphan):
    stand_in.add_host('host1', 'CMP1')
    stand_in.add_host('cmp10')
    assert "nova-compute runs on 'cmp1'" in refusal(cloud, orphan)
    stand_in.add_host('host1', 'CMP1', up=False)
    assert cloud.neutron.request('DELETE', orphan).status_code == 204


def test_a_hypervisor_is_known_by_its_new_name_too(cloud, stand_in, orphan):
    cloud.update_provider('cmp1', name='cmp2')
    stand_in.add_host('cmp2')
    assert "runs on 'cmp2'" in refusal(cloud, orphan)


def test_no_answer_is_a_refusal(cloud, stand_in, orphan):
    for fault in (RESET, *map(Reply, (200, 403, 404, 500, 503))):
        with stand_in.proxy.injecting(fault):
            assert 'Nova does not say' in refusal(cloud, orphan)
    # Nova answers, and has no such hypervisor.
    assert cloud.neutron.request('DELETE', orphan).status_code == 204


def test_a_slow_failure_is_waited_for_once(cloud, stand_in, orphan):
    def slow(request):
        cloud.clock.advance(30)
        return RESET

    with stand_in.proxy.recording() as asked, stand_in.proxy.injecting(slow):
        for _ in range(3):
            refusal(cloud, orphan)
    assert len(asked) == 1
    cloud.clock.advance(31)
    assert cloud.neutron.request('DELETE', orphan).status_code == 204


def test_all_skips_a_live_host_and_force_takes_it(
    cloud, stand_in, orphan, run
):
    stand_in.add_host('cmp1')
    cloud.add_hypervisor('cmp2')
    cloud.report(retired := agents.ovs('cmp2', {'br-a': 5}))
    cloud.delete_agent(retired)
    results = run.column('Result', 'provider prune --all')
    assert results == ['left', 'deleted', 'deleted']
    run('provider prune', BR_B, status=1, note='give --force')
    run('provider prune --force', BR_A, status=1, note='reports it')
    run('provider prune --all --force --dry-run', note='SIGHUP')
    assert cloud.provider(BR_B)
    run(
        'provider prune --all --force', note='SIGHUP to nova-compute there now'
    )
    assert not cloud.provider(BR_B)
    events = cloud.neutron.call('GET', f'{EVENTS}?action=prune&host=cmp1')
    (event,) = events['agent_resource_events']
    assert 'Forced' in event['message']


def test_force_takes_nothing_that_is_needed(cloud, orphan):
    path = f'{PROVIDERS}/{cloud.provider(BR_A)["uuid"]}/force_prune'
    assert cloud.neutron.request('PUT', path, json={}).status_code == 409


@pytest.mark.parametrize(('notifies', 'status'), [(False, 204), (True, 409)])
def test_with_no_credentials_for_nova(cloud, synced, notifies, status):
    cloud.report(cmp1(b=None))
    cloud.restart(
        {'DEFAULT': {'notify_nova_on_port_status_changes': notifies}}
    )
    path = f'{PROVIDERS}/{cloud.provider(BR_B)["uuid"]}'
    assert cloud.neutron.request('DELETE', path).status_code == status


@pytest.mark.parametrize(
    ('service', 'status'), [('image', 204), ('compute', 409)]
)
def test_only_a_catalogue_with_no_nova_at_all_has_none(
    cloud, stand_in, orphan, service, status
):
    keystone = stand_in.proxy
    known = loading.get_auth_plugin_conf_options('v3password')
    cfg.CONF.register_opts(known, 'nova')
    user = {'auth_url': keystone.url, 'user_id': 'u', 'password': 'p'}
    cloud.restart({'nova': {'auth_type': 'v3password', **user}})
    # Neutron looks for the public one.
    endpoints = [{'interface': 'admin', 'url': keystone.url}]
    token = {
        'expires_at': '2999-01-01T00:00:00Z',
        'methods': ['password'],
        'catalog': [{'type': service, 'endpoints': endpoints}],
    }
    body = json.dumps({'token': token}).encode()
    with keystone.injecting(Reply(201, body, (('X-Subject-Token', 't'),))):
        assert cloud.neutron.request('DELETE', orphan).status_code == status

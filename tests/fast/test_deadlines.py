"""Keystone, Placement or Nova hangs or trickles, and nothing piles up."""

import concurrent.futures
import json
import sys
import time
import traceback

import psutil
import pytest
import requests
from keystoneauth1 import loading
from oslo_config import cfg

from tests.harness.allocations import FINDINGS
from tests.harness.cloud import BR_A, BR_B, PROVIDERS, SYNCS, cmp1, eventually
from tests.harness.proxy import Gate, Proxy, Reply, writes

pytestmark = pytest.mark.stepped

CALLERS = 6
FAULTS = {
    'hangs': Gate,
    'trickles its headers': lambda: Reply(200, trickle=0.2),
    'trickles its body': lambda: Reply(200, trickle=0.002),
}


def cases(**usual):
    """Give each service every fault; all but its usual one are long."""
    return [
        pytest.param(name, each, marks=[pytest.mark.long] * (each != fault))
        for name, fault in usual.items()
        for each in FAULTS
    ]


@pytest.fixture
def server():
    """Keystone or Nova. It answers by its fault alone."""
    server = Proxy(upstream_port=None)
    server.start()
    yield server
    server.stop()


def start(cloud, **groups):
    for group, options in groups.items():
        known = loading.get_auth_plugin_conf_options(options['auth_type'])
        cfg.CONF.register_opts(known, group)
    cloud.restart({'rp_sync': {'request_timeout': 1}, **groups})


def with_password(keystone):
    return {
        'auth_type': 'v3password',
        'auth_url': f'{keystone.url}/v3',
        'user_id': 'neutron',
        'password': 'secret',
    }


def token_for(placement):
    endpoint = {'interface': 'public', 'url': placement.url}
    token = {
        'expires_at': '2999-01-01T00:00:00Z',
        'methods': ['password'],
        'catalog': [{'type': 'placement', 'endpoints': [endpoint]}],
    }
    body = json.dumps({'token': token}).encode()
    return Reply(201, body, (('X-Subject-Token', 'admin'),))


def count_threads_in_a_call():
    return sum(
        any(
            'keystoneauth1' in f.filename for f in traceback.extract_stack(top)
        )
        for top in sys._current_frames().values()
    )


def sockets_to(server):
    return {
        each.laddr
        for each in psutil.Process().net_connections()
        if each.raddr[1:] == (server.port,)
    }


def ask_at_once(cloud, path):
    def ask(_):
        with requests.Session() as http:
            http.trust_env = False
            return http.get(cloud.neutron.url + path, timeout=20)

    # Neutron loads its policy at the first request, and not under a lock.
    cloud.neutron.call('GET', SYNCS)
    with concurrent.futures.ThreadPoolExecutor(CALLERS) as pool:
        return list(pool.map(ask, range(CALLERS)))


@pytest.mark.parametrize(
    ('service', 'fault'),
    cases(Keystone='hangs', Placement='trickles its headers'),
)
def test_a_call_to_placement_ends_with_its_caller(
    cloud, server, service, fault
):
    start(cloud, placement=with_password(server))
    if service == 'Placement':
        server.fault = lambda request: token_for(cloud.proxy)
        server = cloud.proxy
    idle = sockets_to(server)  # Of the Neutrons of earlier tests.
    with server.injecting(FAULTS[fault]()):
        for reply in ask_at_once(cloud, PROVIDERS):
            assert reply.status_code == 503
            assert f'Cannot reach {service} at {server.url}' in reply.text
            assert 'request_timeout (1 s)' in reply.text
        assert not count_threads_in_a_call()
        assert sockets_to(server) <= idle


@pytest.mark.parametrize(('service', 'fault'), cases(Nova='trickles its body'))
def test_a_call_to_nova_ends_with_its_caller(
    cloud, synced, server, service, fault
):
    cloud.add_memory('cmp1')
    cloud.allocate(BR_A, 5)
    nova = {'auth_type': 'admin_token', 'endpoint': server.url, 'token': 't'}
    start(cloud, nova=nova)
    with server.injecting(FAULTS[fault]()):
        (finding,) = cloud.neutron.http.get(
            cloud.neutron.url + FINDINGS, timeout=20
        ).json()['agent_resource_allocations']
        assert not finding['verified']
        assert f'{service} cannot be asked: timeout' in finding['cure']
        assert not count_threads_in_a_call()
        assert not sockets_to(server)


def test_nothing_is_sent_after_the_answer(cloud, synced, server):
    cloud.report(cmp1(b=None))
    path = f'{PROVIDERS}/{cloud.provider(BR_B)["uuid"]}'
    start(cloud, placement=with_password(server))
    gate = Gate(lambda request: len(server.requests) > 1)
    server.fault = lambda request: gate(request) or token_for(cloud.proxy)

    def refuse_the_first_token(request):
        if request.is_write and not gate.reached.is_set():
            time.sleep(0.6)  # So that Keystone is asked late in the call.
            return Reply(401)

    with (
        cloud.proxy.recording() as sent,
        cloud.proxy.injecting(refuse_the_first_token),
    ):
        assert cloud.neutron.request('DELETE', path).status_code == 503
        gate.open()
        eventually(lambda: not count_threads_in_a_call())
    assert len(writes(sent)) == 1
    assert cloud.provider(BR_B)
    assert cloud.neutron.request('DELETE', path).status_code == 204

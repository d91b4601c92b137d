"""The way to Placement: TLS, Keystone, proxies and slow replies."""

import pytest
from keystoneauth1 import loading
from oslo_config import cfg

from neutron_rp_sync.sandbox.processes import LOOPBACK, free_port
from tests.harness import tls
from tests.harness.cloud import BR_A, BR_B, PROVIDERS, both, cmp1
from tests.harness.proxy import Reply

PAGE = Reply(200, b'<html>Please log in</html>')
# Those that this release of keystoneauth has.
STRICTER = {
    option.dest: value
    for option in loading.get_session_conf_options()
    if (
        value := {
            'cafile': 'another certificate',
            'tls_min_version': '1.3',
            'tls_ciphers': 'ECDHE-ECDSA-AES256-GCM-SHA384',
        }.get(option.dest)
    )
}

pytestmark = pytest.mark.stepped


@pytest.fixture
def certificate(tmp_path):
    return tls.write_certificate(tmp_path / 'placement.pem')


@pytest.mark.parametrize('option', STRICTER)
def test_a_server_that_offers_less_gets_no_token(
    cloud, synced, certificate, tmp_path, option
):
    value = STRICTER[option]
    if option == 'cafile':
        value = tls.write_certificate(tmp_path / 'other.pem')
    with tls.proxy(cloud.placement.port, certificate) as server:
        trusting = {'endpoint': server.url, 'cafile': certificate}
        cloud.restart({'placement': {**trusting, option: value}})
        sync = cloud.report(cmp1(a=5))
        assert sync['error_code'] == 'placement_unreachable'
        assert 'SSL' in sync['error_message']
        assert server.requests == []

        cloud.restart({'placement': trusting})
        assert cloud.report(cmp1(a=5))['state'] == 'synced'


@pytest.mark.filterwarnings('ignore:Unverified HTTPS request')
def test_a_client_certificate_is_sent(cloud, synced, certificate, tmp_path):
    ours = tls.write_certificate(tmp_path / 'neutron.pem')
    with tls.proxy(cloud.placement.port, certificate, ours) as server:
        options = {'endpoint': server.url, 'insecure': True}
        cloud.restart({'placement': options})
        assert cloud.report(cmp1(a=5))['state'] == 'failed'
        options |= {'certfile': ours, 'keyfile': ours}
        cloud.restart({'placement': options})
        assert cloud.report(cmp1(a=5))['state'] == 'synced'


@pytest.mark.parametrize('fault', [None, Reply(503), Reply(500), PAGE])
def test_keystone_is_named_when_it_is_down(cloud, synced, fault):
    cfg.CONF.register_opts(
        loading.get_auth_plugin_conf_options('v3password'), 'placement'
    )
    # The proxy stands where Keystone would.
    url = cloud.proxy.url if fault else f'http://{LOOPBACK}:{free_port()}'
    keystone = {
        'auth_type': 'v3password',
        'auth_url': f'{url}/v3',
        'user_id': 'neutron',
        'password': 'not-to-be-logged',
    }
    cloud.restart({'placement': keystone})
    with cloud.proxy.injecting(fault):
        sync = cloud.report(cmp1(a=5))
    assert sync['error_code'] == 'placement_unreachable'
    assert f'Keystone at {url}/v3' in sync['error_message']
    assert 'reach Placement' not in sync['error_message']
    assert 'not-to-be-logged' not in sync['error_message'] + cloud.log()


def test_a_reply_that_trickles_ends_the_attempt(cloud, synced):
    cloud.restart({'rp_sync': {'request_timeout': 2}})
    with cloud.proxy.injecting(Reply(200, trickle=0.1)):
        sync = cloud.report(cmp1(a=5))
    assert sync['error_code'] == 'placement_unreachable'
    assert 'request_timeout (2 s)' in sync['error_message']
    assert cloud.report(cmp1(a=5))['state'] == 'synced'


def test_many_slow_replies_end_the_attempt(cloud):
    cloud.add_hypervisor('cmp1')
    state = cmp1(packet_rate=9, tunnel=8)
    # Twenty of these are the deadline, at the default request_timeout.
    with cloud.proxy.injecting(lambda request: cloud.clock.advance(100)):
        sync = cloud.report(state)
    assert sync['error_code'] == 'placement_unreachable'
    assert 'deadline' in sync['error_message']
    assert cloud.report(state)['state'] == 'synced'


@pytest.mark.parametrize(
    ('path', 'body'),
    [
        ('in_tree', b'{"resource_providers": [{"uuid": "u"}]}'),
        ('in_tree', b'{"resource_providers": [5]}'),
        ('/inventories', b'{"inventories": {"VCPU": {}}}'),
    ],
)
def test_what_our_code_raises_at_a_reply_is_an_internal_error(
    cloud, synced, path, body
):
    with cloud.proxy.injecting(
        lambda request: Reply(200, body) if path in request.path else None
    ):
        assert cloud.report(cmp1(a=5))['error_code'] == 'internal_error'
    assert 'Traceback' in cloud.log()
    cloud.expect_exception('internal_error')


@pytest.mark.parametrize('reply', [PAGE, Reply(200), Reply(202, b'{}')])
def test_a_page_is_no_answer_to_a_prune(cloud, synced, reply):
    cloud.report(cmp1(b=None))
    path = f'{PROVIDERS}/{cloud.provider(BR_B)["uuid"]}'
    with cloud.proxy.injecting(lambda r: reply if r.is_write else None):
        assert cloud.neutron.request('DELETE', path).status_code == 503
    assert cloud.neutron.request('DELETE', path).status_code == 204


@pytest.mark.parametrize('method', ['PUT', 'POST'])
def test_a_page_is_no_answer_to_a_write(cloud, method):
    cloud.add_hypervisor('cmp1')
    with cloud.proxy.injecting(lambda r: PAGE if r.method == method else None):
        sync = cloud.report(cmp1(a=5))
    assert sync['error_code'] == 'placement_unreachable'
    cloud.report(cmp1(a=5))
    assert cloud.totals(BR_A) == both(5)

"""Who may call what, with Keystone."""

import pathlib
import re

import pytest

from tests.harness import keystone
from tests.harness.cloud import BR_B, PROVIDERS, SYNCS, cmp1
from tests.harness.shell import Shell
from tests.harness.tenant import Tenant

DISABLE = {'agent_resource_provider': {'disabled': True}}


@pytest.fixture
def routes(full_cloud):
    """Every route in every spelling, with an orphan there to be deleted."""
    full_cloud.add_hypervisor('cmp1')
    full_cloud.report(cmp1())
    sync = f'{SYNCS}/{full_cloud.report(cmp1(b=None))["id"]}'
    orphan = f'{PROVIDERS}/{full_cloud.provider(BR_B)["uuid"]}'
    tenant = Tenant(full_cloud, 'stranger')
    port = tenant.port(egress=5)
    new = [
        f'/v2.0/agent-resource-{path}'
        for path in (
            *('status-reports', 'status-reports/cloud', 'metrics', 'events'),
            *('capacities', f'fits/{port}'),
        )
    ]
    plain = [
        *(
            ('GET', path)
            for path in (SYNCS, sync, f'{sync}/plan', PROVIDERS, orphan, *new)
        ),
        ('PUT', f'{sync}/resync'),
        ('PUT', orphan),
        ('PUT', f'{orphan}/force_prune'),
        ('DELETE', orphan),
    ]
    yield [
        (method, spelling + suffix)
        for method, path in plain
        for spelling in (
            path,
            path.replace('agent-resource-', 'agent_resource_'),
        )
        for suffix in ('', '/', '.json', '?fields=id')
    ]
    tenant.clean_up()


def call_as(cloud, user):
    headers = {'X-Auth-Token': cloud.plane.keystone.token(user)}

    def call(method, path, body=None):
        if method == 'PUT' and not body:
            body = (
                DISABLE if 'providers' in path and 'force' not in path else {}
            )
        return cloud.neutron.request(method, path, headers=headers, json=body)

    return call


@pytest.mark.parametrize(
    'user', ['member', pytest.param('reader', marks=pytest.mark.long)]
)
def test_others_than_admins_get_nothing_and_cause_nothing(
    full_cloud, routes, user
):
    cloud, call = full_cloud, call_as(full_cloud, user)
    before = cloud.sync(cmp1())
    with cloud.proxy.recording() as requests:
        for method, path in routes:
            assert call(method, path).status_code in (403, 404), (method, path)
        for path in {path for _, path in routes if path[-1] == '/'}:
            plural = re.search(r'agent[-_]resource[-_a-z]+', path)[0]
            singular = re.sub('s$', '', re.sub('ies$', 'y', plural))
            body = {singular.replace('-', '_'): {}}
            for other in ('POST', 'PUT', 'DELETE'):
                sent = None if other == 'DELETE' else body
                reply = call(other, path[:-1], sent)
                assert 400 <= reply.status_code < 500, (other, path)
    assert requests == []
    assert cloud.sync(cmp1()) == before
    assert cloud.sql('SELECT * FROM rp_sync_disabled_providers') == []

    as_user = cloud.plane.client_environment(user)
    Shell(cloud)(
        'sync show', before['id'], status=1, note='admin role', **as_user
    )


def test_a_member_asks_about_its_own_project(full_cloud):
    cloud, run = full_cloud, Shell(full_cloud)
    cloud.add_hypervisor('cmp1')
    cloud.report(cmp1())
    member = cloud.plane.client_environment('member')
    found = cloud.plane.keystone.call('GET', '/v3/projects?name=member')
    with (
        Tenant(cloud, found['projects'][0]['id']) as own,
        Tenant(cloud, 'stranger') as stranger,
    ):
        port = own.port(egress=5)
        own.schedule(port, 'cmp1')
        stranger.schedule(stranger.port(egress=7), 'cmp1')
        assert run.column('Guaranteed', 'usage list', **member) == [5]
        for who in (member, {}):
            command = 'usage list --project member'
            assert run.column('Guaranteed', command, **who) == [5]
        assert run.column(
            'Guaranteed', f'{command} --project-domain Default'
        ) == [5]
        run('usage list --project nosuch', status=1, note='nosuch')
        said = run.words('capacity fit', port, **member)
        assert 'fits: a host has room' in said


@pytest.mark.long
def test_a_check_that_may_not_ask_is_unknown(full_cloud):
    member = full_cloud.plane.client_environment('member')
    for variables, cause in (
        (member, 'admin role'),
        ({'OS_PASSWORD': 'wrong'}, '401'),
    ):
        done = Shell(full_cloud)('sync status --check', status=3, **variables)
        (line,) = done.stdout.splitlines()
        assert line.startswith('UNKNOWN: ')
        assert cause in line


@pytest.mark.long
def test_a_reader_with_the_rule_of_release_1_0_can_check(full_cloud, tmp_path):
    policy = tmp_path / 'policy.yaml'
    policy.write_text('get_agent_resource_sync: role:reader\n')
    full_cloud.restart({'oslo_policy': {'policy_file': policy}})
    full_cloud.audit()
    reader = full_cloud.plane.client_environment('reader')
    for command in ('sync list --check', 'sync status --check'):
        Shell(full_cloud)(command, **reader)


def test_placements_log_has_the_request_id_of_a_resync(full_cloud):
    cloud = full_cloud
    cloud.add_hypervisor('cmp1')
    path = f'{SYNCS}/{cloud.report(cmp1())["id"]}/resync'
    request_id = cloud.neutron.request('PUT', path).headers[
        'x-openstack-request-id'
    ]
    cloud.settle()
    assert request_id in cloud.plane.processes.log('placement').read_text()
    (event,) = cloud.neutron.call(
        'GET', f'/v2.0/agent-resource-events?request_id={request_id}'
    )['agent_resource_events']
    user = cloud.plane.keystone.call('GET', f'/v3/users/{event["user_id"]}')
    assert (event['action'], user['user']['name']) == ('resync', 'neutron')


@pytest.mark.long
def test_an_override_gives_a_reader_the_reads(full_cloud, routes):
    cloud = full_cloud
    policy = (
        pathlib.Path(__file__).parents[2] / 'doc/source/examples/policy.yaml'
    )
    cloud.restart({'oslo_policy': {'policy_file': policy}})
    call, before = call_as(cloud, 'reader'), cloud.sync(cmp1())
    for method, path in routes:
        if 'fits' in path:
            continue  # The port is another project's.
        reply = call(method, path)
        assert reply.status_code == (200 if method == 'GET' else 403), (
            method,
            path,
        )
    assert call('GET', SYNCS).json()['agent_resource_syncs'] == [before]
    assert len(call('GET', PROVIDERS).json()['agent_resource_providers']) == 3


@pytest.mark.parametrize(
    ('options', 'code', 'named'),
    [
        (
            {'password': 'wrong-secret'},
            'placement_auth_failed',
            'Keystone answered 401',
        ),
        pytest.param(
            {'region_name': 'Mars'},
            'placement_unreachable',
            "region Mars: it is not in Keystone's catalogue",
            marks=pytest.mark.long,
        ),
        pytest.param(
            {'username': 'member', 'project_name': 'member'},
            'placement_auth_failed',
            '403',
            marks=pytest.mark.long,
        ),
    ],
)
def test_a_wrong_placement_group_is_explained(
    full_plane, options, code, named
):
    cloud = full_plane
    cloud.reset({'placement': options})
    sync = cloud.report(cmp1())
    assert sync['error_code'] == code
    assert named in sync['error_message']
    for secret in ('wrong-secret', keystone.PASSWORD):
        assert secret not in sync['error_message'] + cloud.log()

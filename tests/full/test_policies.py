"""Who may call what, with Keystone."""

import pathlib

import pytest

from tests.harness import keystone
from tests.harness.cloud import BR_B, PROVIDERS, SYNCS, cmp1


@pytest.fixture
def routes(full_cloud):
    """Every route in every spelling, with an orphan there to be deleted."""
    full_cloud.add_hypervisor('cmp1')
    full_cloud.report(cmp1())
    sync = f'{SYNCS}/{full_cloud.report(cmp1(b=None))["id"]}'
    orphan = f'{PROVIDERS}/{full_cloud.provider(BR_B)["uuid"]}'
    plain = [
        *(
            ('GET', path)
            for path in (SYNCS, sync, f'{sync}/plan', PROVIDERS, orphan)
        ),
        ('PUT', f'{sync}/resync'),
        ('DELETE', orphan),
    ]
    return [
        (method, spelling + suffix)
        for method, path in plain
        for spelling in (
            path,
            path.replace('agent-resource-', 'agent_resource_'),
        )
        for suffix in ('', '/', '.json', '?fields=id')
    ]


def call_as(cloud, user):
    headers = {'X-Auth-Token': cloud.plane.keystone.token(user)}

    def call(method, path, body=None):
        body = body or ({} if method == 'PUT' else None)
        return cloud.neutron.request(method, path, headers=headers, json=body)

    return call


@pytest.mark.parametrize('user', ['member', 'reader'])
def test_others_than_admins_get_nothing_and_cause_nothing(
    full_cloud, routes, user
):
    cloud, call = full_cloud, call_as(full_cloud, user)
    before = cloud.sync(cmp1())
    with cloud.proxy.recording() as requests:
        for method, path in routes:
            assert call(method, path).status_code in (403, 404), (method, path)
            kind = 'sync' if 'sync' in path else 'provider'
            for other in ('POST', 'PUT', 'DELETE'):
                body = (
                    {f'agent_resource_{kind}': {}}
                    if other != 'DELETE'
                    else None
                )
                assert 400 <= call(other, path, body).status_code < 500, (
                    other,
                    path,
                )
    assert requests == []
    assert cloud.sync(cmp1()) == before

    done = cloud.openstack(
        *('network', 'agent', 'resync', '--all'),
        status=1,
        **cloud.plane.client_environment(user),
    )
    assert 'admin role' in done.stderr


def test_an_override_gives_a_reader_the_reads(full_cloud, routes):
    cloud = full_cloud
    policy = (
        pathlib.Path(__file__).parents[2] / 'doc/source/examples/policy.yaml'
    )
    cloud.restart({'oslo_policy': {'policy_file': policy}})
    call, before = call_as(cloud, 'reader'), cloud.sync(cmp1())
    for method, path in routes:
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
        (
            {'region_name': 'Mars'},
            'placement_unreachable',
            "region Mars: it is not in Keystone's catalogue",
        ),
        (
            {'username': 'member', 'project_name': 'member'},
            'placement_auth_failed',
            '403',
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

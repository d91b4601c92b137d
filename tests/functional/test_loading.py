"""When the plugin refuses to load, and that Placement is no such reason."""

import pytest

from neutron_rp_sync.sandbox.processes import SandboxError
from tests.harness.cloud import BR_A, TEN_G, both, cmp1


@pytest.fixture
def embedded_cloud(embedded_plane):
    """Each test starts Neutron itself, which saves a start before it."""
    embedded_plane.kill()
    embedded_plane.wipe()
    return embedded_plane


def refusal(cloud, overrides):
    with pytest.raises(SandboxError):
        cloud.restart(overrides)
    return next(
        line for line in cloud.log().splitlines() if 'CRITICAL' in line
    )


@pytest.mark.parametrize(
    'plugins',
    [
        'rp_sync,placement',
        pytest.param('placement,rp_sync', marks=pytest.mark.long),
    ],
)
def test_not_beside_the_in_tree_plugin(embedded_cloud, plugins):
    said = refusal(embedded_cloud, {'DEFAULT': {'service_plugins': plugins}})
    assert "Remove 'placement' from [DEFAULT] service_plugins" in said


def test_not_without_ml2(embedded_cloud):
    core = 'neutron.db.db_base_plugin_v2.NeutronDbPluginV2'
    options = {'core_plugin': core, 'service_plugins': 'rp_sync'}
    assert 'core_plugin = ml2' in refusal(embedded_cloud, {'DEFAULT': options})


def test_not_without_a_column(embedded_cloud):
    cloud = embedded_cloud
    cloud.kill()
    cloud.sql('ALTER TABLE rp_sync_agents RENAME COLUMN leads TO hidden')
    try:
        said = refusal(cloud, {})
    finally:
        cloud.sql('ALTER TABLE rp_sync_agents RENAME COLUMN hidden TO leads')
    assert 'rp_sync_agents.leads' in said
    assert 'neutron-db-manage upgrade heads' in said


def test_not_with_a_bad_option(embedded_cloud):
    said = refusal(embedded_cloud, {'rp_sync': {'workers': 0}})
    assert 'option workers' in said


def test_with_placement_down_and_neutron_libs_noauth(embedded_cloud):
    cloud = embedded_cloud
    secret = cloud.proxy.url.replace('://', '://user:hunter2@')
    noauth = {'auth_type': 'noauth', 'auth_section': secret}
    cloud.add_hypervisor('cmp1')
    with cloud.proxy.refusing():
        cloud.restart({'placement': noauth})
        sync = cloud.report(cmp1())
    assert cloud.proxy.url in sync['error_message']
    assert 'hunter2' not in sync['error_message'] + cloud.log()
    cloud.report(cmp1())
    assert cloud.totals(BR_A) == both(TEN_G)


def test_with_no_credentials_at_all(embedded_cloud):
    embedded_cloud.restart({'placement': {'auth_type': None}})
    sync = embedded_cloud.report(cmp1())
    assert sync['error_code'] == 'placement_auth_failed'
    assert '[placement]' in sync['error_message']

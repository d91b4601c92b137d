"""The full plane with Nova on cmp1 and cmp2, for the tests of this folder.

Nova keeps providers in Placement, so a test here starts with no server and
with both hosts synced, not with an empty cloud.
"""

import pytest

from tests.harness import servers as harness
from tests.harness.compute import Nova
from tests.harness.shell import Shell
from tests.harness.tenant import Tenant


def _options(cloud):
    return {
        'DEFAULT': {'service_plugins': 'qos,rp_sync,router,trunk'},
        'nova': cloud.plane.keystone.credentials('neutron'),
        # The product's default, for Nova is slow on a loaded machine.
        'rp_sync': {'request_timeout': None},
    }


@pytest.fixture(scope='package')
def nova(full_plane):
    full_plane.reset(_options(full_plane))
    nova = Nova(full_plane.plane)
    try:
        nova.start(harness.HOSTS)
        yield nova
    finally:
        nova.stop()


@pytest.fixture
def options(request, full_plane):
    marker = request.node.get_closest_marker('neutron')
    return _options(full_plane) | (marker.args[0] if marker else {})


@pytest.fixture
def cloud(full_plane, nova, options):
    full_plane.configure(options)
    full_plane.postpone_audit()
    for host in harness.HOSTS:
        assert full_plane.report(harness.agent(host))['state'] == 'synced'
    # What an earlier test had reserved would stay until the next audit.
    tree = full_plane.tree().values()
    if any(v['reserved'] for p in tree for v in p['inventories'].values()):
        for host in harness.HOSTS:
            full_plane.resync(harness.agent(host))
    full_plane.log()
    return full_plane


@pytest.fixture(scope='package')
def _servers(full_plane, nova):
    return harness.Servers(full_plane, nova)


@pytest.fixture
def tenant(cloud, _servers):
    """The project of the user "member"."""
    with Tenant(cloud, _servers.project_id, subnets=True) as tenant:
        yield tenant


@pytest.fixture
def servers(cloud, tenant, _servers):
    yield _servers
    _servers.delete(*_servers.all())
    with cloud.plane.placement_db.begin() as connection:
        for table in ('allocations', 'consumers'):
            connection.exec_driver_sql(f'DELETE FROM {table}')
        # No sync removes a class that a test has added.
        connection.exec_driver_sql(
            'DELETE inventories FROM inventories JOIN resource_classes c '
            "ON c.id = resource_class_id WHERE LEFT(c.name, 7) = 'CUSTOM_'"
        )


@pytest.fixture
def shell(cloud):
    return Shell(cloud)

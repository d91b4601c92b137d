import functools
import os

import hypothesis
import pytest
from keystoneauth1 import loading
from oslo_config import cfg

from tests.harness import (
    backends,
    full,
    nova_stand_in,
    planes,
    releases,
    stepped,
)
from tests.harness.cloud import cmp1, merged
from tests.harness.embedded import Embedded
from tests.harness.guests import Guests
from tests.harness.shell import Shell
from tests.harness.tenant import Tenant

hypothesis.settings.register_profile(
    'seeded', derandomize=True, database=None, deadline=None
)
hypothesis.settings.load_profile('seeded')
backends.collect_garbage_rarely()


def pytest_addoption(parser):
    parser.addoption(
        '--form',
        choices=('embedded', 'full'),
        help='the control plane behind the cloud fixture, in place of the '
        "cheapest one for the test's folder",
    )
    parser.addoption(
        '--faults',
        type=int,
        default=100,
        help='how many faults the simulation must meet',
    )
    parser.addoption(
        '--seed', type=int, default=1, help="the simulation's first seed"
    )


def pytest_collection_modifyitems(config, items):
    """With --form, leave out the tests that need a form of their own."""
    if config.getoption('form'):
        own = {'stepped_cloud', 'embedded_cloud'}
        left_out = [
            item
            for item in items
            if own & {*item.fixturenames} or item.get_closest_marker('stepped')
        ]
        config.hook.pytest_deselected(items=left_out)
        items[:] = [item for item in items if item not in left_out]


def pytest_runtest_setup(item):
    for cloud in planes.clouds:
        cloud.forget_exceptions()
    for marker in item.iter_markers('needs'):
        _require(*marker.args, **marker.kwargs)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    result = yield
    for cloud in planes.clouds:
        if found := cloud.find_unexpected_exceptions():
            pytest.fail(
                'The plugin logged an exception. If the test means it to, '
                f'call cloud.expect_exception().\n{found[0]}',
                pytrace=False,
            )
    return result


def _require(*programs, root=False):
    missing = [name for name in programs if not backends.program(name)]
    if missing:
        pytest.skip(f'needs {", ".join(missing)}; see bindep.txt')
    if root and os.geteuid() != 0:
        pytest.skip('needs root')


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and os.environ.get('CI'):
        report.outcome = 'failed'
        report.longrepr = f'CI may skip nothing: {report.longrepr[2]}'
    if report.failed:
        for name in ('cloud', 'stepped_cloud', 'full_cloud', 'full_plane'):
            if cloud := item.funcargs.get(name):
                report.sections.append(('Neutron', cloud.log()[-6000:]))
                break
        if nova := item.funcargs.get('nova'):
            report.sections.extend(nova.read_compute_logs())
    return report


@pytest.fixture(scope='session')
def stepped_plane():
    with stepped.running() as cloud:
        yield cloud


@pytest.fixture(scope='session')
def embedded_plane():
    with planes.running(Embedded) as cloud:
        yield cloud


@pytest.fixture(scope='session')
def full_plane():
    _require(*full.PROGRAMS)
    with planes.running(full.Full) as cloud:
        yield cloud


@pytest.fixture
def two_rpc_servers(full_plane):
    """For the next start of Neutron. Most tests save a second one's time."""
    full_plane.kill()
    full_plane.plane.rpc_servers = 2
    yield
    full_plane.kill()
    full_plane.plane.rpc_servers = 1


@pytest.fixture(scope='session')
def installed(tmp_path_factory):
    """A function that gives the folder of an earlier release."""
    return functools.cache(
        lambda name: releases.install(name, tmp_path_factory.mktemp('release'))
    )


def _fresh(request, form):
    cloud = request.getfixturevalue(f'{form}_plane')
    marker = request.node.get_closest_marker('neutron')
    cloud.reset(marker.args[0] if marker else None)
    return cloud


@pytest.fixture
def cloud(request):
    """An empty cloud: of the form that --form names, or the cheapest."""
    cheapest = 'stepped' if request.path.parent.name == 'fast' else 'embedded'
    form = request.config.getoption('form') or cheapest
    return request.getfixturevalue(f'{form}_cloud')


@pytest.fixture
def stepped_cloud(request):
    cloud = _fresh(request, 'stepped')
    with cloud.plane.stepping():
        yield cloud


@pytest.fixture
def embedded_cloud(request):
    return _fresh(request, 'embedded')


@pytest.fixture
def full_cloud(request):
    return _fresh(request, 'full')


@pytest.fixture
def stand_in(request, stepped_cloud):
    """A stand-in for Nova. Neutron asks it, after a restart too."""
    cloud = stepped_cloud
    cfg.CONF.register_opts(
        loading.get_auth_plugin_conf_options('admin_token'), 'nova'
    )
    with (
        nova_stand_in.running(cloud.now) as nova,
        pytest.MonkeyPatch.context() as patch,
    ):
        defaults = merged(cloud.defaults, {'nova': nova.options})
        patch.setattr(cloud, 'defaults', defaults)
        marker = request.node.get_closest_marker('neutron')
        cloud.restart(marker.args[0] if marker else None)
        yield nova


@pytest.fixture
def guests(stepped_cloud, stand_in, tenant):
    """The stand-in's servers on cmp1, whose bridges have 10,000 kbit/s."""
    return Guests(stepped_cloud, stand_in, tenant)


@pytest.fixture
def synced(cloud):
    """The sync of cmp1's OVS agent, with br-a and br-b in Placement."""
    cloud.add_hypervisor('cmp1')
    sync = cloud.report(cmp1())
    assert sync['state'] == 'synced', sync
    return sync


@pytest.fixture
def run(cloud):
    """``openstack network agent ...``"""
    return Shell(cloud)


@pytest.fixture
def rows(run):
    return run.json


@pytest.fixture
def tenant(cloud):
    if cloud.plane.form == 'stepped':
        # Ten times as fast as deleting each object through the API.
        restore = cloud.save('neutron')
        yield Tenant(cloud)
        restore()
    else:
        with Tenant(cloud) as tenant:
            yield tenant

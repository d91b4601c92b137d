"""The real ``neutron-status upgrade check``, on a running cloud's files."""

import datetime
import json
import pathlib
import shutil
import subprocess
import sys

import pytest

from neutron_rp_sync.sandbox import config, processes
from tests.harness import nova_stand_in
from tests.harness.manual import Steps
from tests.harness.proxy import Reply

SUCCESS, WARNING, FAILURE = range(3)
NAMES = (
    'service plugins',
    'database',
    'removed options',
    'access to Nova',
    'access to Placement',
)


@pytest.fixture
def compute():
    with nova_stand_in.running(datetime.datetime.now) as nova:
        yield nova


@pytest.fixture
def check(full_cloud, compute, tmp_path):
    def check(**groups):
        extra = config.write(
            tmp_path / 'extra.conf', {'nova': compute.options}, groups
        )
        done = subprocess.run(
            [
                pathlib.Path(sys.executable).with_name('neutron-status'),
                f'--config-file={full_cloud.plane.folder}/neutron-api.conf',
                f'--config-file={extra}',
                *('upgrade', 'check', '--json'),
            ],
            env=processes.environment(
                PYTHONPATH=full_cloud.plane.python_path(None)
            ),
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.stdout.startswith('{'), done.stdout + done.stderr
        ours = {
            each['check']: (each['result'], each['details'])
            for each in json.loads(done.stdout)['checks']
        }
        return done.returncode, [ours[f'rp_sync: {name}'] for name in NAMES]

    return check


@pytest.mark.series
def test_a_sound_cloud_passes(check, compute):
    with compute.proxy.recording() as asked:
        code, results = check()
    assert results == [(SUCCESS, None)] * len(NAMES)
    assert code < FAILURE  # Neutron's own checks warn of this cloud.
    assert len(asked) == 1


@pytest.mark.long
def test_each_fault_is_named(full_cloud, check, compute):
    full_cloud.kill()
    try:
        with (
            full_cloud.without_table('rp_sync_agents'),
            compute.proxy.injecting(Reply(403)),
        ):
            code, results = check(
                DEFAULT={'service_plugins': 'placement, rp_sync'},
                rp_sync={'assist_binding': False},
                placement={'password': 'wrong'},
            )
    finally:
        full_cloud.restart()
    codes, (plugins, database, options, access, placement) = zip(
        *results, strict=True
    )
    assert (code, codes) == (FAILURE, (FAILURE, FAILURE, *[WARNING] * 3))
    assert "Remove 'placement'" in plugins
    assert 'the table rp_sync_agents' in database
    assert options.endswith(': assist_binding.')
    assert 'needs the admin role' in access
    assert 'Keystone answered 401' in placement


@pytest.mark.long
@pytest.mark.parametrize('body', [b'<html>Sign in</html>', b'{}', b'[]'])
def test_a_reply_that_is_not_novas_is_a_fault(check, compute, body):
    with compute.proxy.injecting(Reply(200, body)):
        _, (*_, access, _) = check()
    assert access == (WARNING, "The reply is not JSON of Nova's kind.")


@pytest.mark.long
def test_installed_and_unused_holds_nothing_up(check):
    _, results = check(
        DEFAULT={'service_plugins': 'placement'},
        rp_sync={'assist_binding': False},
    )
    assert {code for code, _ in results} == {SUCCESS}


@pytest.mark.long
def test_the_recipe_for_kolla_gives_the_role_that_is_missing(
    full_cloud, check
):
    for command in (
        'project create --or-show service',
        'user create --password secret placement',
        'role add --project service --user placement admin',
    ):
        full_cloud.openstack(*command.split())
    user = {
        'username': 'placement',
        'password': 'secret',
        'project_name': 'service',
    }
    code, details = check(placement=user)[1][-1]
    assert (code, 'the service role' in details) == (WARNING, True)
    Steps(
        'deploy.rst', 'kolla-ansible', full_cloud.plane.client_environment()
    ).next()
    assert check(placement=user)[1][-1] == (SUCCESS, None)


@pytest.mark.long
def test_the_manual_s_steps_to_turn_it_on(full_cloud, tmp_path):
    cloud, path = full_cloud, tmp_path / '.neutron/neutron.conf'
    path.parent.mkdir()
    shutil.copy(cloud.plane.folder / 'neutron-api.conf', path)
    environment = {
        'HOME': str(tmp_path),
        'PYTHONPATH': cloud.plane.python_path(None),
    }
    steps = Steps(
        'install.rst',
        'Turn it on',
        cloud.plane.client_environment() | environment,
    )
    cloud.kill()
    cloud.drop_our_tables()
    steps.next()
    # Neutron's own checks warn of this cloud.
    assert 'rp_sync: access to Placement' in steps.next(status=WARNING)
    cloud.restart()
    cloud.audit()
    assert '| OK ' in steps.next()
    assert steps.commands == []

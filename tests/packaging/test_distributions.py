"""What a packager builds, and a user installs, outside the checkout."""

import os
import pathlib
import shutil
import sys
import tarfile
import zipfile

import pytest

from tests.harness.backends import run
from tests.harness.manual import Steps

PROJECT = pathlib.Path(__file__).parents[2]
PINS = f'--constraint={PROJECT}/constraints/neutron-29.txt'


@pytest.fixture(scope='module')
def repository(tmp_path_factory):
    """The files that git knows or would add, as a new repository."""
    copy = tmp_path_factory.mktemp('repository')
    listing = 'ls-files', '--cached', '--others', '--exclude-standard'
    for name in run('git', '-C', PROJECT, *listing).splitlines():
        if (PROJECT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(PROJECT / name, copy / name)
    git = (
        'git',
        '-C',
        copy,
        '-c',
        'user.name=test',
        '-c',
        'user.email=test@localhost',
    )
    run(*git, 'init')
    run(*git, 'add', '.')
    run(*git, 'commit', '-m', 'Snapshot')
    return copy


@pytest.fixture(scope='module')
def built(repository, tmp_path_factory):
    """The sdist, and the wheel that is built out of it."""
    folder = tmp_path_factory.mktemp('dist')
    run(sys.executable, '-m', 'build', '--outdir', folder, repository)
    return next(folder.glob('*.tar.gz')), next(folder.glob('*.whl'))


def test_both_hold_every_file_of_the_package(repository, built):
    files = run('git', '-C', repository, 'ls-files', 'neutron_rp_sync').split()
    assert 'neutron_rp_sync/py.typed' in files
    with tarfile.open(built[0]) as sdist, zipfile.ZipFile(built[1]) as wheel:
        assert set(files) <= {
            name.partition('/')[2] for name in sdist.getnames()
        }
        packaged = {
            name for name in wheel.namelist() if 'dist-info' not in name
        }
    assert packaged == set(files)


@pytest.mark.long
@pytest.mark.parametrize('source', ['wheel', 'git'])
def test_a_new_environment(source, repository, built, tmp_path, monkeypatch):
    url = {
        'wheel': built[1].as_uri(),
        'git': f'git+file://localhost{repository}',
    }[source]
    monkeypatch.chdir(tmp_path)
    run(sys.executable, '-m', 'venv', 'env')
    commands = tmp_path / 'env/bin'
    install = commands / 'pip', 'install', '--no-compile', PINS

    run(*install, 'python-openstackclient', f'neutron-rp-sync @ {url}')
    assert '--dry-run' in run(
        commands / 'openstack', *['network', 'agent', 'resync', '--help']
    )
    installed = run(commands / 'pip', 'list', '--format=freeze').split()
    assert [line for line in installed if line.startswith('neutron')] == [
        'neutron-rp-sync==' + built[1].name.split('-')[1]
    ]

    run(*install, f'neutron-rp-sync[sandbox] @ {url}')
    assert '2.5 Gbit/s reserved' in run(
        commands / 'neutron-rp-sync-sandbox', 'demo'
    )


@pytest.mark.long
def test_the_manual_s_commands(repository, tmp_path):
    run(sys.executable, '-m', 'venv', tmp_path)
    variables = {
        **{k: v for k, v in os.environ.items() if k.startswith('PIP_')},
        'PATH': f'{tmp_path}/bin:/usr/bin:/bin',
        'PIP_CONSTRAINT': PINS.partition('=')[2],
    }
    steps = Steps('install.rst', 'Install the package', variables)
    manage = tmp_path / 'bin/neutron-db-manage'
    steps.next(cwd=repository)
    assert not manage.exists()
    steps.next(cwd=repository)
    assert manage.exists()
    assert steps.commands == []

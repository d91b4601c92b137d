"""Earlier releases, installed out of this repository's history."""

import contextlib
import pathlib
import sys

from tests.harness import backends

COMMITS = {'1.0': 'f876a7b', '1.1': 'c2c3dd3', '2.0': '6e1149f'}
PROJECT = pathlib.Path(__file__).parents[2]


def install(release, folder):
    """Return a folder that goes first on PYTHONPATH, to run that release."""
    source, target = folder / 'source.tar', folder / 'installed'
    backends.run(
        *('git', '-C', PROJECT, 'archive', '--prefix=source/'),
        *(f'--output={source}', COMMITS[release]),
    )
    backends.run(
        *(sys.executable, '-m', 'pip', 'install', '--no-deps'),
        *(f'--target={target}', source),
    )
    return target


@contextlib.contextmanager
def running(cloud, installed, options=None):
    """Run an earlier release on its own tables; upgrade them at the end."""
    plane = cloud.plane
    cloud.kill()
    cloud.wipe()
    cloud.drop_our_tables()
    plane.releases = dict.fromkeys(plane.neutron_processes, installed)
    try:
        plane.db_manage('neutron', 'upgrade', 'heads', release=installed)
        cloud.queues = [q for q in cloud.queues if q in cloud.our_tables()]
        cloud.postpone_audit()
        cloud.restart(options)
        yield
    finally:
        cloud.kill()
        vars(cloud).pop('queues', None)
        plane.releases = {}
        plane.db_manage('neutron', 'upgrade', 'heads')

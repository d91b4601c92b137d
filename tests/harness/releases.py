"""Earlier releases, installed out of this repository's history."""

import pathlib
import sys

from tests.harness import backends

COMMITS = {'1.0': 'f876a7b'}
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

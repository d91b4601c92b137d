"""Seeded runs of tests/simulation, until enough faults have struck."""

import itertools

import pytest

from tests.simulation import sources
from tests.simulation.episode import Episode
from tests.simulation.world import OPTIONS, World


def run(cloud, seed):
    cloud.reset(OPTIONS)
    with sources.choose(cloud, seed) as source:
        world = World(cloud, seed, source)
        try:
            Episode(world).run()
        except Exception:
            print(*world.trace, sep='\n')
            print(f"Replay it: make simulate ARGS='--seed={seed} --faults=1'")
            raise
    return world


def test_placement_ends_right_whatever_happens(stepped_cloud, request):
    faults, first = 0, request.config.getoption('seed')
    for seed in itertools.count(first):
        faults += run(stepped_cloud, seed).faults
        print(f'{faults} faults with the seeds {first} to {seed}')
        if faults >= request.config.getoption('faults'):
            break


@pytest.mark.long
@pytest.mark.parametrize('seed', [1, 2])
def test_a_seed_replays(stepped_cloud, seed):
    assert run(stepped_cloud, seed).trace == run(stepped_cloud, seed).trace

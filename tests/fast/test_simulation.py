"""Seeded runs of tests/simulation, until enough faults have struck."""

import itertools

import pytest

from neutron_rp_sync.guarantees.ledger import Ledger, Promised
from neutron_rp_sync.reporters import sync_state
from neutron_rp_sync.sync import steps
from tests.harness.tenant import Tenant
from tests.simulation import sources
from tests.simulation.episode import Episode
from tests.simulation.world import OPTIONS, PHYSNETS, World


@pytest.fixture
def simulate(stepped_cloud):
    with Tenant(stepped_cloud) as tenant:
        policy = tenant.policy(egress=30)
        networks = {
            physnet: (tenant.network(segments=[_flat(physnet)]), policy, 30)
            for physnet in PHYSNETS
        }
        yield lambda seed: _run(stepped_cloud, seed, networks)


def _flat(physnet):
    return {
        'provider:network_type': 'flat',
        'provider:physical_network': physnet,
    }


def _run(cloud, seed, networks):
    cloud.reset(OPTIONS)
    with sources.choose(cloud, seed) as source:
        world = World(cloud, seed, source, networks)
        try:
            Episode(world).run()
        except Exception:
            print(*world.trace, sep='\n')
            print(f"Replay it: make simulate ARGS='--seed={seed} --faults=1'")
            raise
    return world


def test_placement_ends_right_whatever_happens(simulate, request):
    faults, first = 0, request.config.getoption('seed')
    for seed in itertools.count(first):
        faults += simulate(seed).faults
        print(f'{faults} faults with the seeds {first} to {seed}')
        if faults >= request.config.getoption('faults'):
            break


@pytest.mark.long
@pytest.mark.parametrize('seed', [1, 2])
def test_a_seed_replays(simulate, seed):
    assert simulate(seed).trace == simulate(seed).trace


def without_closing(patch, decide=steps.decide_inventory):
    def open_anyway(reported, stored, allocated, promised, closed, reserve):
        return decide(reported, stored, allocated, promised, False, reserve)

    patch.setattr(steps, 'decide_inventory', open_anyway)


def without_the_pass(patch, review=sync_state.after_review):
    patch.setattr(sync_state, 'after_review', lambda *args: review(*args[:4]))


def without_reopening(patch, review=sync_state.after_review):
    def stay_closed(state, *args):
        return state if state.closed else review(state, *args)

    patch.setattr(sync_state, 'after_review', stay_closed)


def without_reserving(patch):
    patch.setattr(Ledger, 'find_promised', lambda *args: Promised())


@pytest.mark.long
@pytest.mark.parametrize(
    ('break_product', 'complaint'),
    [
        (without_closing, 'is open|is not withdrawn'),
        (without_the_pass, 'is not closed'),
        (without_reopening, 'is not reopened'),
        (without_reserving, 'is oversold'),
    ],
)
def test_it_notices_a_broken_product(
    simulate, monkeypatch, break_product, complaint
):
    break_product(monkeypatch)
    with pytest.raises(AssertionError, match=complaint):
        for seed in range(1, 10):
            simulate(seed)

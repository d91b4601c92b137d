"""Seeded runs of simulation/guarantees.py, until enough faults have struck."""

import itertools

import pytest
import sqlalchemy as sa

from neutron_rp_sync.admission import port_update
from neutron_rp_sync.nova.inquiry import Inquiry
from neutron_rp_sync.queue import servers
from tests.simulation.guarantees import Run, Stock


@pytest.fixture
def simulate(stepped_cloud, stand_in, tenant):
    stock = Stock(tenant)

    def simulate(seed):
        run = Run(stepped_cloud, stand_in, stock, seed)
        try:
            run.play()
        except Exception:
            print(*run.trace, sep='\n')
            print(f"Replay it: make simulate ARGS='--seed={seed} --faults=1'")
            raise
        return run

    return simulate


def test_every_server_ends_exact(simulate, request):
    faults, first = 0, request.config.getoption('seed')
    for seed in itertools.count(first):
        faults += simulate(seed).faults
        print(f'{faults} faults with the seeds {first} to {seed}')
        if faults >= request.config.getoption('faults'):
            break


def without_the_lease(patch):
    patch.setattr(servers, '_IS_FREE', sa.true())
    patch.setattr(servers, 'is_held', lambda *args: True)


def without_the_claim(patch):
    class Idle(port_update.Writer):
        def write(self, root, rewrites):
            pass

    patch.setattr(port_update, 'Writer', Idle)


def without_unfinished_actions(patch):
    patch.setattr(Inquiry, '_unfinished', lambda *args: None)


@pytest.mark.long
@pytest.mark.parametrize(
    ('break_product', 'complaint'),
    [
        (without_the_lease, 'is oversold'),
        (without_the_claim, 'is oversold'),
        (without_unfinished_actions, 'is in use'),
    ],
)
def test_it_notices_a_broken_product(
    simulate, monkeypatch, break_product, complaint
):
    break_product(monkeypatch)
    with pytest.raises(AssertionError, match=complaint):
        for seed in range(1, 60):
            simulate(seed)

import pytest

from neutron_rp_sync.model.naming import ProviderKey
from neutron_rp_sync.model.providers import (
    MAX_INT,
    Inventory,
    Observed,
    Provider,
)
from neutron_rp_sync.sync import steps
from neutron_rp_sync.sync.tree import Role, Wanted
from tests.harness.cloud import EGRESS

TRAITS = frozenset({'CUSTOM_PHYSNET_A'})


def changes(role, wanted, stored, used=0):
    traits = TRAITS if role is Role.OFFERED else frozenset()
    allocations = {'server': {EGRESS: used}} if used else {}
    return steps.make_step(
        Wanted('u', 'n', ProviderKey('h', 'd'), role, 'p', traits, wanted),
        Observed(Provider('u', 'n', 'p', 1), TRAITS, stored, allocations),
        steps.Surroundings(reserve_withdrawn=True),
    ).changes


@pytest.mark.parametrize(
    ('reported', 'stored', 'same'),
    [
        (1.23456789, 1.23457, True),
        (16.66666666, 16.6667, True),
        (0.000123456789, 0.000123457, True),
        (0, 0, True),
        (1.23456, 1.23457, False),
        (0.001, 0, False),
    ],
)
def test_a_ratio_is_compared_to_six_digits(reported, stored, same):
    wanted, found = (
        {EGRESS: Inventory(9, allocation_ratio=ratio)}
        for ratio in (reported, stored)
    )
    assert (changes(Role.OFFERED, wanted, found) == ()) is same


def test_a_pin_fits_in_an_inventory():
    stored = {EGRESS: Inventory(MAX_INT, allocation_ratio=2)}
    assert changes(Role.REMOVED, {}, stored, used=MAX_INT + 1) == (
        steps.SetInventories({EGRESS: Inventory(MAX_INT, MAX_INT)}),
    )


def test_a_listed_device_that_offers_nothing_is_left_as_it_is():
    assert changes(Role.IDLE, {}, {}) == ()
    assert changes(Role.REMOVED, {}, {}) == (steps.SetTraits(frozenset()),)

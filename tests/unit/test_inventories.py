"""The rule that gives an inventory keeps its promises, whatever comes in."""

import math

from hypothesis import given
from hypothesis import strategies as st

from neutron_rp_sync.guarantees.ledger import Promised
from neutron_rp_sync.model.providers import Inventory
from neutron_rp_sync.sync.contents import decide_inventory as decide
from tests.harness.tables import table

amounts = st.integers(0, 1500)
reports = st.builds(
    Inventory,
    total=st.integers(100, 1000),
    reserved=st.integers(0, 100),
    allocation_ratio=st.sampled_from([0.5, 1.0, 1.5, 16.0]),
)


@given(reports, amounts, amounts, amounts)
def test_only_what_is_not_promised_is_free(reported, backed, lost, unbound):
    """:param unbound: allocated to servers whose ports are not bound yet."""
    allocated, promised = backed + unbound, Promised(backed + lost, lost)
    new = decide(reported, None, allocated, promised, False, True)
    # One unit of ``reserved`` stands for this many of capacity.
    rounding = math.ceil(reported.allocation_ratio) - 1
    unsold = max(reported.capacity - promised.total, 0)
    assert new.capacity - allocated <= max(unsold, rounding)
    assert reported.reserved <= new.reserved <= new.total == reported.total
    # Placement 13 refuses every move off a provider that is over capacity.
    assert new.capacity >= min(allocated, reported.capacity)
    assert (new == reported) or lost
    assert decide(reported, new, allocated, promised, False, True) == new


@given(reports, amounts, st.booleans())
def test_what_is_closed_keeps_its_total_and_has_no_room(
    reported, allocated, reserve
):
    new = decide(reported, reported, allocated, Promised(), True, reserve)
    assert new.total == reported.total
    assert new.capacity < allocated + max(reported.allocation_ratio, 1)
    assert reserve or new.capacity >= min(allocated, reported.capacity)
    assert (
        decide(reported, new, allocated, Promised(), False, reserve)
        == reported
    )


@table(
    {
        'unused': (0, True, None),
        'pinned': (30, True, Inventory(30, 30)),
        'pinned, on an old Placement': (30, False, Inventory(30)),
    }
)
def test_a_withdrawn_class(allocated, reserve, expected):
    assert (
        decide(None, Inventory(100), allocated, Promised(), False, reserve)
        == expected
    )


@table(
    {
        # Reserved now; allocated; promised, and how much lacks; reserved next.
        'lost': (10, 0, Promised(40, 40), 50),
        'at most what is free': (10, 70, Promised(99, 29), 30),
        'a migration holds it': (10, 40, Promised(40, 40), 10),
        'a boot does not end it': (50, 45, Promised(40, 40), 50),
        'the allocation has returned': (50, 40, Promised(40, 0), 10),
    }
)
def test_a_reservation_on_top_of_10(before, allocated, promised, after):
    stored = Inventory(100, before)
    new = decide(Inventory(100, 10), stored, allocated, promised, False, True)
    assert new == Inventory(100, after)


def test_a_ratio_of_0_leaves_nothing_to_reserve():
    reported = Inventory(100, allocation_ratio=0)
    assert decide(reported, None, 0, Promised(5, 5), False, True) == reported

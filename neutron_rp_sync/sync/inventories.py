"""The one rule that gives an inventory. Its lever is ``reserved``."""

import dataclasses
import math

from neutron_rp_sync.guarantees.ledger import Promised
from neutron_rp_sync.model.providers import MAX_INT, Inventory


def decide(
    reported: Inventory | None,
    stored: Inventory | None,
    allocated: int,
    promised: Promised,
    closed: bool,
    reserve_withdrawn: bool,
) -> Inventory | None:
    """Return what Placement should hold of one class of one provider.

    :param reported: None if the class is withdrawn.
    :param stored: what Placement holds now.
    """
    if reported is None:
        if not allocated:
            return None
        # A pin: Placement refuses to drop a class that is allocated.
        reported, closed = Inventory(min(allocated, MAX_INT)), True
    ratio = reported.allocation_ratio
    if closed and reserve_withdrawn:
        return dataclasses.replace(reported, reserved=reported.total)
    if not ratio:
        return reported
    free = reported.total - reported.reserved - math.ceil(allocated / ratio)
    more = free if closed else math.ceil(promised.unallocated / ratio)
    if not closed and promised.total <= allocated:
        # The sums agree, so a migration may hold a port's share: start no
        # reservation. Or a port is yet to be bound: end none.
        more = min(more, stored.reserved - reported.reserved if stored else 0)
    reserved = reported.reserved + max(min(more, free), 0)
    return dataclasses.replace(reported, reserved=reserved)

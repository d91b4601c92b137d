"""The traits and the inventories that a provider should have.

The sync writes what these rules give, and the audit compares Placement with
the same.
"""

import dataclasses
import math

from neutron_rp_sync.guarantees.ledger import Ledger, Promised
from neutron_rp_sync.model.providers import MAX_INT, Inventory, owns_trait


def decide_inventory(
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
        # Allocations cover the guarantees in total. Do not raise the
        # reservation: a migrating server's allocation is under the migration's
        # UUID. Do not drop it: the surplus may belong to a server whose port
        # is not bound yet.
        more = min(more, stored.reserved - reported.reserved if stored else 0)
    if (more := min(more, free)) <= 0:
        return reported
    return dataclasses.replace(reported, reserved=reported.reserved + more)


def decide_traits(
    reported: frozenset[str],
    stored: frozenset[str],
    ledger: Ledger,
    left_to_nics: frozenset[str],
) -> frozenset[str]:
    """Return the traits that a provider should have, with those of others.

    :param left_to_nics: the vnic traits that SR-IOV serves on its physnet.
    """
    # A bound port of such a type shows that hardware offload works.
    unbindable = left_to_nics - ledger.vnic_traits
    # An allocation with no port may be a migration's. Nova can revert that
    # only while the bridge has the traits that it had.
    if unbindable and ledger.has_unexplained_usage:
        unbindable -= stored
    return reported - unbindable | {t for t in stored if not owns_trait(t)}

"""Decide which traits and inventories a provider should have.

The sync writes what these functions return, and the audit compares Placement
with the same results.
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
    """Return the inventory that one class should have, or None to delete it.

    :param reported: None if the agent no longer reports the class.
    :param stored: the inventory that is in Placement.
    :param promised: the guarantees of the bound ports on the provider.
    :param closed: the provider must take no new port.
    :param reserve_withdrawn: close by reserving the total, not only what is
        free.
    """
    if reported is None:
        if not allocated:
            return None
        # Placement refuses to delete a class that has allocations. Pin it
        # instead: shrink the total to what is allocated, and close it.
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
    """Return the traits that a provider should have.

    Stored traits that the plugin does not manage are kept.

    :param left_to_nics: the vnic traits that the host's SR-IOV agent serves on
        this bridge's physnet. The bridge drops them, because it can bind such
        ports only with hardware offload.
    """
    # Keep a trait if a port of that vnic type is bound on the bridge: that
    # shows that hardware offload works.
    unbindable = left_to_nics - ledger.vnic_traits
    # An allocation that no port accounts for may be a migration's. Nova
    # matches the traits again to revert a migration, so remove none yet.
    if unbindable and ledger.has_unexplained_usage:
        unbindable -= stored
    return reported - unbindable | {t for t in stored if not owns_trait(t)}

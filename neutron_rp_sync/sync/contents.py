"""Decide which traits and inventories a provider should have.

The sync writes what these functions return, and the audit compares Placement
with the same results.
"""

import dataclasses
import math
from collections.abc import Collection
from typing import NamedTuple

from neutron_lib import constants

from neutron_rp_sync.guarantees.carriers import Carriers
from neutron_rp_sync.guarantees.ledger import Ledger, Promised
from neutron_rp_sync.guarantees.physnets import NetworkTraits
from neutron_rp_sync.model.naming import ProviderKey
from neutron_rp_sync.model.providers import (
    MAX_INT,
    NETWORK_PREFIX,
    Inventory,
    owns_trait,
)
from neutron_rp_sync.reporters.reporter import Reporter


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
    if closed and (reserve_withdrawn or not allocated):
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


class TraitRules(NamedTuple):
    """What decides a provider's traits, besides its report and its ports."""

    # The vnic traits that its driver advertises, and it seems unable to bind.
    unbindable: frozenset[str] = frozenset()
    networks: NetworkTraits = NetworkTraits()
    # The traits of the physnets and the tunnel that its host reaches.
    reached: frozenset[str] = frozenset()

    def list_doubtful(self, stored: frozenset[str]) -> frozenset[str]:
        """List the stored traits that only a port or an allocation keeps."""
        placed = self.networks.place(stored, self.reached)
        networks = self.networks.segments.keys() - placed
        return stored & (self.unbindable | networks)


def find_trait_rules(
    carriers: Carriers,
    reporter: Reporter,
    key: ProviderKey,
    networks: NetworkTraits,
    offloaded: Collection[str],
) -> TraitRules:
    # An SR-IOV port never asks for a network's trait.
    is_nic = reporter.naming.agent_type == constants.AGENT_TYPE_NIC_SWITCH
    return TraitRules(
        carriers.list_unbindable(reporter, key, offloaded),
        NetworkTraits() if is_nic else networks,
        reporter.networks,
    )


def decide_traits(
    reported: frozenset[str] | None,
    stored: frozenset[str],
    ledger: Ledger,
    rules: TraitRules,
) -> frozenset[str]:
    """Return the traits that a provider should have.

    Stored traits that the plugin does not manage are kept.

    :param reported: None for a provider that the report does not offer, and
        that still has inventory. It keeps its traits, because Nova matches
        them again when it reverts a migration.
    """
    networks = rules.networks.segments
    if reported is None:
        return rules.networks.place(stored, rules.reached) | {
            t
            for t in stored
            if t in networks or not t.startswith(NETWORK_PREFIX)
        }
    # Keep a vnic trait if a port of that type is bound on the bridge: that
    # shows, for example, that hardware offload works.
    wanted = {*reported} - (rules.unbindable - ledger.vnic_traits)
    wanted |= rules.networks.place(reported, rules.reached)
    if reported and networks:
        # A port that was bound before its host reached an earlier segment.
        wanted |= networks.keys() & {
            each.port.network_trait
            for each in ledger.guarantees
            if each.carrier.key.device is not None
        }
    # An allocation that no port accounts for may be a migration's, which may
    # be reverted. So remove no trait that its port may ask for.
    if reported and (doubtful := rules.list_doubtful(stored) - wanted):
        wanted |= doubtful if ledger.has_unexplained_usage else set()
    return frozenset(wanted | {t for t in stored if not owns_trait(t)})

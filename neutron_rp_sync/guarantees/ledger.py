"""What a provider's ports were promised, beside what is allocated on it."""

import collections
import dataclasses
import functools
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from neutron_lib.placement import utils as placement_utils

from neutron_rp_sync.guarantees.carriers import Carried, Carriers
from neutron_rp_sync.guarantees.port import Port
from neutron_rp_sync.model.amounts import NOTHING, Amounts, excess, ours, total
from neutron_rp_sync.model.providers import Allocations

# The consumer of a usage that is known only in total. No device_id is so long.
_ANYBODY = '?' * 256


class Account(NamedTuple):
    """One consumer's row in a provider's ledger."""

    # Promised to its ports whose binding:profile names this provider.
    placed: Amounts = NOTHING
    # Promised to its other ports that this provider carries.
    unplaced: Amounts = NOTHING
    allocated: Amounts = NOTHING
    # Promised to its ports that name this provider, though another carries
    # them now. They keep their allocation here until they are moved.
    leaving: Amounts = NOTHING

    @property
    def promised(self) -> Amounts:
        return total([self.placed, self.unplaced])

    @property
    def lacking(self) -> Amounts:
        """What is promised and not allocated."""
        return excess(self.promised, self.allocated)

    @property
    def lost(self) -> Amounts:
        """What its ports name this provider for, with no allocation."""
        return excess(self.placed, self.allocated)

    @property
    def spare(self) -> Amounts:
        """What is allocated, and that no port names this provider for."""
        return excess(self.allocated, self.placed)

    @property
    def surplus(self) -> Amounts:
        """What is allocated, and that none of its ports accounts for."""
        return excess(self.allocated, total([self.promised, self.leaving]))


class Promised(NamedTuple):
    """What the ports on a provider were guaranteed, of one class."""

    total: int = 0
    # The part of that which their own servers have not allocated.
    unallocated: int = 0


@dataclasses.dataclass(frozen=True)
class Ledger:
    guarantees: list[Carried] = dataclasses.field(default_factory=list)
    # Of all ports that the provider carries, with a guarantee or without.
    vnic_traits: set[str] = dataclasses.field(default_factory=set)
    allocations: Allocations = dataclasses.field(default_factory=dict)

    def beside(self, allocations: Allocations) -> 'Ledger':
        return Ledger(self.guarantees, self.vnic_traits, allocations)

    def beside_usage(self, used: Amounts) -> 'Ledger':
        """Add a usage whose consumers are not known, as an audit reads it."""
        return self.beside({_ANYBODY: used})

    @functools.cached_property
    def accounts(self) -> Mapping[str, Account]:
        """A row for each consumer, or ``device_id`` of a port."""
        rows = {
            k: Account(allocated=ours(v)) for k, v in self.allocations.items()
        }
        for port, carrier, amounts, _ in self.guarantees:
            row = rows.get(port.device_id, Account())
            if carrier.uuid in port.providers:
                row = row._replace(placed=total([row.placed, amounts]))
            else:
                row = row._replace(unplaced=total([row.unplaced, amounts]))
            rows[port.device_id] = row
        return rows

    @functools.cached_property
    def promised(self) -> Amounts:
        return total(each.resources for each in self.guarantees)

    @property
    def used(self) -> Amounts:
        return ours(total(self.allocations.values()))

    @property
    def taken(self) -> Amounts:
        """What a new guarantee must fit beside.

        That is all that is promised, or else all that is allocated or about
        to be, if that is more. Only the allocations show a boot or a
        migration whose ports are not bound here yet.
        """
        # An allocation is written a moment before the port's profile, so a
        # consumer's spare amount may already be that of its unplaced port.
        awaited = (excess(a.unplaced, a.spare) for a in self.accounts.values())
        expected = total([self.used, *awaited])
        return total([expected, excess(self.promised, expected)])

    def find_promised(self, resource_class: str) -> Promised:
        if resource_class not in self.promised:
            return Promised()
        rows = self.accounts.values()
        return Promised(
            self.promised[resource_class],
            sum(row.lacking.get(resource_class, 0) for row in rows),
        )

    @property
    def has_unexplained_usage(self) -> bool:
        """Whether more is allocated than all of its ports were promised."""
        return bool(excess(self.used, self.promised))

    def find_oversold(self) -> tuple[Amounts, list[Port]]:
        """Return by how much an open provider's promises exceed its capacity.

        The fewest ports whose move would end that come with it. A port that
        may be on any of several NICs does not count.
        """
        certain = [c for c in self.guarantees if c.certain]
        if not (certain and certain[0].carrier.is_open):
            return {}, []
        inventories = certain[0].carrier.inventories
        promised = total(each.resources for each in certain)
        over = left = excess(
            {name: promised.get(name, 0) for name in inventories},
            {name: each.capacity for name, each in inventories.items()},
        )
        certain.sort(key=lambda c: (-max(c.resources.values()), c.port.id))
        ports = []
        for each in certain:
            if left.keys() & each.resources.keys():
                ports.append(each.port)
                left = excess(left, each.resources)
        return over, ports


def open_ledgers(
    carriers: Carriers, ports: Iterable[Port]
) -> dict[str, Ledger]:
    """Return each provider's ledger by its UUID. Any other is empty."""
    ledgers: dict[str, Ledger] = collections.defaultdict(Ledger)
    for port in ports:
        for device in carriers.find_devices(port):
            trait = placement_utils.vnic_type_trait(port.vnic_type)
            ledgers[device.uuid].vnic_traits.add(trait)
        for carried in carriers.carry(port):
            ledgers[carried.carrier.uuid].guarantees.append(carried)
    return ledgers

"""Compare the guarantees of a provider's ports with its allocations.

A provider *carries* the bound ports that really run on it, whichever provider
their ``binding:profile`` names. *Promised* is the sum of their guarantees.
"""

import collections
import dataclasses
import functools
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from neutron_lib.placement import utils as placement_utils

from neutron_rp_sync.guarantees.carriers import Carried, Carriers
from neutron_rp_sync.guarantees.port import AUDITS_TO_ABANDON, Port
from neutron_rp_sync.model.amounts import NOTHING, Amounts, excess, ours, total
from neutron_rp_sync.model.consumers import is_uuid
from neutron_rp_sync.model.providers import Allocations

# A stand-in consumer for usage that is known only as a total. It is longer
# than any ``device_id``, so it matches no port.
_ANYBODY = '?' * 256


class Account(NamedTuple):
    """One consumer's row in a provider's ledger."""

    # Promised to the consumer's ports whose profile names this provider.
    placed: Amounts = NOTHING
    # Promised to the consumer's ports that this provider carries, although
    # their profile does not name it.
    unplaced: Amounts = NOTHING
    allocated: Amounts = NOTHING
    # Promised to the consumer's ports whose profile names this provider, but
    # which another provider carries. The allocation stays here until moved.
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
        """The part of ``placed`` that has no allocation."""
        return excess(self.placed, self.allocated)

    @property
    def spare(self) -> Amounts:
        """What is allocated beyond ``placed``."""
        return excess(self.allocated, self.placed)

    @property
    def surplus(self) -> Amounts:
        """What is allocated beyond the needs of all the consumer's ports."""
        return excess(self.allocated, total([self.promised, self.leaving]))


class Promised(NamedTuple):
    """The guarantees of a provider's ports, for one resource class."""

    total: int = 0
    # The part of ``total`` for which the ports' servers have no allocation.
    unallocated: int = 0


@dataclasses.dataclass(frozen=True)
class Ledger:
    guarantees: list[Carried] = dataclasses.field(default_factory=list)
    # The vnic traits of the ports that the provider carries, including ports
    # without a guarantee.
    vnic_traits: set[str] = dataclasses.field(default_factory=set)
    allocations: Allocations = dataclasses.field(default_factory=dict)
    # The guarantees that yield to those above, and have no room here.
    unmet: list[Carried] = dataclasses.field(default_factory=list)

    def beside(self, allocations: Allocations) -> 'Ledger':
        """Return a ledger of the same ports with these allocations."""
        return dataclasses.replace(self, allocations=allocations)

    def beside_usage(self, used: Amounts) -> 'Ledger':
        """Like ``beside``, for the audit, which knows only the total usage."""
        return self.beside({_ANYBODY: used})

    @functools.cached_property
    def accounts(self) -> Mapping[str, Account]:
        """The accounts, by consumer UUID or by the ports' ``device_id``."""
        rows = {
            k: Account(allocated=ours(v)) for k, v in self.allocations.items()
        }
        for port, carrier, amounts, _ in self.guarantees:
            # An edited port's share is with its former server, unless only
            # the one that its ``device_id`` names holds anything here.
            holders = {port.consumer, port.device_id} & self.allocations.keys()
            consumer = min(holders) if len(holders) == 1 else port.consumer
            row = rows.get(consumer, Account())
            if carrier.uuid in port.providers:
                row = row._replace(placed=total([row.placed, amounts]))
            else:
                row = row._replace(unplaced=total([row.unplaced, amounts]))
            rows[consumer] = row
        return rows

    @functools.cached_property
    def promised(self) -> Amounts:
        return total(each.resources for each in self.guarantees)

    @property
    def used(self) -> Amounts:
        return ours(total(self.allocations.values()))

    @property
    def taken(self) -> Amounts:
        """The capacity that is not available to a new guarantee.

        For each class, this is the larger of what is promised, and what is
        allocated or about to be. Allocations count because only they show a
        boot or a migration whose ports are not bound here yet.
        """
        # A server that names the provider and holds nothing there is moving
        # away, and its migration holds that share.
        awaited = (
            each.lacking if each.allocated else each.unplaced
            for each in self.accounts.values()
        )
        expected = total([self.used, *awaited])
        return total([expected, excess(self.promised, expected)])

    def find_promised(self, resource_class: str) -> Promised:
        if resource_class not in self.promised:
            return Promised()
        rows = self.accounts
        lacking = total(row.lacking for row in rows.values())
        # Only Nova names a provider, and only for a UUID. So such a port under
        # another ``device_id`` was disowned, and its share is in a surplus.
        disowned = total(v.lost for k, v in rows.items() if not is_uuid(k))
        surplus = total(v.surplus for k, v in rows.items() if k != _ANYBODY)
        lacking = excess(lacking, excess(disowned, excess(disowned, surplus)))
        return Promised(
            self.promised[resource_class], lacking.get(resource_class, 0)
        )

    @property
    def has_unexplained_usage(self) -> bool:
        """Whether more is allocated than the ports were promised."""
        return bool(excess(self.used, self.promised))

    def find_oversold(self) -> tuple[Amounts, list[Port]]:
        """Return the promises beyond capacity, and ports to move to end that.

        Ports are picked largest first. A port that may be on any of several
        NICs does not count. The result is empty for a provider that takes no
        new port.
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
    """Return a ledger for each provider UUID, defaulting to an empty one."""
    ledgers: dict[str, Ledger] = collections.defaultdict(Ledger)
    promised: dict[str, Amounts] = collections.defaultdict(dict)
    for port in sorted(ports, key=_rank):
        if port.is_abandoned:
            continue
        for device in carriers.find_devices(port):
            trait = placement_utils.vnic_type_trait(port.vnic_type)
            ledgers[device.uuid].vnic_traits.add(trait)
        carried = carriers.carry(port)
        sums = [
            total([promised[c.carrier.uuid], c.resources]) for c in carried
        ]
        pairs = list(zip(carried, sums, strict=True))
        if port.yields and (full := [c for c, s in pairs if _is_over(c, s)]):
            ledgers[full[0].carrier.uuid].unmet.append(full[0])
            continue
        for each, amounts in pairs:
            ledgers[each.carrier.uuid].guarantees.append(each)
            promised[each.carrier.uuid] = amounts
    return ledgers


def find_unmet(carriers: Carriers, ports: Collection[Port]) -> set[str]:
    """Return the IDs of the ports that yield and have no room.

    :param ports: all ports of their hosts.
    """
    # Most hosts have no port that yields, and need no ledger here.
    hosts = {port.host.casefold() for port in ports if port.yields}
    ledgers = open_ledgers(
        carriers, (port for port in ports if port.host.casefold() in hosts)
    )
    return {c.port.id for each in ledgers.values() for c in each.unmet}


def _rank(port: Port) -> tuple[object, ...]:
    """Sort the ports that yield last, and the newest of them at the end."""
    if not port.yields:
        return (False,)
    return (
        True,
        port.idle_audits >= AUDITS_TO_ABANDON,
        port.unchecked_ms,
        port.id,
    )


def _is_over(carried: Carried, promised: Amounts) -> bool:
    inventories = carried.carrier.inventories
    return any(
        promised[name] > inventories[name].capacity
        for name in carried.resources.keys() & inventories.keys()
    )

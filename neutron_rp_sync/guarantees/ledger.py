"""What the ports on each provider add up to."""

import collections
import dataclasses
from collections.abc import Iterable
from typing import NamedTuple

from neutron_lib.placement import utils as placement_utils

from neutron_rp_sync.guarantees.carriers import Carried, Carriers
from neutron_rp_sync.guarantees.port import Port
from neutron_rp_sync.model.amounts import Amounts, excess, ours, total
from neutron_rp_sync.model.providers import Allocations


class Promised(NamedTuple):
    """What the ports on a provider were guaranteed, of one class."""

    total: int = 0
    # What of that their own servers have not allocated.
    unallocated: int = 0


@dataclasses.dataclass
class Load:
    guarantees: list[Carried] = dataclasses.field(default_factory=list)
    # Of its ports, with a guarantee or without.
    vnic_traits: set[str] = dataclasses.field(default_factory=set)

    @property
    def total(self) -> Amounts:
        return total(each.resources for each in self.guarantees)

    def promised(
        self, resource_class: str, allocations: Allocations
    ) -> Promised:
        by_device: collections.Counter[str] = collections.Counter()
        for each in self.guarantees:
            by_device[each.port.device_id] += each.resources.get(
                resource_class, 0
            )
        unallocated = sum(
            max(amount - allocations.get(device, {}).get(resource_class, 0), 0)
            for device, amount in by_device.items()
        )
        return Promised(by_device.total(), unallocated)

    def find_unbindable(
        self,
        left_to_nics: frozenset[str],
        traits: frozenset[str],
        used: Amounts,
    ) -> frozenset[str]:
        """Return the vnic traits that a bridge must go without.

        A port of such a type shows that hardware offload works. An allocation
        with no port may be that of a migration, which Nova can revert only
        while the bridge has the traits that it had.
        """
        unbindable = left_to_nics - self.vnic_traits
        return (
            unbindable - traits
            if excess(ours(used), self.total)
            else unbindable
        )


def sum_up(carriers: Carriers, ports: Iterable[Port]) -> dict[str, Load]:
    """Return the load of each provider by its UUID; it may be empty."""
    loads: dict[str, Load] = collections.defaultdict(Load)
    for port in ports:
        for device in carriers.find_devices(port):
            trait = placement_utils.vnic_type_trait(port.vnic_type)
            loads[device.uuid].vnic_traits.add(trait)
        for carried in carriers.carry(port):
            loads[carried.carrier.uuid].guarantees.append(carried)
    return loads

"""Placement's resource providers, as values."""

import collections
import dataclasses
import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from neutron_lib.placement import constants as placement_constants
from neutron_lib.placement import utils as placement_utils

MAX_INT = 2**31 - 1
MAX_NAME = 200
MAX_TRAIT = 255

PHYSNET_PREFIX = f'CUSTOM_{placement_constants.TRAIT_PREFIX_PHYSNET}'
VNIC_TYPE_PREFIX = f'CUSTOM_{placement_constants.TRAIT_PREFIX_VNIC_TYPE}'
BANDWIDTH_PREFIX = 'NET_BW_'
PACKET_RATE_PREFIX = 'NET_PACKET_RATE_'


def owns_trait(trait: str) -> bool:
    return (
        trait.startswith((PHYSNET_PREFIX, VNIC_TYPE_PREFIX))
        or trait == placement_constants.TRAIT_NETWORK_TUNNEL
    )


def physnet_names(physnets: Iterable[str | None]) -> dict[str, list[str]]:
    """Return, for each trait, the physnets that make it."""
    names = collections.defaultdict(list)
    for physnet in sorted(filter(None, set(physnets))):
        names[placement_utils.physnet_trait(physnet)].append(physnet)
    return dict(names)


def owns_class(resource_class: str) -> bool:
    return resource_class.startswith((BANDWIDTH_PREFIX, PACKET_RATE_PREFIX))


@dataclasses.dataclass(frozen=True)
class Inventory:
    """One class of capacity, with Placement's defaults."""

    total: int
    reserved: int = 0
    min_unit: int = 1
    max_unit: int = MAX_INT
    step_size: int = 1
    allocation_ratio: float = 1.0

    @property
    def capacity(self) -> int:
        return int((self.total - self.reserved) * self.allocation_ratio)

    def has_capacity(self, summarized: int) -> bool:
        """Compare with a summary, which is cut from a rounded ratio."""
        if self.allocation_ratio == 1:
            return summarized == self.capacity
        return math.isclose(summarized, self.capacity, rel_tol=1e-5, abs_tol=1)

    def reads_back_as(self, stored: 'Inventory') -> bool:
        """Compare as MariaDB does, which keeps six digits of the ratio."""
        ratio = self.allocation_ratio
        last_digit = 10 ** (math.floor(math.log10(max(ratio, 1e-30))) - 5)
        return abs(stored.allocation_ratio - ratio) <= 0.6 * last_digit and (
            self == dataclasses.replace(stored, allocation_ratio=ratio)
        )


Inventories = Mapping[str, Inventory]
# Consumer UUID, then resource class, then amount.
Allocations = Mapping[str, Mapping[str, int]]


class Allocated(NamedTuple):
    """What one consumer holds on one provider."""

    resources: Mapping[str, int]
    consumer_generation: int | None


class Provider(NamedTuple):
    """A row of a listing. A tuple, as an audit holds 100,000 of them."""

    uuid: str
    name: str
    parent: str | None
    generation: int
    root: str | None = None


@dataclasses.dataclass(frozen=True)
class Observed:
    """A provider and all that it holds."""

    provider: Provider
    traits: frozenset[str]
    inventories: Inventories
    allocations: Allocations

    def used(self, resource_class: str) -> int:
        return sum(
            amounts.get(resource_class, 0)
            for amounts in self.allocations.values()
        )


class Usage(NamedTuple):
    capacity: int = 0
    used: int = 0

    @property
    def free(self) -> int:
        """What is left: never below 0, so that it can be summed."""
        return max(self.capacity - self.used, 0)


class Summary(NamedTuple):
    """What a snapshot knows of a provider's contents."""

    traits: frozenset[str] = frozenset()
    # By resource class.
    resources: Mapping[str, Usage] = {}

    @property
    def used(self) -> dict[str, int]:
        """What is allocated, of the classes that ports ask for."""
        usages = self.resources.items()
        return {k: v.used for k, v in usages if v.used and owns_class(k)}

    def usage(self, resource_class: str) -> Usage:
        return self.resources.get(resource_class, Usage())

    @property
    def has_room(self) -> bool:
        """Tell whether a port could land on the provider."""
        return any(
            owns_class(name) and usage.free
            for name, usage in self.resources.items()
        )

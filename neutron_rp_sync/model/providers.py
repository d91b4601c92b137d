"""Placement's resource providers, as values."""

import collections
import dataclasses
import functools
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
# Followed by a network's ID. See guarantees/physnets.py.
NETWORK_PREFIX = 'CUSTOM_NEUTRON_NETWORK_'
BANDWIDTH_PREFIX = 'NET_BW_'
PACKET_RATE_PREFIX = 'NET_PACKET_RATE_'


def owns_trait(trait: str) -> bool:
    """Tell whether the plugin manages a trait. Others are left as found."""
    return (
        trait.startswith((PHYSNET_PREFIX, VNIC_TYPE_PREFIX, NETWORK_PREFIX))
        or trait == placement_constants.TRAIT_NETWORK_TUNNEL
    )


@functools.lru_cache(1024)
def segment_trait(physnet: str | None) -> str:
    """Return the trait of a physnet, or with none, that of the tunnel."""
    if physnet:
        return str(placement_utils.physnet_trait(physnet))
    return str(placement_constants.TRAIT_NETWORK_TUNNEL)


def physnet_names(physnets: Iterable[str | None]) -> dict[str, list[str]]:
    """Group physnets by trait. Different names can give the same trait."""
    names = collections.defaultdict(list)
    for physnet in sorted(filter(None, set(physnets))):
        names[placement_utils.physnet_trait(physnet)].append(physnet)
    return dict(names)


def owns_class(resource_class: str) -> bool:
    """Tell whether the plugin manages a class. Others are left as found."""
    return resource_class.startswith((BANDWIDTH_PREFIX, PACKET_RATE_PREFIX))


@dataclasses.dataclass(frozen=True)
class Inventory:
    """The inventory of one resource class, with Placement's defaults."""

    total: int
    reserved: int = 0
    min_unit: int = 1
    max_unit: int = MAX_INT
    step_size: int = 1
    allocation_ratio: float = 1.0

    @property
    def capacity(self) -> int:
        return int((self.total - self.reserved) * self.allocation_ratio)

    def find_broken_limit(self, amount: int) -> str | None:
        """Name the unit limit for which Placement would refuse an amount."""
        if amount < self.min_unit:
            return f'min_unit {self.min_unit}'
        if amount > self.max_unit:
            return f'max_unit {self.max_unit}'
        return (
            f'step_size {self.step_size}' if amount % self.step_size else None
        )

    def has_capacity(self, summarized: int) -> bool:
        """Tell whether a capacity from ``provider_summaries`` matches ours.

        Placement computes that capacity from the ratio as its database rounded
        it, so the match is approximate unless the ratio is 1.
        """
        if self.allocation_ratio == 1:
            return summarized == self.capacity
        return math.isclose(summarized, self.capacity, rel_tol=1e-5, abs_tol=1)

    def reads_back_as(self, stored: 'Inventory') -> bool:
        """Tell whether writing this inventory would give ``stored``.

        MariaDB keeps six digits of ``allocation_ratio``. With an exact
        comparison, a longer ratio would always seem to need another write.
        """
        ratio = self.allocation_ratio
        last_digit = 10 ** (math.floor(math.log10(max(ratio, 1e-30))) - 5)
        return abs(stored.allocation_ratio - ratio) <= 0.6 * last_digit and (
            self == dataclasses.replace(stored, allocation_ratio=ratio)
        )


Inventories = Mapping[str, Inventory]
# {consumer UUID: {resource class: amount}}
Allocations = Mapping[str, Mapping[str, int]]


class Allocated(NamedTuple):
    """What one consumer holds on one provider."""

    resources: Mapping[str, int]
    consumer_generation: int | None


class Provider(NamedTuple):
    """One item of ``GET /resource_providers``.

    A tuple saves memory: an audit of a large cloud holds 100,000 providers.
    """

    uuid: str
    name: str
    parent: str | None
    generation: int
    root: str | None = None


@dataclasses.dataclass(frozen=True)
class Observed:
    """A provider with its traits, inventories and allocations, as read."""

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
        """The unallocated capacity; 0 if overallocated, so sums stay right."""
        return max(self.capacity - self.used, 0)


class Summary(NamedTuple):
    """A provider's traits, capacity and usage, from ``provider_summaries``."""

    traits: frozenset[str] = frozenset()
    # By resource class.
    resources: Mapping[str, Usage] = {}

    @property
    def used(self) -> dict[str, int]:
        """The allocated bandwidth and packet rate, by resource class."""
        usages = self.resources.items()
        return {k: v.used for k, v in usages if v.used and owns_class(k)}

    def usage(self, resource_class: str) -> Usage:
        return self.resources.get(resource_class, Usage())

    @property
    def has_room(self) -> bool:
        """Whether any bandwidth or packet rate is free."""
        return any(
            owns_class(name) and usage.free
            for name, usage in self.resources.items()
        )

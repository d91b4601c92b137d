"""Wanted and observed provider to changes. Pure."""

import dataclasses

from neutron_lib.placement import constants as placement_constants

from neutron_rp_sync.model import problems
from neutron_rp_sync.model.providers import (
    MAX_INT,
    Inventories,
    Inventory,
    Observed,
    Provider,
)
from neutron_rp_sync.model.tree import Role, Wanted

_OWNED_TRAITS = (
    f'CUSTOM_{placement_constants.TRAIT_PREFIX_PHYSNET}',
    f'CUSTOM_{placement_constants.TRAIT_PREFIX_VNIC_TYPE}',
)
_OWNED_CLASSES = ('NET_BW_', 'NET_PACKET_RATE_')


@dataclasses.dataclass(frozen=True)
class Create:
    name: str
    parent: str | None


@dataclasses.dataclass(frozen=True)
class Update:
    name: str
    parent: str | None


@dataclasses.dataclass(frozen=True)
class SetTraits:
    traits: frozenset[str]


@dataclasses.dataclass(frozen=True)
class SetInventories:
    inventories: Inventories


Change = Create | Update | SetTraits | SetInventories


@dataclasses.dataclass(frozen=True)
class Step:
    """The writes, in order, that make one provider what is wanted."""

    wanted: Wanted
    # For a provider that is yet to be created, how it will start out.
    before: Observed
    changes: tuple[Change, ...]
    warning: problems.Problem | None

    @property
    def needs_parent(self) -> bool:
        """Tell whether this puts a device under its agent provider."""
        return self.wanted.position.device is not None and any(
            isinstance(change, Create | Update) for change in self.changes
        )


def owns_trait(trait: str) -> bool:
    return (
        trait.startswith(_OWNED_TRAITS)
        or trait == placement_constants.TRAIT_NETWORK_TUNNEL
    )


def owns_class(resource_class: str) -> bool:
    return resource_class.startswith(_OWNED_CLASSES)


def step(wanted: Wanted, observed: Observed | None) -> Step:
    changes: list[Change] = []
    if observed is None:
        changes.append(Create(wanted.name, wanted.parent))
        provider = Provider(wanted.uuid, wanted.name, wanted.parent, 0)
        observed = Observed(provider, frozenset(), {}, {})
    elif wanted.role is Role.OFFERED and (
        observed.provider.name != wanted.name
        or observed.provider.parent != wanted.parent
    ):
        changes.append(Update(wanted.name, wanted.parent))
    # Traits go first: without them a removed device takes no new port.
    if (traits := _traits(wanted, observed)) != observed.traits:
        changes.append(SetTraits(traits))
    if (inventories := _inventories(wanted, observed)) != observed.inventories:
        changes.append(SetInventories(inventories))
    return Step(wanted, observed, tuple(changes), _in_use(wanted, observed))


def shrinks(wanted: Wanted, inventories: Inventories) -> bool:
    """Tell whether any class of ours is to lose capacity."""
    if wanted.inventories is None:
        return False
    return any(
        name not in wanted.inventories
        or wanted.inventories[name].capacity < inventory.capacity
        for name, inventory in inventories.items()
        if owns_class(name)
    )


def _traits(wanted: Wanted, observed: Observed) -> frozenset[str]:
    # The in-tree plugin gives traits to providers with no capacity. They
    # offer nothing, so a takeover leaves them as they are.
    if wanted.role is Role.IDLE and (
        wanted.position.device is None
        or not any(map(owns_class, observed.inventories))
    ):
        return observed.traits
    return wanted.traits | {t for t in observed.traits if not owns_trait(t)}


def _inventories(wanted: Wanted, observed: Observed) -> Inventories:
    if wanted.inventories is None:
        return observed.inventories
    inventories = dict(wanted.inventories)
    for name, stored in observed.inventories.items():
        if not owns_class(name):
            inventories[name] = stored
        elif name in inventories:
            if inventories[name].reads_back_as(stored):
                inventories[name] = stored
        elif used := observed.used(name):
            # A pin. Placement refuses to drop an allocated class, and before
            # 14.0 it refuses to move allocations that are over capacity.
            inventories[name] = Inventory(min(used, MAX_INT))
    return inventories


def _in_use(wanted: Wanted, observed: Observed) -> problems.Problem | None:
    if wanted.inventories is None:
        return None
    excesses = {}
    for name in sorted(filter(owns_class, observed.inventories)):
        reported = wanted.inventories.get(name)
        capacity = reported.capacity if reported else 0
        if (used := observed.used(name)) > capacity:
            excesses[name] = f'{name}: {used} used of {capacity}'
    if not excesses:
        return None
    consumers = sorted(
        consumer
        for consumer, amounts in observed.allocations.items()
        if not excesses.keys().isdisjoint(amounts)
    )
    return problems.capacity_in_use(wanted.name, excesses.values(), consumers)

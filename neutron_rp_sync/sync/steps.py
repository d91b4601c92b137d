"""The writes that make one provider what is wanted."""

import dataclasses
from collections.abc import Container
from typing import Any

from neutron_rp_sync.codes import Action
from neutron_rp_sync.model import problems
from neutron_rp_sync.model.changes import (
    Change,
    Create,
    SetInventories,
    SetTraits,
    Update,
)
from neutron_rp_sync.model.last_written import WrittenProvider
from neutron_rp_sync.model.outcome import Write
from neutron_rp_sync.model.providers import (
    MAX_INT,
    Inventories,
    Inventory,
    Observed,
    Provider,
    owns_class,
    owns_trait,
)
from neutron_rp_sync.sync.tree import Role, Wanted


@dataclasses.dataclass(frozen=True)
class Step:
    wanted: Wanted
    # For a provider that is yet to be created, how it will start out.
    before: Observed
    # In the order in which they must be made.
    changes: tuple[Change, ...]
    warning: problems.Problem | None

    @property
    def moves_to(self) -> frozenset[str]:
        """The providers that must be right before this one is withdrawn."""
        has_capacity = any(map(owns_class, self.before.inventories))
        return self.wanted.moves_to if has_capacity else frozenset()

    def can_run(
        self, existing: Container[str], failed: Container[str]
    ) -> bool:
        """Return whether the providers that this step depends on are ready."""
        needs_parent = self.wanted.key.device is not None and any(
            isinstance(change, Create | Update) for change in self.changes
        )
        if needs_parent and self.wanted.parent not in existing:
            return False
        return all(
            uuid in existing and uuid not in failed for uuid in self.moves_to
        )

    def describe(self, change: Change) -> Write:
        old, wanted = self.before, self.wanted
        before: object
        after: object
        if isinstance(change, SetTraits):
            action = Action.SET_TRAITS
            before, after = sorted(old.traits), sorted(change.traits)
        elif isinstance(change, SetInventories):
            action = Action.SET_INVENTORIES
            before, after = map(_fields, (old.inventories, change.inventories))
        else:
            action, before = Action.CREATE_PROVIDER, None
            after = {'name': change.name, 'parent_id': change.parent}
            if isinstance(change, Update):
                action, was = Action.UPDATE_PROVIDER, old.provider
                before = {'name': was.name, 'parent_id': was.parent}
        return Write(
            action, wanted.uuid, wanted.name, wanted.key, before, after
        )

    def to_record(self, written: Provider) -> WrittenProvider:
        wanted, inventories = self.wanted, self.wanted.inventories
        return WrittenProvider(
            wanted.key.device,
            written.name,
            written.parent,
            written.generation,
            wanted.digest,
            offered=wanted.role is Role.OFFERED,
            has_capacity=None if inventories is None else bool(inventories),
            in_use=self.warning.message if self.warning else None,
        )


def make_step(
    wanted: Wanted, observed: Observed | None, reserve_withdrawn: bool
) -> Step:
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
    contents: list[Change] = []
    inventories = _inventories(wanted, observed, reserve_withdrawn)
    if (traits := _traits(wanted, observed, inventories)) != observed.traits:
        contents.append(SetTraits(traits))
    if inventories != observed.inventories:
        contents.append(SetInventories(inventories))
    # Traits come before capacity and go after it, so that whatever is
    # allocated in between still has them.
    changes.extend(contents if wanted.inventories else reversed(contents))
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


def _traits(
    wanted: Wanted, observed: Observed, inventories: Inventories
) -> frozenset[str]:
    # Nova matches the traits of a pin again when it reverts a migration.
    if not wanted.traits and any(map(owns_class, inventories)):
        return observed.traits
    # The in-tree plugin gives traits to providers with no capacity. They
    # offer nothing, so a takeover leaves them as they are.
    if wanted.role is Role.IDLE and (
        wanted.key.device is None
        or not any(map(owns_class, observed.inventories))
    ):
        return observed.traits
    return wanted.traits | {t for t in observed.traits if not owns_trait(t)}


def _inventories(
    wanted: Wanted, observed: Observed, reserve_withdrawn: bool
) -> Inventories:
    if wanted.inventories is None:
        return observed.inventories
    inventories = dict(wanted.inventories)
    for name, stored in observed.inventories.items():
        if not owns_class(name):
            inventories[name] = stored
        elif name in inventories:
            if inventories[name].reads_back_as(stored):
                inventories[name] = stored
        elif used := min(observed.used(name), MAX_INT):
            # A pin: Placement refuses to drop a class that is allocated.
            inventories[name] = Inventory(
                used, used if reserve_withdrawn else 0
            )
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


def _fields(inventories: Inventories) -> dict[str, dict[str, Any]]:
    return {
        name: dict(vars(inventories[name])) for name in sorted(inventories)
    }

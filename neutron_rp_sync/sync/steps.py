"""Compute the writes that bring one provider to its wanted state.

A *frozen* provider keeps the totals that Placement has, for example because
its part of the report is invalid.
"""

import dataclasses
from collections.abc import Container, Sequence
from typing import Any

from neutron_rp_sync import text
from neutron_rp_sync.codes import Action
from neutron_rp_sync.guarantees.ledger import Ledger, Promised
from neutron_rp_sync.model import problems
from neutron_rp_sync.model.changes import (
    Change,
    Create,
    SetInventories,
    SetTraits,
    Update,
)
from neutron_rp_sync.model.providers import (
    MAX_INT,
    Inventories,
    Observed,
    Provider,
    owns_class,
)
from neutron_rp_sync.reporters.last_written import WrittenProvider
from neutron_rp_sync.reporters.outcome import Write
from neutron_rp_sync.sync.contents import (
    TraitRules,
    decide_inventory,
    decide_traits,
)
from neutron_rp_sync.sync.tree import Role, Wanted


@dataclasses.dataclass(frozen=True)
class Surroundings:
    """What decides a provider's contents, besides its report."""

    # The previous sync's record. It has what Placement does not, such as how
    # much of ``reserved`` we added.
    record: WrittenProvider | None = None
    # The guarantees of the provider's ports, read from Neutron before its
    # allocations were read from Placement. If an allocation then seems to be
    # missing, the ports are read once more, into a second ledger.
    ledgers: Sequence[Ledger] = (Ledger(),)
    traits: TraitRules = dataclasses.field(default_factory=TraitRules)
    reserve_withdrawn: bool = False


@dataclasses.dataclass(frozen=True)
class Step:
    wanted: Wanted
    # The provider as read; an empty one if it is yet to be created.
    before: Observed
    # In the order in which they must be made.
    changes: tuple[Change, ...]
    warning: problems.Problem | None
    # The record to store after the changes. ``to_record`` fills in the name,
    # parent and generation that the writes leave.
    record: WrittenProvider
    # Why the inventories change, if the report does not explain it.
    message: str | None

    @property
    def moves_to(self) -> frozenset[str]:
        """The UUIDs of the providers that take over this one's capacity.

        They are written first, so that a failure loses no capacity.
        """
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
        message = self.message if action is Action.SET_INVENTORIES else None
        return Write(
            action,
            wanted.uuid,
            wanted.name,
            wanted.key,
            before,
            after,
            message,
        )

    def to_record(self, written: Provider) -> WrittenProvider:
        return self.record._replace(
            name=written.name,
            parent=written.parent,
            generation=written.generation,
        )


def make_step(
    wanted: Wanted, observed: Observed | None, around: Surroundings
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
    reported = _reported(wanted, observed, around.record)
    inventories = _inventories(reported, wanted, observed, around)
    traits = _traits(wanted, observed, inventories, around)
    warning = _in_use(wanted, observed)
    record = _make_record(wanted, reported or {}, inventories, warning, around)
    contents: list[Change] = []
    if traits != observed.traits:
        contents.append(SetTraits(traits))
    if inventories != observed.inventories:
        contents.append(SetInventories(inventories))
    # Normally write the traits first, so that new capacity is never offered
    # without them. Write the inventories first when removing capacity, so that
    # an allocation made in between still has its traits. Do so too when we add
    # to ``reserved``, or new traits would expose promised capacity.
    if not wanted.inventories or (
        record.own_reserved and observed.inventories
    ):
        contents.reverse()
    message = _explain(around.record, record)
    return Step(
        wanted, observed, (*changes, *contents), warning, record, message
    )


def shrinks(wanted: Wanted, inventories: Inventories) -> bool:
    """Tell whether any bandwidth or packet rate class will lose capacity."""
    if wanted.inventories is None:
        return False
    return any(
        name not in wanted.inventories
        or wanted.inventories[name].capacity < inventory.capacity
        for name, inventory in inventories.items()
        if owns_class(name)
    )


def _traits(
    wanted: Wanted,
    observed: Observed,
    inventories: Inventories,
    around: Surroundings,
) -> frozenset[str]:
    ledger = around.ledgers[-1].beside(observed.allocations)
    if not wanted.traits and any(map(owns_class, inventories)):
        return decide_traits(None, observed.traits, ledger, around.traits)
    # The in-tree plugin gives traits even to providers without capacity. Those
    # traits attract no port, so do not spend a write on removing them.
    if wanted.role is Role.IDLE and (
        wanted.key.device is None
        or not any(map(owns_class, observed.inventories))
    ):
        return decide_traits(None, observed.traits, ledger, TraitRules())
    return decide_traits(wanted.traits, observed.traits, ledger, around.traits)


def _reported(
    wanted: Wanted, observed: Observed, record: WrittenProvider | None
) -> Inventories | None:
    """Return the inventories before the plugin adds to ``reserved``.

    Normally these are the reported inventories. For a frozen provider they are
    those in Placement, less what we have added to ``reserved``.
    """
    if not wanted.frozen:
        return wanted.inventories
    own = record.own_reserved if record else {}
    return {
        name: dataclasses.replace(
            stored, reserved=min(own.get(name, MAX_INT), stored.reserved)
        )
        for name, stored in observed.inventories.items()
        if owns_class(name)
    }


def _inventories(
    reported: Inventories | None,
    wanted: Wanted,
    observed: Observed,
    around: Surroundings,
) -> Inventories:
    if reported is None:
        return observed.inventories
    found = {
        k: v for k, v in observed.inventories.items() if not owns_class(k)
    }
    # Never lower a frozen provider's reservation. An invalid report may lack
    # the mappings that tie ports to the provider, so the ports would seem
    # gone.
    kept = around.record.reserved if wanted.frozen and around.record else {}
    ledgers = [each.beside(observed.allocations) for each in around.ledgers]
    for name in sorted({*reported, *observed.inventories} - found.keys()):
        stored = observed.inventories.get(name)
        # Believe the lower of the two readings of the ports. A port that was
        # bound or deleted while Placement was read is in only one of them, and
        # must not pass for a port whose allocation is missing.
        readings = [ledger.find_promised(name) for ledger in ledgers]
        promised = Promised(*map(min, zip(*readings, strict=True)))
        if new := decide_inventory(
            reported.get(name),
            stored,
            observed.used(name),
            promised,
            bool(wanted.closed),
            around.reserve_withdrawn,
        ):
            stays = stored and (
                new.reads_back_as(stored)
                or (name in kept and new.reserved < stored.reserved)
            )
            found[name] = stored if stored and stays else new
    return found


def _make_record(
    wanted: Wanted,
    reported: Inventories,
    inventories: Inventories,
    warning: problems.Problem | None,
    around: Surroundings,
) -> WrittenProvider:
    has_capacity = (
        None if wanted.inventories is None else bool(wanted.inventories)
    )
    if wanted.frozen and around.record:
        has_capacity = around.record.has_capacity
    raised = {
        k: v
        for k, v in reported.items()
        if inventories[k].reserved > v.reserved
    }
    return WrittenProvider(
        wanted.key.device,
        wanted.name,
        wanted.parent,
        None,
        wanted.digest,
        offered=wanted.role is Role.OFFERED,
        has_capacity=has_capacity,
        in_use=warning.message if warning else None,
        closed=wanted.closed,
        reserved={
            name: own.capacity - inventories[name].capacity
            for name, own in raised.items()
            if not wanted.closed
        },
        own_reserved={name: own.reserved for name, own in raised.items()},
        watched=(wanted.frozen or wanted.inventories is not None)
        and any(
            owns_class(name)
            and each.capacity
            and (wanted.closed or name not in reported)
            for name, each in inventories.items()
        ),
        unbindable=sorted(around.traits.unbindable),
        frozen=wanted.frozen,
    )


def _explain(old: WrittenProvider | None, new: WrittenProvider) -> str | None:
    if new.closed:
        return f'Closed, because {text.why_closed(new.closed)}.'
    words = ['Reopened.'] if old and old.closed and new.has_capacity else []
    if new.reserved:
        amounts = text.amounts(new.reserved)
        words.append(f'Reserved for ports with no allocation: {amounts}.')
    elif old and old.reserved:
        words.append('Nothing is reserved for ports any more.')
    return ' '.join(words) or None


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

"""Delete a provider that no agent reports and nothing uses."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from neutron_rp_sync.codes import Action
from neutron_rp_sync.db import disabled, queue
from neutron_rp_sync.fleet.directory import Directory, Entry
from neutron_rp_sync.fleet.events import Caller, record
from neutron_rp_sync.model import problems
from neutron_rp_sync.model.providers import Allocations, Provider
from neutron_rp_sync.sources.base import Wake
from neutron_rp_sync.text import printable, quote, some_of


class StillNeeded(Exception):
    """A provider may not be pruned. The argument is the reason."""


class PruneCheck(NamedTuple):
    # Why it must stay, its children apart.
    refusal: str | None
    # Once these are pruned, so may it be.
    children: Sequence[Provider] = ()
    # nova-compute is likely to run there, and to have it cached.
    host_alive: bool | None = None


@dataclasses.dataclass(frozen=True)
class Pruner:
    directory: Directory
    wake: Wake

    def check(self, entry: Entry, allocated: Allocations) -> PruneCheck:
        if agent := entry.reporter:
            who = f'the agent {printable(agent.id)} on {quote(agent.host)}'
            return PruneCheck(f'{who} reports it')
        if allocated:
            consumers = printable(some_of(sorted(allocated)))
            return PruneCheck(f'it is allocated to {consumers}')
        uuid = entry.provider.uuid
        members = self.directory.placement.tree(uuid).values()
        # After a rename the host's agents know it by its root's name.
        roots = [each.name for each in members if each.parent is None]
        return PruneCheck(
            None,
            sorted(each for each in members if each.parent == uuid),
            self._has_live_agent({entry.key.hypervisor, *roots}),
        )

    def _has_live_agent(self, names: set[str]) -> bool:
        return any(
            each.alive and names & {*each.hypervisors, each.host}
            for each in self.directory.sources.list_named(names)
        )

    def prune(self, entry: Entry, caller: Caller) -> None:
        uuid, hypervisor = entry.provider.uuid, entry.key.hypervisor
        try:
            self._refuse_if_needed(entry)
            if entry.in_placement:
                self.directory.placement.delete(entry.provider)
        except problems.Stale:
            self._refuse_if_needed(self.directory.find(uuid))
            raise
        was = 'It is no longer disabled.' if disabled.remove(uuid) else None
        record(Action.PRUNE, entry, caller, message=was)
        # An agent may have begun to report it just before it went.
        for each in self.directory.sources.list_named([hypervisor]):
            if each.report and (
                hypervisor in each.report.hypervisors_with_capacity
            ):
                self.wake([queue.recheck(each.key)])

    def _refuse_if_needed(self, entry: Entry) -> None:
        allocated: Allocations = {}
        if entry.in_placement and not entry.reporter:
            allocated = self.directory.placement.allocations(entry.provider)
        refusal, children, _ = self.check(entry, allocated)
        if refusal:
            raise StillNeeded(refusal)
        if children:
            names = sorted(quote(child.name) for child in children)
            raise StillNeeded(f'it is the parent of {some_of(names)}')

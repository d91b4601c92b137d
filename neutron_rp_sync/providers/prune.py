"""Delete a provider that no agent reports and nothing uses."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from neutron_rp_sync.closing import disabled
from neutron_rp_sync.codes import Action
from neutron_rp_sync.model import problems
from neutron_rp_sync.model.providers import Allocations, Provider
from neutron_rp_sync.nova.client import NovaError
from neutron_rp_sync.nova.services import ComputeServices
from neutron_rp_sync.providers.directory import Directory, Entry
from neutron_rp_sync.providers.events import Caller, record
from neutron_rp_sync.queue import store as queue_store
from neutron_rp_sync.queue.pool import Wake
from neutron_rp_sync.text import printable, quote, some_of


class StillNeeded(Exception):
    """A provider may not be pruned. The argument is the reason."""


class PruneCheck(NamedTuple):
    # Why it must stay, its children apart.
    refusal: str | None
    # Once these are pruned, so may it be.
    children: Sequence[Provider] = ()
    # An agent on its hypervisor is alive.
    host_alive: bool | None = None
    # The refusal is only for nova-compute's sake.
    forcible: bool = False


@dataclasses.dataclass(frozen=True)
class Pruner:
    directory: Directory
    services: ComputeServices
    wake: Wake

    def check(
        self,
        entry: Entry,
        allocated: Allocations,
        caller: Caller,
        force: bool = False,
    ) -> PruneCheck:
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
        names, refusal = {entry.key.hypervisor, *roots}, None
        if entry.in_placement and not force:
            refusal = self._ask_nova(names, caller)
        return PruneCheck(
            refusal,
            sorted(each for each in members if each.parent == uuid),
            self._has_live_agent(names),
            forcible=refusal is not None,
        )

    def _ask_nova(self, names: set[str], caller: Caller) -> str | None:
        """Return why nova-compute may have the provider cached, if it may."""
        try:
            running = self.services.find_running(names, caller['request_id'])
        except NovaError as error:
            cause = printable(str(error)).rstrip('.')
            return f'Nova does not say whether nova-compute runs: {cause}'
        if not running:
            return None
        return (
            f'nova-compute runs on {quote(running[0])}, and would put servers '
            'into ERROR if a provider that it has cached were gone'
        )

    def _has_live_agent(self, names: set[str]) -> bool:
        return any(
            each.alive and names & {*each.hypervisors, each.host}
            for each in self.directory.sources.list_named(names)
        )

    def prune(self, entry: Entry, caller: Caller, force: bool) -> None:
        uuid, hypervisor = entry.provider.uuid, entry.key.hypervisor
        try:
            self._refuse_if_needed(entry, caller, force)
            if entry.in_placement:
                self.directory.placement.delete(entry.provider)
        except problems.Stale:
            self._refuse_if_needed(self.directory.find(uuid), caller, force)
            raise
        notes = ['Forced, without asking Nova.'] if force else []
        if disabled.remove(uuid):
            notes.append('It is no longer disabled.')
        record(Action.PRUNE, entry, caller, message=' '.join(notes) or None)
        # An agent may have begun to report it just before it went.
        for each in self.directory.sources.list_named([hypervisor]):
            if each.report and (
                hypervisor in each.report.hypervisors_with_capacity
            ):
                self.wake([queue_store.recheck(each.key)])

    def _refuse_if_needed(
        self, entry: Entry, caller: Caller, force: bool
    ) -> None:
        allocated: Allocations = {}
        if entry.in_placement and not entry.reporter:
            allocated = self.directory.placement.allocations(entry.provider)
        refusal, children, *_ = self.check(entry, allocated, caller, force)
        if refusal:
            raise StillNeeded(refusal)
        if children:
            names = sorted(quote(child.name) for child in children)
            raise StillNeeded(f'it is the parent of {some_of(names)}')

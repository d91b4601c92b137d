"""What an operator does to one provider: disable, enable and prune."""

import contextlib
import dataclasses
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import tenacity
from oslo_log import log

from neutron_rp_sync.codes import Action, Trigger
from neutron_rp_sync.db import disabled, history, queue
from neutron_rp_sync.fleet.directory import Directory, Entry, Listing, NotFound
from neutron_rp_sync.model import problems
from neutron_rp_sync.model.history import Event
from neutron_rp_sync.model.providers import Allocations, Provider
from neutron_rp_sync.model.reporter import Reporter
from neutron_rp_sync.sources.base import Wake
from neutron_rp_sync.sync import steps, tree
from neutron_rp_sync.text import printable, quote, some_of

LOG = log.getLogger(__name__)

# The user_id and request_id of whoever asked.
Caller = Mapping[str, Any]
_THE_AUDIT: Caller = {'trigger': Trigger.AUDIT}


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
class Maintenance:
    directory: Directory
    wake: Wake
    reserve_withdrawn: bool

    def disable(
        self, entry: Entry, reason: str | None, caller: Caller
    ) -> None:
        if entry.disabled is None or entry.disabled.reason != reason:
            disabled.add(entry.provider, reason, caller['user_id'])
            _record(Action.DISABLE, entry, caller, message=reason)
        self._request_syncs(entry, caller)
        if _needs_our_write(entry):
            self._withdraw(entry, caller)

    def enable(self, entry: Entry, caller: Caller) -> None:
        if disabled.remove(entry.provider.uuid):
            _record(Action.ENABLE, entry, caller)
        # Even if it was enabled: an earlier call may have died here.
        self._request_syncs(entry, caller)

    def inspect(self, listing: Listing, fleet: Sequence[Reporter]) -> None:
        """Close a disabled orphan again, as after a restore of Placement."""
        for uuid, listed in listing.entries.items():
            if listed.disabled and listing.summary(listed).has_room:
                with contextlib.suppress(NotFound):
                    entry = self.directory.find(uuid)
                    if entry.disabled and _needs_our_write(entry):
                        self._withdraw(entry, _THE_AUDIT)

    def check_prune(self, entry: Entry, allocated: Allocations) -> PruneCheck:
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

    def _has_live_agent(self, names: Iterable[str]) -> bool:
        return any(
            each.alive and name in {*each.hypervisors, each.host}
            for name in names
            for each in self.directory.sources.list_mentioning(name)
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
        _record(Action.PRUNE, entry, caller, message=was)
        # An agent may have begun to report it just before it went.
        for each in self.directory.sources.list_mentioning(hypervisor):
            if each.report and (
                hypervisor in each.report.hypervisors_with_capacity
            ):
                self.wake([queue.recheck(each.key)])

    def _refuse_if_needed(self, entry: Entry) -> None:
        allocated: Allocations = {}
        if entry.in_placement and not entry.reporter:
            allocated = self.directory.placement.allocations(entry.provider)
        refusal, children, _ = self.check_prune(entry, allocated)
        if refusal:
            raise StillNeeded(refusal)
        if children:
            names = sorted(quote(child.name) for child in children)
            raise StillNeeded(f'it is the parent of {some_of(names)}')

    def _request_syncs(self, entry: Entry, caller: Caller) -> None:
        """Ask every agent that may write it, or it might write it back."""
        hypervisors = [entry.key.hypervisor]
        self.wake(
            [
                queue.request(each.key, Trigger.MANUAL, hypervisors, caller)
                for each in entry.neighbours
                if each.raw
            ]
        )

    @tenacity.retry(
        retry=tenacity.retry_if_exception_type(problems.Stale),
        stop=tenacity.stop_after_attempt(3),
        reraise=True,
    )
    def _withdraw(self, entry: Entry, caller: Caller) -> None:
        """Do for a provider with no agent what its agent's sync would."""
        placement, provider = self.directory.placement, entry.provider
        wanted = tree.Wanted(
            provider.uuid,
            provider.name,
            entry.key,
            tree.Role.REMOVED,
            inventories={},
        )
        step = steps.make_step(
            wanted, placement.read_whole(provider), self.reserve_withdrawn
        )
        provider = step.before.provider
        for change in step.changes:
            provider = placement.write(provider, change)
            action, *_, before, after = step.describe(change)
            _record(action, entry, caller, before=before, after=after)


def _needs_our_write(entry: Entry) -> bool:
    """Tell whether no agent's sync would close a disabled provider."""
    return entry.in_placement and not (entry.reporter and entry.reporter.raw)


def _record(
    action: Action, entry: Entry, caller: Caller, **details: Any
) -> None:
    agent, provider = entry.reporter, entry.provider
    LOG.info('%s on %s: %s', action, quote(provider.name), json.dumps(details))
    event = Event(
        action,
        agent.id if agent else None,
        agent.agent_type if agent else entry.naming.agent_type,
        agent.host if agent else None,
        entry.key.hypervisor,
        provider.uuid,
        provider.name,
        **details,
        **caller,
    )
    history.add([event])

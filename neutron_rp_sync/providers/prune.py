"""Delete a provider that no agent reports and nothing uses."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from neutron_rp_sync.closing import disabled
from neutron_rp_sync.codes import Action
from neutron_rp_sync.guarantees.view import ProviderView
from neutron_rp_sync.model import problems
from neutron_rp_sync.model.providers import Allocations, Provider
from neutron_rp_sync.nova.client import NovaError
from neutron_rp_sync.nova.services import ComputeServices
from neutron_rp_sync.providers.directory import Directory
from neutron_rp_sync.providers.events import Caller, record
from neutron_rp_sync.queue.causes import Cause
from neutron_rp_sync.queue.pool import Queue
from neutron_rp_sync.text import printable, quote, some_of


class StillNeeded(Exception):
    """A provider may not be pruned. The argument is the reason."""


class PruneCheck(NamedTuple):
    # Why the provider must stay, not counting its children. None if it may go.
    refusal: str | None
    # The provider's children, which must be pruned first.
    children: Sequence[Provider] = ()
    # The refusal is only that nova-compute may be running. Force overrides it.
    forcible: bool = False


@dataclasses.dataclass(frozen=True)
class Pruner:
    directory: Directory
    services: ComputeServices
    queue: Queue

    def check(
        self,
        view: ProviderView,
        allocated: Allocations,
        caller: Caller,
        force: bool = False,
    ) -> PruneCheck:
        if agent := view.owner:
            who = f'the agent {printable(agent.id)} on {quote(agent.host)}'
            return PruneCheck(f'{who} reports it')
        if allocated:
            consumers = printable(some_of(sorted(allocated)))
            return PruneCheck(f'it is allocated to {consumers}')
        uuid = view.uuid
        members = self.directory.placement.tree(uuid).values()
        # After a host is renamed, our provider has the old hypervisor name and
        # its root has the new one. Ask Nova about both.
        roots = [each.name for each in members if each.parent is None]
        names, refusal = {view.key.hypervisor, *roots}, None
        if view.in_placement and not force:
            refusal = self._ask_nova(names, caller)
        return PruneCheck(
            refusal,
            sorted(each for each in members if each.parent == uuid),
            forcible=refusal is not None,
        )

    def _ask_nova(self, names: set[str], caller: Caller) -> str | None:
        """Return a refusal if nova-compute may have the provider cached."""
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

    def prune(self, view: ProviderView, caller: Caller, force: bool) -> None:
        uuid, hypervisor = view.uuid, view.key.hypervisor
        try:
            self._refuse_if_needed(view, caller, force)
            if view.in_placement:
                self.directory.placement.delete(view.provider)
        except problems.Stale:
            self._refuse_if_needed(self.directory.find(uuid), caller, force)
            raise
        notes = ['Forced, without asking Nova.'] if force else []
        if disabled.remove(uuid):
            notes.append('It is no longer disabled.')
        record(Action.PRUNE, view, caller, message=' '.join(notes) or None)
        # An agent may have started to report the provider between our check
        # and the delete. Have the hypervisor's agents compare with Placement
        # again, so that such an agent recreates the provider.
        for each in self.directory.sources.list_named([hypervisor]):
            if each.report and (
                hypervisor in each.report.hypervisors_with_capacity
            ):
                self.queue.request(each.key, Cause.DOUBT)

    def _refuse_if_needed(
        self, view: ProviderView, caller: Caller, force: bool
    ) -> None:
        allocated: Allocations = {}
        if view.in_placement and not view.owner:
            allocated = self.directory.placement.allocations(view.provider)
        refusal, children, *_ = self.check(view, allocated, caller, force)
        if refusal:
            raise StillNeeded(refusal)
        if children:
            names = sorted(quote(child.name) for child in children)
            raise StillNeeded(f'it is the parent of {some_of(names)}')

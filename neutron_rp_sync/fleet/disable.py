"""Disable or enable a provider. Its sync writes that to Placement."""

import dataclasses

from neutron_rp_sync.codes import Action, Trigger
from neutron_rp_sync.db import disabled, orphans, queue
from neutron_rp_sync.fleet.directory import Entry
from neutron_rp_sync.fleet.events import Caller, record
from neutron_rp_sync.sources.base import Wake
from neutron_rp_sync.sync.reconcile import Reconciler


@dataclasses.dataclass(frozen=True)
class Disabler:
    reconciler: Reconciler
    wake: Wake

    def disable(
        self, entry: Entry, reason: str | None, caller: Caller
    ) -> None:
        if entry.disabled is None or entry.disabled.reason != reason:
            disabled.add(entry.provider, reason, caller['user_id'])
            record(Action.DISABLE, entry, caller, message=reason)
        self._request_syncs(entry, caller)
        if entry.is_unattended and (
            work := orphans.request(
                entry.naming, entry.key, Trigger.MANUAL, caller
            )
        ):
            # Here and now: the caller has no agent's sync to wait for.
            self.wake(self.reconciler.sync(work.key))

    def enable(self, entry: Entry, caller: Caller) -> None:
        if disabled.remove(entry.provider.uuid):
            record(Action.ENABLE, entry, caller)
        # Even if it was enabled: an earlier call may have died here.
        self._request_syncs(entry, caller)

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

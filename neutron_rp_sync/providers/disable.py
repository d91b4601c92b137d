"""Disable or enable a provider. Its sync writes that to Placement."""

import dataclasses

import tenacity

from neutron_rp_sync.closing import disabled
from neutron_rp_sync.codes import Action, Trigger
from neutron_rp_sync.providers.directory import Entry
from neutron_rp_sync.providers.events import Caller, record
from neutron_rp_sync.queue import orphans
from neutron_rp_sync.queue import store as queue_store
from neutron_rp_sync.queue.pool import Wake
from neutron_rp_sync.reporters import rows as reporter_rows
from neutron_rp_sync.reporters.sync_state import ReporterKey
from neutron_rp_sync.sync.reconcile import Reconciler


class NotClosedYet(Exception):
    """Its argument is the cause."""


class _StillRunning(NotClosedYet):
    pass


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
            self._close_orphan(work.key)

    def enable(self, entry: Entry, caller: Caller) -> None:
        if disabled.remove(entry.provider.uuid):
            record(Action.ENABLE, entry, caller)
        # Even if it was enabled: an earlier call may have died here.
        self._request_syncs(entry, caller)

    @tenacity.retry(
        retry=tenacity.retry_if_exception_type(_StillRunning),
        stop=tenacity.stop_after_attempt(50),
        wait=tenacity.wait_fixed(0.2),
        reraise=True,
    )
    def _close_orphan(self, key: ReporterKey) -> None:
        """Sync it now, since the caller has no agent's sync to wait for."""
        self.wake(self.reconciler.sync(key))
        row = reporter_rows.get(key)
        if row and row.sync.requested:
            raise _StillRunning('Another sync of it is still running.')
        if row and row.sync.error_code:
            raise NotClosedYet(row.sync.error_message)

    def _request_syncs(self, entry: Entry, caller: Caller) -> None:
        """Ask every agent that may write it, or it might write it back."""
        hypervisors = [entry.key.hypervisor]
        self.wake(
            [
                queue_store.request(
                    each.key, Trigger.MANUAL, hypervisors, caller
                )
                for each in entry.neighbours
                if each.raw
            ]
        )

"""Store that a provider is disabled or enabled, and request its sync."""

import dataclasses

import tenacity

from neutron_rp_sync.closing import disabled
from neutron_rp_sync.codes import Action
from neutron_rp_sync.guarantees.view import ProviderView
from neutron_rp_sync.providers.events import Caller, record
from neutron_rp_sync.queue import orphans
from neutron_rp_sync.queue.causes import Cause
from neutron_rp_sync.queue.pool import Queue
from neutron_rp_sync.reporters import rows as reporter_rows
from neutron_rp_sync.reporters.sync_state import ReporterKey
from neutron_rp_sync.sync.reconcile import Reconciler


class NotClosedYet(Exception):
    """The disable is stored but not in Placement. The argument says why."""


class _StillRunning(NotClosedYet):
    pass


@dataclasses.dataclass(frozen=True)
class Disabler:
    reconciler: Reconciler
    queue: Queue

    def disable(
        self, view: ProviderView, reason: str | None, caller: Caller
    ) -> None:
        if not view.is_disabled or view.disabled_reason != reason:
            disabled.add(view.provider, reason, caller['user_id'])
            record(Action.DISABLE, view, caller, message=reason)
        self._request_syncs(view, caller)
        if view.is_unattended:
            key = orphans.request(
                self.queue, view.naming, view.key, Cause.OPERATOR, caller
            )
            self._close_orphan(key)

    def enable(self, view: ProviderView, caller: Caller) -> None:
        if disabled.remove(view.uuid):
            record(Action.ENABLE, view, caller)
        # Request the syncs even if the provider was already enabled: an
        # earlier call may have died between the two steps.
        self._request_syncs(view, caller)

    @tenacity.retry(
        retry=tenacity.retry_if_exception_type(_StillRunning),
        stop=tenacity.stop_after_attempt(50),
        wait=tenacity.wait_fixed(0.2),
        reraise=True,
    )
    def _close_orphan(self, key: ReporterKey) -> None:
        """Sync a provider that no agent reports, within the API request.

        The client waits for an agent's sync to see a disable take effect, and
        this provider has no agent.
        """
        self.queue.wake(self.reconciler.sync(key))
        row = reporter_rows.get(key)
        if row and row.sync.requested:
            raise _StillRunning('Another sync of it is still running.')
        if row and row.sync.error_code:
            raise NotClosedYet(row.sync.error_message)

    def _request_syncs(self, view: ProviderView, caller: Caller) -> None:
        """Request a sync of every agent that may write the provider.

        Otherwise an agent whose sync began before the change could write the
        old state back.
        """
        for each in view.peers:
            if each.raw:
                self.queue.request(
                    each.key,
                    Cause.OPERATOR,
                    hypervisors=[view.key.hypervisor],
                    requested_by=caller,
                )

"""Run one sync: claim the lease, plan, write, and store the outcome.

A request names only the reporter (agent or chassis). Its report and the state
of Placement are read afresh here.

A sync may queue a *recheck* of other reporters: a sync that leaves
``resources_synced`` alone unless it must write. *Peers* are the reporters of
the same driver under the same hypervisor.
"""

import dataclasses
import random
import time
from collections.abc import Iterator

from neutron_lib import constants
from oslo_context import context
from oslo_log import log
from oslo_utils import timeutils

from neutron_rp_sync.closing import disabled
from neutron_rp_sync.codes import Trigger
from neutron_rp_sync.conf import Settings
from neutron_rp_sync.db.models import ORPHANS
from neutron_rp_sync.guarantees.neighbourhood import Neighbourhood
from neutron_rp_sync.placement.client import Placement
from neutron_rp_sync.placement.near_matches import NearMatches
from neutron_rp_sync.queue import causes
from neutron_rp_sync.queue import store as queue_store
from neutron_rp_sync.queue.causes import Cause
from neutron_rp_sync.queue.lease import Lease
from neutron_rp_sync.reporters import host_index, sync_state
from neutron_rp_sync.reporters import rows as reporter_rows
from neutron_rp_sync.reporters.last_written import LastWritten, WrittenTree
from neutron_rp_sync.reporters.outcome import Outcome
from neutron_rp_sync.reporters.reporter import Reporter
from neutron_rp_sync.reporters.sync_state import (
    ReadPolicy,
    ReporterKey,
    SyncState,
    WorkItem,
)
from neutron_rp_sync.sources.all import Sources
from neutron_rp_sync.sync import journal, peers
from neutron_rp_sync.sync.apply import apply
from neutron_rp_sync.sync.observe import Observer
from neutron_rp_sync.sync.plan import Plan

LOG = log.getLogger(__name__)

_ROUNDS = 8


@dataclasses.dataclass(frozen=True)
class Reconciler:
    sources: Sources
    placement: Placement
    near_matches: NearMatches
    settings: Settings

    def sync(self, key: ReporterKey) -> list[WorkItem | None]:
        """Make one attempt if one is pending. Return what is left to do."""
        since = time.monotonic()
        claim = queue_store.claim(key, self.settings.lease_time)
        if claim is None:
            return []
        reporter = claimed = self.sources.to_reporter(claim.row)
        last_written, policy = _starting_point(
            reporter.last_written, reporter.sync
        )
        observer = self._make_observer(claim.disabled)
        lease = Lease(
            claim, self.settings.lease_time, since, set(last_written.trees)
        )
        outcome = Outcome(None, last_written)
        request_id = _set_request_context(reporter.sync)
        with lease:
            self._index(reporter)
            for again in _rounds():
                if again:
                    # Someone else wrote to a provider meanwhile. Start over
                    # from the newest report, and trust no stored generation.
                    reporter = self._reload(reporter)
                    policy = dataclasses.replace(policy, thorough=True)
                plan = observer.observe(reporter, outcome.last_written, policy)
                outcome = apply(plan, observer.placement, lease).after(outcome)
                if not outcome.conflict:
                    break
            # The sync may have found its providers under a name that Nova's
            # hypervisor had before a rename. Peers find each other by name in
            # ``host_index``, so add this reporter there under that old name.
            if outcome.last_written.trees.keys() - reporter.names:
                host_index.add([reporter.after_writing(outcome.last_written)])
            journal.record(claimed, lease.attempt, outcome, request_id)
            # Only store the rechecks here. The caller starts them after
            # ``_finish`` has stored this sync's result, which they read.
            rechecks = self._recheck_others(reporter, plan, outcome)
            return [*rechecks, self._finish(lease, claimed, outcome)]

    def preview(self, reporter: Reporter) -> Plan:
        """Return the plan that a resync would apply."""
        state = sync_state.with_leads(
            causes.apply(Cause.OPERATOR, reporter.sync, timeutils.utcnow()),
            reporter.report.hypervisors_to_search if reporter.report else (),
        )
        last_written, policy = _starting_point(reporter.last_written, state)
        observer = self._make_observer(disabled.list_ids())
        for _ in _rounds():
            plan = observer.observe(reporter, last_written, policy)
            if plan.stopped_by:
                raise plan.stopped_by
            if not plan.conflict:
                break
        return plan

    def _make_observer(self, disabled_ids: frozenset[str]) -> Observer:
        return Observer(
            self.placement.within(self.settings.attempt_deadline),
            self.sources,
            self.near_matches,
            self.settings,
            disabled_ids,
        )

    def _index(self, reporter: Reporter) -> None:
        """List the reporter in ``host_index`` under its host and hypervisors.

        Those may be new in a changed report. Without the rows, a peer's sync
        would not find this reporter, and would remove its capacity.
        """
        if (
            reporter.raw
            and reporter.raw.digest != reporter.sync.report_digest
            and reporter.key.source != ORPHANS
        ):
            host_index.add([reporter])

    def _reload(self, reporter: Reporter) -> Reporter:
        """Read the reporter again, for its newest report.

        If the agent was deleted, return the old value. The lease is gone too,
        so the attempt gets LeaseLost before it writes or stores anything more.
        """
        row = reporter_rows.get(reporter.key)
        return self.sources.to_reporter(row) if row else reporter

    def _recheck_others(
        self, reporter: Reporter, plan: Plan, outcome: Outcome
    ) -> list[WorkItem | None]:
        """Store a recheck for each other reporter that this sync affects."""
        keys = {write.key for write in outcome.writes}
        hypervisors, state = {key.hypervisor for key in keys}, reporter.sync
        # Recheck peers only if this sync wrote, had a changed report, or
        # closed or reopened its reporter. If any attempt were enough, two
        # failing peers would queue each other for ever.
        is_news = state.requested and (
            outcome.digest != state.report_digest
            or state.trigger in (Trigger.CLOSED, Trigger.REOPENED)
        )
        if is_news:
            hypervisors |= plan.shared
        # An SR-IOV agent with no bandwidth writes nothing, and still takes
        # traits from the bridges beside it.
        is_nic = reporter.agent_type == constants.AGENT_TYPE_NIC_SWITCH
        if not (hypervisors or (is_news and is_nic)):
            return []
        # Read the reporters again. A new peer may have synced just before our
        # write and found Placement right, which it no longer is.
        written = reporter.after_writing(outcome.last_written)
        near = Neighbourhood.around(
            self.sources,
            reporter.names | hypervisors,
            plan.disabled,
            None if reporter.key.source == ORPHANS else written,
        )
        found = {
            key: Cause.DOUBT
            for name in hypervisors
            for key in peers.find_outdated(
                near.carriers.list_peers(reporter.naming, name), name, keys
            )
        }
        if uuids := {write.uuid for write in outcome.writes}:
            for key in peers.find_new_carriers(near.ledgers.values(), uuids):
                found[key] = Cause.HIDDEN_CHANGE
        for each in near.reporters if uuids or is_news else ():
            if peers.has_outdated_warning(each, near.carriers):
                found[each.key] = Cause.HIDDEN_CHANGE
        found.pop(reporter.key, None)
        # This reporter too: an SR-IOV agent may have come while it wrote.
        offloaded = self.settings.offloaded_physnets
        for each in near.reporters if uuids or is_news else ():
            if peers.has_outdated_traits(each, near.carriers, offloaded):
                found[each.key] = Cause.HIDDEN_CHANGE
        return [queue_store.request(k, found[k]) for k in sorted(found)]

    def _finish(
        self, lease: Lease, reporter: Reporter, outcome: Outcome
    ) -> WorkItem | None:
        row = lease.claim.row
        while True:
            digest = reporter.raw.digest if reporter.raw else None
            try:
                return queue_store.finish(
                    lease.claim, lease.attempt, outcome, row, digest
                )
            except queue_store.ReportReplaced as replaced:
                row = replaced.row
                reporter = self.sources.to_reporter(row)
            except queue_store.LeaseLost:
                LOG.debug('The sync of %r is no longer ours', row.key.id)
                return None


def _starting_point(
    last_written: LastWritten, state: SyncState
) -> tuple[LastWritten, ReadPolicy]:
    extra = dict.fromkeys(state.extra_hypervisors or (), WrittenTree())
    last_written, policy = (
        LastWritten({**extra, **last_written.trees}),
        state.read_policy,
    )
    return (
        last_written.invalidate() if policy.read_all else last_written,
        policy,
    )


def _rounds() -> Iterator[bool]:
    """Yield False, then True for each retry, with a random backoff."""
    for number in range(_ROUNDS):
        if number:
            time.sleep(random.uniform(0, min(0.02 * 2**number, 1)))
        yield bool(number)


def _set_request_context(state: SyncState) -> str:
    """Set the request ID for our log lines and Placement's, and return it.

    If an operator asked for the sync, the ID is that of the operator's call.
    """
    request_id = (state.requested_by or {}).get('request_id')
    current = context.RequestContext(request_id=request_id, overwrite=True)
    return str(current.request_id)

"""One attempt: report, plan, Placement, outcome, stored state.

An event only says "look at this agent". Everything is read afresh here.
"""

import dataclasses
import random
import time
from collections.abc import Iterator

from oslo_context import context
from oslo_log import log
from oslo_utils import timeutils

from neutron_rp_sync.codes import Trigger
from neutron_rp_sync.conf import Settings
from neutron_rp_sync.db import disabled, queue, reporters
from neutron_rp_sync.model import status
from neutron_rp_sync.model.cache import CachedTree, ProviderCache
from neutron_rp_sync.model.outcome import Outcome
from neutron_rp_sync.model.plan import Plan
from neutron_rp_sync.model.reporter import Reporter
from neutron_rp_sync.model.status import Key, ReadPolicy, SyncState, WorkItem
from neutron_rp_sync.placement.client import Placement
from neutron_rp_sync.placement.near_matches import NearMatches
from neutron_rp_sync.sources.base import Sources
from neutron_rp_sync.sync import journal
from neutron_rp_sync.sync.apply import apply
from neutron_rp_sync.sync.lease import Lease
from neutron_rp_sync.sync.observe import Observer

LOG = log.getLogger(__name__)

_ROUNDS = 8


@dataclasses.dataclass(frozen=True)
class Reconciler:
    sources: Sources
    placement: Placement
    near_matches: NearMatches
    settings: Settings

    def sync(self, key: Key) -> list[WorkItem | None]:
        """Make one attempt if one is owed. Return what is owed after it."""
        since = time.monotonic()
        claim = queue.claim(key, self.settings.lease_time)
        if claim is None:
            return []
        reporter = claimed = self.sources.to_reporter(claim.row)
        cache, policy = _starting_point(reporter.cache, reporter.sync)
        observer = self._make_observer(claim.disabled)
        lease = Lease(claim, self.settings.lease_time, since, set(cache.trees))
        outcome = Outcome(None, cache)
        request_id = _set_request_context(reporter.sync)
        with lease:
            for again in _rounds():
                if again:
                    # Start over from the newest report, and look more widely.
                    reporter = self._reload(reporter)
                    policy = dataclasses.replace(policy, thorough=True)
                plan = observer.observe(reporter, outcome.cache, policy)
                outcome = apply(plan, observer.placement, lease).after(outcome)
                if not outcome.conflict:
                    break
            journal.record(claimed, lease.attempt, outcome, request_id)
            rechecks = self._recheck_peers(reporter, plan, outcome)
            return [*rechecks, self._finish(lease, claimed, outcome)]

    def preview(self, reporter: Reporter) -> Plan:
        """Give the plan that a resync would apply."""
        state = status.with_hypervisors(
            status.after_request(
                reporter.sync, Trigger.MANUAL, timeutils.utcnow()
            ),
            reporter.report.hypervisors_to_search if reporter.report else (),
        )
        cache, policy = _starting_point(reporter.cache, state)
        observer = self._make_observer(disabled.list_ids())
        for _ in _rounds():
            plan = observer.observe(reporter, cache, policy)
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
            self.settings.reserve_withdrawn,
            disabled_ids,
        )

    def _reload(self, reporter: Reporter) -> Reporter:
        """An agent that was deleted is noticed at the next use of a lease."""
        row = reporters.get(reporter.key)
        return self.sources.to_reporter(row) if row else reporter

    def _recheck_peers(
        self, reporter: Reporter, plan: Plan, outcome: Outcome
    ) -> list[WorkItem | None]:
        """That is how the loser of a conflict learns of it."""
        written = {write.wanted.position for write in outcome.writes}
        # Afresh: one may have come, and found all well, as we wrote.
        found = {
            hypervisor: self.sources.find_peers(reporter, hypervisor)
            for hypervisor in {position.hypervisor for position in written}
        }
        # For anything less than a write that went through or a new report,
        # two failing agents would wake each other for ever.
        state = reporter.sync
        if state.requested and outcome.digest != state.report_digest:
            found = {peers.hypervisor: peers for peers in plan.peers} | found
        keys = {
            peer.key
            for peers in found.values()
            for peer in peers.find_outdated(written)
        }
        return [queue.recheck(key) for key in sorted(keys)]

    def _finish(
        self, lease: Lease, reporter: Reporter, outcome: Outcome
    ) -> WorkItem | None:
        row = lease.claim.row
        while True:
            digest = reporter.raw.digest if reporter.raw else None
            try:
                return queue.finish(
                    lease.claim, lease.attempt, outcome, row, digest
                )
            except queue.ReportReplaced as replaced:
                row = replaced.row
                reporter = self.sources.to_reporter(row)
            except queue.LeaseLost:
                LOG.debug('The sync of %r is no longer ours', row.key.id)
                return None


def _starting_point(
    cache: ProviderCache, state: SyncState
) -> tuple[ProviderCache, ReadPolicy]:
    extra = dict.fromkeys(state.extra_hypervisors or (), CachedTree())
    cache, policy = ProviderCache({**extra, **cache.trees}), state.read_policy
    return cache.invalidate() if policy.ignore_cache else cache, policy


def _rounds() -> Iterator[bool]:
    """Tell for each round whether it repeats one that met a conflict."""
    for number in range(_ROUNDS):
        if number:
            time.sleep(random.uniform(0, min(0.02 * 2**number, 1)))
        yield bool(number)


def _set_request_context(state: SyncState) -> str:
    """Have our log lines and Placement's carry the operator's request id."""
    request_id = (state.requested_by or {}).get('request_id')
    current = context.RequestContext(request_id=request_id, overwrite=True)
    return str(current.request_id)

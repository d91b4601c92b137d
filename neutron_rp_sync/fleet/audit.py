"""Find drift across the fleet, with one snapshot.

The audit only points. What it is sure of becomes a request. What it merely
doubts becomes a recheck, which leaves ``resources_synced`` alone until it
finds a real difference.
"""

import collections
import dataclasses
import time
from collections.abc import Callable, Sequence

from oslo_log import log

from neutron_rp_sync.codes import Trigger, WarningCode
from neutron_rp_sync.db import last_run, queue, schedule
from neutron_rp_sync.fleet import drift
from neutron_rp_sync.fleet.directory import Directory, Listing
from neutron_rp_sync.model import problems
from neutron_rp_sync.model.report import Report
from neutron_rp_sync.model.reporter import Reporter
from neutron_rp_sync.model.sync_state import ReporterKey
from neutron_rp_sync.placement.snapshot import Snapshot
from neutron_rp_sync.sources.base import Wake

LOG = log.getLogger(__name__)

# The name under which db.status has the last audit that finished.
STATUS = 'audit'

# Further work on the audit's listing, and on the reporters read before it.
Inspection = Callable[[Listing, Sequence[Reporter]], None]


@dataclasses.dataclass(frozen=True)
class Audit:
    directory: Directory
    wake: Wake
    interval: int
    inspections: Sequence[Inspection] = ()

    def run_if_due(self) -> None:
        if schedule.claim_audit(self.interval):
            self.run()

    def run(self) -> None:
        started = time.monotonic()
        # Our side first: a sync that runs meanwhile then looks like a moved
        # generation, and not like a provider that has gone missing.
        fleet = self.directory.sources.list_all()
        idle = [
            each for each in fleet if each.raw and each.sync.pending is None
        ]
        behind = {each.key: each for each in idle if _is_behind(each)}
        for key in behind:
            self.wake([queue.request(key, Trigger.AUDIT)])
        try:
            snapshot = Snapshot.of_cloud(self.directory.placement)
        except problems.SyncError as error:
            LOG.warning('The audit did not finish: %s', error)
            return

        listing = self.directory.describe(snapshot, fleet)
        found = _Comparison(listing, fleet)
        for reporter in idle:
            found.compare(reporter, is_behind=reporter.key in behind)
        found.assign_strays()
        for key in sorted(found.differ):
            self.wake([queue.request(key, Trigger.AUDIT)])
        for key, hypervisors in sorted(found.recheck.items()):
            read_all = key in found.hidden_by_generation
            self.wake([queue.recheck(key, hypervisors, read_all)])
        for inspect in self.inspections:
            try:
                inspect(listing, fleet)
            except problems.SyncError as error:
                LOG.warning('A part of the audit was left out: %s', error)
            except Exception:
                LOG.exception('A part of the audit failed')

        differ = found.differ | behind.keys()
        result = {
            'seconds': time.monotonic() - started,
            'differ': len(differ),
            'reread': len(found.recheck.keys() - differ),
        }
        last_run.put(STATUS, result)
        LOG.info(
            'The audit is done in %(seconds).1f s: %(differ)d agents differ '
            'from Placement, and %(reread)d more will be read again',
            result,
        )


def _is_behind(reporter: Reporter) -> bool:
    """Tell whether the database alone shows that a sync is needed."""
    state = reporter.sync
    return (
        not state.resources_synced
        or state.error_code is not None
        or (
            reporter.raw is not None
            and state.report_digest not in (None, reporter.raw.digest)
        )
    )


class _Comparison:
    def __init__(self, listing: Listing, fleet: Sequence[Reporter]) -> None:
        self.differ: set[ReporterKey] = set()
        # With the hypervisors that the recheck must look under as well.
        self.recheck: dict[ReporterKey, set[str]] = collections.defaultdict(
            set
        )
        self.hidden_by_generation: set[ReporterKey] = set()
        self._snapshot = listing.snapshot
        self._entries = listing.entries
        self._fleet = fleet
        self._disabled = {k for k, v in listing.entries.items() if v.disabled}
        self._has_summaries = True
        # For each cached provider, whether some agent gave it capacity.
        self._cached: dict[str, bool] = collections.defaultdict(bool)
        for reporter in fleet:
            for uuid, _, record in reporter.last_written.providers():
                self._cached[uuid] |= bool(record.has_capacity)

    def compare(self, reporter: Reporter, is_behind: bool) -> None:
        key = reporter.key
        try:
            if is_behind:
                pass  # Its sync is on its way, and reads what has changed.
            elif self._is_misplaced(reporter):
                self.differ.add(key)
            elif self._is_in_doubt(reporter):
                self.recheck.setdefault(key, set())
            if reporter.report and self._contents_differ(
                reporter, reporter.report
            ):
                self.recheck.setdefault(key, set())
                self.hidden_by_generation.add(key)
        except Exception:
            LOG.exception('The audit has passed over agent %r', reporter.id)

    def _is_misplaced(self, reporter: Reporter) -> bool:
        listed = self._snapshot.providers
        return any(
            record.offered
            and not (uuid in listed and record.is_in_place(listed[uuid]))
            for uuid, _, record in reporter.last_written.providers()
        )

    def _is_in_doubt(self, reporter: Reporter) -> bool:
        state, listed = reporter.sync, self._snapshot.providers
        codes = {warning.get('code') for warning in state.warnings or ()}
        if (
            state.report_digest is None
            or WarningCode.DUPLICATE_CAPACITY in codes
            or not codes <= {*WarningCode}
        ):
            return True
        for tree in reporter.last_written.trees.values():
            root = listed.get(tree.root_uuid or '')
            if tree.root_uuid and not (root and root.name == tree.root_name):
                return True
        return any(
            record.in_use
            or not (uuid in listed and record.is_unchanged(listed[uuid]))
            # Its capacity was left to a peer that is gone.
            or (record.has_capacity is None and not self._cached[uuid])
            for uuid, _, record in reporter.last_written.providers()
        )

    def _contents_differ(self, reporter: Reporter, report: Report) -> bool:
        """Look at the providers that a sync would take to be right."""
        listed = self._snapshot.providers
        try:
            return self._has_summaries and any(
                drift.contents_differ(
                    report,
                    key,
                    record,
                    self._snapshot.summary(uuid),
                    uuid in self._disabled,
                )
                for uuid, key, record in reporter.last_written.providers()
                if uuid in listed
                and record.is_unchanged(listed[uuid])
                and not (record.in_use or report.freezes(key))
            )
        except problems.SyncError as error:
            LOG.warning('This audit compares generations only: %s', error)
            self._has_summaries = False
            return False

    def assign_strays(self) -> None:
        """Show the providers that nobody has cached to their likely agents."""
        # By driver and hypervisor, and by driver and root: a host that was
        # renamed has them under its old name.
        strays = collections.defaultdict(set)
        for uuid, entry in self._entries.items():
            if entry.in_placement and uuid not in self._cached:
                hypervisor = entry.key.hypervisor
                for place in (hypervisor, entry.provider.root):
                    strays[entry.naming, place].add(hypervisor)
        for reporter in self._fleet if strays else ():
            if not reporter.report:
                continue
            trees = reporter.last_written.trees
            for place in (
                *reporter.report.hypervisors_to_search,
                *trees,
                *(tree.root_uuid for tree in trees.values()),
            ):
                if hypervisors := strays.get((reporter.naming, place)):
                    self.recheck[reporter.key] |= hypervisors

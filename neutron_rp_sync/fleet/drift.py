"""Compare what the syncs last wrote with a snapshot of Placement."""

import collections
from collections.abc import Sequence

from neutron_rp_sync.codes import WarningCode
from neutron_rp_sync.fleet.directory import Listing
from neutron_rp_sync.model.last_written import WrittenProvider
from neutron_rp_sync.model.naming import ProviderKey
from neutron_rp_sync.model.providers import Summary, owns_class, owns_trait
from neutron_rp_sync.model.report import Report
from neutron_rp_sync.model.reporter import Reporter
from neutron_rp_sync.model.sync_state import ReporterKey


def list_behind(fleet: Sequence[Reporter]) -> list[ReporterKey]:
    """List those for which the database alone shows that a sync is needed."""
    return [
        each.key
        for each in fleet
        if each.raw
        and (state := each.sync).pending is None
        and (
            not state.resources_synced
            or state.error_code is not None
            or state.report_digest not in (None, each.raw.digest)
        )
    ]


class Drift:
    """What the listing shows. ``compare_contents`` adds what it hides."""

    def __init__(self, listing: Listing) -> None:
        self.behind = set(list_behind(listing.fleet))
        self.misplaced: set[ReporterKey] = set()
        # With the hypervisors that the recheck must look under as well.
        self.recheck: dict[ReporterKey, set[str]] = collections.defaultdict(
            set
        )
        self.hidden_by_generation: set[ReporterKey] = set()
        self._listing, self._snapshot = listing, listing.snapshot
        self._idle = [r for r in listing.fleet if r.sync.pending is None]
        # For each provider with a record, whether some agent gave it capacity.
        self._recorded: dict[str, bool] = collections.defaultdict(bool)
        for reporter in listing.fleet:
            for uuid, _, record in reporter.last_written.providers():
                self._recorded[uuid] |= bool(record.has_capacity)
        for reporter in self._idle:
            if not reporter.raw or reporter.key in self.behind:
                continue
            if self._is_misplaced(reporter):
                self.misplaced.add(reporter.key)
            elif self._is_in_doubt(reporter):
                self.recheck.setdefault(reporter.key, set())
        self._assign_strays()

    def compare_contents(self) -> None:
        """Look at the providers that a sync would take to be right."""
        entries = self._listing.entries
        for reporter in self._idle:
            if (report := reporter.report) and any(
                _contents_differ(
                    report,
                    key,
                    record,
                    self._listing.summary(entries[uuid]),
                    bool(entries[uuid].disabled),
                )
                for uuid, key, record in reporter.last_written.providers()
                if uuid in entries
                and record.is_unchanged(entries[uuid].provider)
                and not (record.in_use or report.freezes(key))
            ):
                self.recheck.setdefault(reporter.key, set())
                self.hidden_by_generation.add(reporter.key)

    def _is_misplaced(self, reporter: Reporter) -> bool:
        listed = self._snapshot.providers
        return any(
            record.offered
            and not (uuid in listed and record.is_in_place(listed[uuid]))
            for uuid, _, record in reporter.last_written.providers()
        )

    def _is_in_doubt(self, reporter: Reporter) -> bool:
        state, listed = reporter.sync, self._snapshot.providers
        codes = {warning.code for warning in state.warnings or ()}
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
            or (record.has_capacity is None and not self._recorded[uuid])
            for uuid, _, record in reporter.last_written.providers()
        )

    def _assign_strays(self) -> None:
        """Show the providers with no record to their likely agents."""
        # By driver and hypervisor, and by driver and root: a host that was
        # renamed has them under its old name.
        strays = collections.defaultdict(set)
        for uuid, entry in self._listing.entries.items():
            if entry.in_placement and uuid not in self._recorded:
                hypervisor = entry.key.hypervisor
                for place in (hypervisor, entry.provider.root):
                    strays[entry.naming, place].add(hypervisor)
        for reporter in self._listing.fleet if strays else ():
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


def _contents_differ(
    report: Report,
    key: ProviderKey,
    record: WrittenProvider,
    summary: Summary,
    disabled: bool,
) -> bool:
    """Catch what a generation hides: in a restored database one may repeat."""
    offer = None if disabled else report.capacity_at(key)
    traits = set(filter(owns_trait, summary.traits))
    if key.device is None and record.offered:
        if traits != report.naming.vnic_traits:
            return True
    elif offer and traits != offer.traits:
        return True
    if record.has_capacity is None:
        return False
    wanted = offer.inventories if offer else {}
    found = {k: v for k, v in summary.resources.items() if owns_class(k)}
    return wanted.keys() != found.keys() or not all(
        wanted[name].has_capacity(usage.capacity)
        and usage.used <= usage.capacity
        for name, usage in found.items()
    )

"""Compare what the syncs last wrote with a snapshot of Placement."""

import collections
from collections.abc import Collection, Sequence

from neutron_rp_sync.codes import ClosedReason, WarningCode
from neutron_rp_sync.model.providers import owns_class, owns_trait
from neutron_rp_sync.providers.directory import Entry, Listing
from neutron_rp_sync.reporters.last_written import WrittenProvider
from neutron_rp_sync.reporters.reporter import Reporter
from neutron_rp_sync.reporters.sync_state import ReporterKey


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
    """The reporters whose providers differ from what they last wrote.

    Names, parents and generations are compared at once. ``compare_contents``
    adds traits and capacity.
    """

    def __init__(self, listing: Listing) -> None:
        self.behind = set(list_behind(listing.fleet))
        self.out_of_place: set[ReporterKey] = set()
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
            if self._is_out_of_place(reporter):
                self.out_of_place.add(reporter.key)
            elif self._is_in_doubt(reporter):
                self.recheck.setdefault(reporter.key, set())
        self._assign_strays()

    def compare_contents(self, offloaded: Collection[str]) -> None:
        """Look at the providers that a sync would take to be right.

        In a restored database a generation may repeat. Nor does one move
        when a port comes, or when an allocation goes.
        """
        listing = self._listing
        for reporter in self._idle:
            if (report := reporter.report) and any(
                _traits_differ(listing, entry, reporter, record, offloaded)
                or _capacity_differs(listing, entry, reporter, record)
                for uuid, key, record in reporter.last_written.providers()
                if (entry := listing.entries.get(uuid))
                and record.is_unchanged(entry.provider)
                and record.is_settled
                and not report.freezes(key)
            ):
                self.recheck.setdefault(reporter.key, set())
                self.hidden_by_generation.add(reporter.key)

    def list_open_orphans(self) -> list[Entry]:
        """List those that take ports, and that no agent is about to write."""
        return [
            entry
            for entry in self._listing.entries.values()
            if entry.is_unattended
            and self._listing.summary(entry).has_room
            and not self._is_left_to_a_recheck(entry)
        ]

    def _is_left_to_a_recheck(self, entry: Entry) -> bool:
        provider, hypervisor = entry.provider, entry.key.hypervisor
        root = self._snapshot.providers.get(provider.root or '')
        # A sync misses what has no record and was moved to another tree.
        can_be_found = provider.uuid in self._recorded or (
            root is not None and root.name.casefold() == hypervisor.casefold()
        )
        return can_be_found and any(
            hypervisor in self.recheck.get(each.key, ())
            for each in entry.neighbours
        )

    def _is_out_of_place(self, reporter: Reporter) -> bool:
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
            not record.is_settled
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


def _traits_differ(
    listing: Listing,
    entry: Entry,
    reporter: Reporter,
    record: WrittenProvider,
    offloaded: Collection[str],
) -> bool:
    summary, offer = listing.summary(entry), reporter.capacity_at(entry.key)
    traits = frozenset(filter(owns_trait, summary.traits))
    if entry.key.device is None and record.offered:
        return traits != reporter.naming.vnic_traits
    if offer is None:
        return False
    unbindable = listing.carriers.list_left_to_nics(
        reporter, entry.key, offloaded
    )
    if unbindable:
        used = {name: usage.used for name, usage in summary.resources.items()}
        load = listing.loads[entry.provider.uuid]
        unbindable = load.find_unbindable(unbindable, traits, used)
    return traits != offer.traits - unbindable


def _capacity_differs(
    listing: Listing,
    entry: Entry,
    reporter: Reporter,
    record: WrittenProvider,
) -> bool:
    if record.has_capacity is None:
        return False
    offer = reporter.capacity_at(entry.key)
    wanted = offer.inventories if offer else {}
    closed = ClosedReason.DISABLED if entry.disabled else reporter.closed
    found = listing.summary(entry).resources
    if wanted.keys() != set(filter(owns_class, found)):
        return True
    if wanted and (closed or record.closed):
        return closed != record.closed or any(
            found[name].capacity for name in wanted
        )
    load = listing.loads.get(entry.provider.uuid)
    promised = load.total if load else {}
    return any(
        not inventory.has_capacity(usage.capacity)
        or usage.used > usage.capacity
        or (usage.free and promised.get(name, 0) > usage.used)
        for name, inventory in wanted.items()
        for usage in [found[name]]
    )

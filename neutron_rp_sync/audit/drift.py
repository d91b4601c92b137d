"""Compare what the syncs last wrote with a snapshot of Placement.

A reporter is an agent or an OVN chassis. A *recheck* is a sync that leaves
``resources_synced`` alone unless it must write. A *stray* is a provider of
ours for which no sync has a record.
"""

import collections
import dataclasses
from collections.abc import Sequence

from neutron_rp_sync.closing import probe
from neutron_rp_sync.codes import WarningCode
from neutron_rp_sync.conf import Settings
from neutron_rp_sync.guarantees import segments
from neutron_rp_sync.guarantees.ledger import Ledger
from neutron_rp_sync.guarantees.physnets import NetworkTraits
from neutron_rp_sync.guarantees.view import ProviderView
from neutron_rp_sync.model.providers import owns_class
from neutron_rp_sync.providers.directory import Listing
from neutron_rp_sync.queue.causes import Cause
from neutron_rp_sync.reporters.last_written import WrittenProvider
from neutron_rp_sync.reporters.reporter import Reporter
from neutron_rp_sync.reporters.sync_state import ReporterKey
from neutron_rp_sync.sync import contents

_NO_PORTS = Ledger()


def list_behind(fleet: Sequence[Reporter]) -> list[ReporterKey]:
    """List the reporters that need a sync and have none pending.

    Neutron's database shows this without Placement: the last sync failed or
    never ran, or the report has changed since.
    """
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
    """Finds the reporters whose providers differ from their records.

    The constructor compares names, parents and generations.
    ``compare_contents`` also compares traits and capacity, which takes further
    requests to Placement.
    """

    def __init__(self, listing: Listing) -> None:
        self._fleet = listing.neighbourhood.reporters
        self.behind = set(list_behind(self._fleet))
        self.out_of_place: set[ReporterKey] = set()
        self.recheck: dict[ReporterKey, Cause] = {}
        # For each reporter, the strays that its recheck must find, as {UUID:
        # hypervisor}.
        self.strays: dict[ReporterKey, dict[str, str]] = (
            collections.defaultdict(dict)
        )
        self._listing, self._snapshot = listing, listing.snapshot
        self._idle = [r for r in self._fleet if r.sync.pending is None]
        # For each provider with a record, whether some agent gave it capacity.
        self._recorded: dict[str, bool] = collections.defaultdict(bool)
        for reporter in self._fleet:
            for uuid, _, record in reporter.last_written.providers():
                self._recorded[uuid] |= bool(record.has_capacity)
        for reporter in self._idle:
            if not reporter.raw or reporter.key in self.behind:
                continue
            if self._is_out_of_place(reporter):
                self.out_of_place.add(reporter.key)
            elif self._is_in_doubt(reporter):
                self.recheck[reporter.key] = Cause.DOUBT
        self._assign_strays()

    def compare_contents(self, settings: Settings) -> None:
        """Compare the traits and capacity of providers that seem unchanged.

        A sync skips a provider whose generation matches its record. But a
        generation may repeat after Placement's database is restored, and it
        does not change when a port is bound or an allocation is removed.
        """
        listing, networks = self._listing, segments.read_traits()
        settings = dataclasses.replace(
            settings, reserve_withdrawn=probe.may_reserve_total(settings)
        )
        for reporter in self._idle:
            if reporter.report and any(
                _differs(listing, view, reporter, record, networks, settings)
                for uuid, _, record in reporter.last_written.providers()
                if (view := listing.views.get(uuid))
                and record.is_unchanged(view.provider)
                and record.is_settled
            ):
                self.recheck[reporter.key] = Cause.HIDDEN_CHANGE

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
            # These two end with a change of another reporter.
            or WarningCode.DUPLICATE_CAPACITY in codes
            or WarningCode.SHARED_HYPERVISOR in codes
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
            # The reporter left this provider to another agent, and no agent
            # has a record of giving it capacity any more.
            or (record.has_capacity is None and not self._recorded[uuid])
            for uuid, _, record in reporter.last_written.providers()
        )

    def _assign_strays(self) -> None:
        """Assign each stray to the reporters that may own it."""
        # Index the strays by hypervisor name and by root UUID. After a host is
        # renamed, only the root links its old providers to the agent.
        strays = collections.defaultdict(list)
        for uuid, view in self._listing.views.items():
            if view.in_placement and uuid not in self._recorded:
                for place in (view.key.hypervisor, view.provider.root):
                    strays[view.naming, place].append(view)
        for reporter in self._fleet if strays else ():
            if not reporter.report:
                continue
            trees = reporter.last_written.trees
            for place in (
                *reporter.report.hypervisors_to_search,
                *trees,
                *(tree.root_uuid for tree in trees.values()),
            ):
                for view in strays.get((reporter.naming, place), ()):
                    self.strays[reporter.key][view.uuid] = view.key.hypervisor
                    self.recheck[reporter.key] = Cause.DOUBT


def _differs(
    listing: Listing,
    view: ProviderView,
    reporter: Reporter,
    record: WrittenProvider,
    networks: NetworkTraits,
    settings: Settings,
) -> bool:
    """Tell whether a sync that read this provider would write to it."""
    summary, near = listing.summarize(view).summary, listing.neighbourhood
    ledger = near.ledgers.get(view.uuid, _NO_PORTS).beside_usage(summary.used)
    if record.offered and reporter.report:
        traits = contents.decide_traits(
            reporter.report.traits_at(view.key),
            summary.traits,
            ledger,
            contents.find_trait_rules(
                near.carriers,
                reporter,
                view.key,
                networks,
                settings.offloaded_physnets,
            ),
        )
        if traits != summary.traits:
            return True
    if record.has_capacity is None:
        return False
    offer = reporter.capacity_at(view.key)
    reported = offer.inventories if offer else {}
    if reported.keys() != set(filter(owns_class, summary.resources)):
        return True
    for name, inventory in reported.items():
        capacity, used = summary.resources[name]
        wanted = contents.decide_inventory(
            inventory,
            None,
            used,
            ledger.find_promised(name),
            bool(view.closed),
            bool(settings.reserve_withdrawn),
        )
        if used > inventory.capacity or not (
            wanted and wanted.has_capacity(capacity)
        ):
            return True
    return bool(reported) and view.closed != record.closed

"""Placement's providers that are ours, each with the agent that reports it."""

import collections
import contextlib
import dataclasses
import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from neutron_rp_sync.closing import disabled
from neutron_rp_sync.codes import ClosedReason
from neutron_rp_sync.guarantees import reader as port_db
from neutron_rp_sync.guarantees.carriers import Carriers
from neutron_rp_sync.guarantees.ledger import Load, sum_up
from neutron_rp_sync.model import problems
from neutron_rp_sync.model.consumers import is_uuid
from neutron_rp_sync.model.naming import ProviderKey, ProviderNaming
from neutron_rp_sync.model.providers import Provider, Summary
from neutron_rp_sync.placement.client import Placement
from neutron_rp_sync.placement.snapshot import Snapshot
from neutron_rp_sync.reporters.report import Offer
from neutron_rp_sync.reporters.reporter import Reporter
from neutron_rp_sync.sources.all import Sources
from neutron_rp_sync.text import quote

_EMPTY = Summary(frozenset(), {})
# Up to so many trees, each is summarized alone, and not the whole cloud.
_FEW_TREES = 4


class NotFound(Exception):
    """Its argument is the reason."""


class Entry(NamedTuple):
    provider: Provider
    naming: ProviderNaming
    key: ProviderKey
    # The agents of its type that have a say under its hypervisor.
    neighbours: Sequence[Reporter]
    # The one of them that reports it; None for an orphan.
    reporter: Reporter | None
    disabled: disabled.DisabledProvider | None
    # A disabled provider is listed even if Placement has lost it, or nobody
    # could enable it.
    in_placement: bool
    # Why it is to take no new port: a ClosedReason.
    closed: str | None

    @property
    def reserved(self) -> Mapping[str, int]:
        """By class, what is held back for ports that have no allocation."""
        if self.reporter is None:
            return {}
        tree = self.reporter.last_written.tree(self.key.hypervisor)
        record = tree.records.get(self.provider.uuid)
        return record.reserved if record else {}

    @property
    def is_unattended(self) -> bool:
        """Whether it is in Placement, and no agent's sync would write it."""
        return self.in_placement and not (self.reporter and self.reporter.raw)

    @property
    def offer(self) -> Offer | None:
        report = self.reporter.report if self.reporter else None
        return report.offers.get(self.key) if report else None


@dataclasses.dataclass(frozen=True)
class Listing:
    snapshot: Snapshot
    entries: Mapping[str, Entry]
    # The reporters that the entries were matched with.
    fleet: Sequence[Reporter]

    @functools.cached_property
    def carriers(self) -> Carriers:
        disabled = {k for k, entry in self.entries.items() if entry.disabled}
        return Carriers(self.fleet, disabled)

    @functools.cached_property
    def loads(self) -> Mapping[str, Load]:
        """The load of each provider, by its UUID.

        It reads every port, so it suits only a listing of the whole cloud.
        """
        return sum_up(self.carriers, port_db.everywhere())

    def summary(self, entry: Entry) -> Summary:
        if not entry.in_placement:
            return _EMPTY
        return self.snapshot.summary(entry.provider.uuid)


@dataclasses.dataclass(frozen=True)
class Directory:
    sources: Sources
    placement: Placement

    def of_cloud(self) -> Listing:
        """List every provider of ours."""
        snapshot = Snapshot.of_cloud(self.placement)
        fleet = self.sources.list_all()
        return self._describe(snapshot, fleet, disabled.list_all())

    def for_audit(self, fleet: Sequence[Reporter]) -> Listing:
        """List every provider of ours, with the summaries read first.

        So their long reply is freed before the fleet's reports are parsed.
        """
        snapshot = Snapshot.of_cloud(self.placement)
        ours = filter(self.sources.identify, snapshot.providers.values())
        if first := next(ours, None):
            # The snapshot raises it again, in each stage that needs a summary.
            with contextlib.suppress(problems.SyncError):
                snapshot.summary(first.uuid)
        return self._describe(snapshot, fleet, disabled.list_all())

    def search(self, filters: Mapping[str, Sequence[Any]]) -> Listing:
        """List no more of Placement than the filters can match."""
        all_disabled = disabled.list_all()
        found: Iterable[Provider | None]
        if ids := filters.get('id'):
            found = map(self._by_uuid, ids)
            wanted = {uuid for uuid in all_disabled if uuid in ids}
        elif names := filters.get('name'):
            found = map(self.placement.by_name, names)
            wanted = {k for k, v in all_disabled.items() if v.name in names}
        elif hosts := filters.get('host') or filters.get('hypervisor'):
            hypervisors = {h for host in hosts for h in self._spellings(host)}
            found = self._under(hosts, hypervisors)
            starts = tuple(f'{name.casefold()}:' for name in hypervisors)
            wanted = {
                uuid
                for uuid, disabled_as in all_disabled.items()
                if disabled_as.name.casefold().startswith(starts)
            }
        else:
            return self.of_cloud()
        snapshot = Snapshot(self.placement, filter(None, found))
        # One may have been renamed in Placement since it was disabled.
        wanted |= all_disabled.keys() & snapshot.providers.keys()
        return self._describe(
            snapshot, None, {k: all_disabled[k] for k in wanted}
        )

    def find(self, uuid: str) -> Entry:
        uuid = uuid.lower()
        listing = self.search({'id': [uuid]})
        if entry := listing.entries.get(uuid):
            return entry
        if other := listing.snapshot.providers.get(uuid):
            raise NotFound(
                f"{quote(other.name)} is not a Neutron agent's provider"
            )
        raise NotFound('Placement has no such provider')

    def narrow(self, listing: Listing, uuids: Sequence[str]) -> Listing:
        """Make ready to read the summaries of these entries alone."""
        wanted = [listing.entries[uuid].provider for uuid in uuids]
        if len({provider.root for provider in wanted}) > _FEW_TREES:
            return listing
        return dataclasses.replace(
            listing, snapshot=Snapshot(self.placement, wanted)
        )

    def read_totals(self, entry: Entry, summary: Summary) -> dict[str, int]:
        """Return the total of each class, which a summary lacks.

        They are the report's if it agrees with the summary, and otherwise are
        read from Placement.
        """
        offer = entry.offer
        reported = offer.inventories if offer else {}
        if not all(
            name in reported
            and (
                entry.closed
                or name in entry.reserved
                or reported[name].has_capacity(usage.capacity)
            )
            for name, usage in summary.resources.items()
        ):
            try:
                reported = self.placement.inventories(entry.provider)
            except problems.Stale:
                return {}  # It was deleted since the listing.
        return {name: inventory.total for name, inventory in reported.items()}

    def _by_uuid(self, uuid: str) -> Provider | None:
        return self.placement.by_uuid(uuid) if is_uuid(uuid) else None

    def _spellings(self, host: str) -> set[str]:
        """Find the hypervisors with this name, or under agents with it."""
        spelt = host.casefold()
        return {host, spelt} | {
            name
            for reporter in self.sources.list_named([host])
            for name in reporter.hypervisors
            if spelt in (name.casefold(), reporter.host.casefold())
        }

    def _under(
        self, hosts: Iterable[str], hypervisors: set[str]
    ) -> Iterable[Provider]:
        found: dict[str, Provider] = {}
        for root in filter(None, map(self.placement.by_name, hosts)):
            found.update(self.placement.tree(root.uuid))
        # By our own UUIDs too: Nova's provider may have another name by now.
        for hypervisor in sorted(hypervisors):
            for naming in self.sources.namings:
                if (uuid := naming.provider_uuid(hypervisor)) not in found:
                    found.update(self.placement.tree(uuid))
        return found.values()

    def _describe(
        self,
        snapshot: Snapshot,
        fleet: Sequence[Reporter] | None,
        all_disabled: Mapping[str, disabled.DisabledProvider],
    ) -> Listing:
        """Match each provider of ours with its reporter.

        :param fleet: None to read only the agents that matter.
        """
        lost = [
            Provider(uuid, disabled_as.name, None, 0)
            for uuid, disabled_as in all_disabled.items()
            if uuid not in snapshot.providers
        ]
        ours = [
            (provider, *identity)
            for provider in [*snapshot.providers.values(), *lost]
            if (identity := self.sources.identify(provider))
        ]
        neighbours = collections.defaultdict(list)
        if fleet is None:
            fleet = self.sources.list_named({k.hypervisor for *_, k in ours})
        for each in fleet:
            for name in each.hypervisors:
                neighbours[each.naming, name].append(each)
        entries = {}
        for provider, naming, key in ours:
            near = neighbours[naming, key.hypervisor]
            reporter = _find_reporter(key, near)
            closed: str | None = self.sources.orphans.explain(
                naming.agent_type
            )
            if provider.uuid in all_disabled:
                closed = ClosedReason.DISABLED
            elif reporter and reporter.report:
                closed = reporter.closed
            entries[provider.uuid] = Entry(
                provider,
                naming,
                key,
                near,
                reporter,
                all_disabled.get(provider.uuid),
                provider.uuid in snapshot.providers,
                closed,
            )
        return Listing(snapshot, entries, fleet)


def _find_reporter(
    key: ProviderKey, neighbours: Sequence[Reporter]
) -> Reporter | None:
    reporting = [each for each in neighbours if each.reports(key)]
    # As in a sync: capacity beats none, and then the last to start wins.
    reporting.sort(key=lambda each: bool(each.capacity_at(key)))
    return reporting[-1] if reporting else None

"""Look up our providers in Placement, and match each with its reporter.

A reporter is an agent or an OVN chassis.
"""

import contextlib
import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from neutron_rp_sync.closing import disabled
from neutron_rp_sync.guarantees.neighbourhood import Neighbourhood
from neutron_rp_sync.guarantees.view import ProviderView
from neutron_rp_sync.model import problems
from neutron_rp_sync.model.consumers import is_uuid
from neutron_rp_sync.model.naming import ProviderKey
from neutron_rp_sync.model.providers import Provider
from neutron_rp_sync.placement.client import Placement
from neutron_rp_sync.placement.snapshot import Snapshot
from neutron_rp_sync.reporters.reporter import Reporter
from neutron_rp_sync.sources.all import Sources
from neutron_rp_sync.text import quote

# For up to this many trees, query each tree instead of the whole cloud.
_FEW_TREES = 4


class NotFound(Exception):
    """No provider of ours has that UUID. The argument says why."""


@dataclasses.dataclass(frozen=True)
class Listing:
    snapshot: Snapshot
    # By UUID. Includes disabled providers that Placement has lost: otherwise
    # nobody could enable them again.
    views: Mapping[str, ProviderView]
    # The reporters that the providers were matched with. Its ``ledgers`` read
    # every port of the cloud, so use them only on a listing of the whole
    # cloud.
    neighbourhood: Neighbourhood

    def summarize(self, view: ProviderView) -> ProviderView:
        """Add a provider's traits, capacity and usage to its view."""
        if not view.in_placement:
            return view
        return view._replace(summary=self.snapshot.summary(view.uuid))

    def list_open_orphans(self) -> list[ProviderView]:
        """List the providers with free capacity that no agent's sync owns."""
        return [
            view
            for view in self.views.values()
            if view.is_unattended and self.summarize(view).summary.has_room
        ]


@dataclasses.dataclass(frozen=True)
class Directory:
    sources: Sources
    placement: Placement

    def of_cloud(self, fleet: Sequence[Reporter] | None = None) -> Listing:
        """List every provider of ours.

        :param fleet: all reporters, if the caller (the audit) has read them.
            The provider summaries are then fetched first, so that Placement's
            large reply is freed before the reports are parsed.
        """
        snapshot = Snapshot.of_cloud(self.placement)
        ours = filter(self.sources.identify, snapshot.providers.values())
        if fleet is None:
            fleet = self.sources.list_all()
        elif first := next(ours, None):
            # Ignore a failure here. The snapshot remembers it, and raises it
            # in each audit stage that needs a summary.
            with contextlib.suppress(problems.SyncError):
                snapshot.summary(first.uuid)
        return self._describe(snapshot, fleet, disabled.list_all())

    def search(self, filters: Mapping[str, Sequence[Any]]) -> Listing:
        """List the providers that may match, reading as few as possible."""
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
        # A provider renamed since it was disabled does not match by its stored
        # name, so match by UUID too.
        wanted |= all_disabled.keys() & snapshot.providers.keys()
        return self._describe(
            snapshot, None, {k: all_disabled[k] for k in wanted}
        )

    def find(self, uuid: str) -> ProviderView:
        uuid = uuid.lower()
        listing = self.search({'id': [uuid]})
        if view := listing.views.get(uuid):
            return view
        if other := listing.snapshot.providers.get(uuid):
            raise NotFound(
                f"{quote(other.name)} is not a Neutron agent's provider"
            )
        raise NotFound('Placement has no such provider')

    def describe(
        self, present: Mapping[ProviderKey, Provider], reporter: Reporter
    ) -> dict[ProviderKey, ProviderView]:
        """Describe the providers that a reporter's dry run has found."""
        all_disabled = disabled.list_all()
        near = Neighbourhood.around(
            self.sources,
            {key.hypervisor for key in present},
            all_disabled,
            reporter,
        )
        return {
            key: _add_reason(
                near.carriers.describe(reporter.naming, key, provider),
                all_disabled,
            )
            for key, provider in present.items()
        }

    def narrow(self, listing: Listing, uuids: Sequence[str]) -> Listing:
        """Return a listing that fetches summaries for just these providers.

        If they span many trees, return the listing unchanged.
        """
        wanted = [listing.views[uuid].provider for uuid in uuids]
        if len({provider.root for provider in wanted}) > _FEW_TREES:
            return listing
        return dataclasses.replace(
            listing, snapshot=Snapshot(self.placement, wanted)
        )

    def read_totals(self, view: ProviderView) -> dict[str, int]:
        """Return each class's ``total``, which a provider summary lacks.

        Use the reported totals if the report explains the summary's capacity.
        Otherwise read the inventories from Placement.
        """
        reported = view.inventories
        if not all(
            name in reported
            and (
                view.closed
                or name in view.reserved
                or reported[name].has_capacity(usage.capacity)
            )
            for name, usage in view.summary.resources.items()
        ):
            try:
                reported = self.placement.inventories(view.provider)
            except problems.Stale:
                return {}  # The provider was deleted since the listing.
        return {name: inventory.total for name, inventory in reported.items()}

    def _by_uuid(self, uuid: str) -> Provider | None:
        return self.placement.by_uuid(uuid) if is_uuid(uuid) else None

    def _spellings(self, host: str) -> set[str]:
        """Return the hypervisors named ``host``, or used by its agents."""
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
        # Also search by the UUIDs of our agent providers, because Nova's root
        # provider may have been renamed.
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

        :param fleet: all reporters, or None to read only those of the
            providers' hypervisors.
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
        if fleet is None:
            fleet = self.sources.list_named({k.hypervisor for *_, k in ours})
        near, views = Neighbourhood(fleet, all_disabled), {}
        for provider, naming, key in ours:
            uuid = provider.uuid
            view = near.carriers.describe(
                naming, key, snapshot.providers.get(uuid)
            )
            views[uuid] = _add_reason(view, all_disabled)
        return Listing(snapshot, views, near)


def _add_reason(
    view: ProviderView, all_disabled: Mapping[str, disabled.DisabledProvider]
) -> ProviderView:
    found = all_disabled.get(view.uuid)
    return view._replace(disabled_reason=found.reason) if found else view

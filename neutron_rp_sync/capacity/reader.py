"""What is left in Placement, and where a port fits."""

import dataclasses
from collections.abc import Container, Mapping, Sequence
from typing import Any

import os_traits

from neutron_rp_sync.capacity import candidates, fit, sums
from neutron_rp_sync.guarantees import segments as segment_db
from neutron_rp_sync.guarantees.view import ProviderView
from neutron_rp_sync.model import problems
from neutron_rp_sync.model.providers import (
    Inventories,
    Summary,
    Usage,
    physnet_names,
)
from neutron_rp_sync.providers.directory import Directory, Listing


@dataclasses.dataclass(frozen=True)
class Capacity:
    directory: Directory

    def sums(self, by_host: bool) -> list[dict[str, Any]]:
        return sum_up(self.directory.of_cloud(), by_host)

    def fit_port(
        self, port: Mapping[str, Any], wanted: Sequence[fit.RequestGroup]
    ) -> tuple[list[dict[str, Any]], fit.MisfitReason | None]:
        """Return the hosts with room for a port, or else why there is none."""
        hosts = self._find_hosts(wanted)
        subnets = [each['subnet_id'] for each in port['fixed_ips']]
        network = segment_db.read_networks([port['network_id']]).get(
            port['network_id']
        )
        if not (network and network.is_routed):
            return hosts, None if hosts else self._explain(wanted)
        usable = network.list_usable(subnets)
        mapped = segment_db.list_hosts([each.id for each in usable])
        segments = fit.Segments(
            frozenset(each.physnet for each in usable),
            frozenset(map(str.casefold, mapped)),
        )
        named = self.directory.sources.list_named(mapped)
        hypervisors = {
            name.casefold()
            for each in named
            if each.report and each.host.casefold() in segments.hosts
            for name in each.report.hypervisors_to_search
        }
        reached = [h for h in hosts if h['host'].casefold() in hypervisors]
        if reached:
            return reached, None
        reason = self._explain(wanted, hypervisors)
        return [], fit.on_segments(reason, wanted, segments, bool(hosts))

    def _find_hosts(
        self, wanted: Sequence[fit.RequestGroup]
    ) -> list[dict[str, Any]]:
        """Return each host with room, and its candidate with the most free."""
        placement = self.directory.placement
        found = candidates.find(placement, wanted)
        if not found:
            return []
        names = {each.uuid: each.name for each in placement.all_providers()}
        found.sort(key=lambda usages: usages[0].usage.free)
        roomiest = {
            names[usages[0].root]: usages
            for usages in found
            # A provider may have been deleted since the candidate query.
            if all(each.provider in names for each in usages)
        }
        return [
            {
                'host': host,
                'resources': [
                    {
                        'provider_id': each.provider,
                        'provider_name': names[each.provider],
                        'resource_class': each.resource_class,
                        'requested': each.amount,
                        'free': each.usage.free,
                    }
                    for each in usages
                ],
            }
            for host, usages in sorted(roomiest.items())
        ]

    def _explain(
        self,
        wanted: Sequence[fit.RequestGroup],
        only: Container[str] | None = None,
    ) -> fit.MisfitReason:
        listing = self.directory.of_cloud()
        views = [
            each
            for each in listing.views.values()
            if only is None or each.key.hypervisor.casefold() in only
        ]
        roots = {e.provider.root: e.key.hypervisor for e in views}
        fleet = fit.FleetCapacity(
            [_if_open(listing.summarize(each)) for each in views],
            {
                hypervisor
                for root, hypervisor in roots.items()
                if root
                and os_traits.COMPUTE_STATUS_DISABLED
                in listing.snapshot.summary(root).traits
            },
            _physnets(listing),
        )
        reason = fit.explain(wanted, fleet)
        amounts = reason.closest.amounts if reason.closest else ()
        closest = {asked.provider.uuid for asked in amounts}
        return fit.with_units(
            reason,
            {uuid: self._read_units(listing, uuid) for uuid in closest},
        )

    def _read_units(self, listing: Listing, uuid: str) -> Inventories:
        view = listing.views.get(uuid)
        if view is None or view.closed:
            return view.inventories if view else {}
        try:
            return self.directory.placement.inventories(view.provider)
        except problems.Stale:
            return {}  # Deleted since.


def sum_up(listing: Listing, by_host: bool = False) -> list[dict[str, Any]]:
    views = map(listing.summarize, listing.views.values())
    return sums.sums(views, _physnets(listing), by_host)


def _if_open(view: ProviderView) -> ProviderView:
    """Return the view with its reported capacity, if it is closed to ports."""
    if not (view.closed and view.offer):
        return view
    usages = {
        name: Usage(inventory.capacity, view.summary.usage(name).used)
        for name, inventory in view.inventories.items()
    }
    traits = view.summary.traits or view.offer.traits
    return view._replace(summary=Summary(traits, usages))


def _physnets(listing: Listing) -> Mapping[str, list[str]]:
    views = listing.views.values()
    return physnet_names(view.physnet for view in views if view.inventories)

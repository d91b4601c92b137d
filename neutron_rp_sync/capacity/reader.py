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
from neutron_rp_sync.periodic import schedule
from neutron_rp_sync.providers.directory import Directory, Listing
from neutron_rp_sync.reporters import host_index

# Non-admins together get one fit per (agents / this) seconds. A fit takes a
# fraction of that pause, so they cannot keep Placement busy.
_AGENTS_PER_SECOND = 100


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
        rows = segment_db.list_hosts(port['network_id'], subnets)
        if not rows:
            return hosts, None if hosts else self._explain(wanted)
        segments = fit.Segments(
            frozenset(physnet for physnet, _ in rows),
            frozenset(host.casefold() for _, host in rows if host),
        )
        named = self.directory.sources.list_named({h for _, h in rows if h})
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


def claim_owners_turn() -> bool:
    """Rate-limit fits by non-admins. Return whether one may run now.

    A fit reads the whole cloud, so the pause between two fits grows with the
    number of agents.
    """
    pause = host_index.count_reporters() // _AGENTS_PER_SECOND
    return not pause or schedule.claim(schedule.OWNERS_FIT, pause)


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

"""What is left in Placement, and where a port fits."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import os_traits

from neutron_rp_sync.capacity import candidates, fit, sums
from neutron_rp_sync.capacity.sums import ProviderCapacity
from neutron_rp_sync.fleet.directory import Directory, Entry, Listing
from neutron_rp_sync.model import problems
from neutron_rp_sync.model.providers import Inventories, Usage, physnet_names


@dataclasses.dataclass(frozen=True)
class Capacity:
    directory: Directory

    def sums(self, by_host: bool) -> list[dict[str, Any]]:
        return sum_up(self.directory.of_cloud(), by_host)

    def find_hosts(
        self, wanted: Sequence[fit.RequestGroup]
    ) -> list[dict[str, Any]]:
        """Give each host that has a candidate, with its roomiest one."""
        placement = self.directory.placement
        found = candidates.find(placement, wanted)
        if not found:
            return []
        names = {each.uuid: each.name for each in placement.all_providers()}
        found.sort(key=lambda shares: shares[0].usage.free)
        roomiest = {
            names[shares[0].root]: shares
            for shares in found
            # One may have been deleted since.
            if all(share.provider in names for share in shares)
        }
        return [
            {
                'host': host,
                'resources': [
                    {
                        'provider_id': share.provider,
                        'provider_name': names[share.provider],
                        'resource_class': share.resource_class,
                        'requested': share.amount,
                        'free': share.usage.free,
                    }
                    for share in shares
                ],
            }
            for host, shares in sorted(roomiest.items())
        ]

    def explain(self, wanted: Sequence[fit.RequestGroup]) -> fit.Reason:
        listing = self.directory.of_cloud()
        entries = listing.entries.values()
        roots = {e.provider.root: e.key.hypervisor for e in entries}
        fleet = fit.Fleet(
            [_if_enabled(_stock(listing, each), each) for each in entries],
            {
                e.provider.uuid: e.disabled.reason
                for e in entries
                if e.disabled
            },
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
        needs = reason.closest.needs if reason.closest else ()
        closest = {need.stock.uuid for need in needs}
        return fit.with_units(
            reason,
            {uuid: self._read_units(listing, uuid) for uuid in closest},
        )

    def _read_units(self, listing: Listing, uuid: str) -> Inventories:
        entry = listing.entries.get(uuid)
        if entry is None or entry.disabled:
            return entry.offer.inventories if entry and entry.offer else {}
        try:
            return self.directory.placement.inventories(entry.provider)
        except problems.Stale:
            return {}  # Deleted since.


def sum_up(listing: Listing, by_host: bool = False) -> list[dict[str, Any]]:
    return sums.sums(_stocks(listing), _physnets(listing), by_host)


def _stocks(listing: Listing) -> Iterator[ProviderCapacity]:
    return (_stock(listing, entry) for entry in listing.entries.values())


def _stock(listing: Listing, entry: Entry) -> ProviderCapacity:
    summary, offer = listing.summary(entry), entry.offer
    return ProviderCapacity(
        entry.provider.uuid,
        entry.provider.name,
        entry.provider.parent,
        entry.key.hypervisor,
        entry.naming.agent_type,
        offer.physnet if offer else None,
        summary.traits,
        summary.resources,
    )


def _if_enabled(stock: ProviderCapacity, entry: Entry) -> ProviderCapacity:
    if not (entry.disabled and entry.offer):
        return stock
    usages = {
        name: Usage(inventory.capacity, stock.usages.get(name, Usage()).used)
        for name, inventory in entry.offer.inventories.items()
    }
    return stock._replace(traits=entry.offer.traits, usages=usages)


def _physnets(listing: Listing) -> Mapping[str, list[str]]:
    offers = (entry.offer for entry in listing.entries.values())
    return physnet_names(
        offer.physnet for offer in offers if offer and offer.inventories
    )

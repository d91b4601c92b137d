"""Read the providers that ports are compared with."""

from collections.abc import Collection

from neutron_rp_sync.allocations.requests import HostProvider, ProviderSet
from neutron_rp_sync.closing import disabled
from neutron_rp_sync.guarantees.carriers import Carriers
from neutron_rp_sync.providers.directory import Directory, Entry, Listing


def of_cloud(listing: Listing) -> ProviderSet:
    return _join([listing], listing.carriers)


def around(
    directory: Directory, hosts: Collection[str], uuids: Collection[str] = ()
) -> ProviderSet:
    """Read the providers of some hosts or hypervisors, and these others."""
    # With no value, the directory would list the whole cloud.
    listings = [directory.search({'host': sorted(hosts)})] if hosts else []
    names = {*hosts, *(n for x in listings for r in x.fleet for n in r.names)}
    carriers = Carriers(
        directory.sources.list_around(names), disabled.list_ids()
    )
    rest = {*uuids} | {
        carrier.uuid
        for host in hosts
        for carrier in carriers.on_host(host.casefold())
        if carrier.is_offered
    }
    if rest := rest.difference(*(x.snapshot.providers for x in listings)):
        listings.append(directory.search({'id': sorted(rest)}))
    return _join(listings, carriers)


def _join(listings: Collection[Listing], carriers: Carriers) -> ProviderSet:
    ours = {
        uuid: HostProvider(
            entry.provider,
            entry.key,
            _find_host(entry),
            listing.summary(entry),
        )
        for listing in listings
        for uuid, entry in listing.entries.items()
        if entry.in_placement
    }
    listed = {uuid for each in listings for uuid in each.snapshot.providers}
    return ProviderSet(ours, frozenset(listed - ours.keys()), carriers)


def _find_host(entry: Entry) -> str:
    # Nobody reports a withdrawn device, but it is still on its agent's host.
    reporter = entry.reporter or next(reversed(entry.neighbours), None)
    return reporter.host if reporter else entry.key.hypervisor

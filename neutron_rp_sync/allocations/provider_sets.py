"""Read the providers that ports are compared with."""

from collections.abc import Collection

from neutron_rp_sync.allocations.requests import ProviderSet
from neutron_rp_sync.guarantees.carriers import Carriers
from neutron_rp_sync.guarantees.neighbourhood import Neighbourhood
from neutron_rp_sync.providers.directory import Directory, Listing


def of_cloud(listing: Listing) -> ProviderSet:
    return _join([listing], listing.neighbourhood.carriers)


def around(
    directory: Directory, hosts: Collection[str], uuids: Collection[str] = ()
) -> ProviderSet:
    """Read the providers of some hosts or hypervisors, and these others."""
    # With no value, the directory would list the whole cloud.
    listings = [directory.search({'host': sorted(hosts)})] if hosts else []
    names = {
        *hosts,
        *(
            n
            for x in listings
            for r in x.neighbourhood.reporters
            for n in r.names
        ),
    }
    carriers = Neighbourhood.around(directory.sources, names).carriers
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
        uuid: listing.summarize(view)
        for listing in listings
        for uuid, view in listing.views.items()
        if view.in_placement
    }
    listed = {uuid for each in listings for uuid in each.snapshot.providers}
    return ProviderSet(ours, frozenset(listed - ours.keys()), carriers)

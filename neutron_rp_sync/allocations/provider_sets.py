"""Read the providers that ports are compared with."""

from collections.abc import Iterable

from neutron_rp_sync.fleet.directory import Directory, Entry, Listing
from neutron_rp_sync.model.guarantees import HostProvider, ProviderSet


def of_listing(listing: Listing) -> ProviderSet:
    ours = {
        uuid: HostProvider(
            entry.provider,
            entry.key,
            _find_host(entry),
            listing.summary(entry),
        )
        for uuid, entry in listing.entries.items()
        if entry.in_placement
    }
    return ProviderSet(
        ours, frozenset(listing.snapshot.providers.keys() - ours)
    )


def of_hosts(directory: Directory, hosts: Iterable[str]) -> ProviderSet:
    """:param hosts: hosts or hypervisors, in any letter case."""
    return _search(directory, 'host', hosts)


def widen(
    directory: Directory, providers: ProviderSet, uuids: set[str]
) -> ProviderSet:
    """Add these providers, wherever they are."""
    more = _search(
        directory, 'id', uuids - providers.ours.keys() - providers.foreign
    )
    return ProviderSet(
        {**providers.ours, **more.ours}, providers.foreign | more.foreign
    )


def _search(
    directory: Directory, field: str, values: Iterable[str]
) -> ProviderSet:
    # With no value, the directory would list the whole cloud.
    if wanted := sorted(values):
        return of_listing(directory.search({field: wanted}))
    return ProviderSet({}, frozenset())


def _find_host(entry: Entry) -> str:
    # Nobody reports a withdrawn device, but it is still on its agent's host.
    reporter = entry.reporter or next(reversed(entry.neighbours), None)
    return reporter.host if reporter else entry.key.hypervisor

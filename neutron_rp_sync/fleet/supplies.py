"""Turn our providers into the supply that ports are compared with."""

from collections.abc import Iterable

from neutron_rp_sync.fleet.providers import Directory, Entry, Listing
from neutron_rp_sync.model.guarantees import Supplier, Supply


def of_listing(listing: Listing) -> Supply:
    ours = {
        uuid: Supplier(
            entry.provider,
            entry.position,
            _find_host(entry),
            listing.summary(entry),
        )
        for uuid, entry in listing.entries.items()
        if entry.in_placement
    }
    return Supply(ours, frozenset(listing.snapshot.providers.keys() - ours))


def of_hosts(directory: Directory, hosts: Iterable[str]) -> Supply:
    """:param hosts: hosts or hypervisors, in any letter case."""
    return _search(directory, 'host', hosts)


def widen(directory: Directory, supply: Supply, uuids: set[str]) -> Supply:
    """Add these providers, wherever they are."""
    more = _search(
        directory, 'id', uuids - supply.ours.keys() - supply.foreign
    )
    return Supply({**supply.ours, **more.ours}, supply.foreign | more.foreign)


def _search(directory: Directory, field: str, values: Iterable[str]) -> Supply:
    # With no value, the directory would list the whole cloud.
    if wanted := sorted(values):
        return of_listing(directory.search({field: wanted}))
    return Supply({}, frozenset())


def _find_host(entry: Entry) -> str | None:
    # Nobody reports a withdrawn device, but it is still on its agent's host.
    reporter = entry.reporter or next(reversed(entry.neighbours), None)
    return reporter.host if reporter else None

"""Which driver the providers in a port's allocation belong to."""

import collections
import itertools
from collections.abc import Iterable, Set

from neutron_rp_sync.model import tree
from neutron_rp_sync.model.naming import Driver, Position
from neutron_rp_sync.model.reporter import Reporter


def find_owner(
    providers: Set[str], on_host: Iterable[Reporter]
) -> Driver | None:
    """Find the one driver that has all these providers on a host."""
    owned: dict[Driver, set[str]] = collections.defaultdict(set)
    for reporter in on_host:
        owned[reporter.driver].update(
            reporter.driver.provider_uuid(*position)
            for position in _list_owned(reporter)
        )
    owners = [driver for driver, uuids in owned.items() if providers <= uuids]
    return owners[0] if providers and len(owners) == 1 else None


def _list_owned(reporter: Reporter) -> list[Position]:
    """List what it offers, has withdrawn, or keeps despite a bad report."""
    positions = [
        position
        for _, position, cached in reporter.cache.providers()
        if cached.has_capacity is not None  # Otherwise it is a peer's.
    ]
    if report := reporter.report:
        for hypervisor in report.hypervisors_with_capacity:
            positions += tree.list_offered(report, hypervisor)
        # What the in-tree plugin wrote for a device at fault is not cached.
        places = itertools.product(
            report.hypervisors_to_search, {None, *report.held_devices}
        )
        positions += filter(reporter.holds, map(Position._make, places))
    return positions

"""Compare what a sync has cached with a snapshot's summary."""

from neutron_rp_sync.model.cache import CachedProvider
from neutron_rp_sync.model.naming import Position
from neutron_rp_sync.model.providers import Summary, owns_class, owns_trait
from neutron_rp_sync.model.report import Report


def contents_differ(
    report: Report,
    position: Position,
    cached: CachedProvider,
    summary: Summary,
    disabled: bool,
) -> bool:
    """Catch what a generation hides: in a restored database one may repeat."""
    offer = None if disabled else report.capacity_at(position)
    traits = set(filter(owns_trait, summary.traits))
    if position.device is None and cached.offered:
        if traits != report.driver.vnic_traits:
            return True
    elif offer and traits != offer.traits:
        return True
    if cached.has_capacity is None:
        return False
    wanted = offer.inventories if offer else {}
    found = {k: v for k, v in summary.resources.items() if owns_class(k)}
    return wanted.keys() != found.keys() or not all(
        wanted[name].has_capacity(usage.capacity)
        and usage.used <= usage.capacity
        for name, usage in found.items()
    )

"""Compare what a sync has cached with a snapshot's summary."""

from neutron_rp_sync.model.last_written import WrittenProvider
from neutron_rp_sync.model.naming import ProviderKey
from neutron_rp_sync.model.providers import Summary, owns_class, owns_trait
from neutron_rp_sync.model.report import Report


def contents_differ(
    report: Report,
    key: ProviderKey,
    record: WrittenProvider,
    summary: Summary,
    disabled: bool,
) -> bool:
    """Catch what a generation hides: in a restored database one may repeat."""
    offer = None if disabled else report.capacity_at(key)
    traits = set(filter(owns_trait, summary.traits))
    if key.device is None and record.offered:
        if traits != report.naming.vnic_traits:
            return True
    elif offer and traits != offer.traits:
        return True
    if record.has_capacity is None:
        return False
    wanted = offer.inventories if offer else {}
    found = {k: v for k, v in summary.resources.items() if owns_class(k)}
    return wanted.keys() != found.keys() or not all(
        wanted[name].has_capacity(usage.capacity)
        and usage.used <= usage.capacity
        for name, usage in found.items()
    )

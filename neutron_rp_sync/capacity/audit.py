"""The audit's stage for capacity: what the status and the metrics need."""

from neutron_rp_sync.capacity import reader
from neutron_rp_sync.fleet.directory import Listing
from neutron_rp_sync.model import stored
from neutron_rp_sync.model.last_runs import CapacityResult, CapacitySum
from neutron_rp_sync.model.providers import physnet_names
from neutron_rp_sync.sources.all import Sources


def inspect(sources: Sources, listing: Listing) -> CapacityResult:
    sums = stored.convert(list[CapacitySum], reader.sum_up(listing))
    orphans = _find_abandoned(sources, listing)
    offered = physnet_names(each.physnet for each in sums)
    # A port on a physnet with no bandwidth can land on another's too.
    mapped = physnet_names(
        name
        for each in listing.fleet
        if each.report
        for name in each.report.mappings
    )
    collisions = {
        k: v for k, v in mapped.items() if len(v) > 1 and k in offered
    }
    return CapacityResult(sums, len(orphans), sorted(set(orphans)), collisions)


def _find_abandoned(sources: Sources, listing: Listing) -> list[str]:
    """Give the hypervisor of each orphan that a port could land on."""
    found = [
        entry
        for entry in listing.entries.values()
        if entry.reporter is None and listing.summary(entry).has_room
    ]
    # An agent that looks there is about to withdraw it, or to report it.
    # It may have come since the audit read the agents.
    looked_after = {
        (each.naming, name)
        for each in (sources.list_all() if found else ())
        if each.report
        for name in (
            *each.report.hypervisors_to_search,
            *each.hypervisors_written_to,
        )
    }
    return [
        entry.key.hypervisor
        for entry in found
        if (entry.naming, entry.key.hypervisor) not in looked_after
    ]

"""The audit's stage for capacity: what the status and the metrics need."""

from neutron_rp_sync.capacity import reader
from neutron_rp_sync.guarantees.ledger import Load
from neutron_rp_sync.model import stored
from neutron_rp_sync.model.amounts import excess, total
from neutron_rp_sync.model.providers import physnet_names
from neutron_rp_sync.periodic import last_run
from neutron_rp_sync.periodic.results import (
    CapacityResult,
    CapacitySum,
    Oversold,
)
from neutron_rp_sync.providers.directory import Listing


def inspect(listing: Listing) -> CapacityResult:
    sums = stored.convert(list[CapacitySum], reader.sum_up(listing))
    offered = physnet_names(each.physnet for each in sums)
    # A port on a physnet with no bandwidth can land on another's too.
    mapped = physnet_names(
        name
        for each in listing.fleet
        if each.report
        for name in each.report.mappings
    )
    entries = listing.entries.values()
    seen = [
        entry.key.hypervisor
        for entry in entries
        if entry.is_unattended and listing.summary(entry).has_room
    ]
    # The audit that first sees an orphan has it closed.
    last = last_run.read(last_run.CAPACITY).result(last_run.CAPACITY)
    hosts = set(seen).intersection(last.seen_orphan_hosts if last else ())
    return CapacityResult(
        sums,
        sum(name in hosts for name in seen),
        sorted(hosts),
        {k: v for k, v in mapped.items() if len(v) > 1 and k in offered},
        sorted(set(seen)),
        total(entry.reserved for entry in entries),
        list(filter(None, map(_find_oversold, listing.loads.values()))),
    )


def _find_oversold(load: Load) -> Oversold | None:
    certain = [c for c in load.guarantees if c.certain and c.carrier.is_open]
    if not certain:
        return None
    carrier = certain[0].carrier
    promised = total(each.resources for each in certain)
    over = {
        name: promised[name] - inventory.capacity
        for name, inventory in carrier.inventories.items()
        if promised.get(name, 0) > inventory.capacity
    }
    left, servers = over, []
    for each in sorted(
        certain, key=lambda c: (-max(c.resources.values()), c.port.id)
    ):
        if left.keys() & each.resources.keys():
            servers.append(each.port.device_id or f'port {each.port.id}')
            left = excess(left, each.resources)
    return (
        Oversold(carrier.name, over, list(dict.fromkeys(servers)))
        if over
        else None
    )

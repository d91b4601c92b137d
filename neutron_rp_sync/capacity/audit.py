"""The audit's stage for capacity: what the status and the metrics need."""

from neutron_rp_sync.capacity import reader
from neutron_rp_sync.guarantees.ledger import Ledger
from neutron_rp_sync.model import stored
from neutron_rp_sync.model.amounts import total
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
    # Look for trait collisions among all mapped physnets. A port on a physnet
    # without bandwidth would match another physnet with the same trait.
    mapped = physnet_names(
        name
        for each in listing.neighbourhood.reporters
        if each.report
        for name in each.report.mappings
    )
    seen = [view.key.hypervisor for view in listing.list_open_orphans()]
    # The audit that first sees an open orphan (a provider that no agent
    # reports) queues its closing. Report only hypervisors that also had one in
    # the previous audit.
    last = last_run.read(last_run.CAPACITY).result(last_run.CAPACITY)
    hosts = set(seen).intersection(last.seen_orphan_hosts if last else ())
    return CapacityResult(
        sums,
        sum(name in hosts for name in seen),
        sorted(hosts),
        {k: v for k, v in mapped.items() if len(v) > 1 and k in offered},
        sorted(set(seen)),
        total(view.reserved for view in listing.views.values()),
        list(
            filter(
                None,
                map(_find_oversold, listing.neighbourhood.ledgers.values()),
            )
        ),
    )


def _find_oversold(ledger: Ledger) -> Oversold | None:
    over, ports = ledger.find_oversold()
    if not over:
        return None
    servers = [port.device_id or f'port {port.id}' for port in ports]
    name = ledger.guarantees[0].carrier.name
    return Oversold(name, over, list(dict.fromkeys(servers)))

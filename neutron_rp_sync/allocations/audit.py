"""The audit's stage for allocations. It counts the findings.

It writes no allocation, and hands unplaced ports over to be placed.
"""

import collections
from collections.abc import Iterable

from oslo_log import log

from neutron_rp_sync.allocations import findings, pending
from neutron_rp_sync.allocations.finder import Finder
from neutron_rp_sync.allocations.findings import Difference
from neutron_rp_sync.codes import Finding
from neutron_rp_sync.model.stored import make_digest
from neutron_rp_sync.periodic import last_run
from neutron_rp_sync.periodic.results import AllocationResult
from neutron_rp_sync.providers.directory import Listing

LOG = log.getLogger(__name__)

# Each costs requests to Nova, and a rebuilt Placement has thousands.
MOST_ASKED = 500
# The verdicts on a difference: no fault; a fault; a running server's fault.
_EXPLAINED, _FAULT, _CONFIRMED = 'explained', 'fault', 'server'


def inspect(finder: Finder, listing: Listing) -> AllocationResult:
    """Count the differences that the last audit saw too.

    Nova is asked about them in turns. One that has had no turn yet counts.
    """
    providers, differences = finder.compare(listing)
    seen = {_digest(each): each for each in differences}
    last = last_run.read(last_run.ALLOCATIONS).result(last_run.ALLOCATIONS)
    lasting = {k: seen[k] for k in (last.seen if last else ()) if k in seen}
    verdicts = (
        {k: v for k, v in last.verdicts.items() if k in lasting}
        if last
        else {}
    )
    new = sorted(
        lasting.keys() - verdicts.keys(),
        key=lambda digest: (list(Finding).index(seen[digest].finding), digest),
    )
    asked = [*new, *verdicts][:MOST_ASKED]
    verified = list(finder.verify(providers, [seen[k] for k in asked]))
    faults = {
        _digest(difference): _CONFIRMED
        if findings.is_confirmed(difference, consumer)
        else _FAULT
        for difference, consumer, *_ in verified
    }
    unplaced = [
        request.port.id
        for each in verified
        if each.is_repairable and each.difference.finding is Finding.UNPLACED
        for request in each.difference.arriving
    ]
    if unplaced:
        pending.add_reserved(unplaced)
    for digest in asked:
        verdicts.pop(digest, None)  # To the end of the line.
        verdicts[digest] = faults.get(digest, _EXPLAINED)
    found = collections.Counter(
        each.finding
        for k, each in lasting.items()
        if verdicts.get(k) != _EXPLAINED
    )
    counts = {str(finding): found[finding] for finding in Finding}
    if found and last and counts != last.counts:
        LOG.warning(
            'Allocations differ from their ports: %s. Run "openstack network '
            'agent allocation list"',
            ', '.join(f'{count} {name}' for name, count in counts.items()),
        )
    confirmed = [seen[k] for k, v in verdicts.items() if v == _CONFIRMED]
    lost = _count_lost(confirmed, differences) if confirmed else 0
    return AllocationResult(counts, lost, list(seen), verdicts)


def _count_lost(
    confirmed: Iterable[Difference], differences: Iterable[Difference]
) -> int:
    """Count the missing allocations that no edit of a port can explain."""
    admitted = pending.list_ids()
    others = {
        each.id: each
        for each in differences
        if admitted.isdisjoint(port.id for port in each.ports)
    }
    short = findings.list_short(others.values())
    return sum(
        each.finding is Finding.MISSING
        and each.id in others
        and each.provider_id in short
        for each in confirmed
    )


def _digest(difference: Difference) -> str:
    return make_digest(
        difference.id,
        difference.finding,
        difference.requested,
        difference.allocated,
    )

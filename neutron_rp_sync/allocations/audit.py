"""The audit's stage for allocations. It counts the findings."""

import collections

from oslo_log import log

from neutron_rp_sync.allocations.finder import Finder
from neutron_rp_sync.allocations.findings import Difference
from neutron_rp_sync.codes import Finding
from neutron_rp_sync.db import last_run
from neutron_rp_sync.fleet.directory import Listing
from neutron_rp_sync.model.consumers import ConsumerType
from neutron_rp_sync.model.last_runs import AllocationResult
from neutron_rp_sync.model.raw_report import make_digest

LOG = log.getLogger(__name__)

# Each costs requests to Nova, and a rebuilt Placement has thousands.
MOST_ASKED = 500
# The verdict on a difference that is no fault. Others are a ConsumerType.
_EXPLAINED = 'explained'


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
    faults = {
        _digest(each.difference): each.consumer.kind.value
        for each in finder.verify(
            providers, [seen[digest] for digest in asked]
        )
    }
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
    confirmed_missing = sum(
        seen[digest].finding is Finding.MISSING
        and verdict == ConsumerType.SERVER
        for digest, verdict in verdicts.items()
    )
    return AllocationResult(counts, confirmed_missing, list(seen), verdicts)


def _digest(difference: Difference) -> str:
    return make_digest(
        difference.id, difference.requested, difference.allocated
    )

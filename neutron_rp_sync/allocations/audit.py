"""The audit's look at allocations. It counts findings, and repairs none."""

import collections
from collections.abc import Sequence

from oslo_log import log

from neutron_rp_sync.allocations.finder import Finder
from neutron_rp_sync.allocations.findings import Difference
from neutron_rp_sync.codes import Finding
from neutron_rp_sync.db import last_run
from neutron_rp_sync.fleet.directory import Listing
from neutron_rp_sync.model.consumers import ConsumerType
from neutron_rp_sync.model.raw_report import make_digest
from neutron_rp_sync.model.reporter import Reporter

LOG = log.getLogger(__name__)

# The name under which db.status has the counts.
STATUS = 'allocations'
# Each costs requests to Nova, and a rebuilt Placement has thousands.
_MOST = 500


def count_findings(
    finder: Finder, listing: Listing, fleet: Sequence[Reporter]
) -> None:
    """Store how many findings this audit and the last one have in common."""
    supply, differences = finder.compare(listing)
    differences.sort(key=lambda d: (d.finding is not Finding.MISSING, d.id))
    seen = {_digest(each): each for each in differences[:_MOST]}
    last = last_run.read(STATUS).get(STATUS)
    lasting = [
        seen[digest]
        for digest in (last.value.get('seen', ()) if last else ())
        if digest in seen
    ]
    faults = list(finder.verify(supply, lasting))
    found = collections.Counter(each.difference.finding for each in faults)
    counts = {str(finding): found[finding] for finding in Finding}
    last_run.put(
        STATUS,
        {
            'counts': counts,
            'confirmed_missing': sum(
                each.difference.finding is Finding.MISSING
                and each.consumer.kind is ConsumerType.SERVER
                for each in faults
            ),
            'truncated': len(differences) > _MOST,
            'seen': list(seen),
        },
    )
    if faults and last and counts != last.value.get('counts'):
        LOG.warning(
            'Allocations differ from their ports: %(missing)d missing, '
            '%(leaked)d leaked, %(unplaced)d unplaced. Run "openstack network '
            'agent allocation list"',
            counts,
        )


def _digest(difference: Difference) -> str:
    return make_digest(
        difference.id, difference.requested, difference.allocated
    )

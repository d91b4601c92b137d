"""The audit's stage for allocations: have findings mended, and count them."""

import collections
from collections.abc import Collection, Mapping, Sequence

from oslo_log import log

from neutron_rp_sync.allocations import abandoned, findings, losses
from neutron_rp_sync.allocations.finder import Comparison
from neutron_rp_sync.allocations.findings import Difference
from neutron_rp_sync.allocations.settle import Settler
from neutron_rp_sync.codes import Finding, SettleCause
from neutron_rp_sync.model.consumers import is_uuid
from neutron_rp_sync.periodic import last_run
from neutron_rp_sync.periodic.results import AllocationResult
from neutron_rp_sync.providers.directory import Listing
from neutron_rp_sync.queue import servers
from neutron_rp_sync.queue.settle_request import SettleRequest

LOG = log.getLogger(__name__)

# Each costs requests to Nova, and a rebuilt Placement has thousands.
MOST_ASKED = 500
# The brake holds if more than _MOST_LOSERS servers would lose an allocation,
# and more than one in _ONE_IN of those that have a guarantee.
_MOST_LOSERS, _ONE_IN = 10, 20
# The verdicts on a difference: no fault; a fault; a running server's fault.
_EXPLAINED, _FAULT, _CONFIRMED = 'explained', 'fault', 'server'


def inspect(settler: Settler, listing: Listing) -> AllocationResult:
    """Queue a settle for each finding, and count those that last.

    A difference that the last audit saw too is put to Nova, in turns. One that
    has had no turn yet counts.
    """
    finder = settler.finder
    role = last_run.read(last_run.RESHAPER).result(last_run.RESHAPER)
    if role and finder.allocations.may_reshape():
        last_run.put(last_run.RESHAPER, {})
    # Before the comparison, or a port deleted in between would be forgotten.
    bereft = losses.list_servers()
    compared = finder.compare(listing)
    if abandoned.review(settler, compared):
        compared = finder.compare(listing)
    set_aside = [each for each in compared.differences if each.is_set_aside]
    # An update's own settle is about to remove these differences.
    waiting = servers.list_following()
    seen = {
        d.digest: d
        for d in compared.differences
        if not (d.is_set_aside or d.consumer in waiting)
    }
    last = last_run.read(last_run.ALLOCATIONS).result(last_run.ALLOCATIONS)
    last = last or AllocationResult({}, 0, ())
    lasting = {k: seen[k] for k in last.seen if k in seen}
    verdicts = {k: v for k, v in last.verdicts.items() if k in lasting}
    new = sorted(
        lasting.keys() - verdicts.keys(),
        key=lambda digest: (list(Finding).index(seen[digest].finding), digest),
    )
    asked = [*new, *verdicts][:MOST_ASKED]
    faults = {
        each.difference.digest: each
        for each in finder.verify(compared.providers, [seen[k] for k in asked])
    }
    for digest in asked:
        verdicts.pop(digest, None)  # To the end of the line.
        verdicts[digest] = _EXPLAINED
        if fault := faults.get(digest):
            is_sure = findings.is_confirmed(fault.difference, fault.consumer)
            verdicts[digest] = _CONFIRMED if is_sure else _FAULT
    unexplained = [d for k, d in seen.items() if verdicts.get(k) != _EXPLAINED]
    braked = _count_braked(compared, unexplained, bereft)
    mendable = [
        each
        for each in unexplained
        if each.digest not in faults or faults[each.digest].is_repairable
    ]
    freed = {
        each.digest
        for each in mendable
        if each.digest in lasting
        and not braked
        and not _leaves_a_closed_provider(each, compared)
        and (each.surplus or each.moves)
    }
    _queue(settler, mendable, freed)
    # What is freed or moved only now is no alarm, unless it outlasts that.
    # One that Nova was not asked about may never be freed, so it counts.
    going = freed.intersection(new, asked)
    found = collections.Counter(
        each.finding
        for k, each in lasting.items()
        if verdicts.get(k) != _EXPLAINED and k not in going
    )
    found.update(each.finding for each in set_aside)
    counts = {str(finding): found[finding] for finding in Finding}
    if found and counts != last.counts:
        LOG.warning(
            'Allocations differ from their ports: %s. Run "openstack network '
            'agent allocation list"',
            ', '.join(f'{count} {name}' for name, count in counts.items()),
        )
    short = findings.list_short(seen.values())
    lost = sum(
        seen[k].finding is Finding.MISSING and seen[k].provider_id in short
        for k, verdict in verdicts.items()
        if verdict == _CONFIRMED
    )
    ports = collections.defaultdict(list)
    for each in set_aside:
        ports[str(each.finding)].append(each.ports[0].id)
    return AllocationResult(counts, lost, list(seen), verdicts, braked, ports)


def _count_braked(
    compared: Comparison, unexplained: Sequence[Difference], bereft: set[str]
) -> int:
    """Return how many servers would lose something, if the brake holds.

    :param bereft: the servers of which Neutron has deleted a port.
    """
    leaking = {each.consumer for each in compared.differences if each.surplus}
    if bereft - leaking:
        losses.forget(bereft - leaking)
    edited = {port.former_device_id for port in compared.ports}
    losers = {d.consumer for d in unexplained if d.surplus} - bereft - edited
    guaranteed = {port.device_id for port in compared.ports if port.groups}
    most = max(_MOST_LOSERS, len(guaranteed) / _ONE_IN)
    return len(losers) if len(losers) > most else 0


def _leaves_a_closed_provider(each: Difference, compared: Comparison) -> bool:
    """Tell whether the move is off a provider that is only down or disabled.

    Halfway from OVS to OVN, that would change which driver binds the port.
    """
    views = (compared.providers.ours.get(r.named or '') for r in each.arriving)
    return any(view and view.closed and view.is_offered for view in views)


def _queue(
    settler: Settler, mendable: Sequence[Difference], freed: Collection[str]
) -> None:
    by_consumer: Mapping[str, list[Difference]] = collections.defaultdict(list)
    for each in mendable:
        adds = (each.lacking or each.arriving) and not each.moves
        if each.provider and (adds or each.digest in freed):
            by_consumer[each.consumer].append(each)
    rows = [
        servers.Waiting(
            consumer,
            found[0].host,
            SettleRequest(
                SettleCause.AUDIT,
                mends=True,
                may_free=[d.digest for d in found if d.digest in freed],
            ),
        )
        for consumer, found in by_consumer.items()
        if is_uuid(consumer)
    ]
    # A longer transaction would hold up a Galera cluster.
    for start in range(0, len(rows), 500):
        servers.add(rows[start : start + 500])
    settler.start(rows)

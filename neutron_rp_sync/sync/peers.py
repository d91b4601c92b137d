"""Find the other reporters (agents or chassis) that a sync affects.

*Peers* are reporters of the same driver under the same hypervisor, so they can
report the same provider. One of them is the provider's owner.
"""

from collections.abc import Collection, Iterator

from neutron_rp_sync.codes import WarningCode
from neutron_rp_sync.guarantees.carriers import Carriers
from neutron_rp_sync.guarantees.ledger import Ledger
from neutron_rp_sync.model.naming import ProviderKey
from neutron_rp_sync.reporters.ownership import find_owner
from neutron_rp_sync.reporters.reporter import Reporter
from neutron_rp_sync.reporters.sync_state import ReporterKey
from neutron_rp_sync.sync import warnings


def is_outranked(
    reporter: Reporter, key: ProviderKey, owner: Reporter | None
) -> bool:
    """Tell whether a reporter must not write a provider that it reports.

    That is so when a peer owns the provider and wants it different. A reporter
    that agrees with the owner may write the provider too.
    """
    ours = reporter.capacity_at(key)
    if not (ours and owner) or owner.key == reporter.key:
        return False
    theirs = owner.capacity_at(key)
    return not (
        theirs
        and theirs.inventories == ours.inventories
        and theirs.traits == ours.traits
        and bool(owner.closed) == bool(reporter.closed)
    )


def find_outdated(
    peers: Collection[Reporter],
    hypervisor: str,
    written: Collection[ProviderKey],
) -> Iterator[ReporterKey]:
    """Yield the peers whose last sync is out of date.

    A peer is out of date if a provider that it relies on was just written, or
    if it has won or lost a provider against another peer. Queueing every peer
    after each sync would take a quadratic number of syncs.
    """
    for peer in peers:
        offered = [
            key
            for key in (peer.report.offers if peer.report else ())
            if key.hypervisor == hypervisor and peer.capacity_at(key)
        ]
        relied_on = [
            key
            for _, key, record in peer.last_written.providers()
            if record.has_capacity is not None
        ]
        # The peer is syncing and may have read these providers before our
        # write. It has not stored their records yet.
        if peer.sync.leased:
            relied_on += offered
        if any(key in written for key in relied_on) or any(
            is_outranked(peer, key, find_owner(key, peers))
            == (key in peer.last_offered)
            for key in offered
        ):
            yield peer.key


def find_new_carriers(
    ledgers: Collection[Ledger], written: Collection[str]
) -> Iterator[ReporterKey]:
    """Yield the reporters that inherit ports from a written provider.

    When a sync closes a bridge or removes its capacity, its ports count on the
    host's other bridge for that physnet. The sync of that bridge's owner must
    then reserve their guarantees.
    """
    for ledger in ledgers:
        for port, carrier, *_ in ledger.guarantees:
            if (
                carrier.owner
                and carrier.uuid not in port.providers
                and any(uuid in written for uuid in port.providers)
            ):
                yield carrier.owner.key


def has_outdated_traits(
    reporter: Reporter, carriers: Carriers, offloaded: Collection[str]
) -> bool:
    """Tell whether a reporter's bridges need other vnic traits.

    They do if an SR-IOV agent or a card beside them has changed since the
    reporter's last sync.
    """
    recorded = {
        key: record.unbindable
        for _, key, record in reporter.last_written.providers()
    }
    return any(
        carriers.list_unbindable(reporter, key, offloaded)
        != set(recorded.get(key, ()))
        for key in (reporter.report.offers if reporter.report else ())
        # Skip a provider without a record, which this reporter does not write.
        if key in recorded
    )


def has_outdated_warning(reporter: Reporter, carriers: Carriers) -> bool:
    """Tell whether a chassis must gain or lose ``shared_hypervisor``."""
    return reporter.has_warning(WarningCode.SHARED_HYPERVISOR) != any(
        warning
        for name in reporter.hypervisors
        for warning in warnings.find_shared(
            reporter, carriers.list_peers(reporter.naming, name), name
        )
    )

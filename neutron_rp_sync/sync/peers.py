"""How one reporter's sync affects the other reporters of its host."""

from collections.abc import Collection, Iterator

from neutron_rp_sync.guarantees.carriers import Carriers
from neutron_rp_sync.guarantees.ledger import Ledger
from neutron_rp_sync.model.naming import ProviderKey
from neutron_rp_sync.reporters.ownership import find_owner
from neutron_rp_sync.reporters.reporter import Reporter
from neutron_rp_sync.reporters.sync_state import ReporterKey


def is_outranked(
    reporter: Reporter, key: ProviderKey, owner: Reporter | None
) -> bool:
    """Tell whether a reporter must leave a provider that it offers alone.

    A peer that agrees with the owner may write the provider too.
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
    """Find the peers of a hypervisor whose last sync no longer holds.

    That is so if a provider that they relied on was just written, or if they
    have won or lost one. To recheck all of them after each sync would cost
    the square of their number.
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
        if peer.sync.leased:  # What its sync is reading is in no record yet.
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
    """Find those that now carry the ports of a provider that was written.

    When a sync closes or withdraws a bridge, another bridge of the host takes
    over its ports, and must reserve their guarantees.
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
    """Tell whether the NICs beside its bridges changed since its last sync."""
    recorded = {
        key: record.left_to_nics
        for _, key, record in reporter.last_written.providers()
    }
    return any(
        carriers.list_left_to_nics(reporter, key, offloaded)
        != set(recorded.get(key, ()))
        for key in (reporter.report.offers if reporter.report else ())
        # With no record it is outranked there, unless it is syncing now.
        if key in recorded or reporter.sync.leased
    )

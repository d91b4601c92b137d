"""Decide whether the guarantees that bound ports gain fit on their hosts."""

import collections
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from neutron_rp_sync.guarantees.carriers import Carriers
from neutron_rp_sync.guarantees.ledger import open_ledgers
from neutron_rp_sync.guarantees.port import Port
from neutron_rp_sync.guarantees.view import ProviderView
from neutron_rp_sync.model.amounts import Amounts, excess, total
from neutron_rp_sync.model.providers import Allocations
from neutron_rp_sync.text import amount, label, quote, why_closed


class Gain(NamedTuple):
    """How a port's guarantee changes on one provider."""

    port: Port
    carrier: ProviderView
    added: Amounts
    dropped: Amounts
    # Whether the port may be on another NIC instead, which is open.
    has_open_rival: bool = False


class Refusal(NamedTuple):
    gain: Gain
    # It names no host and no amount, so that a member may read it.
    cause: str
    # For an administrator, to follow the provider's name.
    detail: str

    def explain(self, is_admin: bool) -> str:
        port, carrier = self.gain.port, self.gain.carrier
        if not is_admin:
            return self.cause
        return (
            f'{self.cause}. The port {port.id} is on {quote(port.host)}, '
            f'where {quote(carrier.name)} {self.detail}'
        )


def list_gains(
    carriers: Carriers, before: Iterable[Port], after: Mapping[str, Port]
) -> Iterator[Gain]:
    """Yield each port's change on each provider that goes on carrying it."""
    for old in before:
        if old.is_abandoned:
            continue
        had = {c.carrier.uuid: c.resources for c in carriers.carry(old)}
        carried = carriers.carry(after[old.id])
        any_open = any(c.carrier.is_open for c in carried if not c.certain)
        for port, carrier, has, certain in carried:
            if has != (was := had.get(carrier.uuid, {})):
                added, dropped = excess(has, was), excess(was, has)
                yield Gain(
                    port, carrier, added, dropped, any_open and not certain
                )


def find_refusal(
    carriers: Carriers,
    gains: Sequence[Gain],
    ports: Iterable[Port],
    allocations: Mapping[str, Allocations],
    claimed: Container[str] = (),
) -> Refusal | None:
    """Find a gain that does not fit.

    :param ports: all that the providers may carry, before the change.
    :param allocations: by provider, as far as Placement was asked.
    :param claimed: the providers on which Placement checks the gain too.
    """
    ledgers = open_ledgers(carriers, ports)
    by_provider = collections.defaultdict(list)
    for gain in gains:
        by_provider[gain.carrier.uuid].append(gain)
    for uuid, here in by_provider.items():
        carrier, added = here[0].carrier, total(gain.added for gain in here)
        # Only Placement knows the totals of a frozen provider.
        is_closed = carrier.closed and any(
            gain.added and not gain.has_open_rival for gain in here
        )
        if added and (is_closed or carrier.is_frozen):
            if uuid in claimed and not is_closed:
                continue
            why = why_closed(
                carrier.closed or "its agent's report is at fault"
            )
            cause = 'its host takes no new guarantee now'
            return Refusal(here[0], cause, f'is closed, because {why}')
        ledger = ledgers[uuid].beside(allocations.get(uuid, {}))
        for name, more in added.items():
            if name not in carrier.inventories:
                cause = f'its host does not offer that kind ({label(name)})'
                return Refusal(here[0], cause, f'has no {name}')
            free = carrier.inventories[name].capacity - ledger.taken.get(
                name, 0
            )
            if more > free:
                return Refusal(
                    here[0],
                    f'its host has too little capacity left ({label(name)})',
                    f'has {amount(name, max(free, 0))} left, and '
                    f'{amount(name, more)} more are needed',
                )
        by_consumer = collections.defaultdict(list)
        for gain in here:
            by_consumer[gain.port.consumer or gain.port.id].append(gain)
        for consumer, own in by_consumer.items():
            # Placement applies the unit limits to the sum of a server's ports.
            had = ledger.accounts.get(consumer)
            if refusal := _check_units(own, had.promised if had else {}):
                return refusal
    return None


def _check_units(gains: Sequence[Gain], had: Amounts) -> Refusal | None:
    added = total(gain.added for gain in gains)
    dropped = total(gain.dropped for gain in gains)
    inventories = gains[0].carrier.inventories
    for name, new in excess(total([had, added]), dropped).items():
        is_changed = name in inventories and name in {*added, *dropped}
        if is_changed and (limit := inventories[name].find_broken_limit(new)):
            cause = f'its host does not sell that amount ({label(name)})'
            return Refusal(gains[0], cause, f'has {limit}, and {new} is asked')
    return None

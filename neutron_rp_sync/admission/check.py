"""Decide whether the guarantees that bound ports gain fit on their hosts."""

import collections
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from neutron_rp_sync.guarantees.carriers import Carriers
from neutron_rp_sync.guarantees.ledger import open_ledgers
from neutron_rp_sync.guarantees.port import Port
from neutron_rp_sync.guarantees.view import ProviderView
from neutron_rp_sync.model.amounts import Amounts, excess, total
from neutron_rp_sync.model.providers import Allocations
from neutron_rp_sync.text import label


class Gain(NamedTuple):
    """What a port is to have on a provider, with no allocation for it."""

    port: Port
    carrier: ProviderView
    # Beyond what it had. Empty if it only loses its allocation.
    added: Amounts


class Refusal(NamedTuple):
    gain: Gain
    # It names no host and no amount, so that a member may read it.
    cause: str


def list_gains(
    carriers: Carriers, before: Port, after: Port, neutron_allocates: bool
) -> Iterator[Gain]:
    """Yield what the port gains on each provider that carries it.

    :param neutron_allocates: on the providers that the port still names.
    """
    had = total(group.resources for group in before.groups)
    # Neutron unbinds a port for a moment when it changes the profile.
    port = before._replace(groups=after.groups)
    for _, carrier, resources, _ in carriers.carry(port):
        offered = {k: v for k, v in resources.items() if carrier.may_offer(k)}
        added = excess(offered, had)
        is_named = carrier.uuid in after.providers
        if not is_named or (added and not neutron_allocates):
            yield Gain(port, carrier, added)


def find_refusal(
    carriers: Carriers,
    gains: Sequence[Gain],
    ports: Iterable[Port],
    allocations: Mapping[str, Allocations],
) -> Refusal | None:
    """Find a gain that does not fit.

    :param ports: all that the providers may carry, before the change.
    :param allocations: by provider, as far as Placement was asked.
    """
    ledgers = open_ledgers(carriers, ports)
    by_provider = collections.defaultdict(list)
    for gain in gains:
        if gain.added:
            by_provider[gain.carrier.uuid].append(gain)
    for uuid, here in by_provider.items():
        carrier = here[0].carrier
        if carrier.closed or carrier.is_frozen:
            return Refusal(here[0], 'its host takes no new guarantee now')
        taken = ledgers[uuid].beside(allocations.get(uuid, {})).taken
        for name, added in total(gain.added for gain in here).items():
            if taken.get(name, 0) + added > carrier.inventories[name].capacity:
                cause = (
                    f'its host has too little capacity left ({label(name)})'
                )
                return Refusal(here[0], cause)
    return None

"""Compare what ports need with what Placement has allocated."""

import collections
import uuid
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from neutron_lib.api.definitions import portbindings

from neutron_rp_sync.allocations.requests import (
    ProviderSet,
    ResourceRequest,
)
from neutron_rp_sync.codes import Finding
from neutron_rp_sync.guarantees.ledger import Account
from neutron_rp_sync.guarantees.port import Port
from neutron_rp_sync.guarantees.view import ProviderView
from neutron_rp_sync.model.amounts import Amounts, excess, ours, total
from neutron_rp_sync.model.consumers import (
    OFFLOADED,
    Allocation,
    Consumer,
    ConsumerType,
)
from neutron_rp_sync.model.providers import Allocated
from neutron_rp_sync.model.stored import make_digest

# By provider, and then by consumer.
ByProvider = Mapping[str, Mapping[str, Allocated]]

_NAMESPACE = uuid.UUID('0b1e6d3c-5a0f-4c57-9f43-7d8a2c1e64b9')
_NOTHING = Allocated({}, None)


class Difference(NamedTuple):
    """What one consumer's ports need of one provider, and what it has."""

    consumer: str
    # None for ports that have no provider to be placed on, or do not count.
    provider_id: str | None
    # None for that too, and for a provider that Placement does not have.
    provider: ProviderView | None
    requests: tuple[ResourceRequest, ...]
    allocated: Amounts
    # That of the consumer, if it has an allocation here.
    generation: int | None
    # What its ports name this provider for, though another carries them.
    leaving: Amounts
    # Why the ports count on no provider: unbound, unmet or abandoned.
    uncounted: Finding | None = None

    @property
    def id(self) -> str:
        where = self.uncounted or self.provider_id
        if self.is_set_aside:
            where = self.ports[0].id
        return str(uuid.uuid5(_NAMESPACE, f'{self.consumer} {where}'))

    @property
    def digest(self) -> str:
        """Stays the same only while the amounts on both sides do."""
        return make_digest(
            self.id, self.finding, self.requested, self.allocated
        )

    @property
    def is_set_aside(self) -> bool:
        """Whether it is a bound port for which nothing is held."""
        return self.uncounted in (Finding.UNMET, Finding.ABANDONED)

    @property
    def moves(self) -> bool:
        """Whether a port is to come here from a provider that it names."""
        return any(each.named for each in self.arriving)

    @property
    def ports(self) -> list[Port]:
        return list(
            {each.port.id: each.port for each in self.requests}.values()
        )

    @property
    def account(self) -> Account:
        return Account(
            total(each.resources for each in self.requests if each.is_placed),
            total(each.resources for each in self.arriving),
            self.allocated,
            self.leaving,
        )

    @property
    def requested(self) -> Amounts:
        return self.account.promised

    @property
    def arriving(self) -> list[ResourceRequest]:
        """The requests whose ports have yet to name the provider."""
        return [each for each in self.requests if not each.is_placed]

    @property
    def lacking(self) -> Amounts:
        return self.account.lacking

    @property
    def surplus(self) -> Amounts:
        return self.account.surplus

    @property
    def differs(self) -> bool:
        return bool(self.arriving or self.lacking or self.surplus)

    @property
    def finding(self) -> Finding:
        """Of several that apply, the one that matters most."""
        if self.uncounted:
            return self.uncounted
        if self.account.lost:
            return Finding.MISSING
        if self.arriving:
            return Finding.MISPLACED if self.moves else Finding.UNPLACED
        return Finding.LEAKED if self.surplus else Finding.MISPLACED

    @property
    def host(self) -> str:
        return (self.provider or self.ports[0]).host


def unbalanced(
    providers: ProviderSet, requests: Iterable[ResourceRequest]
) -> list[ProviderView]:
    """List the providers whose allocations must be read to find a fault."""
    placed, awaited = collections.defaultdict(list), set()
    for request in requests:
        if request.is_placed:
            placed[request.provider_id].append(request.resources)
        else:
            awaited.add(request.provider_id)
    return [
        provider
        for provider in providers.ours.values()
        if provider.uuid in awaited
        or provider.summary.used != total(placed.get(provider.uuid, ()))
    ]


def compare(
    providers: ProviderSet,
    requests: Iterable[ResourceRequest],
    allocations: ByProvider,
) -> list[Difference]:
    """List each consumer and provider for which the two sides differ.

    :param allocations: a provider of ours that is not in it is taken as sound.
    """
    pairs = _pair(providers, requests, allocations)
    return [each for each in pairs if each.differs]


def _pair(
    providers: ProviderSet,
    requests: Iterable[ResourceRequest],
    allocations: ByProvider,
) -> Iterator[Difference]:
    pairs: dict[tuple[str, str | None], list[ResourceRequest]] = {
        (consumer, provider): []
        for provider, consumers in allocations.items()
        for consumer in consumers
    }
    leaving = collections.defaultdict(list)
    # The placed ones first, so that what is left over shows a port's NIC.
    for each in sorted(requests, key=lambda r: (not r.is_placed, r.port.id)):
        consumer = each.port.device_id
        nics = [
            nic
            for nic in each.candidates
            if not excess(
                total(
                    r.resources
                    for r in [each, *pairs.get((consumer, nic), ())]
                ),
                allocations.get(nic, {}).get(consumer, _NOTHING).resources,
            )
        ]
        if len(nics) == 1:
            each = each._replace(provider_id=nics[0], obstacle=None)
        if not each.is_placed:
            leaving[consumer, each.named].append(each.resources)
        if (
            each.provider_id in allocations
            or each.provider_id not in providers.ours
        ):
            pairs.setdefault((consumer, each.provider_id), []).append(each)
    for (consumer, provider), wanted in pairs.items():
        has = allocations.get(provider or '', {}).get(consumer, _NOTHING)
        allocated = ours(has.resources)
        yield Difference(
            consumer,
            provider,
            providers.ours.get(provider or ''),
            tuple(wanted),
            allocated,
            has.consumer_generation if allocated else None,
            total(leaving.get((consumer, provider), ()) if provider else ()),
        )


def find_uncounted(
    ports: Iterable[Port], unmet: Container[str] = ()
) -> list[Difference]:
    """List the guaranteed ports that have a host and count on no provider.

    :param unmet: the IDs of the ports for which a ledger has no room.
    """
    found = collections.defaultdict(list)
    for port in ports:
        if port.is_abandoned:
            found[port.device_id, Finding.ABANDONED, port.id].append(port)
        elif port.id in unmet:
            found[port.device_id, Finding.UNMET, port.id].append(port)
        # A bare-metal port on a flat network works with no binding.
        elif (
            port.vif_type == portbindings.VIF_TYPE_BINDING_FAILED
            and port.vnic_type != portbindings.VNIC_BAREMETAL
        ):
            found[port.device_id, Finding.UNBOUND, ''].append(port)
    return [
        Difference(consumer, None, None, requests, {}, None, {}, finding)
        for (consumer, finding, _), own in found.items()
        if (
            requests := tuple(
                ResourceRequest(port, group.resources, None, None)
                for port in sorted(own)
                for group in port.groups
            )
        )
    ]


def pair_consumer(
    providers: ProviderSet,
    consumer: str,
    ports: Sequence[Port],
    has: Allocation,
    unmet: Container[str] = (),
) -> list[Difference]:
    """Set a consumer's ports beside its allocation, even where they agree."""
    requests = providers.requests(
        port for port in ports if not (port.is_abandoned or port.id in unmet)
    )
    uuids = {*has.resources, *(each.provider_id or '' for each in requests)}
    allocations = {
        uuid: {
            consumer: Allocated(has.resources.get(uuid, {}), has.generation)
        }
        for uuid in sorted(uuids)
        if uuid in providers.ours
    }
    pairs = _pair(providers, requests, allocations)
    return [*pairs, *find_uncounted(ports, unmet)]


def is_fault(difference: Difference, consumer: Consumer) -> bool:
    """Tell a fault from a difference that Nova has a reason for."""
    if difference.is_set_aside:
        return True
    if not difference.differs or (consumer.busy and not consumer.is_stalled):
        return False
    if difference.finding is Finding.MISSING:
        return True
    if difference.arriving and consumer.kind is not ConsumerType.OTHER:
        return True
    # The ports of containers and routers stay reserved, and are never placed.
    if not difference.provider:
        return False
    if difference.provider.key.hypervisor in consumer.evacuated_from:
        return False
    return bool(excess(difference.surplus, consumer.flavor))


def list_strangers(difference: Difference, server: Consumer) -> list[Port]:
    """List the ports of another project or host than the server's."""
    return [
        port
        for port in difference.ports
        if port.project_id != server.project_id
        or not _is_beside(port, difference.provider, server)
    ]


def _is_beside(
    port: Port, provider: ProviderView | None, server: Consumer
) -> bool:
    # A smart NIC's port is bound on the card, which is a host of its own.
    if port.vnic_type == portbindings.VNIC_SMARTNIC and provider:
        return provider.key.hypervisor == server.hypervisor
    return port.host.lower() == (server.host or '').lower()


def is_confirmed(difference: Difference, consumer: Consumer) -> bool:
    """Tell whether Nova runs a server to which the ports may well belong."""
    strangers = list_strangers(difference, consumer)
    return (
        consumer.kind is ConsumerType.SERVER
        and consumer.status != OFFLOADED
        and not consumer.busy
        and any(not (p.yields or p in strangers) for p in difference.ports)
    )


def list_short(differences: Iterable[Difference]) -> set[str | None]:
    """List the providers that have less allocated than their ports name.

    No edit of a port's device_id changes that, since it only moves an amount
    from one consumer to another.
    """
    by_provider = collections.defaultdict(list)
    for each in differences:
        by_provider[each.provider_id].append(each)
    return {
        provider
        for provider, found in by_provider.items()
        if excess(
            total(each.account.placed for each in found),
            total(each.allocated for each in found),
        )
    }

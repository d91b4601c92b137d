"""Compare what ports need with what Placement has allocated."""

import collections
import uuid
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from neutron_rp_sync.codes import Finding
from neutron_rp_sync.model.consumers import Allocation, Consumer, ConsumerType
from neutron_rp_sync.model.guarantees import (
    Amounts,
    HostProvider,
    Port,
    ProviderSet,
    ResourceRequest,
    excess,
    ours,
    total,
)
from neutron_rp_sync.model.providers import Allocated
from neutron_rp_sync.text import quote, some_of

_NAMESPACE = uuid.UUID('0b1e6d3c-5a0f-4c57-9f43-7d8a2c1e64b9')


class Difference(NamedTuple):
    consumer: str
    # None if the ports are unplaced.
    provider: str | None
    # None for that too, and for a provider that Placement does not have.
    supplier: HostProvider | None
    ports: tuple[Port, ...]
    requested: Amounts
    allocated: Amounts
    # That of the consumer, if it holds something here.
    generation: int | None

    @property
    def id(self) -> str:
        return str(uuid.uuid5(_NAMESPACE, f'{self.consumer} {self.provider}'))

    @property
    def lacking(self) -> Amounts:
        return excess(self.requested, self.allocated)

    @property
    def surplus(self) -> Amounts:
        return excess(self.allocated, self.requested)

    @property
    def finding(self) -> Finding:
        if self.provider is None:
            return Finding.UNPLACED
        # If one class lacks and another leaks, name the one that oversells.
        return Finding.MISSING if self.lacking else Finding.LEAKED

    @property
    def host(self) -> str:
        if self.supplier:
            return self.supplier.host or self.supplier.hypervisor
        return self.ports[0].host


def demands_of_servers(
    supply: ProviderSet, ports: Iterable[Port]
) -> list[ResourceRequest]:
    return list(supply.demands(p for p in ports if p.owned_by_compute))


def unbalanced(
    supply: ProviderSet, demands: Iterable[ResourceRequest]
) -> list[HostProvider]:
    """List the providers whose allocations must be read to find a fault."""
    asked = collections.defaultdict(list)
    for demand in demands:
        asked[demand.provider].append(demand.resources)
    return [
        supplier
        for supplier in supply.ours.values()
        if supplier.used != total(asked.get(supplier.uuid, ()))
    ]


def compare(
    supply: ProviderSet,
    demands: Iterable[ResourceRequest],
    held: Mapping[str, Mapping[str, Allocated]],
) -> list[Difference]:
    """List each consumer and provider for which the two sides differ.

    :param held: by provider, and then by consumer. A provider of ours that is
        not in it is taken to be sound.
    """
    pairs: dict[tuple[str, str | None], list[ResourceRequest]] = {
        (consumer, provider): []
        for provider, consumers in held.items()
        for consumer in consumers
    }
    for demand in demands:
        if demand.provider in held or demand.provider not in supply.ours:
            pair = demand.port.device_id, demand.provider
            pairs.setdefault(pair, []).append(demand)
    found = []
    for (consumer, provider), needs in pairs.items():
        has = held.get(provider or '', {}).get(consumer, Allocated({}, None))
        requested = total(each.resources for each in needs)
        if requested != (allocated := ours(has.resources)):
            ports = {each.port.id: each.port for each in needs}
            found.append(
                Difference(
                    consumer,
                    provider,
                    supply.ours.get(provider or ''),
                    tuple(ports[key] for key in sorted(ports)),
                    requested,
                    allocated,
                    has.consumer_generation if allocated else None,
                )
            )
    return found


def compare_consumer(
    supply: ProviderSet, consumer: str, ports: Sequence[Port], has: Allocation
) -> list[Difference]:
    """Compare one consumer's ports with all that it holds."""
    demands = demands_of_servers(supply, ports)
    providers = {*has.resources, *(each.provider or '' for each in demands)}
    held = {
        uuid: {
            consumer: Allocated(has.resources.get(uuid, {}), has.generation)
        }
        for uuid in sorted(providers)
        if uuid in supply.ours
    }
    return compare(supply, demands, held)


def is_fault(difference: Difference, consumer: Consumer) -> bool:
    """Tell a fault from a difference that Nova has a reason for."""
    if consumer.busy:
        return False
    if difference.finding is Finding.UNPLACED:
        # Containers have compute: ports too, and Nova never placed those.
        return consumer.kind in (ConsumerType.SERVER, ConsumerType.UNVERIFIED)
    if difference.finding is Finding.MISSING or not difference.supplier:
        return True
    if difference.supplier.hypervisor in consumer.evacuated_from:
        return False
    return bool(excess(difference.surplus, consumer.flavor))


def other_cure(
    difference: Difference, consumer: Consumer, has: Allocation
) -> str | None:
    """Name the cure of a fault that a repair must leave alone."""
    heal = 'nova-manage placement heal_allocations'
    move = 'live-migrate the server, or cold-migrate it and confirm'
    if consumer.kind is ConsumerType.MIGRATION:
        return (
            'The consumer is a migration that has ended. Run "nova-manage '
            'placement audit".'
        )
    if consumer.kind is ConsumerType.OTHER and difference.ports:
        return (
            f'Nova has no server {quote(difference.consumer)}. Correct the '
            'device_id of the ports, or delete them.'
        )
    if consumer.kind is ConsumerType.OTHER:
        return 'Nova has no such server. Run "nova-manage placement audit".'
    if consumer.status == 'ERROR':
        return 'The server is in ERROR. Recover it or delete it first.'
    if difference.provider is None:
        if any(port.providers for port in difference.ports):
            return f'To place the ports, {move}.'
        return f'Run "{heal} --instance {difference.consumer}", or {move}.'
    if consumer.flavor:
        return (
            'The flavor asks for bandwidth or packet rate too, so the share '
            f'of the ports is not known. To allocate anew, {move}.'
        )
    if difference.supplier is None:
        return (
            'Placement has no such provider. Resync the agent. If it no '
            f'longer reports the device, {move}.'
        )
    if (
        difference.lacking
        and difference.supplier.provider.root not in has.resources
    ):
        host = difference.supplier.host
        if host and host.lower() != (consumer.host or '').lower():
            return (
                f'The server is on {quote(consumer.host)}, and its ports name '
                f'a provider on {quote(host)}. Check their device_id. If it '
                f'is right, {move}.'
            )
        # Once it holds anything at all, that command skips it.
        force = ' --force' if has.resources else ''
        return (
            'The server has no allocation on its hypervisor. Run '
            f'"{heal}{force} --instance {difference.consumer}", and then '
            'repair.'
        )
    return None


def cure(
    difference: Difference,
    consumer: Consumer,
    ports: Sequence[Port],
    has: Allocation,
) -> str:
    """Say what to do about a fault. ``ports`` are all of the consumer's."""
    if consumer.error:
        return f'Not verified. {consumer.error}'
    words = other_cure(difference, consumer, has) or (
        'Run "openstack network agent allocation repair '
        f'{difference.consumer}".'
    )
    if (
        difference.finding is Finding.LEAKED
        and consumer.kind is ConsumerType.SERVER
    ):
        hosts = sorted({port.host for port in ports if port.owned_by_compute})
        where = (
            f'Its guaranteed ports are on {some_of(hosts)}.'
            if hosts
            else 'It has no guaranteed port that is bound.'
        )
        return f'{where} {words}'
    return words

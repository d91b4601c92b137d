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
    provider_id: str | None
    # None for that too, and for a provider that Placement does not have.
    provider: HostProvider | None
    ports: tuple[Port, ...]
    requested: Amounts
    allocated: Amounts
    # That of the consumer, if it holds something here.
    generation: int | None

    @property
    def id(self) -> str:
        return str(
            uuid.uuid5(_NAMESPACE, f'{self.consumer} {self.provider_id}')
        )

    @property
    def lacking(self) -> Amounts:
        return excess(self.requested, self.allocated)

    @property
    def surplus(self) -> Amounts:
        return excess(self.allocated, self.requested)

    @property
    def finding(self) -> Finding:
        if self.provider_id is None:
            return Finding.UNPLACED
        # If one class lacks and another leaks, name the one that oversells.
        return Finding.MISSING if self.lacking else Finding.LEAKED

    @property
    def host(self) -> str:
        return (self.provider or self.ports[0]).host


def requests_of_servers(
    providers: ProviderSet, ports: Iterable[Port]
) -> list[ResourceRequest]:
    return list(providers.requests(ports))


def unbalanced(
    providers: ProviderSet, requests: Iterable[ResourceRequest]
) -> list[HostProvider]:
    """List the providers whose allocations must be read to find a fault."""
    asked = collections.defaultdict(list)
    for request in requests:
        asked[request.provider_id].append(request.resources)
    return [
        provider
        for provider in providers.ours.values()
        if provider.used != total(asked.get(provider.uuid, ()))
    ]


def compare(
    providers: ProviderSet,
    requests: Iterable[ResourceRequest],
    allocations: Mapping[str, Mapping[str, Allocated]],
) -> list[Difference]:
    """List each consumer and provider for which the two sides differ.

    :param allocations: by provider, and then by consumer. A provider of ours
        that is not in it is taken to be sound.
    """
    pairs: dict[tuple[str, str | None], list[ResourceRequest]] = {
        (consumer, provider): []
        for provider, consumers in allocations.items()
        for consumer in consumers
    }
    for request in requests:
        if (
            request.provider_id in allocations
            or request.provider_id not in providers.ours
        ):
            pair = request.port.device_id, request.provider_id
            pairs.setdefault(pair, []).append(request)
    found = []
    for (consumer, provider), wanted in pairs.items():
        has = allocations.get(provider or '', {}).get(
            consumer, Allocated({}, None)
        )
        requested = total(each.resources for each in wanted)
        if requested != (allocated := ours(has.resources)):
            ports = {each.port.id: each.port for each in wanted}
            found.append(
                Difference(
                    consumer,
                    provider,
                    providers.ours.get(provider or ''),
                    tuple(ports[key] for key in sorted(ports)),
                    requested,
                    allocated,
                    has.consumer_generation if allocated else None,
                )
            )
    return found


def compare_consumer(
    providers: ProviderSet,
    consumer: str,
    ports: Sequence[Port],
    has: Allocation,
) -> list[Difference]:
    """Compare one consumer's ports with all that it holds."""
    requests = requests_of_servers(providers, ports)
    uuids = {*has.resources, *(each.provider_id or '' for each in requests)}
    allocations = {
        uuid: {
            consumer: Allocated(has.resources.get(uuid, {}), has.generation)
        }
        for uuid in sorted(uuids)
        if uuid in providers.ours
    }
    return compare(providers, requests, allocations)


def is_fault(difference: Difference, consumer: Consumer) -> bool:
    """Tell a fault from a difference that Nova has a reason for."""
    if consumer.busy:
        return False
    if difference.finding is Finding.UNPLACED:
        # Containers have compute: ports too, and Nova never placed those.
        return consumer.kind in (ConsumerType.SERVER, ConsumerType.UNVERIFIED)
    if difference.finding is Finding.MISSING or not difference.provider:
        return True
    if difference.provider.hypervisor in consumer.evacuated_from:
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
    if difference.provider_id is None:
        if any(port.providers for port in difference.ports):
            return f'To place the ports, {move}.'
        return f'Run "{heal} --instance {difference.consumer}", or {move}.'
    if consumer.flavor:
        return (
            'The flavor asks for bandwidth or packet rate too, so the share '
            f'of the ports is not known. To allocate anew, {move}.'
        )
    if difference.provider is None:
        return (
            'Placement has no such provider. Resync the agent. If it no '
            f'longer reports the device, {move}.'
        )
    if difference.lacking and difference.provider.root not in has.resources:
        host = difference.provider.host
        if host.lower() != (consumer.host or '').lower():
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
        hosts = sorted({port.host for port in ports if port.groups})
        where = (
            f'Its guaranteed ports are on {some_of(hosts)}.'
            if hosts
            else 'It has no guaranteed port that is bound.'
        )
        return f'{where} {words}'
    return words

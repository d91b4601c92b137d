"""What Placement offers, summed by network."""

import collections
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from neutron_lib.placement import constants

from neutron_rp_sync.codes import CapacityKind as Kind
from neutron_rp_sync.guarantees.view import ProviderView
from neutron_rp_sync.model.providers import (
    BANDWIDTH_PREFIX,
    PACKET_RATE_PREFIX,
    PHYSNET_PREFIX,
    VNIC_TYPE_PREFIX,
)

# The kind, physnet, host, agent type and class of a row.
_Key = tuple[Kind, str | None, str | None, str, str]


def vnic_types(traits: Iterable[str]) -> list[str]:
    return sorted(
        trait.removeprefix(VNIC_TYPE_PREFIX).lower().replace('_', '-')
        for trait in traits
        if trait.startswith(VNIC_TYPE_PREFIX)
    )


def physnet_of(trait: str, names: Mapping[str, list[str]]) -> str:
    """Name the physnet of a trait, or guess it if no agent reports it."""
    guess = trait.removeprefix(PHYSNET_PREFIX).lower()
    return names.get(trait, [guess])[0]


def sums(
    providers: Iterable[ProviderView],
    names: Mapping[str, list[str]],
    by_host: bool = False,
) -> list[dict[str, Any]]:
    """Return a row for each network, agent type and class."""
    groups: dict[_Key, list[ProviderView]] = collections.defaultdict(list)
    for provider in providers:
        host = provider.key.hypervisor if by_host else None
        networks = list(_networks(provider, names)) or [(Kind.NONE, None)]
        for name in provider.summary.resources:
            if name.startswith(PACKET_RATE_PREFIX):
                key = (
                    Kind.PACKET_RATE,
                    None,
                    host,
                    provider.naming.agent_type,
                    name,
                )
                groups[key].append(provider)
            elif name.startswith(BANDWIDTH_PREFIX):
                for network in networks:
                    groups[
                        (*network, host, provider.naming.agent_type, name)
                    ].append(provider)
    return [_row(*key, members) for key, members in groups.items()]


def _networks(
    provider: ProviderView, names: Mapping[str, list[str]]
) -> Iterator[tuple[Kind, str | None]]:
    """Yield a provider's networks: its physnet, the tunnel, or both."""
    for trait in provider.summary.traits:
        if trait == constants.TRAIT_NETWORK_TUNNEL:
            yield Kind.TUNNEL, None
        elif provider.physnet and provider.physnet in names.get(trait, ()):
            yield Kind.PHYSNET, provider.physnet
        elif trait.startswith(PHYSNET_PREFIX):
            yield Kind.PHYSNET, physnet_of(trait, names)


def _row(
    kind: Kind,
    physnet: str | None,
    host: str | None,
    agent_type: str,
    resource_class: str,
    providers: list[ProviderView],
) -> dict[str, Any]:
    usages = [
        provider.summary.resources[resource_class] for provider in providers
    ]
    hosts = {
        provider.key.hypervisor
        for provider, usage in zip(providers, usages, strict=True)
        if usage.capacity
    }
    return {
        'kind': kind.value,
        'physnet': physnet,
        'host': host,
        'agent_type': agent_type,
        'resource_class': resource_class,
        'vnic_types': vnic_types(
            {t for each in {p.summary.traits for p in providers} for t in each}
        ),
        'capacity': sum(usage.capacity for usage in usages),
        'used': sum(usage.used for usage in usages),
        'free': sum(usage.free for usage in usages),
        'largest_free': max(usage.free for usage in usages),
        'hosts': len(hosts),
        'reserved': sum(p.reserved.get(resource_class, 0) for p in providers),
        'closed': dict(
            collections.Counter(str(p.closed) for p in providers if p.closed)
        ),
    }

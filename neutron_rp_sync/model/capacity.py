"""What Placement offers, summed by network."""

import collections
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from neutron_lib.placement import constants
from neutron_lib.placement import utils as placement_utils

from neutron_rp_sync.codes import CapacityKind as Kind
from neutron_rp_sync.model.providers import Summary, Usage, owns_class

PHYSNET = f'CUSTOM_{constants.TRAIT_PREFIX_PHYSNET}'
VNIC_TYPE = f'CUSTOM_{constants.TRAIT_PREFIX_VNIC_TYPE}'
BANDWIDTH, PACKET_RATE = 'NET_BW_', 'NET_PACKET_RATE_'


# The kind, physnet, host, agent type and class of a row.
_Key = tuple[Kind, str | None, str | None, str, str]


def free(usage: Usage) -> int:
    """A provider that is overcommitted takes nothing from the others."""
    return max(usage.capacity - usage.used, 0)


def has_room(summary: Summary) -> bool:
    """Tell whether a port could land on a provider."""
    return any(
        owns_class(name) and free(usage)
        for name, usage in summary.resources.items()
    )


class Supply(NamedTuple):
    """What one provider offers to ports."""

    uuid: str
    name: str
    parent: str | None
    hypervisor: str
    agent_type: str
    # As its agent spells it; a trait has lost the letter case.
    physnet: str | None
    traits: frozenset[str]
    usages: Mapping[str, Usage]


def physnet_names(physnets: Iterable[str | None]) -> dict[str, list[str]]:
    """Give, for each trait, the physnets that make it."""
    names = collections.defaultdict(list)
    for physnet in sorted(filter(None, set(physnets))):
        names[placement_utils.physnet_trait(physnet)].append(physnet)
    return dict(names)


def vnic_types(traits: Iterable[str]) -> list[str]:
    return sorted(
        trait.removeprefix(VNIC_TYPE).lower().replace('_', '-')
        for trait in traits
        if trait.startswith(VNIC_TYPE)
    )


def physnet_of(trait: str, names: Mapping[str, list[str]]) -> str:
    """Name the physnet of a trait, or guess it if no agent reports it."""
    guess = trait.removeprefix(PHYSNET).lower()
    return names.get(trait, [guess])[0]


def sums(
    supplies: Iterable[Supply],
    names: Mapping[str, list[str]],
    by_host: bool = False,
) -> list[dict[str, Any]]:
    """Give a row for each network, agent type and class."""
    groups: dict[_Key, list[Supply]] = collections.defaultdict(list)
    for supply in supplies:
        host = supply.hypervisor if by_host else None
        networks = list(_networks(supply, names)) or [(Kind.NONE, None)]
        for name in supply.usages:
            if name.startswith(PACKET_RATE):
                key = Kind.PACKET_RATE, None, host, supply.agent_type, name
                groups[key].append(supply)
            elif name.startswith(BANDWIDTH):
                for network in networks:
                    groups[(*network, host, supply.agent_type, name)].append(
                        supply
                    )
    return [_row(*key, members) for key, members in groups.items()]


def _networks(
    supply: Supply, names: Mapping[str, list[str]]
) -> Iterator[tuple[Kind, str | None]]:
    """A bridge that carries the tunnel too serves two networks."""
    for trait in supply.traits:
        if trait == constants.TRAIT_NETWORK_TUNNEL:
            yield Kind.TUNNEL, None
        elif supply.physnet and supply.physnet in names.get(trait, ()):
            yield Kind.PHYSNET, supply.physnet
        elif trait.startswith(PHYSNET):
            yield Kind.PHYSNET, physnet_of(trait, names)


def _row(
    kind: Kind,
    physnet: str | None,
    host: str | None,
    agent_type: str,
    resource_class: str,
    supplies: list[Supply],
) -> dict[str, Any]:
    usages = [supply.usages[resource_class] for supply in supplies]
    hosts = {
        supply.hypervisor
        for supply, usage in zip(supplies, usages, strict=True)
        if usage.capacity
    }
    return {
        'kind': kind.value,
        'physnet': physnet,
        'host': host,
        'agent_type': agent_type,
        'resource_class': resource_class,
        'vnic_types': vnic_types(
            {t for each in {s.traits for s in supplies} for t in each}
        ),
        'capacity': sum(usage.capacity for usage in usages),
        'used': sum(usage.used for usage in usages),
        'free': sum(map(free, usages)),
        'largest_free': max(map(free, usages)),
        'hosts': len(hosts),
    }

"""What ports were guaranteed."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import os_resource_classes as orc
from neutron_lib import constants

from neutron_rp_sync.model.providers import (
    owns_class,
)

Amounts = Mapping[str, int]

BANDWIDTH = {
    constants.EGRESS_DIRECTION: orc.NET_BW_EGR_KILOBIT_PER_SEC,
    constants.INGRESS_DIRECTION: orc.NET_BW_IGR_KILOBIT_PER_SEC,
}
PACKET_RATE = {
    constants.EGRESS_DIRECTION: orc.NET_PACKET_RATE_EGR_KILOPACKET_PER_SEC,
    constants.INGRESS_DIRECTION: orc.NET_PACKET_RATE_IGR_KILOPACKET_PER_SEC,
    constants.ANY_DIRECTION: orc.NET_PACKET_RATE_KILOPACKET_PER_SEC,
}


class Group(NamedTuple):
    """One request group of a port's ``resource_request``."""

    resources: Amounts
    traits: frozenset[str]
    # Bandwidth comes from a device, and a packet rate from its agent.
    on_device: bool


class Port(NamedTuple):
    """A port, its guarantee and its active binding."""

    id: str
    revision: int
    project_id: str
    device_id: str
    host: str
    # Empty if it has no guarantee, or one that does not count.
    groups: tuple[Group, ...]
    # The providers that its binding:profile names.
    providers: tuple[str, ...]
    vnic_type: str
    vif_type: str
    # The physnet or tunnel trait of its segment. None if it is not bound.
    bound_trait: str | None
    # The name of that physnet. None for a tunnel too.
    physnet: str | None = None


def total(amounts: Iterable[Amounts]) -> dict[str, int]:
    result: dict[str, int] = {}
    for each in amounts:
        for name, amount in each.items():
            result[name] = result.get(name, 0) + amount
    return result


def excess(amounts: Amounts, over: Amounts) -> dict[str, int]:
    return {
        name: amount - over.get(name, 0)
        for name, amount in amounts.items()
        if amount > over.get(name, 0)
    }


def ours(amounts: Amounts) -> dict[str, int]:
    """Keep the classes that ports ask for, unless the amount is 0."""
    return {k: v for k, v in amounts.items() if v and owns_class(k)}

"""Amounts by resource class, and arithmetic on them."""

import types
from collections.abc import Iterable, Mapping

import os_resource_classes as orc
from neutron_lib import constants

from neutron_rp_sync.model.providers import owns_class

Amounts = Mapping[str, int]
NOTHING: Amounts = types.MappingProxyType({})

BANDWIDTH = {
    constants.EGRESS_DIRECTION: orc.NET_BW_EGR_KILOBIT_PER_SEC,
    constants.INGRESS_DIRECTION: orc.NET_BW_IGR_KILOBIT_PER_SEC,
}
PACKET_RATE = {
    constants.EGRESS_DIRECTION: orc.NET_PACKET_RATE_EGR_KILOPACKET_PER_SEC,
    constants.INGRESS_DIRECTION: orc.NET_PACKET_RATE_IGR_KILOPACKET_PER_SEC,
    constants.ANY_DIRECTION: orc.NET_PACKET_RATE_KILOPACKET_PER_SEC,
}


def total(amounts: Iterable[Amounts]) -> dict[str, int]:
    result: dict[str, int] = {}
    for each in amounts:
        for name, amount in each.items():
            result[name] = result.get(name, 0) + amount
    return result


def excess(amounts: Amounts, over: Amounts) -> dict[str, int]:
    """Return ``amounts`` less ``over``, where the result is positive."""
    return {
        name: amount - over.get(name, 0)
        for name, amount in amounts.items()
        if amount > over.get(name, 0)
    }


def ours(amounts: Amounts) -> dict[str, int]:
    """Return the non-zero amounts of bandwidth and packet rate."""
    return {k: v for k, v in amounts.items() if v and owns_class(k)}

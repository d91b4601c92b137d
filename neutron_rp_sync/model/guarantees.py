"""What ports were guaranteed, and which provider each guarantee is on."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import os_resource_classes as orc
from neutron_lib import constants

from neutron_rp_sync.model.naming import ProviderKey
from neutron_rp_sync.model.providers import (
    Provider,
    Summary,
    Usage,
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


class HostProvider(NamedTuple):
    """One of our providers, as Placement has it."""

    listed: Provider
    key: ProviderKey
    # That of the agent or chassis. If there is none, the hypervisor's name.
    host: str
    summary: Summary

    @property
    def uuid(self) -> str:
        return self.listed.uuid

    @property
    def name(self) -> str:
        return self.listed.name

    @property
    def root(self) -> str | None:
        return self.listed.root

    @property
    def hypervisor(self) -> str:
        return self.key.hypervisor

    @property
    def used(self) -> Amounts:
        return ours({k: v.used for k, v in self.summary.resources.items()})

    def usage(self, resource_class: str) -> Usage:
        return self.summary.resources.get(resource_class, Usage())


class ResourceRequest(NamedTuple):
    """What a port needs of one provider, or of none if it is unplaced."""

    port: Port
    provider_id: str | None
    resources: Amounts


@dataclasses.dataclass(frozen=True)
class ProviderSet:
    """The part of Placement that some ports can be compared with.

    A provider that a port names, and that is in neither field, does not exist.
    """

    ours: Mapping[str, HostProvider]
    foreign: frozenset[str]

    def requests(self, ports: Iterable[Port]) -> Iterator[ResourceRequest]:
        by_host: dict[str, list[HostProvider]] = {}
        for provider in self.ours.values():
            by_host.setdefault(provider.host.lower(), []).append(provider)
        for port in ports:
            yield from self._requests(port, by_host.get(port.host.lower(), []))

    def _requests(
        self, port: Port, local: list[HostProvider]
    ) -> Iterator[ResourceRequest]:
        # By class, not by the group's ID: that goes stale when Placement
        # refuses a network's new policy.
        named = {
            self.ours[uuid].key.device is not None: uuid
            for uuid in port.providers
            if uuid in self.ours
        }
        unknown = [uuid for uuid in port.providers if uuid not in self.ours]
        for group in port.groups:
            if uuid := named.get(group.on_device):
                yield ResourceRequest(port, uuid, group.resources)
            elif unknown:
                if (uuid := unknown.pop(0)) not in self.foreign:
                    yield ResourceRequest(port, uuid, group.resources)
            elif offered := _offered(group, local):
                yield ResourceRequest(port, None, offered)


def _offered(group: Group, providers: list[HostProvider]) -> Amounts:
    """Leave out what the host enforces on the data plane alone."""
    return {
        name: amount
        for name, amount in group.resources.items()
        if any(
            provider.usage(name).capacity
            and group.traits <= provider.summary.traits
            for provider in providers
        )
    }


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

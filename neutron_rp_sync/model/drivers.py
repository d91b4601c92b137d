"""The mechanism drivers that take part, and how they name providers."""

import dataclasses
import uuid
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from neutron_lib.placement import utils as placement_utils

from neutron_rp_sync.model.providers import Provider


class Position(NamedTuple):
    """Where a provider of ours stands. An agent provider has no device."""

    hypervisor: str
    device: str | None = None


@dataclasses.dataclass(frozen=True)
class Driver:
    agent_type: str
    namespace: uuid.UUID
    vnic_traits: frozenset[str]
    tunnel_device: str
    device_mappings: Callable[[Mapping[str, Any]], object]

    def provider_name(self, hypervisor: str, device: str | None = None) -> str:
        name = f'{hypervisor}:{self.agent_type}'
        return name if device is None else f'{name}:{device}'

    def provider_uuid(self, hypervisor: str, device: str | None = None) -> str:
        if device is None:
            made = placement_utils.agent_resource_provider_uuid(
                self.namespace, hypervisor
            )
        else:
            made = placement_utils.device_resource_provider_uuid(
                self.namespace, hypervisor, device
            )
        return str(made)

    def identify(self, provider: Provider) -> Position | None:
        """Place a provider whose name and UUID show it to be ours."""
        name, marker = provider.name, f':{self.agent_type}'
        # Names may hold the marker themselves; the UUID tells which it is.
        start = name.find(marker)
        while start > 0:
            rest = name[start + len(marker) :]
            position = Position(name[:start], rest[1:] or None)
            if (
                self.provider_name(*position) == name
                and self.provider_uuid(*position) == provider.uuid
            ):
                return position
            start = name.find(marker, start + 1)
        return None


Drivers = Mapping[str, Driver]


def discover(mechanisms: Iterable[Any], tunnel_device: str) -> Drivers:
    """Find the drivers that take part, by agent type."""
    drivers: dict[str, Driver] = {}
    for mechanism in mechanisms:
        agent_type = getattr(mechanism, 'agent_type', None)
        namespace = getattr(
            mechanism, 'resource_provider_uuid5_namespace', None
        )
        mappings = getattr(mechanism, 'get_standard_device_mappings', None)
        if agent_type and namespace and mappings and agent_type not in drivers:
            vnic_types = getattr(mechanism, 'supported_vnic_types', None) or ()
            drivers[agent_type] = Driver(
                agent_type,
                uuid.UUID(str(namespace)),
                frozenset(map(placement_utils.vnic_type_trait, vnic_types)),
                tunnel_device,
                mappings,
            )
    return drivers


def identify(
    drivers: Drivers, provider: Provider
) -> tuple[Driver, Position] | None:
    for driver in drivers.values():
        if position := driver.identify(provider):
            return driver, position
    return None

"""How a mechanism driver names its providers."""

import dataclasses
import uuid
from typing import NamedTuple

from neutron_lib.placement import utils as placement_utils

from neutron_rp_sync.model.providers import Provider


class ProviderKey(NamedTuple):
    """Where a provider of ours stands. An agent provider has no device."""

    hypervisor: str
    device: str | None = None


@dataclasses.dataclass(frozen=True)
class ProviderNaming:
    agent_type: str
    namespace: uuid.UUID
    vnic_traits: frozenset[str]
    tunnel_device: str
    # For messages: where the options are set, if not in an agent's file.
    configured_in: str | None = None
    # False for a driver that has left mechanism_drivers.
    is_loaded: bool = True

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

    def identify(self, provider: Provider) -> ProviderKey | None:
        """Place a provider whose name and UUID show it to be ours."""
        name, marker = provider.name, f':{self.agent_type}'
        # Names may hold the marker themselves; the UUID tells which it is.
        start = name.find(marker)
        while start > 0:
            rest = name[start + len(marker) :]
            key = ProviderKey(name[:start], rest[1:] or None)
            if (
                self.provider_name(*key) == name
                and self.provider_uuid(*key) == provider.uuid
            ):
                return key
            start = name.find(marker, start + 1)
        return None

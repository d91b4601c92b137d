"""How a mechanism driver names its providers."""

import dataclasses
import uuid
from typing import NamedTuple

from neutron_lib.placement import utils as placement_utils

from neutron_rp_sync.model.providers import Provider

OVN_AGENT_TYPE = 'OVN Controller agent'


class ProviderKey(NamedTuple):
    """Identifies one of a mechanism driver's providers.

    ``device`` is None for the agent provider, which holds the packet rate and
    is the parent of the device providers.
    """

    hypervisor: str
    device: str | None = None


@dataclasses.dataclass(frozen=True)
class ProviderNaming:
    agent_type: str
    namespace: uuid.UUID
    vnic_traits: frozenset[str]
    tunnel_device: str
    # Where an operator sets the options, for error messages. None means the
    # agent's configuration file.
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
        """Return the provider's key, or None if it is not this driver's."""
        name, marker = provider.name, f':{self.agent_type}'
        # A hypervisor's or a device's name may itself contain ``marker``. Try
        # each occurrence: only the right split gives the provider's UUID.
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

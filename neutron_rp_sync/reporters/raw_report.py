"""What an agent or a chassis says about resources, before any validation."""

import dataclasses
import functools
import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from neutron_lib import constants

from neutron_rp_sync.model.naming import ProviderNaming
from neutron_rp_sync.model.stored import make_digest

_OPTIONS = (
    constants.RP_BANDWIDTHS,
    constants.RP_INVENTORY_DEFAULTS,
    constants.RP_HYPERVISORS,
    constants.RP_PP_WITHOUT_DIRECTION,
    constants.RP_PP_WITH_DIRECTION,
    constants.RP_PP_INVENTORY_DEFAULTS,
)


class Fault(NamedTuple):
    """An error found before validation, in a chassis' ``ovn-cms-options``."""

    option: str
    subject: str
    text: str
    # The device that keeps its old capacity because of the error. None means
    # every device.
    device: str | None
    # Whether the packet rates keep their old capacity too.
    rates: bool = False


@dataclasses.dataclass(frozen=True)
class RawReport:
    naming: ProviderNaming
    host: str
    options: Mapping[str, object]
    # The devices of each physnet.
    mappings: Mapping[str, list[str]]
    # What the driver's ``get_standard_device_mappings`` raised, if it failed.
    mappings_error: Exception | None = None
    faults: tuple[Fault, ...] = ()
    # The serial number of the DPU that an OVN chassis runs on.
    card: str | None = None
    # An Open vSwitch agent's ``baremetal_smartnic``.
    is_smart_nic: bool = False
    # False for an agent with no ``tunnel_types``.
    has_tunnels: bool = True

    @functools.cached_property
    def digest(self) -> str:
        """A hash of every input that decides the agent's providers."""
        return make_digest(
            self.host,
            self.options,
            self.mappings,
            self.naming.namespace,
            self.naming.tunnel_device,
            sorted(self.naming.vnic_traits),
            *self.faults,
            *filter(None, [self.card, self.is_smart_nic]),
        )


def load_configurations(stored: str) -> Any:
    try:
        return json.loads(stored)
    except (ValueError, RecursionError):
        return {}  # Neutron's agents API treats invalid JSON the same way.


def reports_resources(configurations: object) -> bool:
    return (
        isinstance(configurations, Mapping)
        and constants.RP_BANDWIDTHS in configurations
    )


def pick_options(configurations: Mapping[str, object]) -> dict[str, object]:
    return {name: configurations.get(name) for name in _OPTIONS}

"""What a heartbeat says about resources, before any validation."""

import dataclasses
import functools
import hashlib
import json
from collections.abc import Mapping
from typing import Any

from neutron_lib import constants

from neutron_rp_sync.model.drivers import Driver, Drivers

_OPTIONS = (
    constants.RP_BANDWIDTHS,
    constants.RP_INVENTORY_DEFAULTS,
    constants.RP_HYPERVISORS,
    constants.RP_PP_WITHOUT_DIRECTION,
    constants.RP_PP_WITH_DIRECTION,
    constants.RP_PP_INVENTORY_DEFAULTS,
)


def digest(*values: object) -> str:
    text = json.dumps(values, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


@dataclasses.dataclass(frozen=True)
class Heartbeat:
    driver: Driver
    host: str
    options: Mapping[str, object]
    # Physnet, then its devices.
    mappings: Mapping[str, list[str]]
    # What the driver raised, if it could not give the mappings.
    mappings_error: Exception | None = None

    @functools.cached_property
    def digest(self) -> str:
        """Changes with all that the wanted tree is made from."""
        return digest(
            self.host,
            self.options,
            self.mappings,
            self.driver.namespace,
            self.driver.tunnel_device,
            sorted(self.driver.vnic_traits),
        )


def takes_part(drivers: Drivers, agent: Mapping[str, Any]) -> bool:
    configurations = agent.get('configurations')
    return (
        agent['agent_type'] in drivers
        and isinstance(configurations, Mapping)
        and constants.RP_BANDWIDTHS in configurations
    )


def of(drivers: Drivers, agent: Mapping[str, Any]) -> Heartbeat | None:
    """Take an agent's heartbeat, or None if the agent takes no part."""
    if not takes_part(drivers, agent):
        return None
    driver = drivers[agent['agent_type']]
    options = {name: agent['configurations'].get(name) for name in _OPTIONS}
    try:
        mappings = _usable_mappings(driver.device_mappings(agent))
    except Exception as error:  # A driver may raise anything at odd input.
        return Heartbeat(driver, agent['host'], options, {}, error)
    return Heartbeat(driver, agent['host'], options, mappings)


def _usable_mappings(mappings: object) -> dict[str, list[str]]:
    """Drop what maps nothing; a device that needed it is then at fault."""
    if not isinstance(mappings, Mapping):
        raise TypeError('the mappings are not a dictionary')
    return {
        str(physnet): sorted(name for name in devices if isinstance(name, str))
        for physnet, devices in mappings.items()
        if isinstance(devices, list | tuple | set | frozenset)
    }

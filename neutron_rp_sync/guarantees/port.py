"""A port and its guarantee."""

from typing import NamedTuple

from neutron_rp_sync.model.amounts import Amounts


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

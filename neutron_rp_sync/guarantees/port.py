"""A port and its guarantee."""

from typing import NamedTuple

from neutron_rp_sync.model.amounts import Amounts, total

BANDWIDTH_GROUP, PACKET_RATE_GROUP = 'bandwidth', 'packet_rate'
AUDITS_TO_ABANDON = 2


class Group(NamedTuple):
    """One request group of a port's ``resource_request``."""

    resources: Amounts
    traits: frozenset[str]
    # Bandwidth comes from a bridge or a NIC, and a packet rate from its agent.
    on_device: bool

    @property
    def kind(self) -> str:
        return BANDWIDTH_GROUP if self.on_device else PACKET_RATE_GROUP


class Port(NamedTuple):
    """A port, its guarantee and its active binding."""

    id: str
    revision: int
    project_id: str
    device_id: str
    host: str
    # Empty if the port has no guarantee, or one that does not count.
    groups: tuple[Group, ...]
    # The providers that its binding:profile names.
    providers: tuple[str, ...]
    vnic_type: str
    vif_type: str
    # The physnet or tunnel trait of its segment. None if it is not bound.
    bound_trait: str | None
    # The name of that physnet. None for a tunnel too.
    physnet: str | None = None
    # Its own QoS policy, or else its network's.
    policy_id: str | None = None
    # The JSON text of its binding:profile.
    profile: str = ''
    # The device_id that it was bound with, if somebody has edited that since.
    former_device_id: str | None = None
    # Whether its device_owner says that it is a server's.
    is_computes: bool = True
    is_routers: bool = False
    is_down: bool = False
    # The card_serial_number in the profile of a remote-managed port.
    card: str | None = None
    # When it came to count without a check, in ms; 0 if it did not.
    unchecked_ms: int = 0
    # How many audits in a row have found that nothing runs on it.
    idle_audits: int = 0
    # The trait of its network's own, if it asks for that.
    network_trait: str | None = None

    @property
    def is_abandoned(self) -> bool:
        return self.is_down and self.idle_audits >= AUDITS_TO_ABANDON

    @property
    def may_be_abandoned(self) -> bool:
        # A member can hand a server's old port to a router. If nothing binds
        # it there, it is still that server's old port.
        was_servers = bool(self.providers or self.former_device_id)
        return self.is_down and (was_servers or not self.is_routers)

    @property
    def yields(self) -> bool:
        """Whether it counts only while it fits beside all other ports.

        Nothing checked that such a port fits, or a member can have taken its
        allocation away. It must not make the provider ``oversold``.
        """
        return bool(
            self.is_routers
            or self.unchecked_ms
            or self.former_device_id
            or self.idle_audits >= AUDITS_TO_ABANDON
        )

    @property
    def amounts(self) -> Amounts:
        return total(group.resources for group in self.groups)

    @property
    def consumer(self) -> str:
        """Who really has the port. An edited ``device_id`` unplugs nothing."""
        return self.former_device_id or self.device_id

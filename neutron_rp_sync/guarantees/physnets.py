"""Decide which physnets a port may use, and which trait it asks for.

Neutron's QoS plugin always asks for the physnet of a network's first segment.
A port that may use any of several physnets cannot list them, for Nova's query
to Placement has no "any of". It asks for a trait of its network instead, which
on each host is on the bridge that ML2 would bind.
"""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from neutron_lib.api.definitions import portbindings

from neutron_rp_sync.model.providers import NETWORK_PREFIX, segment_trait

# For any other type, Nova asks for a PCI device on the first segment's physnet
# too, and the bandwidth must come from that same device.
_FREE_VNIC_TYPES = (
    portbindings.VNIC_NORMAL,
    portbindings.VNIC_BAREMETAL,
    portbindings.VNIC_SMARTNIC,
)


def name_trait(network_id: str) -> str:
    return NETWORK_PREFIX + network_id.replace('-', '').upper()


class Segment(NamedTuple):
    id: str
    # None for a tunnel.
    physnet: str | None
    # Empty unless the network is routed.
    subnets: frozenset[str] = frozenset()


class Network(NamedTuple):
    id: str
    # In the order in which ML2 tries them.
    segments: Sequence[Segment]
    # Whether the providers have its trait, so that ports may ask for it.
    is_ready: bool = False

    @property
    def spans_physnets(self) -> bool:
        return len({each.physnet for each in self.segments} - {None}) > 1

    @property
    def is_routed(self) -> bool:
        return any(each.subnets for each in self.segments)

    def list_usable(self, subnets: Collection[str] = ()) -> Sequence[Segment]:
        """List the segments on which ML2 may bind a port of these subnets."""
        routed = [each for each in self.segments if each.subnets]
        own = [each for each in routed if not each.subnets.isdisjoint(subnets)]
        return own or routed or self.segments

    def list_traits(self, subnets: Collection[str] = ()) -> list[str]:
        return [segment_trait(s.physnet) for s in self.list_usable(subnets)]

    def frees(self, vnic_type: str) -> bool:
        """Tell whether a port may ask for more than the first segment."""
        return self.spans_physnets and vnic_type in _FREE_VNIC_TYPES

    def choose_trait(self, vnic_type: str, subnets: Collection[str]) -> str:
        """Return the trait that a port's bandwidth must come with."""
        if self.frees(vnic_type):
            if self.is_routed and subnets:
                return self.list_traits(subnets)[0]
            if self.is_ready:
                return name_trait(self.id)
        return segment_trait(self.segments[0].physnet)


@dataclasses.dataclass(frozen=True)
class NetworkTraits:
    """Places the traits of the networks that span physnets."""

    # By a network's trait, the traits of its usable segments, in order.
    segments: Mapping[str, Sequence[str]] = dataclasses.field(
        default_factory=dict
    )
    # A large cloud has many bridges, and few kinds of them.
    _placed: dict[object, frozenset[str]] = dataclasses.field(
        default_factory=dict, compare=False
    )

    def place(
        self, traits: frozenset[str], reached: frozenset[str]
    ) -> frozenset[str]:
        """Return the networks' traits that belong on a bridge.

        :param traits: the bridge's, among them that of its physnet.
        :param reached: the traits of all physnets that its host is mapped to.
        """
        if (traits, reached) not in self._placed:
            usable = traits | reached
            self._placed[traits, reached] = frozenset(
                network
                for network, segments in self.segments.items()
                if next((s for s in segments if s in usable), None) in traits
            )
        return self._placed[traits, reached]

"""Which provider each guarantee is allocated on, or should be."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from neutron_rp_sync.guarantees.carriers import Carriers
from neutron_rp_sync.guarantees.port import (
    BANDWIDTH_GROUP,
    PACKET_RATE_GROUP,
    Group,
    Port,
)
from neutron_rp_sync.guarantees.view import ProviderView
from neutron_rp_sync.model.amounts import Amounts
from neutron_rp_sync.model.providers import BANDWIDTH_PREFIX


class ResourceRequest(NamedTuple):
    """What one request group of a port needs."""

    port: Port
    resources: Amounts
    # The provider that the port names for it.
    named: str | None
    # The provider to allocate it on. None if there is no such one.
    provider_id: str | None
    # The NICs that it may be on, if there are several.
    candidates: tuple[str, ...] = ()
    # Why there is no provider, as a sentence.
    obstacle: str | None = None

    @property
    def kind(self) -> str:
        is_bandwidth = any(
            k.startswith(BANDWIDTH_PREFIX) for k in self.resources
        )
        return BANDWIDTH_GROUP if is_bandwidth else PACKET_RATE_GROUP

    @property
    def is_placed(self) -> bool:
        """Whether the port names the provider that carries it."""
        return self.named is not None and self.named == self.provider_id


@dataclasses.dataclass(frozen=True)
class ProviderSet:
    """The part of Placement that some ports can be compared with.

    A provider that a port names, and that is neither ours nor foreign, does
    not exist.
    """

    ours: Mapping[str, ProviderView]
    foreign: frozenset[str]
    carriers: Carriers

    def requests(self, ports: Iterable[Port]) -> list[ResourceRequest]:
        return [each for port in ports for each in self._requests(port)]

    def _requests(self, port: Port) -> Iterator[ResourceRequest]:
        found = self.carriers.carry(port)
        carried = [
            (
                group,
                [
                    c.carrier
                    for c in found
                    if c.resources.keys() & group.resources.keys()
                ],
            )
            for group in port.groups
        ]
        # By class, not by the group's ID: that goes stale when the rules
        # change and Neutron does not allocate.
        by_kind = {
            self.ours[uuid].key.device is not None: uuid
            for uuid in port.providers
            if uuid in self.ours
        } | {
            group.on_device: carrier.uuid
            for group, carriers in carried
            for carrier in carriers
            if carrier.uuid in port.providers
        }
        unknown = [
            uuid
            for uuid in port.providers
            if uuid not in self.ours and uuid not in by_kind.values()
        ]
        for group, carriers in carried:
            named = by_kind.get(group.on_device)
            if named is None and unknown:
                named = unknown.pop(0)
            if named not in self.foreign and (
                request := _make_request(port, group, named, carriers)
            ):
                yield request


def _make_request(
    port: Port,
    group: Group,
    named: str | None,
    carriers: Sequence[ProviderView],
) -> ResourceRequest | None:
    # The host enforces the other classes on the data plane alone.
    offered = {
        name: amount
        for name, amount in group.resources.items()
        if any(name in carrier.inventories for carrier in carriers)
    }
    uuids = tuple(carrier.uuid for carrier in carriers)
    if named in uuids or not offered:
        if named is None:
            return None
        return ResourceRequest(port, group.resources, named, named)
    if group.on_device and port.bound_trait not in group.traits:
        obstacle = (
            "The port asks for the physnet of its network's first segment, "
            'and is bound on another.'
        )
    elif offered != group.resources:
        obstacle = 'The host offers only one direction of the guarantee.'
    elif len(uuids) > 1:
        obstacle = 'The port may be on any of several NICs.'
        return ResourceRequest(port, offered, named, None, uuids, obstacle)
    else:
        return ResourceRequest(port, offered, named, uuids[0])
    return ResourceRequest(port, offered, named, None, (), obstacle)

"""Report to wanted providers, one hypervisor at a time."""

import dataclasses
import enum
import functools
from collections.abc import Collection, Container, Sequence
from typing import NamedTuple

from neutron_rp_sync.model import problems
from neutron_rp_sync.model.naming import ProviderKey
from neutron_rp_sync.model.providers import Inventories
from neutron_rp_sync.model.raw_report import make_digest
from neutron_rp_sync.model.report import Report
from neutron_rp_sync.sync.peers import Peers


class Role(enum.Enum):
    # It has capacity, or a child that has: it must exist, as we name it.
    OFFERED = enum.auto()
    # It is still named, with no capacity.
    IDLE = enum.auto()
    # No agent names it any more.
    REMOVED = enum.auto()


@dataclasses.dataclass(frozen=True)
class Wanted:
    uuid: str
    name: str
    key: ProviderKey
    role: Role
    parent: str | None = None
    traits: frozenset[str] = frozenset()
    # None if the inventories are not this report's to decide.
    inventories: Inventories | None = None
    # The UUIDs of the providers that its capacity is now reported on.
    moves_to: frozenset[str] = frozenset()

    @functools.cached_property
    def digest(self) -> str:
        inventories = None
        if self.inventories is not None:
            inventories = {k: vars(v) for k, v in self.inventories.items()}
        return make_digest(
            self.name,
            self.role.name,
            self.parent,
            sorted(self.traits),
            inventories,
        )


class Tree(NamedTuple):
    # Parents come first. What is frozen, or a peer's, is not here.
    providers: Sequence[Wanted]
    errors: Sequence[problems.Problem]


def build(
    report: Report,
    hypervisor: str,
    root: str | None,
    present: Collection[ProviderKey],
    peers: Peers | None = None,
    disabled: Container[str] = (),
) -> Tree:
    """Say what should become of each provider under one hypervisor.

    :param root: the UUID of Nova's provider.
    :param present: the providers of ours that Placement has there.
    :param disabled: the UUIDs of the providers that an operator has disabled.
    """
    naming = report.naming
    offered = report.list_offered(hypervisor)
    freezes_some = any(map(report.freezes, present))
    providers, errors = [], []
    for key in dict.fromkeys([*offered, *present]):
        uuid = naming.provider_uuid(*key)
        name = naming.provider_name(*key)
        is_agent = key.device is None
        offer = report.capacity_at(key)
        inventories: Inventories | None = offer.inventories if offer else {}
        if uuid in disabled:
            inventories = {}
        elif offer and peers and (rival := peers.find_rival(key)):
            errors.append(problems.outranked(name, rival.id, rival.host))
            inventories = None
        elif not offer and (
            report.freezes(key) or (peers and peers.keep(key))
        ):
            inventories = None
        if inventories is None and not is_agent:
            continue

        parent, traits = None, frozenset[str]()
        # A disable does not wait for a hypervisor that is missing.
        if key in offered and (root or uuid not in disabled):
            role = Role.OFFERED
            parent = root if is_agent else naming.provider_uuid(hypervisor)
            if is_agent or inventories:
                traits = offer.traits if offer else naming.vnic_traits
        elif (
            inventories is None
            or (is_agent and freezes_some)
            or report.lists(key)
            or (peers and peers.report(key))
        ):
            role = Role.IDLE
        else:
            role = Role.REMOVED
        moves_to = frozenset(
            naming.provider_uuid(*place)
            for place in report.new_places(key)
            if uuid not in disabled
        )
        providers.append(
            Wanted(
                uuid, name, key, role, parent, traits, inventories, moves_to
            )
        )
    return Tree(providers, errors)

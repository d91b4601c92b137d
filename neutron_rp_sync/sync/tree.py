"""Report to wanted providers, one hypervisor at a time."""

import dataclasses
import enum
import functools
from collections.abc import Collection, Container, Sequence
from typing import NamedTuple

from neutron_rp_sync.codes import ClosedReason
from neutron_rp_sync.model import problems
from neutron_rp_sync.model.naming import ProviderKey
from neutron_rp_sync.model.providers import Inventories, Provider
from neutron_rp_sync.model.stored import make_digest
from neutron_rp_sync.reporters.report import Report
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
    # A ClosedReason.
    closed: str | None = None
    # It keeps the totals that it has, and ``reserved`` is still ours to set.
    frozen: bool = False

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
            *filter(None, [self.closed, self.frozen]),
        )


class Tree(NamedTuple):
    # Parents come first. A device that is a peer's is not here.
    providers: Sequence[Wanted]
    errors: Sequence[problems.Problem]


def build(
    report: Report,
    hypervisor: str,
    root: str | None,
    present: Collection[ProviderKey],
    peers: Peers | None = None,
    disabled: Container[str] = (),
    closed: str | None = None,
) -> Tree:
    """Say what should become of each provider under one hypervisor.

    :param root: the UUID of Nova's provider.
    :param present: the providers of ours that Placement has there.
    :param disabled: the UUIDs of the providers that an operator has disabled.
    :param closed: why the report's agent is closed, if it is.
    """
    naming = report.naming
    offered = report.list_offered(hypervisor) if root else []
    freezes_some = any(map(report.freezes, present))
    providers, errors = [], []
    for key in dict.fromkeys([*offered, *present]):
        uuid, name = naming.provider_uuid(*key), naming.provider_name(*key)
        is_agent, offer = key.device is None, report.capacity_at(key)
        reason = ClosedReason.DISABLED if uuid in disabled else closed
        rival = peers.find_rival(key) if peers and offer else None
        if rival and not reason:
            errors.append(problems.outranked(name, rival.id, rival.host))
        inventories, frozen = None, False
        if offer and not rival:
            # Closing does not wait for a hypervisor that is missing.
            inventories, frozen = (
                (offer.inventories, False) if root else (None, True)
            )
        elif not offer and report.freezes(key):
            frozen = key in present and not (
                peers and peers.only_open().keep(key)
            )
        elif not (offer or (peers and peers.keep(key))):
            inventories = {}
        if inventories is None and not (is_agent or frozen):
            continue
        role, parent, traits = Role.REMOVED, None, frozenset[str]()
        if key in offered:
            role = Role.OFFERED
            parent = root if is_agent else naming.provider_uuid(hypervisor)
            traits = offer.traits if offer else naming.vnic_traits
        elif (
            inventories is None
            or (is_agent and freezes_some)
            or report.lists(key)
            or (peers and peers.report(key))
        ):
            role = Role.IDLE
        places = () if reason or frozen else report.new_places(key)
        providers.append(
            Wanted(
                uuid,
                name,
                key,
                role,
                parent,
                traits,
                inventories,
                frozenset(naming.provider_uuid(*place) for place in places),
                reason if inventories or frozen else None,
                frozen,
            )
        )
    return Tree(providers, errors)


def of_orphan(
    provider: Provider, key: ProviderKey, reason: str | None
) -> Wanted:
    """Return an orphan as it is wanted: closed, with its totals and traits."""
    return Wanted(
        provider.uuid,
        provider.name,
        key,
        Role.IDLE,
        closed=reason,
        frozen=True,
    )

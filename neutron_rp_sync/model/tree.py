"""Report to wanted providers, one hypervisor at a time. Pure."""

import dataclasses
import enum
import functools
from collections.abc import Collection, Sequence

from neutron_rp_sync.model import problems
from neutron_rp_sync.model import raw_report as heartbeat
from neutron_rp_sync.model.drivers import Position
from neutron_rp_sync.model.providers import Inventories
from neutron_rp_sync.model.report import Offer, Report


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
    position: Position
    role: Role
    parent: str | None = None
    traits: frozenset[str] = frozenset()
    # None if the inventories are not this report's to decide.
    inventories: Inventories | None = None

    @functools.cached_property
    def digest(self) -> str:
        inventories = None
        if self.inventories is not None:
            inventories = {k: vars(v) for k, v in self.inventories.items()}
        return heartbeat.digest(
            self.name,
            self.role.name,
            self.parent,
            sorted(self.traits),
            inventories,
        )


@dataclasses.dataclass(frozen=True)
class Claimant:
    """An agent, and which providers it has a say in."""

    agent_id: str
    agent_type: str
    host: str
    # None if it has stopped sending resource information.
    report: Report | None
    # What it last wrote capacity to, which stays while it says nothing valid.
    last_offered: frozenset[Position]
    # Set for a peer: another agent of the same type on the same hypervisor.
    started_later: bool = False

    @property
    def hypervisors(self) -> set[str]:
        names = {position.hypervisor for position in self.last_offered}
        if self.report:
            names.update(self.report.named, self.report.suspected)
        return names

    def holds(self, position: Position) -> bool:
        if self.report is None:
            return position in self.last_offered
        return self.report.holds(position)

    def capacity_at(self, position: Position) -> Offer | None:
        return self.report.capacity_at(position) if self.report else None

    def reports(self, position: Position) -> bool:
        if self.report:
            return self.report.reports(position)
        if position.device is None:
            return position.hypervisor in self.hypervisors
        return position in self.last_offered


@dataclasses.dataclass(frozen=True)
class Tree:
    # Parents come first. What is held, or a peer's, is not here.
    providers: tuple[Wanted, ...]
    errors: tuple[problems.Problem, ...]


def offered(report: Report, hypervisor: str) -> list[Position]:
    """List the providers that must exist, the agent provider first."""
    if hypervisor not in report.required:
        return []
    return [Position(hypervisor)] + [
        position
        for position, offer in report.offers.items()
        if position.hypervisor == hypervisor
        and position.device is not None
        and offer.inventories
    ]


def build(
    report: Report,
    hypervisor: str,
    root: str | None,
    present: Collection[Position],
    peers: Sequence[Claimant] = (),
) -> Tree:
    """Say what should become of each provider under one hypervisor.

    :param root: the UUID of Nova's provider.
    :param present: the providers of ours that Placement has there.
    :param peers: in the order in which they started.
    """
    driver = report.driver
    needed = offered(report, hypervisor)
    holds_some = any(map(report.holds, present))
    providers, errors = [], []
    for position in dict.fromkeys([*needed, *present]):
        name = driver.provider_name(*position)
        offer = report.capacity_at(position)
        inventories: Inventories | None = offer.inventories if offer else {}
        if offer and (rival := _rival(position, offer, peers)):
            errors.append(problems.outranked(name, rival.agent_id, rival.host))
            inventories = None
        elif not offer and (
            report.holds(position)
            or any(p.capacity_at(position) or p.holds(position) for p in peers)
        ):
            inventories = None
        if inventories is None and position.device is not None:
            continue

        parent, traits = None, frozenset[str]()
        if position in needed:
            role = Role.OFFERED
            traits = offer.traits if offer else driver.vnic_traits
            is_agent = position.device is None
            parent = root if is_agent else driver.provider_uuid(hypervisor)
        elif (
            inventories is None
            or (position.device is None and holds_some)
            or report.reports(position)
            or any(peer.reports(position) for peer in peers)
        ):
            role = Role.IDLE
        else:
            role = Role.REMOVED
        uuid = driver.provider_uuid(*position)
        providers.append(
            Wanted(uuid, name, position, role, parent, traits, inventories)
        )
    return Tree(tuple(providers), tuple(errors))


def _rival(
    position: Position, offer: Offer, peers: Sequence[Claimant]
) -> Claimant | None:
    """Find the agent that started last, if it offers something else."""
    for peer in reversed(peers):
        if not peer.started_later:
            break
        if theirs := peer.capacity_at(position):
            same = theirs.inventories == offer.inventories
            return None if same and theirs.traits == offer.traits else peer
        if peer.holds(position) and position in peer.last_offered:
            return peer
    return None

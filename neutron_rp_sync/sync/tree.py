"""Report to wanted providers, one hypervisor at a time."""

import dataclasses
import enum
import functools
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from neutron_rp_sync.closing.reason import find_closed_reason
from neutron_rp_sync.guarantees.view import ProviderView
from neutron_rp_sync.model import problems
from neutron_rp_sync.model.naming import ProviderKey
from neutron_rp_sync.model.providers import Inventories
from neutron_rp_sync.model.stored import make_digest
from neutron_rp_sync.reporters.report import Report
from neutron_rp_sync.reporters.reporter import Reporter
from neutron_rp_sync.sync.peers import is_outranked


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
    reporter: Reporter,
    report: Report,
    hypervisor: str,
    root: str | None,
    present: Collection[ProviderKey],
    describe: Callable[[ProviderKey], ProviderView],
) -> Tree:
    """Say what should become of each provider under one hypervisor.

    :param report: the reporter's, with what has no hypervisor to move to
        frozen.
    :param root: the UUID of Nova's provider.
    :param present: the providers of ours that Placement has there.
    """
    offered = report.list_offered(hypervisor) if root else []
    freezes_some = any(map(report.freezes, present))
    providers, errors = [], []
    for key in dict.fromkeys([*offered, *present]):
        view, is_agent = describe(key), key.device is None
        offer, owner = report.capacity_at(key), view.owner
        is_owner = owner is not None and owner.key == reporter.key
        inventories, frozen = None, False
        if owner and is_outranked(reporter, key, owner):
            if not (view.is_disabled or reporter.closed):
                errors.append(
                    problems.outranked(view.name, owner.id, owner.host)
                )
        elif offer and root:
            inventories = offer.inventories
        elif offer or report.freezes(key):
            # With an offer, its hypervisor is missing. It can still be closed.
            frozen = key in present and (is_owner or bool(offer))
        elif is_owner or not view.holder:
            inventories = {}
        if inventories is None and view.holder and not (is_agent or frozen):
            continue
        role, parent, traits = Role.REMOVED, None, frozenset[str]()
        if key in offered:
            role, traits = Role.OFFERED, report.traits_at(key)
            parent = (
                root if is_agent else view.naming.provider_uuid(hypervisor)
            )
        elif (
            inventories is None
            or (is_agent and freezes_some)
            or any(each.names_provider(key) for each in view.peers)
        ):
            role = Role.IDLE
        stays = frozen or view.is_disabled or reporter.closed
        places = () if stays else report.new_places(key)
        providers.append(
            Wanted(
                view.uuid,
                view.name,
                key,
                role,
                parent,
                traits,
                inventories,
                frozenset(view.naming.provider_uuid(*each) for each in places),
                view.closed if inventories or frozen else None,
                frozen,
            )
        )
    return Tree(providers, errors)


def of_orphan(view: ProviderView) -> Wanted | None:
    """Return an orphan as it is wanted: closed, with its totals and traits.

    Return None if an open reporter gives it capacity after all.
    """
    holder = view.holder
    if holder and holder.raw and not holder.closed:
        return None
    closed = find_closed_reason(view.naming, holder, view.is_disabled)
    return Wanted(
        view.uuid, view.name, view.key, Role.IDLE, closed=closed, frozen=True
    )

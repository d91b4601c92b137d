"""Turn a report into the wanted providers, one hypervisor at a time."""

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
    # The provider or a child has capacity. It must exist, with our name for
    # it.
    OFFERED = enum.auto()
    # This report gives the provider no capacity, but an agent still names it
    # or its totals are to be kept.
    IDLE = enum.auto()
    # No agent names the provider any more.
    REMOVED = enum.auto()


@dataclasses.dataclass(frozen=True)
class Wanted:
    uuid: str
    name: str
    key: ProviderKey
    role: Role
    parent: str | None = None
    traits: frozenset[str] = frozenset()
    # Empty to remove all capacity. None if this report does not set the
    # totals, because another agent owns the provider or ``frozen`` is set.
    inventories: Inventories | None = None
    # The UUIDs of the providers that this provider's capacity has moved to.
    moves_to: frozenset[str] = frozenset()
    # The ClosedReason, if the provider must take no new port.
    closed: str | None = None
    # Keep the totals that are in Placement, but still manage ``reserved``.
    frozen: bool = False
    # The vnic traits that the reporter itself cannot bind.
    unbindable: frozenset[str] = frozenset()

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
            *filter(None, [self.closed, self.frozen, sorted(self.unbindable)]),
        )


class Tree(NamedTuple):
    # Parents come first. Devices that another agent owns are left out.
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
    """Return the wanted state of each provider under one hypervisor.

    :param report: the agent's report, after ``freezing_what_is_under``.
    :param root: the UUID of Nova's provider, or None if it was not found.
    :param present: our providers that Placement has under the hypervisor.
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
            # The report is invalid here, or has an offer whose hypervisor is
            # missing. Keep the totals, but still allow closing the provider.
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
                report.unbindable & traits,
            )
        )
    return Tree(providers, errors)


def of_orphan(view: ProviderView) -> Wanted | None:
    """Return the wanted state of an orphan: a provider that no agent reports.

    An orphan keeps its totals and traits, and is closed to new ports. Return
    None if a live, enabled agent turns out to give it capacity.
    """
    holder = view.holder
    if holder and holder.raw and not holder.closed:
        return None
    closed = find_closed_reason(view.naming, holder, view.is_disabled)
    return Wanted(
        view.uuid, view.name, view.key, Role.IDLE, closed=closed, frozen=True
    )

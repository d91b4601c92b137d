"""Decide what a repair may write for one consumer, and why not the rest."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from neutron_rp_sync.allocations import findings
from neutron_rp_sync.allocations.findings import Difference
from neutron_rp_sync.codes import Finding
from neutron_rp_sync.model.consumers import Allocation, Consumer
from neutron_rp_sync.model.guarantees import (
    Amounts,
    HostProvider,
    Port,
    ProviderSet,
    ResourceRequest,
    excess,
    ours,
    total,
)
from neutron_rp_sync.model.providers import Allocated
from neutron_rp_sync.model.raw_report import make_digest
from neutron_rp_sync.text import some_of


class RepairStep(NamedTuple):
    difference: Difference
    # What the consumer is to hold there, of our classes.
    after: Amounts
    # Why that is not what its ports need.
    reason: str | None = None
    # Whether it is the work of another command, or of nobody.
    not_ours: bool = False

    @property
    def writes(self) -> bool:
        return self.after != self.difference.allocated


@dataclasses.dataclass(frozen=True)
class Case:
    """All that was read about one consumer."""

    id: str
    consumer: Consumer
    allocation: Allocation
    # Those with its ID as their device_id, whoever owns them.
    ports: Sequence[Port]
    supply: ProviderSet
    # For each provider on which it differs: every port that names the
    # provider, whoever owns it, and every consumer's allocation there.
    demands: Sequence[ResourceRequest]
    held: Mapping[str, Mapping[str, Allocated]]
    # What other servers of its project leak on those providers.
    leaks_of_project: Sequence[Difference]


def fingerprint(ports: Sequence[Port], allocation: Allocation) -> str:
    """Digest what must not change between two looks at a consumer.

    The generation alone will not do: a migration starts it again at 1.
    """
    state = [
        allocation,
        sorted((port.id, port.revision) for port in ports),
        # A network's new policy leaves the revision of its ports as it is.
        total(group.resources for port in ports for group in port.groups),
    ]
    return make_digest(state)


def plan(case: Case) -> list[RepairStep]:
    differences = findings.compare_consumer(
        case.supply, case.id, case.ports, case.allocation
    )
    return [
        _step(case, each)
        for each in differences
        if findings.is_fault(each, case.consumer)
    ]


def repaired(
    allocation: Allocation, steps: Sequence[RepairStep]
) -> Allocation:
    """Give the whole allocation, with nothing changed but by these steps."""
    resources = dict(allocation.resources)
    for step in steps:
        if step.writes and (provider := step.difference.provider):
            before = resources.get(provider, {})
            others = {k: before[k] for k in before.keys() - ours(before)}
            resources[provider] = {**others, **step.after}
    return allocation._replace(
        resources={uuid: held for uuid, held in resources.items() if held}
    )


def _step(case: Case, difference: Difference) -> RepairStep:
    has, supplier = difference.allocated, difference.supplier
    if case.consumer.error:
        return RepairStep(difference, has, case.consumer.error)
    cure = findings.other_cure(difference, case.consumer, case.allocation)
    if cure or supplier is None:
        return RepairStep(difference, has, cure, not_ours=True)
    if difference.finding is Finding.MISSING and (
        reason := _why_not_raise(case, difference, supplier)
    ):
        return RepairStep(difference, has, reason)
    raised = total([has, difference.lacking])
    if difference.surplus and (
        reason := _why_not_lower(case, difference, supplier)
    ):
        return RepairStep(difference, raised, reason)
    return RepairStep(difference, difference.requested)


def _why_not_raise(
    case: Case, difference: Difference, supplier: HostProvider
) -> str | None:
    server = case.consumer
    strangers = [
        port.id
        for port in difference.ports
        if port.project_id != server.project_id
        or port.host.lower() != (server.host or '').lower()
    ]
    if strangers:
        return (
            f'The port {some_of(strangers)} is not of the same project and '
            'host as the server. Check its device_id and its binding.'
        )
    if owners := _earlier_owners(case, difference, supplier):
        return (
            f'The server {some_of(owners)} of the same project holds that '
            'much here with no port for it. A device_id may have been '
            'changed. If not, migrate one of the servers.'
        )
    for name, amount in difference.lacking.items():
        usage = supplier.usage(name)
        if amount > usage.free:
            return (
                f'It no longer fits: it needs {amount} more of {name}, and '
                f'{usage.free} of {usage.capacity} are free. Move a server '
                'to another host, or lower a guarantee.'
            )
    return None


def _earlier_owners(
    case: Case, difference: Difference, supplier: HostProvider
) -> list[str]:
    """Find the consumers from which a member may have moved one of the ports.

    If we allocated for such a port, the next repair would free the share of
    the server that really has it.
    """
    needs = [
        demand.resources
        for demand in case.demands
        if demand.provider == supplier.uuid and demand.port in difference.ports
    ]
    return sorted(
        leak.consumer
        for leak in case.leaks_of_project
        if leak.provider == supplier.uuid
        and any(not excess(each, leak.surplus) for each in needs)
    )


def _unaccounted(case: Case) -> Amounts:
    """Sum the guarantees that name no provider on the server's hypervisor.

    Such a port still runs there, on a device that we cannot tell.
    """
    return excess(
        total(group.resources for port in case.ports for group in port.groups),
        total(
            demand.resources
            for demand in case.supply.demands(case.ports)
            if (supplier := case.supply.ours.get(demand.provider or ''))
            and supplier.provider.root in case.allocation.resources
        ),
    )


def _why_not_lower(
    case: Case, difference: Difference, supplier: HostProvider
) -> str | None:
    if _unaccounted(case).keys() & difference.surplus.keys():
        return (
            'A guaranteed port of the server names no provider on its '
            'hypervisor, and may be what uses this. Live-migrate the server, '
            'or cold-migrate it and confirm.'
        )
    # A member can change a port's device_id or device_owner. The port then
    # keeps its guarantee, and the server's allocation only seems to leak.
    after = {
        **{k: v.resources for k, v in case.held[supplier.uuid].items()},
        case.id: difference.requested,
    }
    by_device: dict[str, list[ResourceRequest]] = {}
    for demand in case.demands:
        if demand.provider == supplier.uuid:
            by_device.setdefault(demand.port.device_id, []).append(demand)
    unbacked = sorted(
        demand.port.id
        for device, needs in by_device.items()
        if excess(total(d.resources for d in needs), after.get(device, {}))
        for demand in needs
    )
    if unbacked:
        return (
            f'The port {some_of(unbacked)} names this provider, and would '
            'have no allocation behind it. Check its device_id and '
            'device_owner, or repair its server first.'
        )
    return None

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
    providers: ProviderSet
    # For each provider on which it differs: every port that names the
    # provider, whoever owns it, and every consumer's allocation there.
    requests: Sequence[ResourceRequest]
    neighbours: Mapping[str, Mapping[str, Allocated]]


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
        case.providers, case.id, case.ports, case.allocation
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
        if step.writes and (provider := step.difference.provider_id):
            before = resources.get(provider, {})
            others = {k: before[k] for k in before.keys() - ours(before)}
            resources[provider] = {**others, **step.after}
    return allocation._replace(
        resources={k: v for k, v in resources.items() if v}
    )


def _step(case: Case, difference: Difference) -> RepairStep:
    has, provider = difference.allocated, difference.provider
    if case.consumer.error:
        return RepairStep(difference, has, case.consumer.error)
    cure = findings.other_cure(difference, case.consumer, case.allocation)
    if cure or provider is None:
        return RepairStep(difference, has, cure, not_ours=True)
    if difference.finding is Finding.MISSING and (
        reason := _why_not_raise(case, difference, provider)
    ):
        return RepairStep(difference, has, reason)
    raised = total([has, difference.lacking])
    if difference.surplus and (
        reason := _why_not_lower(case, difference, provider)
    ):
        return RepairStep(difference, raised, reason)
    return RepairStep(difference, difference.requested)


def _why_not_raise(
    case: Case, difference: Difference, provider: HostProvider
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
    if owners := _earlier_owners(case, difference, provider):
        return (
            f'The server {some_of(owners)} of the same project holds that '
            'much here with no port for it. A device_id may have been '
            'changed. If not, migrate one of the servers.'
        )
    for name, amount in difference.lacking.items():
        usage = provider.usage(name)
        if amount > usage.free:
            return (
                f'It no longer fits: it needs {amount} more of {name}, and '
                f'{usage.free} of {usage.capacity} are free. Move a server '
                'to another host, or lower a guarantee.'
            )
    return None


def _earlier_owners(
    case: Case, difference: Difference, provider: HostProvider
) -> list[str]:
    """Find the consumers from which a member may have moved one of the ports.

    If we allocated for such a port, the next repair would free the share of
    the server that really has it.
    """
    wanted = [
        request.resources
        for request in case.requests
        if request.provider_id == provider.uuid
        and request.port in difference.ports
    ]
    return sorted(
        leak.consumer
        for leak in findings.compare(
            case.providers, case.requests, case.neighbours
        )
        if leak.provider_id == provider.uuid
        and (other := case.consumer.neighbours.get(leak.consumer))
        and other.project_id == case.consumer.project_id
        and excess(leak.surplus, other.flavor)
        and any(not excess(each, leak.surplus) for each in wanted)
    )


def _unaccounted(case: Case) -> Amounts:
    """Sum the guarantees that name no provider on the server's hypervisor.

    Such a port still runs there, on a device that we cannot tell.
    """
    return excess(
        total(group.resources for port in case.ports for group in port.groups),
        total(
            request.resources
            for request in case.providers.requests(case.ports)
            if (provider := case.providers.ours.get(request.provider_id or ''))
            and provider.root in case.allocation.resources
        ),
    )


def _why_not_lower(
    case: Case, difference: Difference, provider: HostProvider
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
        **{k: v.resources for k, v in case.neighbours[provider.uuid].items()},
        case.id: difference.requested,
    }
    by_device: dict[str, list[ResourceRequest]] = {}
    for request in case.requests:
        if request.provider_id == provider.uuid:
            by_device.setdefault(request.port.device_id, []).append(request)
    unbacked = sorted(
        request.port.id
        for device, wanted in by_device.items()
        if excess(total(d.resources for d in wanted), after.get(device, {}))
        for request in wanted
    )
    if unbacked:
        return (
            f'The port {some_of(unbacked)} names this provider, and would '
            'have no allocation behind it. Check its device_id and '
            'device_owner, or repair its server first.'
        )
    return None

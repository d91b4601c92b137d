"""Decide what a repair may write for one consumer, and why not the rest."""

import dataclasses
import functools
from collections.abc import Container, Sequence
from typing import NamedTuple

from neutron_rp_sync.allocations import cures, findings
from neutron_rp_sync.allocations.findings import ByProvider, Difference
from neutron_rp_sync.allocations.requests import (
    ProviderSet,
    ResourceRequest,
)
from neutron_rp_sync.codes import Finding
from neutron_rp_sync.guarantees.ledger import Account
from neutron_rp_sync.guarantees.port import Port
from neutron_rp_sync.guarantees.view import ProviderView
from neutron_rp_sync.model.amounts import Amounts, excess, total
from neutron_rp_sync.model.consumers import (
    OFFLOADED,
    Allocation,
    Consumer,
    ConsumerType,
)
from neutron_rp_sync.model.providers import Usage
from neutron_rp_sync.model.stored import make_digest
from neutron_rp_sync.text import some_of, why_closed


class RepairStep(NamedTuple):
    difference: Difference
    # What the consumer is to have there, of our classes.
    after: Amounts
    # Why that is not what its ports need.
    reason: str | None = None
    # Whether it is the work of another command, or of nobody.
    not_ours: bool = False
    # Whether the ports are to name the provider in their profiles.
    places: bool = False

    @property
    def writes(self) -> bool:
        return self.places or self.after != self.difference.allocated


@dataclasses.dataclass(frozen=True)
class Case:
    """All that was read about one consumer."""

    id: str
    consumer: Consumer
    allocation: Allocation
    # The bound ports with its ID as their device_id, guaranteed or not.
    ports: Sequence[Port]
    providers: ProviderSet
    # For each provider on which it differs: the request of every port of that
    # host, and every consumer's allocation there.
    requests: Sequence[ResourceRequest]
    allocations: ByProvider
    # The IDs of its ports that have no room, and so get no allocation.
    unmet: Container[str] = ()

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.ports, self.allocation)

    @functools.cached_property
    def of_others(self) -> list[Difference]:
        found = findings.compare(
            self.providers, self.requests, self.allocations
        )
        return [each for each in found if each.consumer != self.id]


def fingerprint(ports: Sequence[Port], allocation: Allocation) -> str:
    """Digest what must not change between a dry run and its repair.

    The generation alone will not do: a migration starts it again at 1.
    """
    state = [
        allocation,
        sorted((port.id, port.revision) for port in ports if port.groups),
        # A network's new policy leaves the revision of its ports as it is.
        total(group.resources for port in ports for group in port.groups),
    ]
    return make_digest(state)


def plan(
    case: Case, named: bool = False, may_free: Container[str] | None = None
) -> list[RepairStep]:
    """Return a step for each provider on which the consumer is at fault.

    :param named: whether the operator has named the consumer.
    :param may_free: with no operator, the digests of the differences for which
        an allocation may be freed or moved. For the others it may only grow.
    """
    pairs = _pair(case)
    steps = {}
    for each in pairs:
        if not findings.is_fault(each, case.consumer):
            continue
        if may_free is None or each.digest in may_free:
            steps[each.id] = _step(case, each, named)
        elif not each.moves:
            steps[each.id] = _raise(case, each)
    moved = [
        request
        for step in steps.values()
        if step.places
        for request in step.difference.arriving
    ]
    for each in pairs:
        left = total(r.resources for r in moved if r.named == each.provider_id)
        if each.leaving and left:
            step = steps.get(each.id, RepairStep(each, each.allocated))
            # It keeps what its other ports need, or could not take along.
            kept = total([each.requested, excess(each.leaving, left)])
            spare = excess(step.after, kept)
            freed = {k: min(v, left.get(k, 0)) for k, v in spare.items()}
            after = excess(step.after, freed)
            if after != step.after:
                steps[each.id] = step._replace(after=after)
    return list(steps.values())


def list_names(
    case: Case, steps: Sequence[RepairStep]
) -> list[tuple[Port, dict[str, str]]]:
    """Return each port that the steps place, with all of its providers."""
    placed = [r for s in steps if s.places for r in s.difference.requests]
    names = {}
    for port in {each.port.id: each.port for each in placed}.values():
        old = case.providers.requests([port])
        names[port.id] = port, {r.kind: r.named for r in old if r.named}
    for each in placed:
        names[each.port.id][1][each.kind] = str(each.provider_id)
    return list(names.values())


def _pair(case: Case) -> list[Difference]:
    """Compare, without the ports that are evidently another project's."""
    lent = {
        request.port.id
        for request in case.requests
        if request.port.device_id == case.id
        and case.consumer.project_id not in (None, request.port.project_id)
        and _has_earlier_owner(case, request)
    }
    ports = [port for port in case.ports if port.id not in lent]
    return findings.pair_consumer(
        case.providers, case.id, ports, case.allocation, case.unmet
    )


def _step(case: Case, difference: Difference, named: bool) -> RepairStep:
    kind = case.consumer.kind
    if (
        named
        and not case.ports
        and kind in (ConsumerType.OTHER, ConsumerType.MIGRATION)
    ):
        step = RepairStep(difference, difference.allocated)
    else:
        step = _raise(case, difference)
    if step.reason or not difference.surplus:
        return step
    if reason := _why_not_lower(case, difference):
        return step._replace(reason=reason)
    return step._replace(after=excess(step.after, difference.surplus))


def _raise(case: Case, difference: Difference) -> RepairStep:
    has, provider = difference.allocated, difference.provider
    if case.consumer.error:
        return RepairStep(difference, has, case.consumer.error)
    cure = cures.find_other(difference, case.consumer, case.allocation)
    if cure or provider is None:
        return RepairStep(difference, has, cure, not_ours=True)
    if difference.finding is Finding.LEAKED:
        return RepairStep(difference, has)
    if reason := _why_not_raise(case, difference, provider):
        return RepairStep(difference, has, reason)
    return RepairStep(
        difference, total([has, difference.lacking]), places=True
    )


def _why_not_raise(
    case: Case, difference: Difference, provider: ProviderView
) -> str | None:
    if strangers := findings.list_strangers(difference, case.consumer):
        return (
            f'The port {some_of(port.id for port in strangers)} is not of the '
            'same project and host as the server. Check its device_id and its '
            'binding.'
        )
    owners = {
        request.port.consumer
        for request in difference.requests
        if _has_earlier_owner(case, request)
    }
    if owners:
        return (
            f'The server {some_of(sorted(owners))} of the same project still '
            'has a port whose device_id was changed. Change it back, or '
            'migrate one of the servers.'
        )
    # A port that arrives takes up what the server has to spare.
    spare = difference.account.spare
    if spare.keys() & total(
        r.resources for r in difference.arriving
    ).keys() and (reason := _why_not_spare(case, difference, spare)):
        return reason
    for name, amount in difference.lacking.items():
        usage = provider.summary.usage(name)
        if not provider.closed and name in provider.inventories:
            # What we have reserved is there for this very port.
            usage = Usage(provider.inventories[name].capacity, usage.used)
        if amount > usage.free and provider.closed:
            return (
                f'The provider is closed, because '
                f'{why_closed(provider.closed)}. Open it, or move the server.'
            )
        if amount > usage.free:
            return (
                f'It no longer fits: it needs {amount} more of {name}, and '
                f'{usage.free} of {usage.capacity} are free. Move a server '
                'to another host, or lower a guarantee.'
            )
    return None


def _has_earlier_owner(case: Case, request: ResourceRequest) -> bool:
    """Tell whether another server still has an edited port, or its share.

    If we allocated for such a port, the server that really has it would be
    left without, while the provider's sums agree and hide that.
    """
    former = case.consumer.neighbours.get(request.port.former_device_id or '')
    if former and former.status != OFFLOADED:
        return True
    return any(
        (leak.consumer, leak.provider_id)
        == (request.port.former_device_id, request.named)
        and not excess(request.resources, leak.surplus)
        for leak in case.of_others
    )


def _why_not_lower(case: Case, difference: Difference) -> str | None:
    # Such a port still runs on the host: it is unmet, or on a device that we
    # cannot tell.
    unaccounted = excess(
        total(group.resources for port in case.ports for group in port.groups),
        total(
            request.resources
            for request in case.providers.requests(case.ports)
            if request.port.id not in case.unmet
            and (
                provider := case.providers.ours.get(request.provider_id or '')
            )
            and provider.provider.root in case.allocation.resources
        ),
    )
    if unaccounted.keys() & difference.surplus.keys():
        return (
            'A guaranteed port of the server counts on no provider on its '
            'hypervisor, and may be what uses this. Live-migrate the server, '
            'or cold-migrate it and confirm.'
        )
    return _why_not_spare(case, difference, difference.surplus)


def _why_not_spare(
    case: Case, difference: Difference, spare: Amounts
) -> str | None:
    """Look for a port that may still be the consumer's, and use the amounts.

    A member can change the device_id of the project's ports. Such a port keeps
    its guarantee, and the server's allocation only seems to leak.
    """
    project = case.consumer.project_id or case.allocation.project_id
    suspects = {
        request.port.id
        for request in case.requests
        if request.named == difference.provider_id
        and request.port.project_id == project
        and request.port.device_id != case.id
        and request.port.former_device_id in (None, case.id)
        and request.resources.keys() & spare.keys()
        and (request.port.former_device_id or not _is_backed(case, request))
    }
    if not suspects:
        return None
    return (
        f'The port {some_of(sorted(suspects))} names this provider, and would '
        'have no allocation behind it. Check its device_id, or repair its '
        'server first.'
    )


def _is_backed(case: Case, request: ResourceRequest) -> bool:
    """Tell whether a port is covered by its own server, or needs no cover."""
    port = request.port
    server = case.consumer.neighbours.get(port.device_id)
    if server and server.project_id != port.project_id:
        return False
    if server and server.status == OFFLOADED:
        return True
    has = case.allocations[str(request.named)].get(port.device_id)
    wanted = total(
        each.resources
        for each in case.requests
        if (each.port.device_id, each.named) == (port.device_id, request.named)
    )
    return has is not None and not Account(wanted, {}, has.resources).lost

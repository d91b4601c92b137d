"""Explain why no host can take a port, after Placement has found none.

A *closed* provider has its capacity reserved, for example because its agent is
down.
"""

import dataclasses
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from neutron_lib.placement import constants

from neutron_rp_sync.capacity import sums
from neutron_rp_sync.codes import ClosedReason, Misfit
from neutron_rp_sync.guarantees.view import ProviderView, describe
from neutron_rp_sync.model.naming import ProviderKey
from neutron_rp_sync.model.providers import (
    BANDWIDTH_PREFIX,
    PACKET_RATE_PREFIX,
    PHYSNET_PREFIX,
    VNIC_TYPE_PREFIX,
    Inventory,
    physnet_names,
)
from neutron_rp_sync.text import amount, label, quote, some_of, why_closed


@dataclasses.dataclass(frozen=True)
class RequestGroup:
    """One group of a ``resource_request``, which one provider must meet."""

    traits: frozenset[str]
    amounts: Mapping[str, int]

    @property
    def is_bandwidth(self) -> bool:
        return any(c.startswith(BANDWIDTH_PREFIX) for c in self.amounts)

    @property
    def vnic_traits(self) -> frozenset[str]:
        return frozenset(
            t for t in self.traits if t.startswith(VNIC_TYPE_PREFIX)
        )


def read_groups(
    resource_request: Mapping[str, Any] | None,
) -> list[RequestGroup]:
    """Parse a port's ``resource_request``, with the bandwidth group first.

    Amounts of zero are left out, as Nova does.
    """
    found = [
        RequestGroup(frozenset(group['required']), amounts)
        for group in (resource_request or {}).get('request_groups', ())
        if (amounts := {k: v for k, v in group['resources'].items() if v})
    ]
    return sorted(found, key=lambda group: not group.is_bandwidth)


class RequestedAmount(NamedTuple):
    """A requested amount, and the provider that would have to supply it."""

    provider: ProviderView
    resource_class: str
    wanted: int

    @property
    def free(self) -> int:
        return self.provider.summary.usage(self.resource_class).free


@dataclasses.dataclass(frozen=True)
class Candidate:
    """Providers on one host that could take the port, given enough room."""

    amounts: Sequence[RequestedAmount]
    # A phrase for each provider or service that is disabled or closed there.
    switched_off: Sequence[str]

    @property
    def host(self) -> str:
        return self.amounts[0].provider.key.hypervisor

    @property
    def free_fraction(self) -> float:
        """The lowest ratio of free to requested; 1 if every amount fits."""
        return min(1, *(n.free / n.wanted for n in self.amounts))


@dataclasses.dataclass(frozen=True)
class MisfitReason:
    cause: Misfit
    message: str
    closest: Candidate | None = None


@dataclasses.dataclass(frozen=True)
class FleetCapacity:
    # A closed provider is listed with the capacity that it would have if open.
    providers: Sequence[ProviderView]
    # The hypervisors on which Nova's compute service is disabled.
    closed_hosts: Collection[str]
    physnets: Mapping[str, list[str]]


class Segments(NamedTuple):
    """The physnets and hosts of the segments that a routed port can be on."""

    # None stands for a tunnel.
    physnets: frozenset[str | None]
    hosts: frozenset[str]


def on_segments(
    reason: MisfitReason,
    wanted: Sequence[RequestGroup],
    segments: Segments,
    fits_elsewhere: bool,
) -> MisfitReason:
    """Reword ``reason`` for a port on a routed network.

    :param reason: why no host of the port's segments fits.
    :param fits_elsewhere: a host outside those segments has room.
    """
    names = sorted(filter(None, segments.physnets))
    where = some_of(map(quote, names)) or 'the tunnel'
    message = (
        'The network is routed, so the port can go only to the hosts of its '
        f'segment, on {where}. '
    )
    traits = physnet_names(names).keys()
    asked = {t for t in wanted[0].traits if t.startswith(PHYSNET_PREFIX)}
    if names and asked - traits:
        message += (
            'Nova takes the PCI device of a port of this vnic type from the '
            "first segment's physnet, wherever the port is. "
        )
    message += reason.message if segments.hosts else 'It has no host.'
    cause = reason.cause
    if fits_elsewhere and cause not in (Misfit.CLOSED, Misfit.DISABLED):
        cause = Misfit.SEGMENT
    return MisfitReason(cause, message, reason.closest)


def explain(
    wanted: Sequence[RequestGroup], fleet: FleetCapacity
) -> MisfitReason:
    first = wanted[0]
    network = first.traits - first.vnic_traits
    prefix = BANDWIDTH_PREFIX if first.is_bandwidth else PACKET_RATE_PREFIX
    offering = [
        provider
        for provider in fleet.providers
        if any(name.startswith(prefix) for name in provider.summary.resources)
    ]
    reaching = [
        provider for provider in offering if network <= provider.summary.traits
    ]
    if not reaching and first.is_bandwidth:
        return _no_network(network, offering, fleet)
    if not reaching:
        return MisfitReason(Misfit.AMOUNT, 'No host offers a packet rate.')
    candidates = list(_candidates(wanted, reaching, fleet))
    if not candidates:
        return _no_vnic_type(first, reaching)

    best = min(candidates, key=_rank)
    switched_off = ' and '.join(best.switched_off)
    if best.free_fraction < 1:
        also = f' Besides, {switched_off}.' if switched_off else ''
        return MisfitReason(
            Misfit.AMOUNT,
            f'No host has enough free. {quote(best.host)} comes closest: '
            f'{_shortages(best)}.{also}',
            best,
        )
    if switched_off:
        reasons = {each.provider.closed for each in best.amounts}
        by_itself = reasons - {None, ClosedReason.DISABLED}
        return MisfitReason(
            Misfit.CLOSED if by_itself else Misfit.DISABLED,
            f'{quote(best.host)} has enough free, but {switched_off}.',
            best,
        )
    return MisfitReason(
        Misfit.CHANGED,
        f'Placement gave no candidate, yet {quote(best.host)} has room now. '
        'Ask again.',
        best,
    )


def with_units(
    reason: MisfitReason, inventories: Mapping[str, Mapping[str, Inventory]]
) -> MisfitReason:
    """Add to ``reason`` any min_unit, max_unit or step_size that is broken.

    :param inventories: those of the closest host, by provider UUID.
    """
    if reason.closest is None:
        return reason
    faults = [
        f'{quote(asked.provider.name)} {fault}'
        for asked in reason.closest.amounts
        if (
            found := inventories[asked.provider.uuid].get(asked.resource_class)
        )
        and (fault := _unit_fault(asked, found))
    ]
    if not faults:
        return reason
    if reason.cause != Misfit.CHANGED:
        message = f'{reason.message} Also, {"; ".join(faults)}.'
        return dataclasses.replace(reason, message=message)
    return MisfitReason(
        Misfit.UNITS,
        f'{quote(reason.closest.host)} has enough free, but '
        f'{"; ".join(faults)}. Change the amount of the QoS rule, or the '
        "inventory defaults of the host's agent.",
        reason.closest,
    )


def _candidates(
    wanted: Sequence[RequestGroup],
    reaching: Sequence[ProviderView],
    fleet: FleetCapacity,
) -> Iterator[Candidate]:
    by_uuid = {provider.uuid: provider for provider in fleet.providers}
    for provider in reaching:
        if not wanted[0].traits <= provider.summary.traits:
            continue
        # A port with both guarantees takes its packet rate from the device's
        # parent, the agent provider. If no parent suits, use an empty one.
        parent = by_uuid.get(provider.provider.parent or '')
        if not (parent and wanted[-1].vnic_traits <= parent.summary.traits):
            key = ProviderKey(provider.key.hypervisor)
            parent = describe(provider.naming, key, (), ())
            parent = parent._replace(closed=None)
        chosen = [provider, *[parent] * (len(wanted) - 1)]
        off = [_closed(each) for each in chosen if each.closed]
        if provider.key.hypervisor in fleet.closed_hosts:
            off.append('its compute service is disabled in Nova')
        amounts = [
            RequestedAmount(each, *asked)
            for each, group in zip(chosen, wanted, strict=True)
            for asked in sorted(group.amounts.items())
        ]
        yield Candidate(amounts, off)


def _rank(candidate: Candidate) -> tuple[object, ...]:
    """Return a sort key: hosts with room first, then those switched on."""
    return (
        candidate.free_fraction < 1,
        bool(candidate.switched_off),
        -candidate.free_fraction,
        -sum(min(1, n.free / n.wanted) for n in candidate.amounts),
        candidate.amounts[0].provider.name,
    )


def _closed(provider: ProviderView) -> str:
    name, reason = quote(provider.name), provider.disabled_reason
    if not provider.is_disabled:
        return f'{name} is closed, because {why_closed(str(provider.closed))}'
    return f'{name} is disabled' + (f' ({quote(reason)})' if reason else '')


def _no_network(
    traits: frozenset[str],
    offering: Sequence[ProviderView],
    fleet: FleetCapacity,
) -> MisfitReason:
    def names(some: Collection[str]) -> list[str]:
        return [
            quote(sums.physnet_of(trait, fleet.physnets))
            if trait.startswith(PHYSNET_PREFIX)
            else 'the tunnel'
            for trait in sorted(some)
            if trait.startswith(PHYSNET_PREFIX)
            or trait == constants.TRAIT_NETWORK_TUNNEL
        ]

    asked = some_of(names(traits)) or "the physnets of the port's network"
    others = names(
        {t for provider in offering for t in provider.summary.traits}
    )
    return MisfitReason(
        Misfit.PHYSNET,
        f'No host offers bandwidth on {asked}. '
        + (f'There is some on {some_of(others)}. ' if others else '')
        + 'Give a device there a bandwidth in resource_provider_bandwidths, '
        'and check "openstack network agent sync status".',
    )


def _no_vnic_type(
    group: RequestGroup, reaching: Sequence[ProviderView]
) -> MisfitReason:
    (wanted,) = sums.vnic_types(group.traits)
    offered = sums.vnic_types({t for p in reaching for t in p.summary.traits})
    what = 'device on its network' if group.is_bandwidth else 'packet rate'
    return MisfitReason(
        Misfit.VNIC_TYPE,
        f'No {what} serves the vnic type {quote(wanted)}. Those there serve '
        f'{some_of(offered) or "none"}.',
    )


def _shortages(candidate: Candidate) -> str:
    return '; '.join(
        _shortage(asked)
        for asked in candidate.amounts
        if asked.free < asked.wanted
    )


def _shortage(asked: RequestedAmount) -> str:
    name, kind = quote(asked.provider.name), asked.resource_class
    if kind not in asked.provider.summary.resources:
        return f'{name} offers no {kind}'
    free, wanted = amount(kind, asked.free), amount(kind, asked.wanted)
    if free == wanted:  # Rounding hides the difference.
        free, wanted = str(asked.free), str(asked.wanted)
    words = f'{name} has {free} free ({label(kind)})'
    if reserved := asked.provider.reserved.get(kind):
        words += (
            f', with {amount(kind, reserved)} reserved for ports that have no '
            'allocation'
        )
    return f'{words}, and the port asks for {wanted}'


def _unit_fault(asked: RequestedAmount, inventory: Inventory) -> str | None:
    if not (limit := inventory.find_broken_limit(asked.wanted)):
        return None
    return (
        f'has {limit} for {label(asked.resource_class)}, and the port asks '
        f'for {asked.wanted}'
    )

"""Work out a server's allocation from its ports, after one of them changed."""

import collections
from collections.abc import Callable, Collection, Mapping, Sequence

from neutron_rp_sync.allocations.requests import ProviderSet
from neutron_rp_sync.guarantees.carriers import Carriers
from neutron_rp_sync.guarantees.port import Port
from neutron_rp_sync.model.amounts import Amounts, excess, ours, total
from neutron_rp_sync.model.consumers import Allocation
from neutron_rp_sync.model.providers import BANDWIDTH_PREFIX
from neutron_rp_sync.queue.settle_request import SettleRequest, Side

# By port, and then by kind of request group: a provider's UUID.
Homes = Mapping[str, Mapping[str, str]]
# By provider, what one consumer holds there.
Held = Mapping[str, Amounts]


def find_homes(
    carriers: Carriers, before: Port, after: Port, held: Held
) -> dict[str, str]:
    """Return the provider to allocate each of a port's request groups on.

    A group stays on the provider that the profile names: only the audit moves
    one. A group that has no provider to go to is left out, and is reserved.
    """
    views = {v.uuid: v for v in carriers.on_host(before.host.casefold())}
    providers = ProviderSet(views, frozenset(), carriers)
    # Of providers that are not ours, the first is taken for the bandwidth's.
    named = sorted(
        before.providers,
        key=lambda uuid: (
            not any(
                name.startswith(BANDWIDTH_PREFIX)
                for name in held.get(uuid, ())
            )
        ),
    )
    old = providers.requests([before._replace(providers=tuple(named))])
    homes = {views[uuid].kind: uuid for uuid in named if uuid in views}
    homes |= {each.kind: each.named for each in old if each.named}
    # A profile that names providers of two drivers would never bind again.
    if any(each.named and not each.is_placed for each in old):
        return homes
    known = tuple(uuid for uuid in named if uuid in views)
    for each in [*old, *providers.requests([after._replace(providers=known)])]:
        nics = [uuid for uuid in each.candidates if uuid in held]
        if home := nics[0] if len(nics) == 1 else each.provider_id:
            homes.setdefault(each.kind, home)
    return homes


def sum_up(homes: Homes, ports: Collection[Port]) -> dict[str, Amounts]:
    """Return what the ports ask of each of their homes."""
    asked: dict[str, list[Amounts]] = collections.defaultdict(list)
    for port in ports:
        for group in port.groups:
            if home := homes.get(port.id, {}).get(group.kind):
                asked[home].append(group.resources)
    return {home: total(amounts) for home, amounts in asked.items()}


def make_side(
    carriers: Carriers,
    before: Sequence[Port],
    after: Mapping[str, Port],
    held: Held,
    find_root: Callable[[str], str | None],
) -> Side | None:
    """Describe a server's ports on one host, just before an update commits.

    :param after: by ID, the ports that the update changes.
    """
    homes = {
        port.id: find_homes(carriers, port, after.get(port.id, port), held)
        for port in before
    }
    asked = sum_up(homes, before)
    kept = {
        uuid: excess(ours(held.get(uuid, {})), asked.get(uuid, {}))
        for each in homes.values()
        for uuid in each.values()
    }
    root = next(filter(None, map(find_root, sorted(kept))), None)
    return Side(root, before[0].project_id, homes, kept) if root else None


def find_side(request: SettleRequest, allocation: Allocation) -> Side | None:
    """Find the side on whose hypervisor a consumer runs, for its project."""
    held = allocation.resources.keys()
    own = [s for s in request.sides if s.project_id == allocation.project_id]
    # Another service's consumer may hold nothing on the hypervisor itself.
    found = [side for side in own if side.root in held] or [
        side for side in own if held & side.kept.keys()
    ]
    return found[0] if found else None


def still_holds(
    request: SettleRequest, ports: Collection[Port], allocation: Allocation
) -> bool:
    """Tell whether a server's ports are still where the update saw them."""
    side = find_side(request, allocation)
    named = {
        uuid
        for port in ports
        if side and port.id in side.homes
        for uuid in port.providers
        if uuid in allocation.resources
    }
    return sorted(port.id for port in ports) == list(request.ports) and (
        side is None or named <= side.kept.keys()
    )


def is_exact(
    request: SettleRequest, ports: Collection[Port], allocation: Allocation
) -> bool:
    side = find_side(request, allocation)
    return side is not None and all(
        allocation.of_ours(uuid) == amounts
        for uuid, amounts in find_wanted(side, ports, allocation, True).items()
    )


def find_wanted(
    side: Side, ports: Collection[Port], allocation: Allocation, adds: bool
) -> dict[str, Amounts]:
    """Return what a consumer should hold on each provider of a side.

    :param adds: whether it may get a provider on which it holds nothing.
    """
    asked = sum_up(side.homes, ports)
    return {
        uuid: total([kept, asked.get(uuid, {})])
        for uuid, kept in side.kept.items()
        if adds or uuid in allocation.resources
    }


def list_named(
    side: Side, port: Port, allocated: Collection[str]
) -> dict[str, str]:
    """Return the homes that a port's profile may name."""
    return {
        kind: uuid
        for kind, uuid in side.homes.get(port.id, {}).items()
        if uuid in port.providers or uuid in allocated
    }

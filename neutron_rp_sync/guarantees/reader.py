"""Read the guarantees of bound ports from Neutron's own tables.

``get_ports`` gives the same amounts, but queries for each policy and network.

A reader returns the ports that have a host and a guarantee. It adds, with no
groups, the bound ports whose vnic type is not normal; with ``plain``, all
bound ports. With a ``connection``, it reads inside that transaction.
"""

import functools
import json
from collections.abc import Collection
from typing import Any

import sqlalchemy as sa
from neutron.db import models_v2
from neutron.db.models import segment
from neutron.db.qos import models as qos
from neutron.plugins.ml2 import models as ml2
from neutron.services.trunk import models as trunk
from neutron_lib import constants
from neutron_lib.api.definitions import portbindings
from neutron_lib.db import standard_attr
from neutron_lib.placement import constants as placement_constants
from neutron_lib.placement import utils as placement_utils

from neutron_rp_sync.db import engine
from neutron_rp_sync.guarantees.port import Group, Port
from neutron_rp_sync.model.amounts import BANDWIDTH, PACKET_RATE, excess
from neutron_rp_sync.model.providers import BANDWIDTH_PREFIX

_ports = models_v2.Port.__table__
_bindings = ml2.PortBinding.__table__
_attributes = standard_attr.StandardAttribute.__table__
_segments = segment.NetworkSegment.__table__
_of_port = qos.QosPortPolicyBinding.__table__
_of_network = qos.QosNetworkPolicyBinding.__table__
_levels = ml2.PortBindingLevel.__table__
_subports = trunk.SubPort.__table__

_CLASSES = [*BANDWIDTH.values(), *PACKET_RATE.values()]
_POLICY = sa.func.coalesce(_of_port.c.policy_id, _of_network.c.policy_id)
# A tunnel has the empty name, and no segment has NULL.
_ANY_PHYSNET = sa.select(sa.func.coalesce(_segments.c.physical_network, ''))
# Neutron asks for the physnet of a network's first segment alone.
_FIRST_PHYSNET = (
    _ANY_PHYSNET.where(_segments.c.network_id == _ports.c.network_id)
    .order_by(_segments.c.segment_index)
    .limit(1)
)
# The last level is the one that the host's own device is on.
_BOUND_PHYSNET = (
    _ANY_PHYSNET.join_from(
        _levels, _segments, _segments.c.id == _levels.c.segment_id
    )
    .where(
        _levels.c.port_id == _bindings.c.port_id,
        _levels.c.host == _bindings.c.host,
    )
    .order_by(_levels.c.level.desc())
    .limit(1)
)


def _select(policy: Any) -> sa.Select[Any]:
    """Select the ports that have a host, with what a policy guarantees."""
    amounts = [
        sa.select(amount)
        .where(
            amount.class_.qos_policy_id == policy,
            amount.class_.direction == direction,
        )
        .correlate_except(amount.class_)
        .scalar_subquery()
        for amount, directions in (
            (qos.QosMinimumBandwidthRule.min_kbps, BANDWIDTH),
            (qos.QosMinimumPacketRateRule.min_kpps, PACKET_RATE),
        )
        for direction in directions
    ]
    return (
        sa.select(
            *amounts,
            _ports.c.id,
            _attributes.c.revision_number,
            _ports.c.project_id,
            _ports.c.device_id,
            _ports.c.device_owner,
            _bindings.c.host,
            _bindings.c.vnic_type,
            _bindings.c.vif_type,
            _bindings.c.profile,
            _of_port.c.policy_id.label('own_policy'),
            _subports.c.trunk_id,
            _FIRST_PHYSNET.scalar_subquery().label('physnet'),
            _BOUND_PHYSNET.scalar_subquery().label('bound_physnet'),
        )
        .join_from(_ports, _bindings, _bindings.c.port_id == _ports.c.id)
        .join(_attributes, _attributes.c.id == _ports.c.standard_attr_id)
        .outerjoin(_of_port, _of_port.c.port_id == _ports.c.id)
        .outerjoin(
            _of_network, _of_network.c.network_id == _ports.c.network_id
        )
        .outerjoin(_subports, _subports.c.port_id == _ports.c.id)
        .where(_bindings.c.status == constants.ACTIVE, _bindings.c.host != '')
    )


_WITH_HOST = _select(_POLICY)


def everywhere() -> list[Port]:
    return _read(sa.true())


def on_hosts(
    hosts: Collection[str],
    plain: bool = False,
    connection: sa.Connection | None = None,
) -> list[Port]:
    """Read the ports of some hosts, in any letter case, through our index."""
    host = _bindings.c.host
    # MySQL ignores letter case by itself, and lower() would bypass the index.
    if engine.get().name == 'sqlite':
        host = host.collate('NOCASE')
    return _read(engine.is_one_of(host, hosts), plain, connection)


def of_projects(ids: Collection[str]) -> list[Port]:
    return _read(engine.is_one_of(_ports.c.project_id, ids))


def of_devices(
    device_ids: Collection[str], plain: bool = False
) -> dict[str, list[Port]]:
    found: dict[str, list[Port]] = {device: [] for device in device_ids}
    for port in _read(engine.is_one_of(_ports.c.device_id, found), plain):
        # MySQL ignores letter case and trailing spaces, and we do not.
        if port.device_id in found:
            found[port.device_id].append(port)
    return found


def of_ids(
    ids: Collection[str], connection: sa.Connection | None = None
) -> list[Port]:
    return _read(_ports.c.id.in_(ids), True, connection)


def of_network(
    network_id: str, connection: sa.Connection | None = None
) -> list[Port]:
    """Read all bound ports that go by a network's policy."""
    there = _ports.c.network_id == network_id
    return _read(there & _of_port.c.policy_id.is_(None), True, connection)


def of_policy(
    policy_id: str, connection: sa.Connection | None = None
) -> list[Port]:
    """Read all bound ports that go by a policy, or a network that has it."""
    direct = _of_port.c.policy_id == policy_id
    inherited = _of_port.c.policy_id.is_(None) & (
        _of_network.c.policy_id == policy_id
    )
    # Apart, so that each can use an index.
    return _read(direct, True, connection) + _read(inherited, True, connection)


def under_policy(port_id: str, policy_id: str) -> list[Port]:
    """Read a port as it would be under a policy, if that is a guarantee."""
    query = _select(sa.literal(policy_id)).where(_ports.c.id == port_id)
    return [port for port in map(_to_port, engine.fetch(query)) if port.groups]


def _read(
    condition: Any,
    plain: bool = False,
    connection: sa.Connection | None = None,
) -> list[Port]:
    query = _WITH_HOST.where(condition)
    if not plain:
        is_special = _bindings.c.vnic_type != portbindings.VNIC_NORMAL
        query = query.where(_POLICY.is_not(None) | is_special)
    rows = connection.execute(query) if connection else engine.fetch(query)
    return [
        port
        for port in map(_to_port, rows)
        if port.groups
        or (
            port.bound_trait
            and (plain or port.vnic_type != portbindings.VNIC_NORMAL)
        )
    ]


def _to_port(row: sa.Row[Any]) -> Port:
    providers = _providers(row.profile)
    groups = _groups(row[: len(_CLASSES)], row.physnet, row.vnic_type)
    # A member can give a port such an owner, but only Nova names a provider.
    is_neutrons = not providers and row.device_owner.startswith(
        tuple(constants.DEVICE_OWNER_PREFIXES)
    )
    if row.trunk_id or (is_neutrons and not row.own_policy):
        groups = ()
    physnet = row.bound_physnet
    return Port(
        row.id,
        row.revision_number,
        row.project_id,
        row.device_id,
        row.host,
        groups,
        providers,
        row.vnic_type,
        row.vif_type,
        None if physnet is None else _network_trait(physnet),
        physnet or None,
    )


@functools.lru_cache(1024)
def _groups(
    amounts: tuple[int | None, ...], physnet: str | None, vnic_type: str
) -> tuple[Group, ...]:
    asked = {k: v for k, v in zip(_CLASSES, amounts, strict=True) if v}
    bandwidth = {
        k: v for k, v in asked.items() if k.startswith(BANDWIDTH_PREFIX)
    }
    vnic = frozenset([placement_utils.vnic_type_trait(vnic_type)])
    found = []
    # A network with no segment has no bandwidth.
    if bandwidth and physnet is not None:
        traits = vnic | {_network_trait(physnet)}
        found.append(Group(bandwidth, traits, on_device=True))
    if packet_rate := excess(asked, bandwidth):
        found.append(Group(packet_rate, vnic, on_device=False))
    return tuple(found)


@functools.lru_cache(1024)
def _network_trait(physnet: str) -> str:
    if physnet:
        return str(placement_utils.physnet_trait(physnet))
    return str(placement_constants.TRAIT_NETWORK_TUNNEL)


def _providers(profile: str) -> tuple[str, ...]:
    """Read the profile's ``allocation``, which may hold anything."""
    try:
        allocation = json.loads(profile)['allocation']
    except (ValueError, KeyError, TypeError):
        return ()
    # Before Neutron 20 it was one UUID, not one for each group.
    named = (
        allocation.values() if isinstance(allocation, dict) else [allocation]
    )
    # ML2 binds on a UUID in capitals too.
    uuids = (x.lower() for x in named if x and isinstance(x, str))
    return tuple(dict.fromkeys(uuids))

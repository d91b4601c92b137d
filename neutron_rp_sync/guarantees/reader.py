"""Read the guarantees of ports from Neutron's own tables.

``get_ports`` gives the same amounts, but runs queries for each policy and each
network.
"""

import functools
import json
import operator
import types
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from neutron.db import models_v2
from neutron.db.models import l3, segment
from neutron.db.qos import models as qos
from neutron.plugins.ml2 import models as ml2
from neutron.services.trunk import models as trunk
from neutron_lib import constants
from neutron_lib.api.definitions import portbindings
from neutron_lib.db import standard_attr
from neutron_lib.placement import utils as placement_utils

from neutron_rp_sync.db import engine
from neutron_rp_sync.db.models import edited_ports as _edits
from neutron_rp_sync.db.models import networks as _networks
from neutron_rp_sync.db.models import port_standings as _standings
from neutron_rp_sync.guarantees import physnets, segments
from neutron_rp_sync.guarantees.port import Group, Port
from neutron_rp_sync.model.amounts import BANDWIDTH, PACKET_RATE, excess
from neutron_rp_sync.model.providers import BANDWIDTH_PREFIX, segment_trait

_ports = models_v2.Port.__table__
_addresses = models_v2.IPAllocation.__table__
_bindings = ml2.PortBinding.__table__
_attributes = standard_attr.StandardAttribute.__table__
_segments = segment.NetworkSegment.__table__
_of_port = qos.QosPortPolicyBinding.__table__
_of_network = qos.QosNetworkPolicyBinding.__table__
_levels = ml2.PortBindingLevel.__table__
_subports = trunk.SubPort.__table__
_of_routers = l3.RouterPort.__table__

_CLASSES = [*BANDWIDTH.values(), *PACKET_RATE.values()]
_get_amounts = operator.attrgetter(*_CLASSES)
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
# Only the ports of a network that spans physnets pay for this.
_ANY_SUBNET = sa.case(
    (
        _networks.c.id.is_not(None),
        sa.select(_addresses.c.subnet_id)
        .where(_addresses.c.port_id == _ports.c.id)
        .limit(1)
        .scalar_subquery(),
    )
)


def _select(policy: Any) -> sa.Select[Any]:
    """Select ports and their active bindings, with a policy's amounts."""
    amounts = [
        sa.select(amount)
        .where(
            amount.class_.qos_policy_id == policy,
            amount.class_.direction == direction,
        )
        .correlate_except(amount.class_)
        .scalar_subquery()
        .label(name)
        for amount, directions in (
            (qos.QosMinimumBandwidthRule.min_kbps, BANDWIDTH),
            (qos.QosMinimumPacketRateRule.min_kpps, PACKET_RATE),
        )
        for direction, name in directions.items()
    ]
    return (
        sa.select(
            *amounts,
            _ports.c.id,
            _attributes.c.revision_number,
            _ports.c.project_id,
            _ports.c.device_id,
            _ports.c.device_owner,
            _ports.c.status,
            _networks.c.id.label('spanning_network'),
            _ANY_SUBNET.label('subnet_id'),
            _bindings.c.host,
            _bindings.c.vnic_type,
            _bindings.c.vif_type,
            _bindings.c.profile,
            _of_port.c.policy_id.label('own_policy'),
            policy.label('policy_id'),
            _edits.c.device_id.label('former_device_id'),
            _subports.c.trunk_id,
            _of_routers.c.router_id,
            _standings.c.unchecked_ms,
            _standings.c.idle_audits,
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
        .outerjoin(_edits, _edits.c.port_id == _ports.c.id)
        .outerjoin(_networks, _networks.c.id == _ports.c.network_id)
        .outerjoin(_of_routers, _of_routers.c.port_id == _ports.c.id)
        .outerjoin(_standings, _standings.c.port_id == _ports.c.id)
        .where(_bindings.c.status == constants.ACTIVE)
    )


_HAS_HOST = _bindings.c.host != ''
_AS_STORED = _select(_POLICY).where(_HAS_HOST)
_UNDER_POLICY = _select(sa.bindparam('policy', type_=sa.String))


def everywhere() -> list[Port]:
    return _read_relevant(sa.true())


def on_hosts(hosts: Collection[str], plain: bool = False) -> list[Port]:
    """Read the ports of some hosts, in any letter case, through our index."""
    host = _bindings.c.host
    # MySQL ignores letter case by itself, and lower() would bypass the index.
    if engine.get().name == 'sqlite':
        host = host.collate('NOCASE')
    return _read_relevant(engine.is_one_of(host, hosts), plain)


def of_projects(ids: Collection[str]) -> list[Port]:
    return _read_relevant(engine.is_one_of(_ports.c.project_id, ids))


def of_devices(
    device_ids: Collection[str], plain: bool = False
) -> dict[str, list[Port]]:
    found: dict[str, list[Port]] = {device: [] for device in device_ids}
    has_device = engine.is_one_of(_ports.c.device_id, found)
    for port in _read_relevant(has_device, plain):
        # MySQL ignores letter case and trailing spaces, and we do not.
        if port.device_id in found:
            found[port.device_id].append(port)
    return found


def of_consumers(uuids: Collection[str]) -> dict[str, list[Port]]:
    """Read all ports with a host that these servers really have."""
    found: dict[str, list[Port]] = {uuid: [] for uuid in uuids}
    # Apart, so that each can use an index.
    query = sa.union_all(
        _AS_STORED.where(
            _ports.c.device_id.in_(found), _edits.c.port_id.is_(None)
        ),
        _AS_STORED.where(_edits.c.device_id.in_(found)),
    )
    for port in _read(query) if found else ():
        if port.consumer in found:
            found[port.consumer].append(port)
    return found


def of_id(port_id: str) -> Port | None:
    return next(iter(_read(_AS_STORED.where(_ports.c.id == port_id))), None)


def of_network(network_id: str, policy_id: str | None) -> list[Port]:
    """Read the ports that go by a network's policy, as if it were this one."""
    query = _UNDER_POLICY.where(
        _HAS_HOST,
        _ports.c.network_id == network_id,
        _of_port.c.policy_id.is_(None),
    )
    return _read(query.params(policy=policy_id))


def of_policy(policy_id: str) -> list[Port]:
    """Read the ports that go by a policy, or by a network that has it."""
    inherits = _of_port.c.policy_id.is_(None)
    # Apart, so that each can use an index.
    return _read(_AS_STORED.where(_of_port.c.policy_id == policy_id)) + _read(
        _AS_STORED.where(inherits, _of_network.c.policy_id == policy_id)
    )


def describe_policy(shown: Mapping[str, Any]) -> tuple[str | None, bool]:
    """Return the policy of a port of the API, and whether it counts."""
    own = shown.get('qos_policy_id')
    policy = own or shown.get('qos_network_policy_id')
    providers = (shown.get(portbindings.PROFILE) or {}).get('allocation')
    return policy, bool(policy) and _counts(
        own, shown['device_owner'], providers
    )


def as_if(shown: Mapping[str, Any]) -> Port | None:
    """Read a port, bound or not, with this policy and ``device_owner``."""
    query = _UNDER_POLICY.where(_ports.c.id == shown['id'])
    for row in engine.fetch(query.params(policy=describe_policy(shown)[0])):
        fields = row._asdict() | {
            'own_policy': shown.get('qos_policy_id'),
            'device_owner': shown['device_owner'],
        }
        return _to_ports([types.SimpleNamespace(**fields)])[0]
    return None


def _read(query: sa.Executable) -> list[Port]:
    return _to_ports(engine.fetch(query))


def _read_relevant(condition: Any, plain: bool = False) -> list[Port]:
    """Read the ports that count on a provider, or keep a trait on it.

    Those have a guarantee, or are bound with a vnic type other than normal.

    :param plain: to add all other bound ports.
    """
    query = _AS_STORED.where(condition)
    if not plain:
        is_special = _bindings.c.vnic_type != portbindings.VNIC_NORMAL
        query = query.where(_POLICY.is_not(None) | is_special)
    return [
        port
        for port in _read(query)
        if port.groups
        or (
            port.bound_trait
            and (plain or port.vnic_type != portbindings.VNIC_NORMAL)
        )
    ]


def _counts(own_policy: str | None, device_owner: str, named: object) -> bool:
    """Tell whether a port's policy is a guarantee of the port's.

    A network's policy is none for Neutron's own ports. A member can give a
    port such an owner, but only Nova names providers in a profile.
    """
    prefixes = tuple(constants.DEVICE_OWNER_PREFIXES)
    return bool(own_policy or named) or not device_owner.startswith(prefixes)


def _to_ports(rows: Sequence[Any]) -> list[Port]:
    spanning = segments.read_networks(
        {r.spanning_network for r in rows} - {None}
    )
    return [_to_port(row, spanning.get(row.spanning_network)) for row in rows]


def _to_port(row: Any, network: physnets.Network | None) -> Port:
    """:param network: the port's, if it spans physnets."""
    physnet, asked, own_trait = row.bound_physnet, row.physnet, None
    if network and network.frees(row.vnic_type) and physnet is not None:
        if network.is_routed and row.subnet_id:
            # On a host with both physnets, ML2/OVN records the first segment
            # whatever the address. The port's traffic is on its own.
            asked = physnet = (
                network.list_usable([row.subnet_id])[0].physnet or ''
            )
        else:
            # On its host, the network's trait stands for its bound segment.
            asked = physnet if network.is_ready else asked
            own_trait = physnets.name_trait(network.id)
    (providers, card), groups = _read_profile(row.profile), tuple[Group, ...]()
    # A member can make a server's port a subport, which unplugs nothing.
    if (providers or not row.trunk_id) and _counts(
        row.own_policy, row.device_owner, providers
    ):
        groups = _groups(_get_amounts(row), asked, row.vnic_type)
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
        None if physnet is None else segment_trait(physnet),
        physnet or None,
        row.policy_id,
        row.profile,
        row.former_device_id,
        row.device_owner.startswith(constants.DEVICE_OWNER_COMPUTE_PREFIX),
        bool(row.router_id),
        row.status == constants.PORT_STATUS_DOWN,
        card if row.vnic_type == portbindings.VNIC_REMOTE_MANAGED else None,
        row.unchecked_ms or 0,
        row.idle_audits or 0,
        own_trait,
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
        traits = vnic | {segment_trait(physnet)}
        found.append(Group(bandwidth, traits, on_device=True))
    if packet_rate := excess(asked, bandwidth):
        found.append(Group(packet_rate, vnic, on_device=False))
    return tuple(found)


def _read_profile(text: str) -> tuple[tuple[str, ...], str | None]:
    """Read the providers and the card of a profile, which may be anything."""
    try:
        profile = json.loads(text)
        allocation = profile.get('allocation')
    except (ValueError, AttributeError, TypeError):
        return (), None
    # Before Neutron 20 it was one UUID, not one for each group.
    named = (
        allocation.values() if isinstance(allocation, dict) else [allocation]
    )
    # ML2 binds on a UUID in capitals too.
    uuids = (x.lower() for x in named if x and isinstance(x, str))
    card = profile.get('card_serial_number')
    return tuple(dict.fromkeys(uuids)), str(card) if card else None

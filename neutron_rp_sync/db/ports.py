"""Read the guarantees of bound ports from Neutron's own tables.

``get_ports`` gives the same amounts, but queries for each policy and network.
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
from neutron_lib import constants
from neutron_lib.db import standard_attr
from neutron_lib.placement import constants as placement_constants
from neutron_lib.placement import utils as placement_utils

from neutron_rp_sync.db import engine
from neutron_rp_sync.model import guarantees
from neutron_rp_sync.model.guarantees import Group, Port
from neutron_rp_sync.model.providers import BANDWIDTH_PREFIX

_ports = models_v2.Port.__table__
_bindings = ml2.PortBinding.__table__
_attributes = standard_attr.StandardAttribute.__table__
_segments = segment.NetworkSegment.__table__
_of_port = qos.QosPortPolicyBinding.__table__
_of_network = qos.QosNetworkPolicyBinding.__table__

_POLICY = sa.func.coalesce(_of_port.c.policy_id, _of_network.c.policy_id)
# Neutron asks for the physnet of a network's first segment alone.
_PHYSNET = (
    sa.select(sa.func.coalesce(_segments.c.physical_network, ''))
    .where(_segments.c.network_id == _ports.c.network_id)
    .order_by(_segments.c.segment_index)
    .limit(1)
    .scalar_subquery()
)


def _select_amounts(column: Any, classes: dict[str, str]) -> list[Any]:
    """Select what the port's policy guarantees, a column for each class."""
    rules = column.class_
    return [
        sa.select(column)
        .where(rules.qos_policy_id == _POLICY, rules.direction == direction)
        .correlate_except(rules)
        .scalar_subquery()
        for direction in classes
    ]


_CLASSES = [*guarantees.BANDWIDTH.values(), *guarantees.PACKET_RATE.values()]
_BOUND = (
    sa.select(
        *_select_amounts(
            qos.QosMinimumBandwidthRule.min_kbps, guarantees.BANDWIDTH
        ),
        *_select_amounts(
            qos.QosMinimumPacketRateRule.min_kpps, guarantees.PACKET_RATE
        ),
        _ports.c.id,
        _attributes.c.revision_number,
        _ports.c.project_id,
        _ports.c.device_id,
        _ports.c.device_owner,
        _bindings.c.host,
        _bindings.c.vnic_type,
        _bindings.c.profile,
        _PHYSNET.label('physnet'),
    )
    .join_from(_ports, _bindings, _bindings.c.port_id == _ports.c.id)
    .join(_attributes, _attributes.c.id == _ports.c.standard_attr_id)
    .outerjoin(_of_port, _of_port.c.port_id == _ports.c.id)
    .outerjoin(_of_network, _of_network.c.network_id == _ports.c.network_id)
    .where(
        _bindings.c.status == constants.ACTIVE,
        _bindings.c.host != '',
        _POLICY.is_not(None),
    )
)


def everywhere() -> list[Port]:
    return _read(sa.true())


def of_devices(device_ids: Collection[str]) -> dict[str, list[Port]]:
    found: dict[str, list[Port]] = {device: [] for device in device_ids}
    for port in _read(engine.is_one_of(_ports.c.device_id, found)):
        # MySQL ignores letter case and trailing spaces, and we do not.
        if port.device_id in found:
            found[port.device_id].append(port)
    return found


def on_hosts(hosts: Collection[str]) -> list[Port]:
    """Read the ports of some hosts, in any letter case, through our index."""
    host = _bindings.c.host
    # MySQL ignores letter case by itself, and lower() would bypass the index.
    if engine.get().name == 'sqlite':
        host = host.collate('NOCASE')
    return _read(engine.is_one_of(host, hosts))


def _read(condition: Any) -> list[Port]:
    return [
        Port(
            row.id,
            row.revision_number,
            row.project_id,
            row.device_id,
            row.device_owner.startswith(constants.DEVICE_OWNER_COMPUTE_PREFIX),
            row.host,
            groups,
            _providers(row.profile),
        )
        for row in engine.fetch(_BOUND.where(condition))
        if (
            groups := _groups(row[: len(_CLASSES)], row.physnet, row.vnic_type)
        )
    ]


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
    if packet_rate := guarantees.excess(asked, bandwidth):
        found.append(Group(packet_rate, vnic, on_device=False))
    return tuple(found)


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

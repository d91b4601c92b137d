"""Read the guarantees of bound ports from Neutron's own tables.

``get_ports`` gives the same amounts, but queries for each policy and network.
"""

import collections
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
from neutron_rp_sync.model.guarantees import Amounts, Group, Port

_ports = models_v2.Port.__table__
_bindings = ml2.PortBinding.__table__
_attributes = standard_attr.StandardAttribute.__table__
_segments = segment.NetworkSegment.__table__
_of_port = qos.QosPortPolicyBinding.__table__
_of_network = qos.QosNetworkPolicyBinding.__table__
_bandwidth = qos.QosMinimumBandwidthRule.__table__
_packet_rate = qos.QosMinimumPacketRateRule.__table__

_POLICY = sa.func.coalesce(_of_port.c.policy_id, _of_network.c.policy_id)
# Neutron asks for the physnet of a network's first segment alone.
_PHYSNET = (
    sa.select(sa.func.coalesce(_segments.c.physical_network, ''))
    .where(_segments.c.network_id == _ports.c.network_id)
    .order_by(_segments.c.segment_index)
    .limit(1)
    .scalar_subquery()
)
_BOUND = (
    sa.select(
        _ports.c.id,
        _attributes.c.revision_number,
        _ports.c.project_id,
        _ports.c.device_id,
        _ports.c.device_owner,
        _bindings.c.host,
        _bindings.c.vnic_type,
        _bindings.c.profile,
        _POLICY.label('policy'),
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


def near(
    providers: Collection[str], hosts: Collection[str] = ()
) -> list[Port]:
    """Read the ports that name one of the providers, or are on a host."""
    return _read(
        sa.or_(
            engine.is_one_of(_bindings.c.host, hosts, any_case=True),
            *(_bindings.c.profile.contains(uuid) for uuid in providers),
        )
    )


@engine.transaction
def _read(connection: sa.Connection, condition: Any) -> list[Port]:
    bandwidth = _rules(connection, _bandwidth.c.min_kbps, guarantees.BANDWIDTH)
    packet_rate = _rules(
        connection, _packet_rate.c.min_kpps, guarantees.PACKET_RATE
    )
    # A cloud with no such rule, or with no QoS plugin, pays for no more.
    if not (bandwidth or packet_rate):
        return []

    @functools.cache
    def groups(
        policy: str, physnet: str | None, vnic_type: str
    ) -> tuple[Group, ...]:
        vnic = frozenset([placement_utils.vnic_type_trait(vnic_type)])
        found = []
        # A network with no segment has no bandwidth.
        if policy in bandwidth and physnet is not None:
            traits = vnic | {_network_trait(physnet)}
            found.append(Group(bandwidth[policy], traits, on_device=True))
        if policy in packet_rate:
            found.append(Group(packet_rate[policy], vnic, on_device=False))
        return tuple(found)

    return [
        Port(
            row.id,
            row.revision_number,
            row.project_id,
            row.device_id,
            row.device_owner.startswith(constants.DEVICE_OWNER_COMPUTE_PREFIX),
            row.host,
            wanted,
            _providers(row.profile),
        )
        for row in connection.execute(_BOUND.where(condition))
        if (wanted := groups(row.policy, row.physnet, row.vnic_type))
    ]


def _rules(
    connection: sa.Connection, amount: Any, classes: dict[str, str]
) -> dict[str, Amounts]:
    rules = amount.table.c
    by_policy: dict[str, dict[str, int]] = collections.defaultdict(dict)
    for policy, direction, value in connection.execute(
        sa.select(rules.qos_policy_id, rules.direction, amount).where(
            amount > 0
        )
    ):
        by_policy[policy][classes[direction]] = value
    return dict(by_policy)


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

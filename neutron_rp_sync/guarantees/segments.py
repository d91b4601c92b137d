"""Read networks' segments, and store which networks have a trait."""

import collections
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa
from neutron.db import models_v2
from neutron.db.models import segment

from neutron_rp_sync.db import engine
from neutron_rp_sync.db.models import networks
from neutron_rp_sync.guarantees import physnets
from neutron_rp_sync.guarantees.physnets import Network, NetworkTraits, Segment
from neutron_rp_sync.model import stored

_subnets = models_v2.Subnet.__table__
_addresses = models_v2.IPAllocation.__table__
_segments = segment.NetworkSegment.__table__
_hosts = segment.SegmentHostMapping.__table__
# Hierarchical binding makes dynamic segments, which no port asks for.
_IS_STATIC = ~_segments.c.is_dynamic


class TraitRow(NamedTuple):
    # The traits of the network's usable segments. Empty once it has lost its
    # second physnet, until its own trait is gone from Placement.
    segments: Sequence[str]
    is_ready: bool
    # When ``segments`` changed, on engine.Clock. 0 once the providers agree.
    pending_ms: int


def read_networks(ids: Collection[str]) -> dict[str, Network]:
    """Read these networks, if they have a segment, with one statement."""
    return _read(_segments.c.network_id.in_(ids)) if ids else {}


def read_spanning() -> dict[str, Network]:
    """Read the networks that have segments on several physnets."""
    ids = (
        sa.select(_segments.c.network_id)
        .where(_IS_STATIC)
        .group_by(_segments.c.network_id)
        .having(sa.func.count(_segments.c.physical_network) > 1)
    )
    found = read_networks([row.network_id for row in engine.fetch(ids)])
    return {k: v for k, v in found.items() if v.spans_physnets}


def list_usable(port_ids: Collection[str]) -> dict[str, list[str]]:
    """Return the traits of the segments that each port may be bound on."""
    ports = models_v2.Port.__table__
    rows = engine.fetch(
        sa.select(ports.c.id, ports.c.network_id, _addresses.c.subnet_id)
        .outerjoin(_addresses, _addresses.c.port_id == ports.c.id)
        .where(ports.c.id.in_(port_ids))
    )
    found = read_networks({row.network_id for row in rows})
    subnets = collections.defaultdict(set)
    for row in rows:
        subnets[row.id].add(row.subnet_id)
    return {
        row.id: found[row.network_id].list_traits(subnets[row.id])
        for row in rows
        if row.network_id in found
    }


def list_hosts(segment_ids: Collection[str]) -> set[str]:
    """List the hosts that Neutron has mapped to these segments."""
    query = sa.select(_hosts.c.host).where(
        _hosts.c.segment_id.in_(segment_ids)
    )
    return {row.host for row in engine.fetch(query)}


def read_rows() -> dict[str, TraitRow]:
    return {
        row.id: TraitRow(
            stored.load(list[str], row.physnets) or [],
            row.is_ready,
            row.pending_ms,
        )
        for row in engine.fetch(sa.select(networks))
    }


def read_traits() -> NetworkTraits:
    rows = read_rows().items()
    return NetworkTraits(
        {physnets.name_trait(k): v.segments for k, v in rows if v.segments}
    )


@engine.transaction
def write_row(
    connection: sa.Connection, network_id: str, row: TraitRow
) -> None:
    if row.segments or row.pending_ms:
        values = {
            'physnets': stored.dump(row.segments),
            'is_ready': row.is_ready,
            'pending_ms': row.pending_ms,
        }
        engine.upsert(connection, networks.c.id, network_id, values)
    else:
        connection.execute(networks.delete().filter_by(id=network_id))


def _read(condition: Any) -> dict[str, Network]:
    query = (
        sa.select(
            _segments.c.network_id,
            _segments.c.id,
            _segments.c.physical_network,
            _subnets.c.id.label('subnet_id'),
            networks.c.is_ready,
        )
        .outerjoin_from(
            _segments, _subnets, _subnets.c.segment_id == _segments.c.id
        )
        .outerjoin(networks, networks.c.id == _segments.c.network_id)
        .where(condition, _IS_STATIC)
        .order_by(_segments.c.segment_index)
    )
    segments: dict[str, dict[str, Segment]] = collections.defaultdict(dict)
    is_ready = {}
    for network, id, physnet, subnet, ready in engine.fetch(query):
        known = segments[network].get(id, Segment(id, physnet or None))
        subnets = known.subnets | ({subnet} if subnet else set())
        segments[network][id] = known._replace(subnets=subnets)
        is_ready[network] = bool(ready)
    return {
        k: Network(k, list(v.values()), is_ready[k])
        for k, v in segments.items()
    }

"""Read where a port of a routed network can be bound."""

from collections.abc import Collection

import sqlalchemy as sa
from neutron.db import models_v2
from neutron.db.models import segment

from neutron_rp_sync.db import engine

_subnets = models_v2.Subnet.__table__
_segments = segment.NetworkSegment.__table__
_hosts = segment.SegmentHostMapping.__table__


def list_hosts(
    network_id: str, subnet_ids: Collection[str]
) -> list[tuple[str | None, str | None]]:
    """Return (physnet, host) for each host of these subnets' segments.

    Without ``subnet_ids``, use all subnets of the network. The list is empty
    if the network is not routed. A segment without hosts gives (physnet,
    None).
    """
    query = (
        sa.select(_segments.c.physical_network, _hosts.c.host)
        .join_from(
            _subnets, _segments, _segments.c.id == _subnets.c.segment_id
        )
        .outerjoin(_hosts, _hosts.c.segment_id == _segments.c.id)
        .where(_subnets.c.network_id == network_id)
    )
    if subnet_ids:
        query = query.where(_subnets.c.id.in_(subnet_ids))
    return [(physnet, host) for physnet, host in engine.fetch(query)]

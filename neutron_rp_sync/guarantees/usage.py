"""Sum up the guarantees of bound ports by project."""

import collections
from collections.abc import Iterable
from typing import Any

from neutron_rp_sync.codes import CapacityKind as Kind
from neutron_rp_sync.guarantees.port import Port


def sum_up(ports: Iterable[Port]) -> list[dict[str, Any]]:
    """Return a row for each project, kind, physnet and resource class."""
    amounts = collections.defaultdict(list)
    for port in ports:
        for group in port.groups if port.bound_trait else ():
            kind, physnet = Kind.PACKET_RATE, None
            if group.on_device:
                kind = Kind.PHYSNET if port.physnet else Kind.TUNNEL
                physnet = port.physnet
            for name, amount in group.resources.items():
                amounts[port.project_id, kind, physnet, name].append(amount)
    return [
        {
            'project_id': project,
            'kind': kind.value,
            'physnet': physnet,
            'resource_class': name,
            'guaranteed': sum(each),
            'ports': len(each),
        }
        for (project, kind, physnet, name), each in amounts.items()
    ]

"""/agent-resource-capacities and /agent-resource-fits."""

import dataclasses
import uuid
from typing import Any

from neutron_lib import exceptions
from neutron_lib.plugins import directory
from oslo_utils import uuidutils

from neutron_rp_sync.api.definitions import (
    agent_resource_capacity as definition,
)
from neutron_rp_sync.api.paging import Query
from neutron_rp_sync.api.resource import Item, Items, Resource
from neutron_rp_sync.capacity import fit
from neutron_rp_sync.capacity.reader import Capacity
from neutron_rp_sync.text import quote

_IDENTITY = ('kind', 'physnet', 'host', 'agent_type', 'resource_class')


@dataclasses.dataclass(frozen=True)
class Capacities(Resource):
    name = definition.CAPACITY
    collection = definition.CAPACITIES
    attributes = definition.RESOURCE_ATTRIBUTE_MAP[collection]

    capacity: Capacity

    def list(self, context: Any, query: Query) -> Items:
        filters = query.conditions
        by_host = any(filters.get('by_host', ['host' in filters]))
        return query.page(
            {'id': _make_id(row), **row, 'by_host': by_host}
            for row in self.capacity.sums(by_host)
        )


def _make_id(row: Item) -> str:
    """Give a row an ID that lasts, to serve as a marker."""
    identity = ascii([row[name] for name in _IDENTITY])
    return str(uuid.uuid5(uuid.NAMESPACE_OID, identity))


@dataclasses.dataclass(frozen=True)
class Fits(Resource):
    """There is one for each port, with the port's ID."""

    name = definition.FIT
    collection = definition.FITS
    attributes = definition.RESOURCE_ATTRIBUTE_MAP[collection]

    capacity: Capacity

    def show(self, context: Any, id: str) -> Item:
        if not (id.isascii() and uuidutils.is_uuid_like(id)):
            raise exceptions.PortNotFound(port_id=quote(id))
        port = directory.get_plugin().get_port(context, id.lower())
        wanted = fit.read_groups(port.get('resource_request'))
        hosts = self.capacity.find_hosts(wanted) if wanted else []
        reason = None
        if wanted and not hosts:
            found = self.capacity.explain(wanted)
            reason = {
                'code': found.cause.value,
                'message': found.message,
                'closest_host': found.closest.host if found.closest else None,
            }
        return {
            'id': port['id'],
            'requested': [
                {'resources': each.amounts, 'required': sorted(each.traits)}
                for each in wanted
            ],
            'hosts': hosts,
            'reason': reason,
        }

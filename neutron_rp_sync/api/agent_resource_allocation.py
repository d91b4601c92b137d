"""/agent-resource-allocations: list and show the findings."""

import dataclasses
import itertools
from typing import Any

from neutron_lib import exceptions

from neutron_rp_sync.allocations.finder import Finder, VerifiedFinding
from neutron_rp_sync.allocations.findings import Difference
from neutron_rp_sync.api import paging
from neutron_rp_sync.api.definitions import (
    agent_resource_allocation as definition,
)
from neutron_rp_sync.api.resource import Item, Items, Resource
from neutron_rp_sync.text import quote


class AgentResourceAllocationNotFound(exceptions.NotFound):
    message = 'There is no finding %(id)s. It may have been mended.'


@dataclasses.dataclass(frozen=True)
class Findings(Resource):
    name = definition.ALLOCATION
    collection = definition.ALLOCATIONS
    attributes = definition.RESOURCE_ATTRIBUTE_MAP[collection]

    finder: Finder

    def list(self, context: Any, query: paging.Query) -> Items:
        filters = query.conditions
        # The finder applies it, and knows the hypervisor of an unplaced port.
        if hosts := filters.pop('host', None) or filters.get('hypervisor'):
            providers, differences, _ = self.finder.compare_hosts(hosts)
        else:
            providers, differences, _ = self.finder.compare_cloud()
        by_id = {each.id: each for each in differences}
        rows = _walk(
            dataclasses.replace(query, filters=filters, limit=None),
            [*map(describe, differences)],
        )
        # Only now, and no further than the page: it asks Nova about each.
        faults = self.finder.verify(
            providers, [by_id[row['id']] for row in rows], context.global_id
        )
        page = itertools.islice(faults, query.page_size)
        return query.present(map(_show, page))

    def show(self, context: Any, id: str) -> Item:
        query = paging.Query(self.attributes, filters={'id': [id.lower()]})
        for found in self.list(context, query):
            return found
        raise AgentResourceAllocationNotFound(id=quote(id))


def _walk(query: paging.Query, rows: Items) -> Items:
    """Return every row that follows the marker."""
    first_key, ascending = query.order[0]
    if query.marker and first_key == 'id':
        # Findings come and go, and this order does not need the marker's row.
        marker = query.marker.lower()
        return [
            row
            for row in dataclasses.replace(query, marker=None).walk(rows)
            if (row['id'] > marker if ascending else row['id'] < marker)
        ]
    try:
        return query.walk(rows)
    except paging.UnknownMarker:
        raise AgentResourceAllocationNotFound(id=quote(query.marker)) from None


def describe(difference: Difference) -> Item:
    provider = difference.provider
    return {
        'id': difference.id,
        'finding': difference.finding.value,
        'consumer_id': difference.consumer,
        'provider_id': difference.provider_id,
        'provider_name': provider.name if provider else None,
        'host': difference.host,
        'hypervisor': provider.key.hypervisor if provider else None,
        'port_ids': [port.id for port in difference.ports],
        'requested': difference.requested,
        'allocated': difference.allocated,
    }


def _show(fault: VerifiedFinding) -> Item:
    return {
        **describe(fault.difference),
        'consumer_type': fault.consumer.kind.value,
        'verified': fault.consumer.error is None,
        'server_id': fault.consumer.server_id,
        'server_name': fault.consumer.name,
        'cure': fault.cure,
    }

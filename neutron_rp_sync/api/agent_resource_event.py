"""/agent-resource-events: the history."""

from typing import Any

from neutron_lib.api import converters

from neutron_rp_sync.api import views
from neutron_rp_sync.api.definitions import (
    agent_resource_history as definition,
)
from neutron_rp_sync.api.paging import Query
from neutron_rp_sync.api.resource import Items, Resource
from neutron_rp_sync.history import store as history


class Events(Resource):
    name = definition.EVENT
    collection = definition.EVENTS
    attributes = definition.RESOURCE_ATTRIBUTE_MAP[collection]

    def list(self, context: Any, query: Query) -> Items:
        ((_, ascending),) = query.order  # ``id`` is the only sort key.
        # The marker's row need not exist: it may have been purged since.
        marker = converters.convert_to_int_if_not_none(query.marker or None)
        rows = history.page(
            query.conditions, ascending, query.page_size, marker
        )
        return query.present(
            {**row, 'created_at': views.show_time(row['created_at'])}
            for row in rows
        )

"""/agent-resource-usages: from Neutron's database alone."""

from typing import Any

from neutron import policy

from neutron_rp_sync.api.definitions import agent_resource_usage as definition
from neutron_rp_sync.api.paging import Query, make_id
from neutron_rp_sync.api.resource import Items, Resource
from neutron_rp_sync.guarantees import reader as port_db
from neutron_rp_sync.guarantees import usage

_IDENTITY = ('project_id', 'kind', 'physnet', 'resource_class')


class Usages(Resource):
    name = definition.USAGE
    collection = definition.USAGES
    attributes = definition.RESOURCE_ATTRIBUTE_MAP[collection]
    has_owner = True

    def list(self, context: Any, query: Query) -> Items:
        projects = query.conditions.get('project_id')
        # Limit a non-admin to its own project here. Neutron would drop the
        # other projects' rows too, but only after paging, leaving short pages.
        if not policy.check(context, f'get_{self.name}', {'project_id': ''}):
            projects = [context.project_id]
        found = (
            port_db.of_projects(projects) if projects else port_db.everywhere()
        )
        return query.page(
            {'id': make_id(row, _IDENTITY), **row}
            for row in usage.sum_up(found)
        )

"""/agent-resource-usages: from Neutron's database alone."""

import types
from typing import Any

from neutron import policy

from neutron_rp_sync.admission import quota
from neutron_rp_sync.api.definitions import agent_resource_quota
from neutron_rp_sync.api.definitions import agent_resource_usage as definition
from neutron_rp_sync.api.paging import Query, make_id
from neutron_rp_sync.api.resource import Items, Resource
from neutron_rp_sync.guarantees import quota_usage, usage
from neutron_rp_sync.guarantees import reader as port_db

_IDENTITY = ('project_id', 'kind', 'physnet', 'resource_class')


class Usages(Resource):
    name = definition.USAGE
    collection = definition.USAGES
    attributes = types.MappingProxyType(
        definition.RESOURCE_ATTRIBUTE_MAP[collection]
        | agent_resource_quota.RESOURCE_ATTRIBUTE_MAP[collection]
    )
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
        rows = usage.sum_up(found)
        limits = quota.read_all_limits(
            context, {r['project_id'] for r in rows}
        )
        for row in rows:
            name = quota_usage.QUOTAS[row['resource_class']]
            row['quota_limit'] = limits[row['project_id']].get(name, -1)
        return query.page({'id': make_id(r, _IDENTITY), **r} for r in rows)

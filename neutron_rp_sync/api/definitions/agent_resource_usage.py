"""The agent-resource-usage extension: guarantees by project."""

from neutron_lib.api import converters

from neutron_rp_sync.api.attributes import all_pages, key, owner, uuid_key
from neutron_rp_sync.text import code

ALIAS = 'agent-resource-usage'
NAME = 'Agent resource usage'
DESCRIPTION = 'Sums up the guarantees of bound ports by project and physnet.'
UPDATED_TIMESTAMP = '2026-12-30T00:00:00-00:00'

USAGE = 'agent_resource_usage'
USAGES = 'agent_resource_usages'

RESOURCE_ATTRIBUTE_MAP = {
    USAGES: {
        'id': {**uuid_key(), 'primary_key': True},
        'project_id': owner(),
        'kind': key(code),
        'physnet': key(),
        'resource_class': key(str.upper),
        'guaranteed': key(converters.convert_to_int),
        'ports': key(converters.convert_to_int),
        'all_pages': all_pages(),
    },
}

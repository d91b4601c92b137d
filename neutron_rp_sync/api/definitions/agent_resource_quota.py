"""The agent-resource-quota extension."""

from neutron_lib.api import converters

from neutron_rp_sync.api.attributes import key
from neutron_rp_sync.api.definitions import agent_resource_usage

ALIAS = 'agent-resource-quota'
NAME = 'Agent resource quota'
DESCRIPTION = (
    'Adds quotas of guaranteed bandwidth and packet rate, and shows a '
    "project's limit beside its usage."
)
UPDATED_TIMESTAMP = '2027-01-01T00:00:00-00:00'
REQUIRED_EXTENSIONS = [agent_resource_usage.ALIAS]

RESOURCE_ATTRIBUTE_MAP = {
    agent_resource_usage.USAGES: {
        # Not "limit", which in a query is the size of a page.
        'quota_limit': key(converters.convert_to_int),
    },
}

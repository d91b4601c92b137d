"""The agent-resource-provider-disable extension."""

from neutron_lib.api import converters

from neutron_rp_sync.api.attributes import key, shown
from neutron_rp_sync.api.definitions import agent_resource_sync

ALIAS = 'agent-resource-provider-disable'
NAME = 'Agent resource provider disable'
DESCRIPTION = (
    'Disables the resource provider of an agent, so that it takes no new '
    'port, and enables it again.'
)
UPDATED_TIMESTAMP = '2026-12-25T00:00:00-00:00'

RESOURCE_ATTRIBUTE_MAP = {
    agent_resource_sync.PROVIDERS: {
        'disabled': {**key(converters.convert_to_boolean), 'allow_put': True},
        # The length is checked in api/agent_resource_provider.py. Neutron's
        # validator would echo the value unescaped in its error message.
        'disabled_reason': shown(allow_put=True),
    },
}

"""The agent-resource-allocation extension: findings and their repair."""

from neutron_lib.api import converters
from neutron_lib.db import constants

from neutron_rp_sync.api.attributes import key, shown, uuid_key
from neutron_rp_sync.text import code

ALIAS = 'agent-resource-allocation'
NAME = 'Agent resource allocation'
DESCRIPTION = (
    'Lists and repairs the allocations in Placement that differ from what '
    'their ports were guaranteed.'
)
UPDATED_TIMESTAMP = '2026-12-26T00:00:00-00:00'

ALLOCATION = 'agent_resource_allocation'
ALLOCATIONS = 'agent_resource_allocations'
REPAIR = 'agent_resource_allocation_repair'
REPAIRS = 'agent_resource_allocation_repairs'

# Neutron adds the caller's project to the body of every POST.
_CALLER = shown(allow_post=True, is_visible=False, default=None)

RESOURCE_ATTRIBUTE_MAP = {
    ALLOCATIONS: {
        'id': {**uuid_key(), 'primary_key': True},
        'finding': key(code),
        'consumer_id': key(),
        'consumer_type': shown(),
        'verified': shown(),
        'server_id': shown(),
        'server_name': shown(),
        'provider_id': uuid_key(),
        'provider_name': key(),
        'host': key(),
        'hypervisor': key(),
        'port_ids': shown(),
        'requested': shown(),
        'allocated': shown(),
        'cure': shown(),
    },
    REPAIRS: {
        'consumer_id': shown(
            allow_post=True,
            validate={'type:string': constants.DEVICE_ID_FIELD_SIZE},
        ),
        'seen': shown(
            allow_post=True,
            default=None,
            validate={'type:regex_or_none': r'\A[0-9a-f]{32}\Z'},
        ),
        'named': shown(
            allow_post=True,
            default=False,
            convert_to=converters.convert_to_boolean,
        ),
        'wait': shown(),
        'steps': shown(),
        'error': shown(),
        'project_id': _CALLER,
        'tenant_id': _CALLER,
    },
}

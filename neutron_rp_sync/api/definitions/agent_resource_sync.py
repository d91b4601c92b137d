"""The agent-resource-sync extension: syncs and providers."""

from neutron_lib.api import converters

from neutron_rp_sync.api.attributes import all_pages, key, shown, uuid_key
from neutron_rp_sync.text import code

ALIAS = 'agent-resource-sync'
NAME = 'Agent resource sync'
DESCRIPTION = (
    'Shows and forces the sync of the resources that agents report to '
    'Placement, and lists their resource providers.'
)
UPDATED_TIMESTAMP = '2026-12-25T00:00:00-00:00'
REQUIRED_EXTENSIONS = ['agent']

SYNC = 'agent_resource_sync'
SYNCS = 'agent_resource_syncs'
PROVIDER = 'agent_resource_provider'
PROVIDERS = 'agent_resource_providers'

RESOURCE_ATTRIBUTE_MAP = {
    SYNCS: {
        'id': {**key(), 'primary_key': True},
        'host': key(),
        'agent_type': key(),
        'alive': key(converters.convert_to_boolean),
        'state': key(code),
        'resources_synced': key(converters.convert_to_boolean),
        'trigger': key(code),
        'attempts': key(converters.convert_to_int),
        'error_code': key(code),
        'error_message': shown(),
        'warnings': shown(),
        'requested_at': shown(is_sort_key=True),
        'requested_revision': key(converters.convert_to_int),
        'finished_revision': key(converters.convert_to_int),
        'last_attempt_at': shown(is_sort_key=True),
        'last_synced_at': shown(is_sort_key=True),
        'failed': key(converters.convert_to_boolean),
        'stuck': key(converters.convert_to_boolean),
        'closed': key(converters.convert_to_boolean),
        'closed_reason': key(code),
    },
    PROVIDERS: {
        'id': {**uuid_key(), 'primary_key': True},
        'name': key(),
        'parent_id': uuid_key(),
        'agent_id': key(),
        'agent_type': key(),
        'host': key(),
        'hypervisor': key(),
        'device': key(),
        'physnet': key(),
        'orphaned': key(converters.convert_to_boolean),
        'closed': key(converters.convert_to_boolean),
        'closed_reason': key(code),
        'reserved': shown(),
        'resources': shown(),
        'traits': shown(),
        'consumers': shown(),
        'ports': shown(),
        'prune': shown(),
        'all_pages': all_pages(),
    },
}
ACTION_MAP = {
    SYNC: {'resync': 'PUT', 'plan': 'GET'},
    PROVIDER: {'force_prune': 'PUT'},
}

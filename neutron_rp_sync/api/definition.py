"""The API definition, in the form that neutron-lib's own have."""

from collections.abc import Callable
from typing import Any

from neutron_lib.api import converters

ALIAS = 'agent-resource-sync'
NAME = 'Agent resource sync'
DESCRIPTION = (
    'Shows and forces the sync of the resources that agents report to '
    'Placement, and lists their resource providers.'
)
UPDATED_TIMESTAMP = '2026-12-25T00:00:00-00:00'
IS_SHIM_EXTENSION = False
IS_STANDARD_ATTR_EXTENSION = False
REQUIRED_EXTENSIONS = ['agent']
OPTIONAL_EXTENSIONS: list[str] = []

SYNC = 'agent_resource_sync'
SYNCS = 'agent_resource_syncs'
PROVIDER = 'agent_resource_provider'
PROVIDERS = 'agent_resource_providers'


def _shown(**flags: object) -> dict[str, Any]:
    return {
        'allow_post': False,
        'allow_put': False,
        'is_visible': True,
        **flags,
    }


def _key(convert: Callable[[Any], Any] = str) -> dict[str, Any]:
    """Describe an attribute that a list can be filtered and sorted by."""
    return _shown(is_filter=True, is_sort_key=True, convert_to=convert)


def _id() -> dict[str, Any]:
    return _key(lambda value: str(value).lower())


RESOURCE_ATTRIBUTE_MAP = {
    SYNCS: {
        'id': {**_id(), 'primary_key': True},
        'host': _key(),
        'agent_type': _key(),
        'alive': _key(converters.convert_to_boolean),
        'state': _key(),
        'resources_synced': _key(converters.convert_to_boolean),
        'trigger': _key(),
        'attempts': _key(converters.convert_to_int),
        'error_code': _key(),
        'error_message': _shown(),
        'warnings': _shown(),
        'requested_at': _shown(is_sort_key=True),
        'requested_revision': _key(converters.convert_to_int),
        'finished_revision': _key(converters.convert_to_int),
        'last_attempt_at': _shown(is_sort_key=True),
        'last_synced_at': _shown(is_sort_key=True),
    },
    PROVIDERS: {
        'id': {**_id(), 'primary_key': True},
        'name': _key(),
        'parent_id': _id(),
        'agent_id': _id(),
        'agent_type': _key(),
        'host': _key(),
        'hypervisor': _key(),
        'device': _key(),
        'physnet': _key(),
        'orphaned': _key(converters.convert_to_boolean),
        'resources': _shown(),
        'traits': _shown(),
        'consumers': _shown(),
    },
}
SUB_RESOURCE_ATTRIBUTE_MAP: dict[str, Any] = {}
ACTION_MAP = {SYNC: {'resync': 'PUT', 'plan': 'GET'}}
ACTION_STATUS: dict[str, int] = {}

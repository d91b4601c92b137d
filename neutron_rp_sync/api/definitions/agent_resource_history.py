"""The agent-resource-history extension: events."""

import datetime

from neutron_lib import exceptions
from neutron_lib.api import converters
from oslo_utils import timeutils

from neutron_rp_sync.api.attributes import filter_only, filterable, key, shown
from neutron_rp_sync.text import code, quote

ALIAS = 'agent-resource-history'
NAME = 'Agent resource history'
DESCRIPTION = (
    'Lists the writes to Placement, the failures and recoveries of syncs, '
    'and what operators asked for.'
)
UPDATED_TIMESTAMP = '2026-12-25T00:00:00-00:00'

EVENT = 'agent_resource_event'
EVENTS = 'agent_resource_events'


def _time(value: str) -> datetime.datetime:
    try:
        parsed = timeutils.parse_isotime(value)
        normalized: datetime.datetime = timeutils.normalize_time(parsed)
    except (ValueError, OverflowError):
        raise exceptions.InvalidInput(
            error_message=f'{quote(value)} is not a time in ISO 8601'
        ) from None
    return normalized


RESOURCE_ATTRIBUTE_MAP = {
    EVENTS: {
        'id': {**key(converters.convert_to_int), 'primary_key': True},
        'created_at': shown(),
        'action': filterable(code),
        'agent_id': filterable(),
        'agent_type': filterable(),
        'host': filterable(),
        'hypervisor': filterable(),
        'provider_id': filterable(str.lower),
        'provider_name': shown(),
        'before': shown(),
        'after': shown(),
        'message': shown(),
        'trigger': filterable(code),
        'user_id': filterable(),
        'request_id': filterable(),
        'agent_id_prefix': filter_only(),
        'since': filter_only(_time),
    },
}

"""The agent-resource-capacity extension: capacities and fits."""

from neutron_lib.api import converters

from neutron_rp_sync.api.attributes import (
    all_pages,
    key,
    owner,
    shown,
    uuid_key,
)
from neutron_rp_sync.text import code

ALIAS = 'agent-resource-capacity'
NAME = 'Agent resource capacity'
DESCRIPTION = (
    'Sums up the capacity that agents have in Placement, and says where a '
    'port fits.'
)
UPDATED_TIMESTAMP = '2026-12-25T00:00:00-00:00'

CAPACITY = 'agent_resource_capacity'
CAPACITIES = 'agent_resource_capacities'
FIT = 'agent_resource_fit'
FITS = 'agent_resource_fits'

RESOURCE_ATTRIBUTE_MAP = {
    CAPACITIES: {
        'id': {**uuid_key(), 'primary_key': True},
        'kind': key(code),
        'physnet': key(),
        'host': key(),
        'agent_type': key(),
        'resource_class': key(str.upper),
        'vnic_types': shown(),
        'capacity': key(converters.convert_to_int),
        'used': key(converters.convert_to_int),
        'free': key(converters.convert_to_int),
        'largest_free': key(converters.convert_to_int),
        'hosts': key(converters.convert_to_int),
        'reserved': key(converters.convert_to_int),
        'closed': shown(),
        'by_host': key(converters.convert_to_boolean),
        'all_pages': all_pages(),
    },
    FITS: {
        'id': {**uuid_key(), 'primary_key': True},
        'project_id': owner(),
        'fits': shown(),
        'requested': shown(),
        'hosts': shown(),
        'reason': shown(),
    },
}

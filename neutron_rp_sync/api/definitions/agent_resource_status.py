"""The agent-resource-status extension: the status and metrics."""

from neutron_rp_sync.api.attributes import all_pages, key, shown
from neutron_rp_sync.text import code

ALIAS = 'agent-resource-status'
NAME = 'Agent resource status'
DESCRIPTION = (
    'Says whether the sync of the whole cloud is healthy, and gives metrics.'
)
UPDATED_TIMESTAMP = '2026-12-25T00:00:00-00:00'

STATUS = 'agent_resource_status_report'
STATUSES = 'agent_resource_status_reports'
METRIC = 'agent_resource_metric'
METRICS = 'agent_resource_metrics'

RESOURCE_ATTRIBUTE_MAP = {
    STATUSES: {
        'id': {**key(code), 'primary_key': True},
        'level': key(code),
        'agents': shown(),
        'audit': shown(),
        'periodic_worker': shown(),
        'disabled_providers': shown(),
        'closed_agents': shown(),
        'waiting': shown(),
        'problems': shown(),
    },
    METRICS: {
        'id': {**key(code), 'primary_key': True},
        'type': key(code),
        'help': shown(),
        'samples': shown(),
        'all_pages': all_pages(),
    },
}

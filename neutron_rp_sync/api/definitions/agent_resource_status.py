"""The agent-resource-status extension: the status and metrics."""

from typing import Any

from neutron_rp_sync.api.attributes import (
    all_pages,
    key,
    shown,
)
from neutron_rp_sync.api.definitions import agent_resource_sync

ALIAS = 'agent-resource-status'
NAME = 'Agent resource status'
DESCRIPTION = (
    'Says whether the sync of the whole cloud is healthy, and gives metrics.'
)
UPDATED_TIMESTAMP = '2026-12-25T00:00:00-00:00'
IS_SHIM_EXTENSION = False
IS_STANDARD_ATTR_EXTENSION = False
REQUIRED_EXTENSIONS = [agent_resource_sync.ALIAS]
OPTIONAL_EXTENSIONS: list[str] = []

STATUS = 'agent_resource_status_report'
STATUSES = 'agent_resource_status_reports'
METRIC = 'agent_resource_metric'
METRICS = 'agent_resource_metrics'

RESOURCE_ATTRIBUTE_MAP = {
    STATUSES: {
        'id': {**key(), 'primary_key': True},
        'level': key(),
        'agents': shown(),
        'audit': shown(),
        'periodic_worker': shown(),
        'disabled_providers': shown(),
        'problems': shown(),
    },
    METRICS: {
        'id': {**key(), 'primary_key': True},
        'type': key(),
        'help': shown(),
        'samples': shown(),
        'all_pages': all_pages(),
    },
}
SUB_RESOURCE_ATTRIBUTE_MAP: dict[str, Any] = {}
ACTION_MAP: dict[str, Any] = {}
ACTION_STATUS: dict[str, int] = {}

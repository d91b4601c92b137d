"""Bindings for python-neutronclient, which adds one method for each class.

The base classes must stay behind ``extension.``: the client takes every class
that it finds in this module for a binding.
"""

from neutronclient.common import extension


class _Sync:
    resource = 'agent_resource_sync'
    resource_plural = 'agent_resource_syncs'
    object_path = '/agent-resource-syncs'
    resource_path = '/agent-resource-syncs/%s'
    versions = ('2.0',)


class _Provider:
    resource = 'agent_resource_provider'
    resource_plural = 'agent_resource_providers'
    object_path = '/agent-resource-providers'
    resource_path = '/agent-resource-providers/%s'
    versions = ('2.0',)


class _Status:
    resource = 'agent_resource_status_report'
    resource_plural = 'agent_resource_status_reports'
    object_path = '/agent-resource-status-reports'
    resource_path = '/agent-resource-status-reports/%s'
    versions = ('2.0',)


class _Metric:
    resource = 'agent_resource_metric'
    resource_plural = 'agent_resource_metrics'
    object_path = '/agent-resource-metrics'
    resource_path = '/agent-resource-metrics/%s'
    versions = ('2.0',)


class _Event:
    resource = 'agent_resource_event'
    resource_plural = 'agent_resource_events'
    object_path = '/agent-resource-events'
    resource_path = '/agent-resource-events/%s'
    versions = ('2.0',)


class _Capacity:
    resource = 'agent_resource_capacity'
    resource_plural = 'agent_resource_capacities'
    object_path = '/agent-resource-capacities'
    resource_path = '/agent-resource-capacities/%s'
    versions = ('2.0',)


class _Fit:
    resource = 'agent_resource_fit'
    resource_plural = 'agent_resource_fits'
    object_path = '/agent-resource-fits'
    resource_path = '/agent-resource-fits/%s'
    versions = ('2.0',)


class _Allocation:
    resource = 'agent_resource_allocation'
    resource_plural = 'agent_resource_allocations'
    object_path = '/agent-resource-allocations'
    resource_path = '/agent-resource-allocations/%s'
    versions = ('2.0',)


class SyncList(_Sync, extension.ClientExtensionList):
    """``list_agent_resource_syncs(**filters)``"""

    shell_command = 'agent-resource-sync-list'


class SyncShow(_Sync, extension.ClientExtensionShow):
    """``show_agent_resource_sync(agent_id)``"""

    shell_command = 'agent-resource-sync-show'


class SyncResync(_Sync, extension.ClientExtensionUpdate):
    """``update_agent_resource_sync_resync(agent_id)``"""

    resource = 'agent_resource_sync_resync'
    resource_path = '/agent-resource-syncs/%s/resync'
    shell_command = 'agent-resource-sync-resync'


class SyncPlan(_Sync, extension.ClientExtensionShow):
    """``show_agent_resource_sync_plan(agent_id)``"""

    resource = 'agent_resource_sync_plan'
    resource_path = '/agent-resource-syncs/%s/plan'
    shell_command = 'agent-resource-sync-plan'


class ProviderList(_Provider, extension.ClientExtensionList):
    """``list_agent_resource_providers(**filters)``"""

    shell_command = 'agent-resource-provider-list'


class ProviderShow(_Provider, extension.ClientExtensionShow):
    """``show_agent_resource_provider(provider_id)``"""

    shell_command = 'agent-resource-provider-show'


class ProviderDelete(_Provider, extension.ClientExtensionDelete):
    """``delete_agent_resource_provider(provider_id)``"""

    shell_command = 'agent-resource-provider-delete'


class ProviderUpdate(_Provider, extension.ClientExtensionUpdate):
    """``update_agent_resource_provider(provider_id, body)``"""

    shell_command = 'agent-resource-provider-update'


class StatusShow(_Status, extension.ClientExtensionShow):
    """``show_agent_resource_status_report('cloud')``"""

    shell_command = 'agent-resource-status-report-show'


class StatusList(_Status, extension.ClientExtensionList):
    """``list_agent_resource_status_reports()``"""

    shell_command = 'agent-resource-status-report-list'


class MetricList(_Metric, extension.ClientExtensionList):
    """``list_agent_resource_metrics(**filters)``"""

    shell_command = 'agent-resource-metric-list'


class EventList(_Event, extension.ClientExtensionList):
    """``list_agent_resource_events(**filters)``"""

    shell_command = 'agent-resource-event-list'


class CapacityList(_Capacity, extension.ClientExtensionList):
    """``list_agent_resource_capacities(**filters)``"""

    shell_command = 'agent-resource-capacity-list'


class FitShow(_Fit, extension.ClientExtensionShow):
    """``show_agent_resource_fit(port_id)``"""

    shell_command = 'agent-resource-fit-show'


class AllocationList(_Allocation, extension.ClientExtensionList):
    """``list_agent_resource_allocations(**filters)``"""

    shell_command = 'agent-resource-allocation-list'


class AllocationShow(_Allocation, extension.ClientExtensionShow):
    """``show_agent_resource_allocation(finding_id)``"""

    shell_command = 'agent-resource-allocation-show'


class AllocationRepair(_Allocation, extension.ClientExtensionCreate):
    """``create_agent_resource_allocation_repair(body)``"""

    resource = 'agent_resource_allocation_repair'
    object_path = '/agent-resource-allocation-repairs'
    shell_command = 'agent-resource-allocation-repair'

"""Bindings for python-neutronclient, which adds one method for each class.

Do not import the base classes by name: the client would take them for
bindings, like every class that it finds in this module.
"""

from neutronclient.common import extension


def _bind(verb: str, name: str, action: str = '') -> type:
    """Make the class for the method ``<verb>_agent_resource_<name>``."""
    singular = f'agent_resource_{name}'
    plural = singular[:-1] + 'ies' if name[-1] == 'y' else singular + 's'
    path = '/' + plural.replace('_', '-')
    resource = f'{singular}_{action}'.rstrip('_')
    fields = {
        '__module__': __name__,
        'resource': resource,
        'resource_plural': plural,
        'object_path': path,
        'resource_path': f'{path}/%s/{action}'.rstrip('/'),
        'shell_command': f'{resource}_{verb}'.lower().replace('_', '-'),
        'versions': ('2.0',),
    }
    base = getattr(extension, f'ClientExtension{verb}')
    return type(resource, (base,), fields)


SyncList = _bind('List', 'sync')
SyncShow = _bind('Show', 'sync')
SyncResync = _bind('Update', 'sync', 'resync')
SyncPlan = _bind('Show', 'sync', 'plan')
ProviderList = _bind('List', 'provider')
ProviderShow = _bind('Show', 'provider')
ProviderUpdate = _bind('Update', 'provider')
ProviderDelete = _bind('Delete', 'provider')
ProviderForcePrune = _bind('Update', 'provider', 'force_prune')
StatusList = _bind('List', 'status_report')
StatusShow = _bind('Show', 'status_report')
MetricList = _bind('List', 'metric')
EventList = _bind('List', 'event')
CapacityList = _bind('List', 'capacity')
FitShow = _bind('Show', 'fit')
UsageList = _bind('List', 'usage')
AllocationList = _bind('List', 'allocation')
AllocationShow = _bind('Show', 'allocation')
AllocationRepair = _bind('Create', 'allocation_repair')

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

"""The descriptor of the agent-resource-provider-disable extension."""

from neutron_lib.api import extensions

from neutron_rp_sync.api.definitions import agent_resource_provider_disable


# It adds fields to a resource, and has none of its own.
class Agent_resource_provider_disable(extensions.APIExtensionDescriptor):  # noqa: N801
    api_definition = agent_resource_provider_disable

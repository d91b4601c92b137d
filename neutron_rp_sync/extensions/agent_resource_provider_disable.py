"""The descriptor of the agent-resource-provider-disable extension."""

from neutron_rp_sync.api import descriptor
from neutron_rp_sync.api.definitions import agent_resource_provider_disable


class Agent_resource_provider_disable(descriptor.Descriptor):  # noqa: N801
    api_definition = agent_resource_provider_disable

    @classmethod
    def get_resources(cls) -> list[object]:
        return []  # This extension only adds fields to the providers.

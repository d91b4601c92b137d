"""The descriptor of the agent-resource-quota extension."""

from neutron_rp_sync.api import descriptor
from neutron_rp_sync.api.definitions import agent_resource_quota


class Agent_resource_quota(descriptor.Descriptor):  # noqa: N801
    api_definition = agent_resource_quota

    @classmethod
    def get_resources(cls) -> list[object]:
        return []  # This extension only adds a field to the usages.

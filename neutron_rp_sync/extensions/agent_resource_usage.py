"""The descriptor of the agent-resource-usage extension."""

from neutron_rp_sync.api import descriptor
from neutron_rp_sync.api.definitions import agent_resource_usage


class Agent_resource_usage(descriptor.Descriptor):  # noqa: N801
    api_definition = agent_resource_usage

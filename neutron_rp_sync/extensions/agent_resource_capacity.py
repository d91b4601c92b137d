"""The descriptor of the agent-resource-capacity extension."""

from neutron_rp_sync.api import descriptor
from neutron_rp_sync.api.definitions import agent_resource_capacity


class Agent_resource_capacity(descriptor.Descriptor):  # noqa: N801
    api_definition = agent_resource_capacity

"""The descriptor of the agent-resource-allocation extension."""

from neutron_rp_sync.api import descriptor
from neutron_rp_sync.api.definitions import agent_resource_allocation


class Agent_resource_allocation(descriptor.Descriptor):  # noqa: N801
    api_definition = agent_resource_allocation

"""The descriptor of the agent-resource-status extension."""

from neutron_rp_sync.api import descriptor
from neutron_rp_sync.api.definitions import agent_resource_status


class Agent_resource_status(descriptor.Descriptor):  # noqa: N801
    api_definition = agent_resource_status

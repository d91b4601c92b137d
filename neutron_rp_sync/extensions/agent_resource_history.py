"""The descriptor of the agent-resource-history extension."""

from neutron_rp_sync.api import descriptor
from neutron_rp_sync.api.definitions import agent_resource_history


class Agent_resource_history(descriptor.Descriptor):  # noqa: N801
    api_definition = agent_resource_history

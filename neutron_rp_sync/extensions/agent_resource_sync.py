"""The descriptor of the agent-resource-sync extension."""

from neutron_rp_sync.api import descriptor
from neutron_rp_sync.api.definitions import agent_resource_sync


# Neutron derives the name of the class from that of the file.
class Agent_resource_sync(descriptor.Descriptor):  # noqa: N801
    api_definition = agent_resource_sync

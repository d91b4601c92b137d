"""The descriptor of the agent-resource-sync extension."""

from typing import Any

from neutron.api.v2 import resource_helper
from neutron_lib.api import extensions
from neutron_lib.plugins import constants

from neutron_rp_sync.api import definition


# Neutron derives the name of the class from that of the file.
class Agent_resource_sync(extensions.APIExtensionDescriptor):  # noqa: N801
    api_definition = definition

    @classmethod
    def get_resources(cls) -> Any:
        attributes = definition.RESOURCE_ATTRIBUTE_MAP
        return resource_helper.build_resource_info(
            resource_helper.build_plural_mappings({}, attributes),
            attributes,
            constants.PLACEMENT_REPORT,
            action_map=definition.ACTION_MAP,
            translate_name=True,
        )

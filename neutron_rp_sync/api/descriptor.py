"""What the descriptors in extensions/ have in common."""

from typing import Any

from neutron.api.v2 import resource_helper
from neutron_lib.api import extensions
from neutron_lib.plugins import constants


class Descriptor(extensions.APIExtensionDescriptor):
    api_definition: Any

    @classmethod
    def get_resources(cls) -> Any:
        attributes = cls.api_definition.RESOURCE_ATTRIBUTE_MAP
        return resource_helper.build_resource_info(
            resource_helper.build_plural_mappings({}, attributes),
            attributes,
            constants.PLACEMENT_REPORT,
            action_map=cls.api_definition.ACTION_MAP,
            translate_name=True,
        )

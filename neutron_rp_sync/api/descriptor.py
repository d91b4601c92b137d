"""What the descriptors in extensions/ have in common."""

from typing import Any

from neutron.api.v2 import resource_helper
from neutron_lib.api import extensions
from neutron_lib.plugins import constants


class Descriptor(extensions.APIExtensionDescriptor):
    api_definition: Any

    @classmethod
    def get_required_extensions(cls) -> Any:
        usual = ['agent-resource-sync']
        return getattr(cls.api_definition, 'REQUIRED_EXTENSIONS', usual)

    @classmethod
    def get_optional_extensions(cls) -> list[str]:
        return []

    @classmethod
    def get_extended_resources(cls, version: str) -> Any:
        return cls.api_definition.RESOURCE_ATTRIBUTE_MAP

    @classmethod
    def get_resources(cls) -> Any:
        attributes = cls.api_definition.RESOURCE_ATTRIBUTE_MAP
        return resource_helper.build_resource_info(
            resource_helper.build_plural_mappings({}, attributes),
            attributes,
            constants.PLACEMENT_REPORT,
            action_map=getattr(cls.api_definition, 'ACTION_MAP', None),
            translate_name=True,
        )

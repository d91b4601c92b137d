"""A third-party mechanism driver, with no more than the manual asks of one."""

import uuid

from neutron_lib.plugins.ml2 import api


class AcmeDriver(api.MechanismDriver):
    agent_type = 'Acme agent'
    resource_provider_uuid5_namespace = uuid.UUID(
        'b6a0f1de-5d0e-4c57-9f0b-0c6c1f3f7a11'
    )
    supported_vnic_types = ('normal',)

    def initialize(self):
        pass

    def get_standard_device_mappings(self, agent):
        return agent['configurations']['uplinks']

"""Read reports from our table of OVN chassis."""

import uuid
from typing import Any

from neutron.common.ovn import constants as ovn_constants
from neutron_lib.placement import utils as placement_utils

from neutron_rp_sync.db import models
from neutron_rp_sync.model.naming import ProviderNaming
from neutron_rp_sync.reporters import raw_report
from neutron_rp_sync.reporters import rows as reporter_rows
from neutron_rp_sync.reporters.raw_report import RawReport
from neutron_rp_sync.sources.base import Source
from neutron_rp_sync.sources.ovn import cms_options


class ChassisSource(Source):
    name = models.CHASSIS

    def __init__(self, mechanism: Any, tunnel_device: str) -> None:
        self.mechanism = mechanism
        vnic_types = mechanism.supported_vnic_types
        self._naming = ProviderNaming(
            # Provider names use this agent type even for a gateway chassis.
            ovn_constants.OVN_CONTROLLER_AGENT,
            uuid.UUID(str(mechanism.resource_provider_uuid5_namespace)),
            frozenset(map(placement_utils.vnic_type_trait, vnic_types)),
            tunnel_device,
            configured_in=f'{cms_options.CMS_OPTIONS} or '
            f'{cms_options.BRIDGE_MAPPINGS} on the host, with ovs-vsctl',
        )
        self.mechanisms = {self._naming: mechanism}
        self.namings = dict.fromkeys(
            ovn_constants.OVN_CONTROLLER_TYPES, self._naming
        )

    def read_report(self, row: reporter_rows.Row) -> RawReport | None:
        return self.parse(row.fields['host'], row.fields['configurations'])

    def parse(self, host: str, configurations: str) -> RawReport | None:
        stored = cms_options.load(configurations)
        if not stored:
            return None  # The row is damaged. The OVN watcher will rewrite it.
        mappings = stored.get('bridge_mappings', {})
        return RawReport(
            self._naming,
            host,
            raw_report.pick_options(stored),
            {physnet: [bridge] for physnet, bridge in mappings.items()},
            faults=cms_options.load_faults(stored),
            card=stored.get(cms_options.CARD),
        )

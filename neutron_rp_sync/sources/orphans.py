"""Orphans as reporters: each names its one provider, and offers nothing."""

from collections.abc import Iterable

from neutron_lib import constants

from neutron_rp_sync.db import models, reporters
from neutron_rp_sync.model import raw_report, stored
from neutron_rp_sync.model.naming import ProviderKey, ProviderNaming
from neutron_rp_sync.model.raw_report import RawReport
from neutron_rp_sync.sources.base import Source


class OrphanSource(Source):
    name = models.ORPHANS

    def __init__(self, namings: Iterable[ProviderNaming]) -> None:
        self.namings = {naming.agent_type: naming for naming in namings}

    def read_report(self, row: reporters.Row) -> RawReport | None:
        key = stored.load(ProviderKey, row.fields['configurations'])
        if key is None:
            return None
        options = raw_report.pick_options({constants.RP_BANDWIDTHS: {}})
        if key.device is None:
            options[constants.RP_PP_WITHOUT_DIRECTION] = {key.hypervisor: {}}
        else:
            options[constants.RP_BANDWIDTHS] = {key.device: {}}
        naming = self.namings[row.fields['agent_type']]
        return RawReport(naming, key.hypervisor, options, {})

"""Let the ordinary sync close *orphans*: providers that no agent reports.

Each queued orphan poses as an agent whose report names that one provider and
gives it no capacity.
"""

import uuid
from collections.abc import Iterable

from neutron.common.ovn import constants as ovn_constants
from neutron.plugins.ml2.drivers.mech_sriov.mech_driver import mech_driver
from neutron.plugins.ml2.drivers.openvswitch.mech_driver import (
    mech_openvswitch,
)
from neutron_lib import constants
from oslo_utils import uuidutils

from neutron_rp_sync.db import models
from neutron_rp_sync.model import stored
from neutron_rp_sync.model.naming import ProviderKey, ProviderNaming
from neutron_rp_sync.periodic import last_run
from neutron_rp_sync.reporters import raw_report
from neutron_rp_sync.reporters import rows as reporter_rows
from neutron_rp_sync.reporters.raw_report import RawReport
from neutron_rp_sync.sources.base import Source

_OVS = mech_openvswitch.OpenvswitchMechanismDriver
_SRIOV = mech_driver.SriovNicSwitchMechanismDriver
# The in-tree drivers' UUID namespaces. Such a driver may have been removed
# before this plugin was installed, and have left its providers behind.
_IN_TREE = {
    constants.AGENT_TYPE_OVS: _OVS.resource_provider_uuid5_namespace,
    constants.AGENT_TYPE_NIC_SWITCH: _SRIOV.resource_provider_uuid5_namespace,
    ovn_constants.OVN_CONTROLLER_AGENT: ovn_constants.OVN_RP_UUID,
}


class OrphanSource(Source):
    name = models.ORPHANS

    def __init__(self, loaded: Iterable[ProviderNaming]) -> None:
        self._loaded = {naming.agent_type: naming for naming in loaded}
        removed = {
            agent_type: ProviderNaming(
                agent_type,
                uuid.UUID(namespace),
                frozenset(),
                '',
                is_loaded=False,
            )
            for agent_type, namespace in self._remember_namespaces().items()
        }
        self.namings = removed | self._loaded

    def _remember_namespaces(self) -> dict[str, str]:
        """Store and return the UUID namespace of each driver ever loaded.

        A driver's providers stay in Placement after it leaves
        ``mechanism_drivers``, and the namespace is needed to recognize them.
        """
        task = last_run.NAMESPACES
        before = last_run.read(task).result(task) or {}
        known = {k: v for k, v in before.items() if uuidutils.is_uuid_like(v)}
        known |= {k: str(v) for k, v in _IN_TREE.items()}
        known |= {k: str(v.namespace) for k, v in self._loaded.items()}
        if known != before:
            last_run.put(task, known)
        return known

    def read_report(self, row: reporter_rows.Row) -> RawReport | None:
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

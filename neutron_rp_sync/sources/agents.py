"""Read reports from the ``configurations`` of agents' heartbeats."""

import uuid
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from neutron_lib.placement import utils as placement_utils

from neutron_rp_sync.db import models
from neutron_rp_sync.model.naming import ProviderNaming
from neutron_rp_sync.reporters import raw_report
from neutron_rp_sync.reporters import rows as reporter_rows
from neutron_rp_sync.reporters.raw_report import RawReport
from neutron_rp_sync.sources.base import Source


class AgentSource(Source):
    name = models.AGENTS

    def __init__(
        self,
        mechanisms: Iterable[Any],
        tunnel_device: str,
    ) -> None:
        """Pick the mechanism drivers that support resource providers."""
        self.namings: dict[str, ProviderNaming] = {}
        self.mechanisms: dict[ProviderNaming, object] = {}
        self._get_mappings: dict[str, Callable[[Any], object]] = {}
        for mechanism in mechanisms:
            agent_type = getattr(mechanism, 'agent_type', None)
            namespace = getattr(
                mechanism, 'resource_provider_uuid5_namespace', None
            )
            mappings = getattr(mechanism, 'get_standard_device_mappings', None)
            if not (agent_type and namespace and mappings) or (
                agent_type in self.namings
            ):
                continue
            vnic_types = getattr(mechanism, 'supported_vnic_types', None) or ()
            self._get_mappings[agent_type] = mappings
            self.namings[agent_type] = ProviderNaming(
                agent_type,
                uuid.UUID(str(namespace)),
                frozenset(map(placement_utils.vnic_type_trait, vnic_types)),
                tunnel_device,
            )
            self.mechanisms[self.namings[agent_type]] = mechanism

    def read_report(self, row: reporter_rows.Row) -> RawReport | None:
        stored = raw_report.load_configurations(row.fields['configurations'])
        return self.parse_heartbeat({**row.fields, 'configurations': stored})

    def parse_heartbeat(self, agent: Mapping[str, Any]) -> RawReport | None:
        """Return the heartbeat's report, or None if it has none to sync."""
        naming = self.namings.get(agent['agent_type'])
        if not (
            naming
            and raw_report.reports_resources(agent.get('configurations'))
        ):
            return None
        configurations, mappings, failure = agent['configurations'], {}, None
        try:
            mappings = _usable(self._get_mappings[naming.agent_type](agent))
        except Exception as error:  # A driver may raise anything at odd input.
            failure = error
        return RawReport(
            naming,
            agent['host'],
            raw_report.pick_options(configurations),
            mappings,
            failure,
            is_smart_nic=bool(configurations.get('baremetal_smartnic')),
            has_tunnels=bool(configurations.get('tunnel_types')),
        )


def _usable(mappings: object) -> dict[str, list[str]]:
    """Return the device mappings without their malformed entries.

    A device that loses its mapping here fails validation later, if it has a
    bandwidth.
    """
    if not isinstance(mappings, Mapping):
        raise TypeError('the mappings are not a dictionary')
    return {
        str(physnet): sorted(name for name in devices if isinstance(name, str))
        for physnet, devices in mappings.items()
        if isinstance(devices, list | tuple | set | frozenset)
    }

"""Turn a heartbeat into a stored request, or, nearly always, into nothing."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from neutron_lib.agent import constants as agent_constants
from neutron_lib.callbacks import events, registry, resources
from oslo_log import log

from neutron_rp_sync.queue.causes import Cause
from neutron_rp_sync.queue.pool import Queue
from neutron_rp_sync.reporters.report import parse_report
from neutron_rp_sync.reporters.sync_state import ReporterKey
from neutron_rp_sync.sources.agents import AgentSource

LOG = log.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class AgentListener:
    """Runs on Neutron's own threads: it never calls Placement, nor raises."""

    agents: AgentSource
    queue: Queue

    def subscribe(self) -> None:
        for event in (events.AFTER_CREATE, events.AFTER_UPDATE):
            registry.subscribe(self._on_update, resources.AGENT, event)

    def _on_update(
        self, resource: str, event: str, trigger: object, payload: Any
    ) -> None:
        try:
            # Agents have other events too; only a heartbeat has a status.
            if 'status' in payload.metadata:
                self._request_if_needed(
                    ReporterKey(self.agents.name, payload.resource_id),
                    payload.desired_state,
                    payload.states[1],
                )
        except Exception:
            LOG.exception(
                'Cannot store the request to sync agent %s; it is left to '
                'the next heartbeat',
                payload.resource_id,
            )

    def _request_if_needed(
        self, key: ReporterKey, state: Mapping[str, Any], previous: Any
    ) -> None:
        raw = self.agents.parse_heartbeat(state)
        if raw is None:
            return
        if previous is None:
            hypervisors = parse_report(raw).hypervisors_of_devices
            self.queue.request(key, Cause.NEW_AGENT, hypervisors=hypervisors)
            return
        before = self.agents.parse_heartbeat(
            {**state, 'configurations': previous.configurations}
        )
        changed = before is None or before.digest != raw.digest
        if state.get('start_flag'):
            cause = Cause.RESTART
        elif changed:
            cause = Cause.CHANGED_REPORT
        elif not previous.resources_synced:
            cause = Cause.RETRY
        else:
            if state['agent_status'] == agent_constants.AGENT_REVIVED:
                self.queue.request(key, Cause.AGENT_STATE)
            return
        # We may not be the ones who synced the report before this one.
        hypervisors = set()
        if before and changed:
            hypervisors = parse_report(before).hypervisors_with_capacity
        self.queue.request(key, cause, hypervisors=hypervisors)

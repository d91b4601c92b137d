"""Turn a heartbeat into a stored request, or, nearly always, into nothing."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from neutron_lib.agent import constants as agent_constants
from neutron_lib.callbacks import events, registry, resources
from oslo_log import log

from neutron_rp_sync.codes import Trigger
from neutron_rp_sync.queue import store as queue_store
from neutron_rp_sync.queue.pool import Wake
from neutron_rp_sync.reporters.report import parse_report
from neutron_rp_sync.reporters.sync_state import ReporterKey
from neutron_rp_sync.sources.agents import AgentSource

LOG = log.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class AgentListener:
    """Runs on Neutron's own threads: it never calls Placement, nor raises."""

    agents: AgentSource
    wake: Wake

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
            self.wake(
                [queue_store.request(key, Trigger.NEW_AGENT, hypervisors)]
            )
            return
        before = self.agents.parse_heartbeat(
            {**state, 'configurations': previous.configurations}
        )
        changed = before is None or before.digest != raw.digest
        if state.get('start_flag'):
            trigger = Trigger.RESTART
        elif changed:
            trigger = Trigger.CHANGED
        elif not previous.resources_synced:
            trigger = Trigger.RETRY
        else:
            if state['agent_status'] == agent_constants.AGENT_REVIVED:
                self.wake([queue_store.review(key)])
            return
        # We may not be the ones who synced the report before this one.
        hypervisors = set()
        if before and changed:
            hypervisors = parse_report(before).hypervisors_with_capacity
        self.wake([queue_store.request(key, trigger, hypervisors)])

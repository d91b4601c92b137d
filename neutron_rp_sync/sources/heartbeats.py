"""Request a sync when a heartbeat needs one. Most heartbeats do not."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

from neutron_lib.agent import constants as agent_constants
from neutron_lib.callbacks import events, registry, resources
from oslo_log import log

from neutron_rp_sync.db import engine
from neutron_rp_sync.queue.causes import Cause
from neutron_rp_sync.queue.pool import Queue
from neutron_rp_sync.reporters import host_index
from neutron_rp_sync.reporters.report import parse_report
from neutron_rp_sync.reporters.sync_state import ReporterKey
from neutron_rp_sync.sources.agents import AgentSource

LOG = log.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class AgentListener:
    """Runs inside heartbeats, so it never calls Placement and never raises."""

    agents: AgentSource
    queue: Queue

    def subscribe(self) -> None:
        for event in (events.AFTER_CREATE, events.AFTER_UPDATE):
            registry.subscribe(self._on_update, resources.AGENT, event)

    def _on_update(
        self, resource: str, event: str, trigger: object, payload: Any
    ) -> None:
        try:
            # Other updates of an agent publish this event too. Only a
            # heartbeat has ``status`` in its metadata.
            if 'status' in payload.metadata:
                with engine.hurried():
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
            # List the agent under its host now, not when its sync starts. The
            # sync of a bridge then sees the SR-IOV agent that started with it,
            # and writes the right traits the first time.
            index = functools.partial(
                host_index.add_host, key=key, host=raw.host
            )
            self.queue.request(
                key, Cause.NEW_AGENT, hypervisors=hypervisors, change=index
            )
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
        # Pass on the previous report's hypervisors. If the in-tree plugin
        # synced that report, we have no record of the capacity to remove.
        hypervisors = set()
        if before and changed:
            hypervisors = parse_report(before).hypervisors_with_capacity
        self.queue.request(key, cause, hypervisors=hypervisors)

"""Turn a heartbeat into a stored request, or, nearly always, into nothing."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from oslo_log import log

from neutron_rp_sync.codes import Trigger
from neutron_rp_sync.db import queue
from neutron_rp_sync.model import raw_report as heartbeat
from neutron_rp_sync.model import report
from neutron_rp_sync.model.drivers import Drivers
from neutron_rp_sync.sync.workers import Pool

LOG = log.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class HeartbeatListener:
    drivers: Drivers
    pool: Pool

    def on_agent_event(
        self, resource: str, event: str, trigger: object, payload: Any
    ) -> None:
        """Runs on the heartbeat's thread: never call Placement, nor raise."""
        try:
            # Agents have other events too; only a heartbeat has a status.
            if 'status' in payload.metadata:
                self._consider(
                    payload.resource_id,
                    payload.desired_state,
                    payload.states[1],
                )
        except Exception:
            LOG.exception(
                'Cannot store the request to sync agent %s; it is left to '
                'the audit',
                payload.resource_id,
            )

    def _consider(
        self, agent_id: str, state: Mapping[str, Any], previous: Any
    ) -> None:
        beat = heartbeat.of(self.drivers, state)
        if beat is None:
            return
        if previous is None:
            first = report.parse(beat)
            owed = queue.request(agent_id, Trigger.NEW_AGENT, first.listed)
            self.pool.wake([owed])
            return
        before = heartbeat.of(
            self.drivers, {**state, 'configurations': previous.configurations}
        )
        changed = before is None or before.digest != beat.digest
        if state.get('start_flag'):
            trigger = Trigger.RESTART
        elif changed:
            trigger = Trigger.CHANGED
        elif not previous.resources_synced:
            trigger = Trigger.RETRY
        else:
            return
        # We may not be the ones who synced the report before this one.
        left: set[str] = set()
        if before and changed:
            left = report.parse(before).required
        self.pool.wake([queue.request(agent_id, trigger, left)])

"""ORM listeners on the ``agents`` table, which has no PRECOMMIT event."""

import dataclasses
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa
from neutron.db.models.agent import Agent
from neutron_lib.db import api as db_api
from oslo_log import log
from sqlalchemy import orm

from neutron_rp_sync.queue import store as queue_store
from neutron_rp_sync.queue.causes import Cause
from neutron_rp_sync.queue.orphans import leave_orphans
from neutron_rp_sync.queue.pool import Queue
from neutron_rp_sync.reporters import raw_report
from neutron_rp_sync.reporters import rows as reporter_rows
from neutron_rp_sync.reporters.sync_state import ReporterKey
from neutron_rp_sync.sources.agents import AgentSource

LOG = log.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class AgentRowListener:
    """Reacts when an agent's report or admin state changes, or it is deleted.

    Our own tables are written only after Neutron's transaction has ended, so
    that a fault in them cannot fail a heartbeat.
    """

    agents: AgentSource
    queue: Queue

    def subscribe(self) -> None:
        db_api.sqla_listen(Agent, 'after_update', self._on_update)
        db_api.sqla_listen(Agent, 'before_delete', self._on_delete)

    def _on_update(
        self, mapper: object, connection: sa.Connection, agent: Any
    ) -> None:
        if agent.agent_type not in self.agents.namings:
            return
        key = ReporterKey(self.agents.name, agent.id)
        columns = sa.inspect(agent).attrs
        for before in columns.configurations.history.deleted:
            # Compare digests: ``configurations`` also holds counters, whose
            # changes need no sync.
            digest = self._digest(agent, agent.configurations)
            if digest not in (None, self._digest(agent, before)):
                # Clear ``resources_synced`` in the heartbeat's transaction. If
                # Neutron dies before storing our sync request, the next
                # heartbeat sees that it is not True and requests the sync.
                queue_store.end_true(connection, key)
        if columns.admin_state_up.history.deleted:
            self._afterwards(
                agent, lambda: self.queue.request(key, Cause.AGENT_STATE)
            )

    def _on_delete(
        self, mapper: object, connection: sa.Connection, agent: Any
    ) -> None:
        if agent.agent_type not in self.agents.namings:
            return
        key = ReporterKey(self.agents.name, agent.id)
        try:
            row = reporter_rows.get_within(connection, key)
        except Exception:
            LOG.exception('Cannot read agent %s before it is deleted', key.id)
            return
        if row:
            self._afterwards(
                agent,
                lambda: leave_orphans(
                    self.queue, self.agents.to_reporter(row)
                ),
            )

    def _digest(self, agent: Any, configurations: str) -> str | None:
        state = {
            **agent,
            'configurations': raw_report.load_configurations(configurations),
        }
        try:
            raw = self.agents.parse_heartbeat(state)
            return raw.digest if raw else None
        except Exception:  # A malformed report must not fail the heartbeat.
            LOG.exception('Cannot read the report of agent %s', agent.id)
            return None

    def _afterwards(self, agent: Any, request: Callable[[], None]) -> None:
        """Call ``request`` once the agent's outermost transaction has ended.

        It is called after a rollback too. That is harmless, because the sync
        reads the agents from the database again.
        """
        waiting, agent_id = [request], agent.id

        def run(session: orm.Session, ended: orm.SessionTransaction) -> None:
            try:
                if ended.parent is None and waiting:
                    waiting.pop()()
            except Exception:
                LOG.exception(
                    'Cannot store the request to sync agent %s', agent_id
                )

        sa.event.listen(
            orm.object_session(agent), 'after_transaction_end', run
        )

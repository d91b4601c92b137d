"""/agent-resource-syncs: list, show, resync and plan."""

import dataclasses
import datetime
from typing import Any

from oslo_utils import timeutils

from neutron_rp_sync.api import definition, exceptions, preview
from neutron_rp_sync.api.paging import Query
from neutron_rp_sync.codes import Trigger
from neutron_rp_sync.db import agents, engine, listing, queue
from neutron_rp_sync.model.report import Report
from neutron_rp_sync.sync.reconcile import Reconciler
from neutron_rp_sync.sync.workers import Pool
from neutron_rp_sync.text import quote

Sync = dict[str, Any]
Syncs = list[Sync]


@dataclasses.dataclass(frozen=True)
class SyncApi:
    reconciler: Reconciler
    pool: Pool
    agent_down_time: int

    def list(self, query: Query) -> Syncs:
        marker = query.marker.lower() if query.marker else None
        try:
            page = self._page(
                query.conditions(definition.SYNCS),
                sorts=query.order(definition.SYNCS),
                limit=query.limit,
                marker=marker,
            )
        except listing.UnknownMarker:
            raise exceptions.AgentResourceSyncNotFound(
                id=quote(marker), reason='the marker names no agent'
            ) from None
        return query.present(page)

    def show(self, agent_id: str) -> Sync:
        found = self._page({'id': [agent_id.lower()]})
        if not found:
            self._taking_part(agent_id)  # It knows the reason.
            raise exceptions.AgentResourceSyncNotFound(
                id=quote(agent_id), reason='it has only just begun to report'
            )
        return found[0]

    def resync(self, agent_id: str) -> Sync:
        agent, reported = self._taking_part(agent_id)
        owed = queue.request(agent.id, Trigger.MANUAL, reported.suspected)
        try:
            # Before the worker starts, so that this shows the request.
            return self.show(agent.id)
        finally:
            self.pool.wake([owed])

    def plan(self, agent_id: str) -> dict[str, Any]:
        agent, reported = self._taking_part(agent_id)
        with exceptions.placement_needed():
            return preview.of(self.reconciler, agent, reported)

    def _page(self, filters: dict[str, Any], **paging: Any) -> Syncs:
        silence = datetime.timedelta(seconds=self.agent_down_time)
        rows = listing.page(
            self.reconciler.drivers,
            timeutils.utcnow() - silence,
            filters,
            **paging,
        )
        for row in rows:
            row['warnings'] = row['warnings'] or []
            for name, value in row.items():
                if isinstance(value, datetime.datetime):
                    row[name] = value.isoformat(timespec='seconds') + 'Z'
        return rows

    def _taking_part(self, agent_id: str) -> tuple[agents.Agent, Report]:
        drivers = self.reconciler.drivers
        agent = None
        if engine.comparable(agent_id):
            agent = agents.get(agent_id.lower())
        if agent is None:
            reason = (
                "there is no such agent, or it is one of ML2/OVN's, which "
                'writes its providers itself'
            )
        elif agent.agent_type not in drivers:
            reason = (
                f'agents of the type {quote(agent.agent_type)} report no '
                'resources to Placement'
            )
        elif reported := agent.report(drivers):
            return agent, reported
        else:
            reason = 'its last heartbeat has no resource_provider_bandwidths'
        raise exceptions.AgentResourceSyncNotFound(
            id=quote(agent_id), reason=reason
        )

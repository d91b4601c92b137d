"""/agent-resource-syncs: list, show, resync and plan."""

import dataclasses
import datetime
from typing import Any

from neutron_rp_sync.api import exceptions, views
from neutron_rp_sync.api.definitions import agent_resource_sync as definition
from neutron_rp_sync.api.paging import Query, spell_ids
from neutron_rp_sync.api.resource import Item, Items, Resource, identify_caller
from neutron_rp_sync.codes import Action
from neutron_rp_sync.history import store as history
from neutron_rp_sync.history.event import Event
from neutron_rp_sync.providers.directory import Directory
from neutron_rp_sync.queue import store as queue_store
from neutron_rp_sync.queue.causes import Cause
from neutron_rp_sync.queue.pool import Queue
from neutron_rp_sync.reporters import listing
from neutron_rp_sync.reporters.report import Report
from neutron_rp_sync.reporters.reporter import Reporter
from neutron_rp_sync.sync.reconcile import Reconciler
from neutron_rp_sync.text import quote


@dataclasses.dataclass(frozen=True)
class Syncs(Resource):
    name = definition.SYNC
    collection = definition.SYNCS
    attributes = definition.RESOURCE_ATTRIBUTE_MAP[collection]
    actions = tuple(definition.ACTION_MAP[name])

    directory: Directory
    reconciler: Reconciler
    queue: Queue

    def list(self, context: Any, query: Query) -> Items:
        try:
            page = self._page(
                query.conditions,
                sorts=query.order,
                limit=query.page_size,
                marker=query.marker or None,
            )
        except listing.UnknownSyncMarker:
            raise exceptions.AgentResourceSyncNotFound(
                id=quote(query.marker), reason='the marker names no agent'
            ) from None
        return query.present(page)

    def show(self, context: Any, id: str) -> Item:
        found = self._page({'id': spell_ids([id])})
        if not found:
            self._find(id)  # Raises a 404 that gives the exact reason.
            raise exceptions.AgentResourceSyncNotFound(
                id=quote(id), reason='it has only just begun to report'
            )
        return found[0]

    def resync(self, context: Any, id: str) -> Item:
        reporter, report = self._find(id)
        caller = identify_caller(context)
        history.add(
            [
                Event(
                    Action.RESYNC,
                    reporter.id,
                    reporter.agent_type,
                    reporter.host,
                    **caller,
                )
            ]
        )
        work = queue_store.request(
            reporter.key,
            Cause.OPERATOR,
            report.hypervisors_to_search,
            requested_by=caller,
        )
        try:
            # Build the reply before waking the worker, so that it shows the
            # request as pending.
            return {self.name: self.show(context, reporter.id)}
        finally:
            self.queue.wake([work])

    def plan(self, context: Any, id: str) -> Item:
        reporter, _ = self._find(id)
        plan = self.reconciler.preview(reporter)
        return views.show_plan(reporter, plan, self.directory)

    def _page(self, filters: dict[str, Any], **paging: Any) -> Items:
        rows = listing.page(
            self.directory.sources.agent_types, filters, **paging
        )
        for row in rows:
            for name, value in row.items():
                if isinstance(value, datetime.datetime):
                    row[name] = views.show_time(value)
        return rows

    def _find(self, agent_id: str) -> tuple[Reporter, Report]:
        rows = map(self.directory.sources.find_row, spell_ids([agent_id]))
        row = next(filter(None, rows), None)
        if row is None:
            reason = 'there is no such agent, or its providers are not ours'
        elif not self.directory.sources.takes_part(row):
            reason = (
                f'agents of the type {quote(row.fields["agent_type"])} report '
                'no resources to Placement'
            )
        elif (reporter := self.directory.sources.to_reporter(row)).report:
            # Apply the agent's current liveness and admin state, as a real
            # request would, so that a dry run plans the same writes.
            reviewed = dataclasses.replace(reporter, sync=row.review())
            return reviewed, reporter.report
        else:
            reason = 'its last heartbeat has no resource_provider_bandwidths'
        raise exceptions.AgentResourceSyncNotFound(
            id=quote(agent_id), reason=reason
        )

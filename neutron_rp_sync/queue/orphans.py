"""Queue syncs for *orphans*: our providers that no agent reports."""

from collections.abc import Mapping

import sqlalchemy as sa
from oslo_utils import timeutils

from neutron_rp_sync.db import engine
from neutron_rp_sync.db.models import ORPHANS, orphan_syncs, orphans
from neutron_rp_sync.model import stored
from neutron_rp_sync.model.naming import ProviderKey, ProviderNaming
from neutron_rp_sync.queue.causes import Cause
from neutron_rp_sync.queue.pool import Queue
from neutron_rp_sync.reporters import deleted_agents
from neutron_rp_sync.reporters.reporter import Reporter
from neutron_rp_sync.reporters.sync_state import ReporterKey


def request(
    queue: Queue,
    naming: ProviderNaming,
    key: ProviderKey,
    cause: Cause,
    requested_by: Mapping[str, str | None] | None = None,
) -> ReporterKey:
    """Give an orphan a row of its own, and ask for its sync."""
    row = ReporterKey(ORPHANS, naming.provider_uuid(*key))
    values = {
        'agent_type': naming.agent_type,
        'host': engine.storable(key.hypervisor)[:255],
        'configurations': stored.dump(key),
        'started_at': timeutils.utcnow(),
    }

    def add_row(connection: sa.Connection) -> None:
        engine.upsert(connection, orphans.c.id, row.id, values)

    queue.request(row, cause, requested_by=requested_by, change=add_row)
    return row


@engine.transaction
def purge(connection: sa.Connection) -> None:
    """Delete the rows whose work is done."""
    syncs = orphan_syncs.c
    busy = sa.select(syncs.agent_id).where(
        syncs.lease_token.is_not(None) | syncs.watched
    )
    done = sa.select(orphans.c.id).where(
        orphans.c.resources_synced, orphans.c.id.not_in(busy)
    )
    if ids := connection.scalars(done.limit(1000)).all():
        connection.execute(
            orphans.delete().where(
                orphans.c.id.in_(ids), orphans.c.resources_synced
            )
        )


def leave_orphans(queue: Queue, reporter: Reporter) -> None:
    """Queue the closing of a deleted agent's providers that have capacity."""
    deleted_agents.remember(reporter)
    keys = set(reporter.last_offered)
    # If we never synced the agent, the audit finds its providers instead.
    if reporter.report and reporter.sync.trigger:
        keys.update(filter(reporter.capacity_at, reporter.report.offers))
    for key in sorted(keys, key=str):
        request(queue, reporter.naming, key, Cause.DELETED_AGENT)

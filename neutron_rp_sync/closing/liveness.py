"""Find the reporters (agents and chassis) to close to new ports or reopen."""

import datetime
from typing import NamedTuple

import sqlalchemy as sa
from oslo_utils import timeutils

from neutron_rp_sync.codes import ClosedReason
from neutron_rp_sync.db import engine
from neutron_rp_sync.db.models import ORPHANS, TABLES, orphan_syncs
from neutron_rp_sync.reporters import listing
from neutron_rp_sync.reporters.rows import AgentTypes
from neutron_rp_sync.reporters.sync_state import ReporterKey

# ovn-controller deletes its chassis while it restarts. Wait this long before
# closing, so that a restart does not close the bridges.
_GRACE = datetime.timedelta(seconds=10)


class LivenessChanges(NamedTuple):
    # Alive again, or disabled or enabled by an operator. The closing pass
    # applies all of these at once.
    certain: list[ReporterKey]
    # Dead and still open; the longest dead come first.
    dead: list[ReporterKey]
    # Those with a provider that is closed by reserving only its free part. A
    # departing server frees capacity there, so each pass syncs them again.
    watched: list[ReporterKey]


class FleetSize(NamedTuple):
    """How many reporters are enabled, and how many of those are alive.

    A disabled agent is left out: it must not release the brake for the others.
    """

    total: int
    alive: int


@engine.transaction
def list_changes(
    connection: sa.Connection, agent_types: AgentTypes
) -> LivenessChanges:
    """List the reporters that the closing pass must act on.

    Reporters that this plugin has never synced are left out.
    """
    found = LivenessChanges([], [], [])
    for source, types in agent_types.items():
        tables = TABLES[source]
        reporters, syncs = tables.reporters.c, tables.syncs.c
        expected = sa.case(
            (
                ~reporters.get('admin_state_up', sa.true()),
                ClosedReason.AGENT_DISABLED.value,
            ),
            (~tables.alive, ClosedReason.AGENT_DOWN.value),
            else_='',
        )
        closed = sa.func.coalesce(syncs.closed, '')
        query = (
            listing.select_taking_part(tables, types)
            .add_columns(
                reporters.id, expected, closed, reporters.heartbeat_timestamp
            )
            .where(
                syncs.agent_id.is_not(None),
                (expected != closed) | syncs.watched,
            )
            .order_by(reporters.heartbeat_timestamp, reporters.id)
        )
        for reporter_id, now, before, seen in connection.execute(query):
            key = ReporterKey(source, reporter_id)
            if now == before:
                found.watched.append(key)
            elif before or now != ClosedReason.AGENT_DOWN:
                found.certain.append(key)
            elif seen < timeutils.utcnow() - _GRACE:
                found.dead.append(key)
    watched = sa.select(orphan_syncs.c.agent_id).where(orphan_syncs.c.watched)
    found.watched.extend(
        ReporterKey(ORPHANS, uuid) for uuid in connection.scalars(watched)
    )
    return found


@engine.transaction
def count(connection: sa.Connection, agent_types: AgentTypes) -> FleetSize:
    total = alive = 0
    for source, types in agent_types.items():
        tables = TABLES[source]
        query = listing.select_taking_part(tables, types).add_columns(
            sa.func.count(), sa.func.count(sa.case((tables.alive, 1)))
        )
        is_enabled = tables.reporters.c.get('admin_state_up', sa.true())
        size, of_those = connection.execute(query.where(is_enabled)).one()
        total, alive = total + size, alive + of_those
    return FleetSize(total, alive)

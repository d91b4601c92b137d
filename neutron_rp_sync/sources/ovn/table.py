"""The ``rp_sync_chassis`` table: our copy of OVN's chassis.

Several workers write to the table. ``write`` is a compare-and-swap on
``revision``, and takes the caller's connection so that a change commits
together with the request for its sync.
"""

import datetime
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import sqlalchemy as sa

from neutron_rp_sync.db import engine
from neutron_rp_sync.db.models import chassis


class Overtaken(Exception):
    """Another worker changed the row after it was read."""


class Stored(NamedTuple):
    id: str
    agent_type: str
    host: str
    configurations: str
    resources_synced: bool | None
    alive: bool
    started_at: datetime.datetime
    heartbeat_timestamp: datetime.datetime
    vanished_at: datetime.datetime | None
    revision: int


_SELECT = sa.select(*(chassis.c[name] for name in Stored._fields))
_VANISHED = chassis.c.vanished_at.is_not(None)


def read(names: Collection[str] | None = None) -> dict[str, Stored]:
    if names is None:
        return _read(sa.true())
    return _read(engine.is_one_of(chassis.c.id, names))


def get(name: str) -> Stored | None:
    return read([name]).get(name)


def read_vanished() -> dict[str, Stored]:
    return _read(_VANISHED)


def _read(condition: sa.ColumnElement[bool]) -> dict[str, Stored]:
    rows = engine.fetch(_SELECT.where(condition))
    return {row.id: Stored(*row) for row in rows}


def read_resources_synced() -> dict[str, bool | None]:
    query = sa.select(chassis.c.id, chassis.c.resources_synced)
    return {row.id: row.resources_synced for row in engine.fetch(query)}


def read_newest_indexes() -> dict[str, int]:
    """Return the highest Raft index that was stored, for each cluster."""
    query = (
        sa.select(chassis.c.sb_cluster, sa.func.max(chassis.c.sb_index))
        .where(chassis.c.sb_cluster.is_not(None))
        .group_by(chassis.c.sb_cluster)
    )
    return {row[0]: row[1] for row in engine.fetch(query)}


@engine.transaction
def forget_indexes(connection: sa.Connection) -> None:
    connection.execute(chassis.update().values(sb_cluster=None, sb_index=None))


def write(
    connection: sa.Connection,
    name: str,
    seen: Stored | None,
    values: Mapping[str, Any],
) -> None:
    """Insert or update a chassis.

    :raises Overtaken: if the row is no longer as it was seen.
    """
    is_named = chassis.c.id == name
    if seen:
        update = chassis.update().where(
            is_named, chassis.c.revision == seen.revision
        )
        changed = update.values(revision=seen.revision + 1, **values)
        if not connection.execute(changed).rowcount:
            raise Overtaken
    elif connection.scalar(sa.select(chassis.c.id).where(is_named)):
        raise Overtaken
    else:
        # If another worker inserts the row first, we get a duplicate key, and
        # the retried transaction raises Overtaken.
        connection.execute(chassis.insert().values(id=name, **values))


@engine.transaction
def set_dead(
    connection: sa.Connection, last_seen: Mapping[str, datetime.datetime]
) -> None:
    """Mark these chassis as dead, and all others still in OVN as alive."""
    query = sa.select(chassis.c.id, chassis.c.alive).where(
        ~_VANISHED, ~chassis.c.alive | chassis.c.id.in_(list(last_seen))
    )
    for name, alive in connection.execute(query).all():
        update = chassis.update().where(chassis.c.id == name, ~_VANISHED)
        if name not in last_seen:
            connection.execute(update.values(alive=True))
        elif alive:
            connection.execute(
                update.values(alive=False, heartbeat_timestamp=last_seen[name])
            )


@engine.transaction
def delete_unless_restarted(connection: sa.Connection, seen: Stored) -> bool:
    deleted = connection.execute(
        chassis.delete().where(
            chassis.c.id == seen.id, chassis.c.started_at == seen.started_at
        )
    )
    return bool(deleted.rowcount)

"""Store admitted guarantees until they are placed, and order admissions."""

from collections.abc import Collection
from typing import NamedTuple

import sqlalchemy as sa

from neutron_rp_sync.db import engine
from neutron_rp_sync.db.models import admissions

_port_id = admissions.c.port_id


class Pending(NamedTuple):
    port_id: str
    due_ms: int
    is_reserved: bool


def add(
    connection: sa.Connection, port_ids: Collection[str], seconds: int
) -> None:
    """Store ports as admitted, and due in so many seconds."""
    values = {'due_ms': engine.Clock() + 1000 * seconds, 'is_reserved': False}
    for port_id in sorted(port_ids):
        engine.upsert(connection, _port_id, port_id, values)


@engine.transaction
def add_reserved(connection: sa.Connection, port_ids: Collection[str]) -> None:
    """Store ports as due at once, unless they are pending already."""
    for port_id in {*port_ids} - {*connection.scalars(sa.select(_port_id))}:
        connection.execute(
            admissions.insert().values(port_id=port_id, is_reserved=True)
        )


@engine.transaction
def note_reserved(
    connection: sa.Connection, port_ids: Collection[str]
) -> None:
    """Mark ports as reserved, and due to be placed at once."""
    update = admissions.update().where(_port_id.in_(port_ids))
    connection.execute(update.values(due_ms=0, is_reserved=True))


def list_ids() -> set[str]:
    return {row.port_id for row in engine.fetch(sa.select(_port_id))}


def list_due() -> list[Pending]:
    due_ms = admissions.c.due_ms
    query = sa.select(admissions).where(due_ms <= engine.Clock())
    return [Pending(*row) for row in engine.fetch(query.order_by(due_ms))]


@engine.transaction
def postpone(
    connection: sa.Connection, rows: Collection[Pending], seconds: int
) -> list[Pending]:
    """Make rows due later, and return them as they are now.

    A row that another worker has changed is left alone, and left out.
    """
    now: int = connection.execute(sa.select(engine.Clock())).scalar_one()
    due_ms = now + 1000 * seconds
    return [
        row._replace(due_ms=due_ms)
        for row in rows
        if connection.execute(
            admissions.update().where(_is_still(row)).values(due_ms=due_ms)
        ).rowcount
    ]


@engine.transaction
def remove(connection: sa.Connection, rows: Collection[Pending]) -> None:
    """Delete the rows, but for ports that were admitted again since."""
    for row in rows:
        connection.execute(admissions.delete().where(_is_still(row)))


def _is_still(row: Pending) -> sa.ColumnElement[bool]:
    return (_port_id == row.port_id) & (admissions.c.due_ms == row.due_ms)

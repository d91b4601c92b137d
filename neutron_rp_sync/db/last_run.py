"""What the periodic workers last saw, by name, for any server to read."""

from typing import Any, NamedTuple

import sqlalchemy as sa

from neutron_rp_sync.db import engine
from neutron_rp_sync.db.models import statuses


class StoredValue(NamedTuple):
    value: Any
    # Both are in seconds, on the database's clock.
    updated_at: float
    age: float


@engine.transaction
def put(connection: sa.Connection, name: str, value: object) -> None:
    values = {'value': value, 'updated_ms': engine.Clock()}
    update = statuses.update().where(statuses.c.name == name).values(values)
    if not connection.execute(update).rowcount:
        # The loser of this race meets a duplicate key, and tries again.
        connection.execute(statuses.insert().values(name=name, **values))


def read(*names: str) -> dict[str, StoredValue]:
    """Leave out the names that have never been put."""
    query = sa.select(statuses, engine.Clock().label('now_ms'))
    return {
        row.name: StoredValue(
            row.value,
            row.updated_ms / 1000,
            (row.now_ms - row.updated_ms) / 1000,
        )
        for row in engine.fetch(query.where(statuses.c.name.in_(names)))
    }

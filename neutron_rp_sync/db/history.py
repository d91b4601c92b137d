"""The history: writes to Placement, failures, and what operators asked."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from oslo_utils import timeutils

from neutron_rp_sync.db import engine
from neutron_rp_sync.db.models import history
from neutron_rp_sync.model.history import Event


@engine.transaction
def add(connection: sa.Connection, events: Sequence[Event]) -> None:
    now = timeutils.utcnow()
    rows = [
        {'created_at': now, **{k: _fit(k, v) for k, v in vars(event).items()}}
        for event in events
    ]
    connection.execute(history.insert(), rows)


def _fit(column: str, value: Any) -> Any:
    kind = history.c[column].type
    if value is not None and isinstance(kind, sa.String):
        return engine.storable(str(value))[: kind.length]
    return value

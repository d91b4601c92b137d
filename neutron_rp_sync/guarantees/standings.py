"""Store what decides whether a bound port counts. ``Port`` has the rules.

A port is *unchecked* if it came to count in a way that cannot be refused, such
as a router's failover. It is *idle* if an audit finds nothing running on it.
"""

import contextlib
from collections.abc import Collection
from typing import Any

import sqlalchemy as sa
from oslo_db import exception as db_exc

from neutron_rp_sync.db import engine
from neutron_rp_sync.db.models import port_standings
from neutron_rp_sync.guarantees.port import AUDITS_TO_ABANDON, Port

_COLUMNS = port_standings.c


def note_unchecked(port_id: str) -> None:
    _put(port_id, unchecked_ms=engine.Clock())


def note_idle(port: Port) -> None:
    if not port.idle_audits:
        _put(port.id, idle_audits=1)
    elif port.idle_audits < AUDITS_TO_ABANDON:
        _update(port, idle_audits=port.idle_audits + 1)


def note_in_use(port: Port) -> None:
    """Count an idle port again. If it was abandoned, its room may be sold."""
    if port.idle_audits >= AUDITS_TO_ABANDON:
        _update(port, idle_audits=0, unchecked_ms=engine.Clock())
    else:
        _update(port, idle_audits=0)


@engine.transaction
def forget(connection: sa.Connection, port_ids: Collection[str]) -> None:
    is_one = _COLUMNS.port_id.in_(port_ids)
    connection.execute(port_standings.delete().where(is_one))


def _put(port_id: str, **values: Any) -> None:
    with contextlib.suppress(db_exc.DBReferenceError):  # The port is deleted.
        engine.transaction(engine.upsert)(_COLUMNS.port_id, port_id, values)


@engine.transaction
def _update(connection: sa.Connection, /, port: Port, **values: Any) -> None:
    # A port that was bound anew since the audit read it has no such row.
    connection.execute(
        port_standings.update()
        .filter_by(port_id=port.id, idle_audits=port.idle_audits)
        .values(values)
    )

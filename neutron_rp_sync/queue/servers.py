"""The queue's rows for servers whose allocation must be settled.

A row exists only while its server has work. The row of a port that has no
server bears the port's ID, and leads only to a reservation.
"""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import sqlalchemy as sa
from oslo_db import exception as db_exc
from oslo_utils import uuidutils

from neutron_rp_sync.codes import SettleCause
from neutron_rp_sync.db import engine
from neutron_rp_sync.db.models import admissions, servers
from neutron_rp_sync.model import stored
from neutron_rp_sync.queue.settle_request import Backlog, SettleRequest
from neutron_rp_sync.reporters.sync_state import (
    RETRY_PAUSES,
    Priority,
    ReporterKey,
    WorkItem,
)

SERVERS = 'servers'
# Milliseconds for which a new row is left to the process that stored it.
_GRACE = 15_000
_COLUMNS = servers.c
_IS_FREE = _COLUMNS.lease_token.is_(None) | (
    _COLUMNS.lease_expires_ms <= engine.Clock()
)
_IS_DUE = _COLUMNS.due_ms <= engine.Clock()


class Waiting(NamedTuple):
    """One server's row."""

    id: str
    host: str
    request: SettleRequest
    revision: int = 0
    attempts: int = 0
    lease_token: str | None = None


def work_on(host: str) -> WorkItem:
    """Return the work of settling a host's servers, for the queue's pool."""
    return WorkItem(ReporterKey(SERVERS, host), Priority.RECHECK)


@engine.transaction
def add(connection: sa.Connection, rows: Collection[Waiting]) -> None:
    """Store requests, each merged with any that waits for the same server."""
    found = _read(connection, _COLUMNS.id.in_([row.id for row in rows]))
    waiting = {row.id: row for row in found}
    now = engine.Clock()
    insert = servers.insert().values(requested_ms=now, due_ms=now + _GRACE)
    if new := [
        {'id': row.id, 'host': row.host, 'request': stored.dump(row.request)}
        for row in rows
        if row.id not in waiting
    ]:
        connection.execute(insert, new)
    for row in sorted(row for row in rows if row.id in waiting):
        old = waiting[row.id]
        _swap(
            connection,
            (_COLUMNS.id == row.id) & (_COLUMNS.revision == old.revision),
            host=row.host,
            request=stored.dump(row.request.after(old.request)),
            revision=old.revision + 1,
            attempts=0,
        )


@engine.transaction
def hold(
    connection: sa.Connection, row: Waiting, seconds: int
) -> Waiting | None:
    """Take one server's lease, and queue a row for it if it has none.

    Return None if another holds the lease.
    """
    is_it = _COLUMNS.id == row.id
    with engine.joining(connection):
        if not _read(connection, is_it):
            add([row])
    return next(iter(_lease(connection, is_it, seconds)), None)


@engine.transaction
def amend(
    connection: sa.Connection, held: Waiting, request: SettleRequest
) -> Waiting:
    """Add a request to a row whose lease we hold, and return the row."""
    with engine.joining(connection):
        add([held._replace(request=request)])
    found = _read(connection, _COLUMNS.id == held.id)
    return found[0]._replace(lease_token=held.lease_token)


@engine.transaction
def is_held(connection: sa.Connection, held: Waiting, seconds: int) -> bool:
    """Renew a lease. Return False if another worker has taken it."""
    renew = servers.update().values(
        lease_expires_ms=engine.Clock() + 1000 * seconds
    )
    return bool(connection.execute(renew.where(_is_ours(held))).rowcount)


@engine.transaction
def claim(
    connection: sa.Connection,
    seconds: int,
    host: str | None = None,
    ids: Collection[str] = (),
    most: int | None = None,
) -> list[Waiting]:
    """Lease the rows of a host, or with these IDs, that are new or due."""
    query = (
        sa.select(_COLUMNS.id)
        .where(_COLUMNS.id.in_(ids) if host is None else _COLUMNS.host == host)
        .where(_IS_FREE, _IS_DUE | (_COLUMNS.attempts == 0))
        .order_by(_COLUMNS.due_ms)
    )
    found = connection.scalars(query.limit(most)).all()
    return _lease(connection, _COLUMNS.id.in_(found), seconds) if found else []


@engine.transaction
def release(
    connection: sa.Connection,
    rows: Collection[Waiting],
    waits_for: Mapping[str, str],
) -> bool:
    """Give up the leases, and delete the rows that are done.

    :param waits_for: by server, why it must be tried again later.
    :returns: whether a newer request came for any of them meanwhile.
    """
    is_overtaken = False
    for row in rows:
        as_read = _is_ours(row) & (_COLUMNS.revision == row.revision)
        finish: sa.Executable = servers.delete().where(as_read)
        if row.id in waits_for:
            pause = RETRY_PAUSES[min(row.attempts, len(RETRY_PAUSES) - 1)]
            finish = (
                servers.update()
                .where(as_read)
                .values(
                    lease_token=None,
                    attempts=row.attempts + 1,
                    due_ms=engine.Clock() + 1000 * pause,
                    reason=stored.dump(waits_for[row.id]),
                )
            )
        if not connection.execute(finish).rowcount:
            is_overtaken = True
            free = servers.update().values(lease_token=None)
            connection.execute(free.where(_is_ours(row)))
    return is_overtaken


@engine.transaction
def take_due(connection: sa.Connection) -> list[Waiting]:
    """List the rows that nobody is working on, and mark them as not new."""
    rows = _read(connection, _IS_DUE & _IS_FREE)
    if new := [row.id for row in rows if not row.attempts]:
        mark = servers.update().values(attempts=1)
        connection.execute(mark.where(_COLUMNS.id.in_(new), _IS_DUE))
    return rows


@engine.transaction
def list_following(connection: sa.Connection) -> set[str]:
    """List the servers whose allocation is yet to follow an update."""
    return {
        row.id for row in _read(connection, sa.true()) if row.request.sides
    }


@engine.transaction
def measure_backlog(connection: sa.Connection) -> Backlog:
    count = sa.select(sa.func.count()).select_from(servers).correlate(None)
    oldest = sa.select(
        count.scalar_subquery(),
        engine.Clock() - _COLUMNS.requested_ms,
        _COLUMNS.id,
        _COLUMNS.reason,
    ).order_by(_COLUMNS.requested_ms)
    if row := connection.execute(oldest.limit(1)).first():
        return Backlog(row[0], row[1] / 1000, row[2], stored.load(str, row[3]))
    return Backlog()


@engine.transaction
def adopt_admissions(connection: sa.Connection) -> None:
    """Queue the guarantees that release 2.0 had admitted and not placed."""
    bindings = sa.table(
        'ml2_port_bindings', *map(sa.column, ('port_id', 'host'))
    )
    ports = sa.table('ports', *map(sa.column, ('id', 'device_id')))
    query = sa.select(ports.c.device_id, bindings.c.host).where(
        ports.c.id == admissions.c.port_id,
        ports.c.id == bindings.c.port_id,
        sa.func.length(ports.c.device_id) == 36,
    )
    request = SettleRequest(SettleCause.PORT_UPDATE, mends=True)
    if found := {row[0]: row[1] for row in connection.execute(query)}:
        with engine.joining(connection):
            add([Waiting(*each, request) for each in found.items()])
    connection.execute(admissions.delete())


def _read(connection: sa.Connection, condition: Any) -> list[Waiting]:
    # A damaged request counts as an empty one, and is left to the audit.
    empty = SettleRequest(SettleCause.AUDIT)
    return [
        Waiting(
            row.id,
            row.host,
            stored.load(SettleRequest, row.request) or empty,
            row.revision,
            row.attempts,
            row.lease_token,
        )
        for row in connection.execute(sa.select(servers).where(condition))
    ]


def _lease(
    connection: sa.Connection, condition: Any, seconds: int
) -> list[Waiting]:
    token = uuidutils.generate_uuid()
    connection.execute(
        servers.update()
        .where(condition, _IS_FREE)
        .values(
            lease_token=token, lease_expires_ms=engine.Clock() + 1000 * seconds
        )
    )
    return _read(connection, condition & (_COLUMNS.lease_token == token))


def _is_ours(row: Waiting) -> sa.ColumnElement[bool]:
    return (_COLUMNS.id == row.id) & (_COLUMNS.lease_token == row.lease_token)


def _swap(connection: sa.Connection, condition: Any, **values: Any) -> None:
    update = servers.update().where(condition).values(values)
    if not connection.execute(update).rowcount:
        raise db_exc.RetryRequest(RuntimeError("A server's request changed"))

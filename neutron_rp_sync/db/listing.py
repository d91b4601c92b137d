"""Sync states for the API: filtered, sorted and paged in SQL."""

import datetime
from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from neutron_rp_sync.codes import State
from neutron_rp_sync.db import agents as agent_reads
from neutron_rp_sync.db import engine
from neutron_rp_sync.db.models import agents, syncs
from neutron_rp_sync.model import raw_report as heartbeat
from neutron_rp_sync.model.drivers import Drivers

_NEVER = datetime.datetime(1970, 1, 1)
_ANY_CASE = ('host', 'agent_type')
_REQUESTED = syncs.c.requested_revision > syncs.c.finished_revision
_LEASED = sa.and_(
    syncs.c.lease_token.is_not(None), syncs.c.lease_expires_ms > engine.Clock()
)
_STATE = sa.case(
    (sa.and_(_REQUESTED, _LEASED), State.SYNCING.value),
    (_REQUESTED, State.PENDING.value),
    (syncs.c.error_code.is_not(None), State.FAILED.value),
    (agents.c.resources_synced.is_(None), State.PENDING.value),
    (agents.c.resources_synced == sa.true(), State.SYNCED.value),
    else_=State.FAILED.value,
)
_FIELDS: dict[str, sa.ColumnElement[Any]] = {
    'id': agents.c.id,
    'host': agents.c.host,
    'agent_type': agents.c.agent_type,
    'alive': agents.c.heartbeat_timestamp >= sa.bindparam('alive_since'),
    'state': _STATE,
    'resources_synced': agents.c.resources_synced,
    'trigger': syncs.c.trigger,
    'attempts': sa.func.coalesce(syncs.c.attempts, 0),
    'error_code': syncs.c.error_code,
    'error_message': syncs.c.error_message,
    'warnings': syncs.c.warnings,
    'requested_at': syncs.c.requested_at,
    'requested_revision': sa.func.coalesce(syncs.c.requested_revision, 0),
    'finished_revision': sa.func.coalesce(syncs.c.finished_revision, 0),
    'last_attempt_at': syncs.c.last_attempt_at,
    'last_synced_at': syncs.c.last_synced_at,
}
_SELECT = sa.select(
    *agent_reads.COLUMNS,
    *(column.label(f'api_{name}') for name, column in _FIELDS.items()),
).select_from(agent_reads.WITH_SYNCS)


class UnknownMarker(Exception):
    pass


@engine.transaction
def page(
    connection: sa.Connection,
    drivers: Drivers,
    alive_since: datetime.datetime,
    filters: Mapping[str, Sequence[Any]],
    sorts: Sequence[tuple[str, bool]] = (('id', True),),
    limit: int | None = None,
    marker: str | None = None,
) -> list[dict[str, Any]]:
    """List the agents that take part. The sorts must include ``id``."""
    keys = [(_sort_key(name), ascending) for name, ascending in sorts]
    query = _SELECT.where(
        agents.c.agent_type.in_(drivers),
        agent_reads.MAY_TAKE_PART,
        *(_filter(name, values) for name, values in filters.items()),
    ).order_by(*(key if ascending else key.desc() for key, ascending in keys))
    bound = {'alive_since': alive_since}
    found: list[dict[str, Any]] = []
    # A short page would end the listing, so make up for any row that passed
    # the sieve in SQL and turns out to take no part.
    while True:
        rest = query
        if marker is not None:
            rest = rest.where(_after(connection, keys, marker, bound))
        missing = limit - len(found) if limit else None
        rows = connection.execute(rest.limit(missing), bound).all()
        found.extend(
            dict(zip(_FIELDS, row[len(agent_reads.COLUMNS) :], strict=True))
            for row in rows
            if heartbeat.takes_part(drivers, agent_reads.Agent.of(row).fields)
        )
        if missing is None or len(rows) < missing or len(found) == limit:
            return found
        marker = rows[-1].id


def _filter(name: str, values: Sequence[Any]) -> sa.ColumnElement[bool]:
    column = _FIELDS[name]
    values = list(filter(engine.comparable, values))
    if name in _ANY_CASE:
        return sa.func.lower(column).in_([sa.func.lower(v) for v in values])
    return column.in_(values)


def _sort_key(name: str) -> sa.ColumnElement[Any]:
    """Give a key that is never NULL, so that a marker can be compared."""
    column = _FIELDS[name]
    if isinstance(column.type, sa.Boolean):
        return sa.func.coalesce(sa.type_coerce(column, sa.Integer), -1)
    if isinstance(column.type, sa.DateTime):
        return sa.func.coalesce(column, _NEVER)
    if name in ('trigger', 'error_code'):
        return sa.func.coalesce(column, '')
    return column


def _after(
    connection: sa.Connection,
    keys: Sequence[tuple[sa.ColumnElement[Any], bool]],
    marker: str,
    bound: Mapping[str, Any],
) -> sa.ColumnElement[bool]:
    last = None
    if engine.comparable(marker):
        last = connection.execute(
            sa.select(*(key for key, _ in keys))
            .select_from(agent_reads.WITH_SYNCS)
            .where(agents.c.id == marker),
            bound,
        ).first()
    if last is None:
        raise UnknownMarker
    ties: list[sa.ColumnElement[bool]] = []
    beyond = []
    for (key, ascending), value in zip(keys, last, strict=True):
        beyond.append(
            sa.and_(*ties, key > value if ascending else key < value)
        )
        ties.append(key == value)
    return sa.or_(*beyond)

"""Sync states for the API: filtered, sorted and paged in SQL."""

import datetime
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from oslo_utils import timeutils

from neutron_rp_sync.codes import ClosedReason, State
from neutron_rp_sync.db import engine
from neutron_rp_sync.db.models import ALIVE_SINCE, TABLES, Tables
from neutron_rp_sync.model import problems, stored
from neutron_rp_sync.reporters import raw_report
from neutron_rp_sync.reporters import rows as reporter_rows
from neutron_rp_sync.reporters.last_written import LastWritten
from neutron_rp_sync.reporters.rows import AgentTypes

Filters = Mapping[str, Sequence[Any]]
Sync = dict[str, Any]

_STUCK_AFTER = datetime.timedelta(minutes=10)
_NEVER = datetime.datetime(1970, 1, 1)
_ANY_CASE = ('host', 'agent_type')


class UnknownSyncMarker(Exception):
    pass


@engine.transaction
def page(
    connection: sa.Connection,
    agent_types: AgentTypes,
    filters: Filters,
    sorts: Sequence[tuple[str, bool]] = (('id', True),),
    limit: int | None = None,
    marker: str | None = None,
) -> list[Sync]:
    """Return one page of the agents and chassis that report resources.

    :param sorts: must include ``id``, so that the order is total.
    """
    syncs = _select(agent_types, filters)
    keys = [(_sort_key(syncs.c[name]), ascending) for name, ascending in sorts]
    query = (
        sa.select(syncs)
        .where(syncs.c.may_take_part)
        .order_by(*(key if up else key.desc() for key, up in keys))
    )
    found: list[Sync] = []
    # ``may_take_part`` is only a text search, so a row may be dropped after
    # its JSON is parsed. Fetch more rows to replace it: a client would take a
    # short page for the last one.
    while True:
        rest = query
        if marker is not None:
            marked = _select(agent_types, {'id': [marker]})
            last = connection.execute(
                sa.select(*(_sort_key(marked.c[name]) for name, _ in sorts))
            ).first()
            if last is None:
                raise UnknownSyncMarker
            rest = rest.where(_comes_after(keys, last))
        missing = limit - len(found) if limit else None
        rows = connection.execute(rest.limit(missing)).mappings().all()
        for row in map(to_sync, rows):
            del row['may_take_part']
            report = raw_report.load_configurations(row.pop('configurations'))
            if raw_report.reports_resources(report):
                found.append(row)
        if missing is None or len(rows) < missing or len(found) == limit:
            return found
        marker = rows[-1]['id']


def to_sync(row: Mapping[Any, Any]) -> Sync:
    """Convert a row of ``fields_of`` to the API's form.

    This adds the ``agent_down`` warning, which is computed and never stored.
    """
    warnings = stored.load(list[problems.Problem], row['warnings']) or []
    sync = {**row, 'error_message': stored.load(str, row['error_message'])}
    providers = LastWritten.load(sync.pop('written_if_down')).providers()
    if any(
        record.has_capacity and record.closed != ClosedReason.DISABLED
        for *_, record in providers
    ):
        warnings.append(problems.agent_down())
    sync['warnings'] = [warning.to_dict() for warning in warnings]
    return sync


def select_taking_part(
    tables: Tables, agent_types: Collection[str]
) -> sa.Select[Any]:
    """Return a query, without columns, of the rows that report resources."""
    return (
        sa.select()
        .select_from(tables.joined)
        .where(tables.reporters.c.agent_type.in_(agent_types))
        .where(reporter_rows.may_report(tables))
    )


def fields_of(tables: Tables) -> dict[str, sa.ColumnElement[Any]]:
    """Return the SQL expression for each field of a sync in the API."""
    agents, syncs = tables.reporters.c, tables.syncs.c
    requested = syncs.requested_revision > syncs.finished_revision
    leased = sa.and_(
        syncs.lease_token.is_not(None), syncs.lease_expires_ms > engine.Clock()
    )
    # A failed sync stays ``failed`` while its retry is pending or running.
    failed = syncs.error_code.is_not(None) | (
        agents.resources_synced == sa.false()
    )
    stuck = requested & (
        syncs.requested_at < timeutils.utcnow() - _STUCK_AFTER
    )
    # The condition for the ``agent_down`` warning. A chassis loses ``alive``
    # as soon as ovn-controller stops, even for a restart, so the timestamp is
    # checked too. An agent that an operator has disabled gets no warning.
    down = (syncs.closed == ClosedReason.AGENT_DOWN.value) | (
        syncs.closed.is_(None)
        & ~tables.alive
        & (agents.heartbeat_timestamp < ALIVE_SINCE)
    )
    return {
        'id': agents.id,
        'host': agents.host,
        'agent_type': agents.agent_type,
        'alive': tables.alive,
        'state': sa.case(
            (requested & leased, State.SYNCING.value),
            (requested, State.PENDING.value),
            (syncs.error_code.is_not(None), State.FAILED.value),
            (agents.resources_synced.is_(None), State.PENDING.value),
            (agents.resources_synced == sa.true(), State.SYNCED.value),
            else_=State.FAILED.value,
        ),
        'resources_synced': agents.resources_synced,
        'trigger': syncs.trigger,
        'attempts': sa.func.coalesce(syncs.attempts, 0),
        'error_code': syncs.error_code,
        'error_message': syncs.error_message,
        'warnings': syncs.warnings,
        'requested_at': syncs.requested_at,
        'requested_revision': sa.func.coalesce(syncs.requested_revision, 0),
        'finished_revision': sa.func.coalesce(syncs.finished_revision, 0),
        'last_attempt_at': syncs.last_attempt_at,
        'last_synced_at': syncs.last_synced_at,
        'failed': _never_null(failed),
        'stuck': _never_null(stuck),
        'closed': _never_null(syncs.closed.is_not(None)),
        'closed_reason': syncs.closed,
        'written_if_down': sa.case((down, syncs.last_written)),
    }


def _never_null(condition: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
    return sa.case((condition, sa.true()), else_=sa.false())


def _select(agent_types: AgentTypes, filters: Filters) -> sa.Subquery:
    parts = []
    for source, types in agent_types.items():
        tables = TABLES[source]
        fields = fields_of(tables)
        # A text search also matches the key nested in another value, so
        # ``page`` checks the parsed JSON too.
        sieve = reporter_rows.may_report(tables)
        conditions = [
            tables.has_id(values)
            if name == 'id'
            else engine.is_one_of(fields[name], values, name in _ANY_CASE)
            for name, values in filters.items()
        ]
        parts.append(
            sa.select(
                *(column.label(name) for name, column in fields.items()),
                tables.reporters.c.configurations,
                sieve.label('may_take_part'),
            )
            .select_from(tables.joined)
            .where(tables.reporters.c.agent_type.in_(types), *conditions)
        )
    return sa.union_all(*parts).subquery()


def _sort_key(column: sa.ColumnElement[Any]) -> sa.ColumnElement[Any]:
    """Return a key that is never NULL, so that a marker can be compared."""
    if isinstance(column.type, sa.Boolean):
        return sa.func.coalesce(sa.type_coerce(column, sa.Integer), -1)
    if isinstance(column.type, sa.DateTime):
        return sa.func.coalesce(column, _NEVER)
    if column.key in ('trigger', 'error_code', 'closed_reason'):
        return sa.func.coalesce(column, '')
    return column


def _comes_after(
    keys: Sequence[tuple[sa.ColumnElement[Any], bool]], last: Sequence[Any]
) -> sa.ColumnElement[bool]:
    ties: list[sa.ColumnElement[bool]] = []
    beyond = []
    for (key, ascending), value in zip(keys, last, strict=True):
        beyond.append(
            sa.and_(*ties, key > value if ascending else key < value)
        )
        ties.append(key == value)
    return sa.or_(*beyond)

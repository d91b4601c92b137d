"""The history: writes to Placement, failures, and what operators asked."""

import datetime
from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from oslo_log import log
from oslo_utils import timeutils

from neutron_rp_sync.db import engine
from neutron_rp_sync.db.models import history
from neutron_rp_sync.history.event import Event
from neutron_rp_sync.model import stored

LOG = log.getLogger(__name__)

_JSON_COLUMNS = {
    'provider_name': str,
    'message': str,
    'before': Any,
    'after': Any,
}
_LONGEST = 255
# Rows per DELETE. A larger one would hold up a Galera cluster.
PURGE_BATCH = 1000


def add(events: Sequence[Event]) -> None:
    """Store events. Never raises: the actions they record are already done."""
    try:
        if events:
            _insert(events)
    except Exception:
        LOG.exception('Cannot add to the history: %s', stored.dump(events))


@engine.transaction
def _insert(connection: sa.Connection, events: Sequence[Event]) -> None:
    rows = [{k: _fit(k, v) for k, v in vars(e).items()} for e in events]
    insert = history.insert().values(created_at=timeutils.utcnow())
    connection.execute(insert, rows)


def _fit(column: str, value: Any) -> Any:
    if value is None:
        return None
    if column in _JSON_COLUMNS:
        return stored.dump(value)
    return engine.storable(str(value))[:_LONGEST]


def page(
    filters: Mapping[str, Sequence[Any]],
    ascending: bool,
    limit: int | None,
    marker: int | None,
) -> list[dict[str, Any]]:
    """Return the events that match, after the marker.

    :param marker: an event ID. The event need not exist any more.
    """
    ids = history.c.id
    query = (
        sa.select(history)
        .where(*(_matches(name, values) for name, values in filters.items()))
        .order_by(ids if ascending else ids.desc())
        .limit(limit)
    )
    if marker is not None:
        marker = min(max(marker, 0), engine.MAX_BIGINT)
        query = query.where(ids > marker if ascending else ids < marker)
    return [
        row._asdict()
        | {
            k: stored.load(v, getattr(row, k))
            for k, v in _JSON_COLUMNS.items()
        }
        for row in engine.fetch(query)
    ]


def _matches(name: str, values: Sequence[Any]) -> sa.ColumnElement[bool]:
    columns = history.c
    if name == 'since':
        return columns.created_at >= sa.literal(min(values))
    if name == 'agent_id_prefix':
        starts = map(engine.storable, values)
        return sa.or_(
            *(columns.agent_id.startswith(s, autoescape=True) for s in starts)
        )
    any_case = name in ('host', 'hypervisor', 'agent_type')
    found = engine.is_one_of(columns[name], values, any_case)
    if name != 'host':
        return found
    # A ``host`` filter also accepts a hypervisor. Failure and resync events
    # have no hypervisor, so match them through the agents that wrote under it.
    writes = history.alias()
    writers = sa.select(writes.c.agent_id).where(
        engine.is_one_of(writes.c.hypervisor, values, any_case)
    )
    return sa.or_(
        found,
        _matches('hypervisor', values),
        columns.hypervisor.is_(None) & columns.agent_id.in_(writers),
    )


@engine.transaction
def purge(connection: sa.Connection, days: int) -> None:
    """Delete one batch of the rows that are too old."""
    limit = timeutils.utcnow() - datetime.timedelta(days=days)
    old = sa.select(history.c.id).where(history.c.created_at < limit)
    oldest = old.order_by(history.c.created_at).limit(PURGE_BATCH)
    if ids := connection.scalars(oldest).all():
        connection.execute(history.delete().where(history.c.id.in_(ids)))

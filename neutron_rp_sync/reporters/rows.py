"""Read the rows of agents or chassis, joined with their sync state."""

import dataclasses
import functools
import typing
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa
from neutron_lib import constants
from oslo_utils import timeutils

from neutron_rp_sync.db import engine
from neutron_rp_sync.db.models import TABLES, Tables
from neutron_rp_sync.model import stored
from neutron_rp_sync.reporters import host_index, sync_state
from neutron_rp_sync.reporters.sync_state import ReporterKey, SyncState

# The SyncState fields that are columns of the sync table. ``resources_synced``
# is in the agent's own row.
STATE_FIELDS = [
    field.name
    for field in dataclasses.fields(SyncState)
    if field.name != 'resources_synced'
]
# The fields that are stored as JSON, with their types.
JSON_FIELDS = {
    name: typing.get_type_hints(SyncState)[name]
    for name in (
        'requested_by',
        'extra_hypervisors',
        'strays',
        'error_message',
        'warnings',
    )
}

# For each source ('agents' or 'chassis'), the agent types that we sync.
AgentTypes = Mapping[str, Collection[str]]


class Row(NamedTuple):
    key: ReporterKey
    # The columns of the agent or chassis.
    fields: Mapping[str, Any]
    alive: bool
    sync: SyncState
    # Whether the sync table has a row for the agent. It has none until the
    # first sync request, as after a switch from the in-tree plugin.
    has_sync: bool

    @property
    def enabled(self) -> bool:
        """The agent's ``admin_state_up``. Always True for a chassis."""
        return bool(self.fields.get('admin_state_up', True))

    def review(self, may_close: bool = False) -> SyncState:
        """Return the sync state, updated for ``alive`` and ``enabled``."""
        return sync_state.after_review(
            self.sync, self.alive, self.enabled, timeutils.utcnow(), may_close
        )


@functools.cache
def select(source: str) -> sa.Select[Any]:
    """Select what ``to_row`` needs. Further columns may be added."""
    tables = TABLES[source]
    return sa.select(
        *tables.reporters.c,
        tables.alive.label('is_alive'),
        tables.syncs.c.agent_id,
        *(tables.syncs.c[name] for name in STATE_FIELDS),
    ).select_from(tables.joined)


def to_row(source: str, selected: Sequence[Any]) -> Row:
    names = TABLES[source].reporters.c.keys()
    fields = dict(zip(names, selected, strict=False))
    alive, sync_id, *columns = selected[len(names) :]
    state = dict(zip(STATE_FIELDS, columns, strict=False)) if sync_id else {}
    for name, kind in JSON_FIELDS.items():
        state[name] = stored.load(kind, state.get(name))
    return Row(
        ReporterKey(source, fields['id']),
        fields,
        bool(alive),
        SyncState(resources_synced=fields['resources_synced'], **state),
        sync_id is not None,
    )


def may_report(tables: Tables) -> sa.ColumnElement[bool]:
    """Return a SQL test for ``resource_provider_bandwidths`` in the report.

    It searches the JSON as bytes, which avoids the collation cost of LIKE.
    """
    as_bytes = sa.cast(tables.reporters.c.configurations, sa.LargeBinary)
    return sa.func.instr(as_bytes, f'"{constants.RP_BANDWIDTHS}"'.encode()) > 0


def get_within(connection: sa.Connection, key: ReporterKey) -> Row | None:
    query = select(key.source).where(TABLES[key.source].has_id([key.id]))
    selected = connection.execute(query).first()
    return to_row(key.source, selected) if selected else None


get = engine.transaction(get_within)


def list_all(source: str, agent_types: Collection[str]) -> list[Row]:
    return _fetch(source, _is_of(source, agent_types))


def list_on_host(
    source: str, agent_types: Collection[str], host: str
) -> list[Row]:
    is_there = engine.is_one_of(TABLES[source].reporters.c.host, [host])
    return _fetch(source, _is_of(source, agent_types) & is_there)


@engine.transaction
def list_named(
    connection: sa.Connection, agent_types: AgentTypes, names: Collection[str]
) -> list[Row]:
    """List the rows that have one of ``names`` as host or hypervisor.

    The host index keeps outdated names, so the list may have extra rows.
    """
    keys = host_index.find(connection, names)
    found = {}
    for source, types in agent_types.items():
        columns = TABLES[source].reporters.c
        query = select(source).where(_is_of(source, types))
        either = sa.union_all(
            query.where(
                columns.id.in_([k.id for k in keys if k.source == source])
            ),
            # An agent enters the index at its first sync, so also match on the
            # host column.
            query.where(engine.is_one_of(columns.host, names)),
        )
        for selected in connection.execute(either):
            row = to_row(source, selected)
            found[row.key] = row
    return list(found.values())


def list_keys() -> set[ReporterKey]:
    return {
        ReporterKey(source, row.id)
        for source, tables in TABLES.items()
        for row in engine.fetch(sa.select(tables.reporters.c.id))
    }


def _is_of(source: str, types: Collection[str]) -> sa.ColumnElement[bool]:
    return TABLES[source].reporters.c.agent_type.in_(types)


def _fetch(source: str, condition: sa.ColumnElement[bool]) -> list[Row]:
    selected = engine.fetch(select(source).where(condition))
    return [to_row(source, each) for each in selected]

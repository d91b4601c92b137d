"""Read agents or chassis, each with its newest report and its sync."""

import dataclasses
import functools
import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa
from neutron_lib import constants

from neutron_rp_sync.db import engine
from neutron_rp_sync.db.models import TABLES, Tables
from neutron_rp_sync.model.sync_state import ReporterKey, SyncState

# The fields of a SyncState that are in the table of syncs.
STATE_FIELDS = [
    field.name
    for field in dataclasses.fields(SyncState)
    if field.name != 'resources_synced'
]


class Row(NamedTuple):
    key: ReporterKey
    # The columns of the agent or chassis.
    fields: Mapping[str, Any]
    alive: bool
    sync: SyncState
    # False until its first request, as after a switch from the in-tree plugin.
    has_sync: bool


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
    alive, sync_id, *stored = selected[len(names) :]
    state = dict(zip(STATE_FIELDS, stored, strict=False)) if sync_id else {}
    return Row(
        ReporterKey(source, fields['id']),
        fields,
        bool(alive),
        SyncState(resources_synced=fields['resources_synced'], **state),
        sync_id is not None,
    )


def mentions(tables: Tables, text: str) -> sa.ColumnElement[bool]:
    """Search the report's JSON as bytes: LIKE would collate each one."""
    return _has_string(tables.reporters.c.configurations, text)


def get(key: ReporterKey) -> Row | None:
    found = _fetch(key.source, TABLES[key.source].has_id([key.id]))
    return found[0] if found else None


def list_all(source: str, agent_types: Collection[str]) -> list[Row]:
    return _fetch(source, _is_of(source, agent_types))


def list_on_host(
    source: str, agent_types: Collection[str], host: str
) -> list[Row]:
    is_there = engine.is_one_of(TABLES[source].reporters.c.host, [host])
    return _fetch(source, _is_of(source, agent_types) & is_there)


def list_mentioning(
    source: str, agent_types: Collection[str], name: str
) -> list[Row]:
    """Spare most that have no such host or hypervisor, in any letter case."""
    tables = TABLES[source]
    columns = tables.reporters.c
    sieve = (
        sa.func.lower(columns.configurations).contains(
            json.dumps(name).lower(), autoescape=True
        )
        | engine.is_one_of(columns.host, [name], any_case=True)
        | _has_cached(tables, name)
    )
    return _fetch(source, _is_of(source, agent_types) & sieve)


def list_sharing(
    source: str, agent_types: Collection[str], hypervisor: str
) -> list[Row]:
    """Spare most that have no say under a hypervisor.

    It goes by the reports first: an agent that only the in-tree plugin has
    synced has no row of ours yet, and its capacity must stay.
    """
    tables = TABLES[source]
    sieve = (
        mentions(tables, hypervisor)
        | engine.is_one_of(tables.reporters.c.host, [hypervisor])
        | _has_cached(tables, hypervisor)
    )
    return _fetch(source, _is_of(source, agent_types) & sieve)


def _has_cached(tables: Tables, hypervisor: str) -> sa.ColumnElement[bool]:
    """Find those that keep capacity which their report no longer names."""
    unsettled = sa.or_(
        ~mentions(tables, constants.RP_BANDWIDTHS),
        tables.reporters.c.resources_synced.is_not(True),
    )
    return unsettled & _has_string(tables.syncs.c.last_written, hypervisor)


def _has_string(column: sa.Column[str], text: str) -> sa.ColumnElement[bool]:
    as_bytes = sa.cast(column, sa.LargeBinary)
    return sa.func.instr(as_bytes, json.dumps(text).encode()) > 0


def _is_of(
    source: str, agent_types: Collection[str]
) -> sa.ColumnElement[bool]:
    return TABLES[source].reporters.c.agent_type.in_(agent_types)


def _fetch(source: str, condition: sa.ColumnElement[bool]) -> list[Row]:
    selected = engine.fetch(select(source).where(condition))
    return [to_row(source, each) for each in selected]

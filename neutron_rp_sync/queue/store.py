"""Store each reporter's requests, lease and last result, as a ``SyncState``.

A worker claims a row by compare-and-swap, since Galera has no cluster-wide
row locks. To avoid deadlocks, a transaction that writes both Neutron's
``agents`` row and our row locks the agent's first.
"""

import dataclasses
import datetime
import functools
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

import sqlalchemy as sa
from oslo_utils import timeutils, uuidutils

from neutron_rp_sync.codes import ClosedReason, ErrorCode, Trigger
from neutron_rp_sync.db import engine
from neutron_rp_sync.db.models import (
    AGENTS,
    ANY_DISABLED,
    ORPHANS,
    TABLES,
    read_disabled_ids,
)
from neutron_rp_sync.model import stored
from neutron_rp_sync.queue import causes
from neutron_rp_sync.queue.causes import Cause
from neutron_rp_sync.reporters import deleted_agents, sync_state
from neutron_rp_sync.reporters import rows as reporter_rows
from neutron_rp_sync.reporters.outcome import Outcome
from neutron_rp_sync.reporters.rows import Row
from neutron_rp_sync.reporters.sync_state import (
    Attempt,
    ReporterKey,
    SyncState,
    WorkItem,
)


class LeaseLost(Exception):
    """Another worker has the agent now, or the agent is deleted."""


class ReportReplaced(Exception):
    """A heartbeat changed the report while the sync was running."""

    def __init__(self, row: Row) -> None:
        self.row = row


@dataclasses.dataclass(frozen=True)
class Claim:
    """A lease, with the row and the disabled providers as of the claim."""

    token: str
    # The reporter's row, before the claim cleared its recheck flags.
    row: Row
    disabled: frozenset[str]

    @property
    def key(self) -> ReporterKey:
        return self.row.key


class _Statements:
    """One source's SQL, cached: building it costs more than running it."""

    def __init__(self, source: str) -> None:
        agents, syncs = TABLES[source].reporters, TABLES[source].syncs
        agent_id = sa.bindparam('key', type_=sa.String)
        self.lease_is_free = sa.or_(
            syncs.c.lease_token.is_(None),
            syncs.c.lease_expires_ms <= engine.Clock(),
        )
        self.read = (
            reporter_rows.select(source)
            .add_columns(
                engine.Clock().label('now_ms'),
                self.lease_is_free.label('lease_is_free'),
                ANY_DISABLED.label('any_disabled'),
            )
            .where(agents.c.id == agent_id)
        )
        self.read_and_lock = self.read.with_for_update()
        self.update_agent = agents.update().where(agents.c.id == agent_id)
        # An update that changes nothing locks the agent's row, but only on
        # this database server. On Galera, two nodes conflict later, when both
        # write our own row.
        synced = agents.c.resources_synced
        self.lock = self.update_agent.values(resources_synced=synced)
        self.lock_and_end_true = self.update_agent.values(
            resources_synced=sa.func.nullif(synced, sa.true())
        )
        self.update = syncs.update().where(syncs.c.agent_id == agent_id)
        lease_end = engine.Clock() + sa.bindparam('lease_ms')
        self.claim = self.update.where(self.lease_is_free).values(
            lease_token=sa.bindparam('token'),
            lease_expires_ms=lease_end,
            recheck=False,
            recheck_all=None,
        )
        self.renew = self.update.where(
            syncs.c.lease_token == sa.bindparam('token')
        ).values(lease_expires_ms=lease_end)


_statements = functools.cache(_Statements)


@engine.transaction
def request(
    connection: sa.Connection,
    key: ReporterKey,
    cause: Cause,
    hypervisors: Iterable[str] = (),
    strays: Iterable[str] = (),
    requested_by: Mapping[str, str | None] | None = None,
    change: Callable[[sa.Connection], None] | None = None,
) -> WorkItem | None:
    """Store a request for a sync, and return the work that is now pending.

    :param hypervisors: to look under, besides the usual ones.
    :param strays: the UUIDs of providers to find wherever they are.
    :param change: a write that must commit together with the request.
    """
    if change:
        change(connection)
    sql, effect = _statements(key.source), cause.value
    keeps_true = effect.trigger in (None, Trigger.RETRY)
    lock = sql.lock if keeps_true else sql.lock_and_end_true
    if not connection.execute(lock, {'key': key.id}).rowcount:
        return None
    selected = connection.execute(sql.read, {'key': key.id}).one()
    row = reporter_rows.to_row(key.source, selected)
    # An agent that only the in-tree plugin has synced waits for the audit.
    if not (row.has_sync or effect.trigger or effect.rechecks):
        return None
    state = causes.apply(
        cause, row.review(effect.may_close), timeutils.utcnow(), requested_by
    )
    if effect.is_start:
        state = dataclasses.replace(state, started_ms=selected.now_ms)
    state = sync_state.with_leads(state, hypervisors, strays)
    return _store(connection, row, state)


def end_true(connection: sa.Connection, key: ReporterKey) -> None:
    connection.execute(
        _statements(key.source).lock_and_end_true, {'key': key.id}
    )


def list_unclaimed(
    source: str, agent_types: Collection[str], grace: float
) -> list[WorkItem]:
    """List the work that is pending and that nobody is doing, oldest first.

    :param grace: seconds for which a request is left to the process that
        stored it, and has it queued.
    """
    syncs, now = TABLES[source].syncs.c, timeutils.utcnow()
    due = sa.and_(
        syncs.requested_revision > syncs.finished_revision,
        # A time in the future comes from a server whose clock is ahead. Such a
        # request is due at once, or it would wait for the difference.
        ~sa.func.coalesce(
            syncs.requested_at.between(
                now - datetime.timedelta(seconds=grace), now
            ),
            sa.false(),
        ),
    )
    query = (
        reporter_rows.select(source)
        .where(due | syncs.recheck | syncs.lease_token.is_not(None))
        .where(_statements(source).lease_is_free)
        .where(TABLES[source].reporters.c.agent_type.in_(agent_types))
        .order_by(syncs.requested_at)
    )
    rows = (reporter_rows.to_row(source, each) for each in engine.fetch(query))
    return [work for row in rows if (work := _pending(row.key, row.sync))]


def list_failed(source: str) -> list[Row]:
    """List the failures that only a timer would try again."""
    syncs = TABLES[source].syncs.c
    query = reporter_rows.select(source).where(
        syncs.error_code.is_not(None),
        syncs.requested_revision == syncs.finished_revision,
    )
    if source == AGENTS:
        # A live agent is retried at each heartbeat. And no retry can cure
        # these two errors of a dead one.
        query = query.where(
            syncs.closed == ClosedReason.AGENT_DOWN.value,
            syncs.error_code.not_in(
                [
                    ErrorCode.INVALID_REPORT.value,
                    ErrorCode.HYPERVISOR_NOT_FOUND.value,
                ]
            ),
        )
    return [reporter_rows.to_row(source, each) for each in engine.fetch(query)]


@engine.transaction
def claim(
    connection: sa.Connection, key: ReporterKey, seconds: int
) -> Claim | None:
    """Take the lease, unless nothing is pending or another worker has it."""
    sql = _statements(key.source)
    selected = connection.execute(sql.read_and_lock, {'key': key.id}).first()
    if selected is None or not selected.lease_is_free:
        return None
    row = reporter_rows.to_row(key.source, selected)
    token = uuidutils.generate_uuid()
    lease = {'key': key.id, 'token': token, 'lease_ms': seconds * 1000}
    if row.sync.pending is None or not (
        connection.execute(sql.claim, lease).rowcount
    ):
        return None
    if selected.any_disabled:
        return Claim(token, row, read_disabled_ids(connection))
    return Claim(token, row, frozenset())


@engine.transaction
def announce_writes(
    connection: sa.Connection,
    claim: Claim,
    attempt: Attempt,
    hypervisors: Collection[str],
    seconds: int,
) -> Attempt:
    """Renew the lease, and record that the sync is about to write.

    After a crash among the writes, the next sync must search ``hypervisors``
    for providers, and ``resources_synced`` must not still be True.
    """
    row = _lock(connection, claim)
    state = sync_state.with_leads(row.sync, hypervisors)
    revision = attempt.revision
    if attempt.verify_only and state.requested_revision == revision:
        # The recheck has found a real difference, and becomes a sync.
        state = sync_state.after_request(
            state, Trigger.AUDIT, timeutils.utcnow()
        )
        revision = state.requested_revision
    _store(connection, row, state)
    _renew(connection, claim, seconds)
    return Attempt(revision, verify_only=False)


@engine.transaction
def finish(
    connection: sa.Connection,
    claim: Claim,
    attempt: Attempt,
    outcome: Outcome,
    seen: Row,
    seen_digest: str | None,
) -> WorkItem | None:
    """Store an outcome and give up the lease. Return what is still pending.

    :param seen: the newest row that the caller has read.
    :param seen_digest: the digest of that row's report. Computing it runs a
        mechanism driver's code, which must not happen under the lock.
    :raises ReportReplaced: if the row has a newer report than ``seen``.
    """
    row = _lock(connection, claim)
    if row.fields['configurations'] != seen.fields['configurations']:
        raise ReportReplaced(row)
    state = sync_state.after_attempt(
        row.sync, attempt, outcome, seen_digest, timeutils.utcnow()
    )
    return _store(connection, row, state)


def _lock(connection: sa.Connection, claim: Claim) -> Row:
    key = claim.key
    statement = _statements(key.source).read_and_lock
    selected = connection.execute(statement, {'key': key.id}).first()
    row = reporter_rows.to_row(key.source, selected) if selected else None
    if row is None or row.sync.lease_token != claim.token:
        raise LeaseLost
    return row


def _renew(connection: sa.Connection, claim: Claim, seconds: int) -> None:
    key = claim.key
    lease = {'key': key.id, 'token': claim.token, 'lease_ms': seconds * 1000}
    if not connection.execute(_statements(key.source).renew, lease).rowcount:
        raise LeaseLost


renew = engine.transaction(_renew)


def _store(
    connection: sa.Connection, row: Row, state: SyncState
) -> WorkItem | None:
    """Write the fields of ``state`` that differ from the locked row."""
    key, sql = row.key, _statements(row.key.source)
    if state.resources_synced != row.sync.resources_synced:
        connection.execute(
            sql.update_agent,
            {'key': key.id, 'resources_synced': state.resources_synced},
        )
    if not row.has_sync and key.source != ORPHANS:
        left_behind = deleted_agents.take(
            connection, row.fields['agent_type'], row.fields['host']
        )
        state = sync_state.with_leads(state, left_behind)
    values: dict[str, Any] = {
        name: getattr(state, name)
        for name in reporter_rows.STATE_FIELDS
        if getattr(state, name) != getattr(row.sync, name)
    }
    for name in reporter_rows.JSON_FIELDS.keys() & values.keys():
        values[name] = stored.dump(values[name])
    if not row.has_sync:
        insert = TABLES[key.source].syncs.insert()
        connection.execute(insert, {'agent_id': key.id, **values})
    elif values:
        connection.execute(sql.update, {'key': key.id, **values})
    return _pending(key, state)


def _pending(key: ReporterKey, state: SyncState) -> WorkItem | None:
    return None if state.pending is None else WorkItem(key, state.pending)

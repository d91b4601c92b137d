"""Requests, leases and results: every write that a sync makes to the database.

A request raises ``requested_revision``. A worker claims the row by
compare-and-swap, since Galera has no cluster-wide row locks, and its result
counts only for the revision that it read. Whoever touches both tables locks
the ``agents`` row first.
"""

import dataclasses
import datetime
import enum
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa
from oslo_utils import timeutils, uuidutils

from neutron_rp_sync.codes import ErrorCode, Trigger
from neutron_rp_sync.db import agents as agent_reads
from neutron_rp_sync.db import engine
from neutron_rp_sync.db.models import agents, syncs
from neutron_rp_sync.model import cache as memory
from neutron_rp_sync.model import problems
from neutron_rp_sync.model import raw_report as heartbeat
from neutron_rp_sync.model.drivers import Drivers

_Row = Any

# What a recheck may not pass over, though it has read no difference.
_CONCLUSIVE = (
    ErrorCode.INTERNAL_ERROR,
    ErrorCode.INVALID_REPORT,
    ErrorCode.HYPERVISOR_NOT_FOUND,
    ErrorCode.PROVIDER_CONFLICT,
)

# Built once: on a fleet's restart, building them would cost more than the SQL.
_ID = sa.bindparam('agent', type_=sa.String)
_IS_AGENT = syncs.c.agent_id == _ID
_LEASE_IS_FREE = sa.or_(
    syncs.c.lease_token.is_(None), syncs.c.lease_expires_ms <= engine.Clock()
)
_LEASE_IS_OURS = syncs.c.lease_token == sa.bindparam('token')
_LEASE_END = engine.Clock() + sa.bindparam('lease_ms')
_LOCK_AGENT = (
    sa.select(agents.c.resources_synced, agents.c.configurations)
    .where(agents.c.id == _ID)
    .with_for_update()
)
_SET_SYNCED = agents.update().where(agents.c.id == _ID)
_READ = sa.select(
    syncs.c.requested_revision,
    syncs.c.finished_revision,
    syncs.c.recheck,
    syncs.c.trigger,
    syncs.c.leads,
    syncs.c.error_code,
    engine.Clock().label('now_ms'),
).where(_IS_AGENT)
_READ_IF_OURS = _READ.where(_LEASE_IS_OURS).with_for_update()
_UPDATE = syncs.update().where(_IS_AGENT)
_CLAIM = _UPDATE.where(agent_reads.OWED, _LEASE_IS_FREE).values(
    lease_token=sa.bindparam('token'),
    lease_expires_ms=_LEASE_END,
    recheck=False,
)
_RENEW = _UPDATE.where(_LEASE_IS_OURS).values(lease_expires_ms=_LEASE_END)
_READ_CLAIMED = (
    sa.select(
        *agent_reads.COLUMNS,
        *(column for column in syncs.c if column.name != 'started_ms'),
    )
    .select_from(agent_reads.WITH_SYNCS)
    .where(agents.c.id == _ID)
)


class LeaseLost(Exception):
    """Another worker has the agent now, or the agent is deleted."""


class Priority(enum.IntEnum):
    OPERATOR = 0
    REQUEST = 1
    RECHECK = 2


class Owed(NamedTuple):
    agent_id: str
    priority: Priority


@dataclasses.dataclass(frozen=True)
class Result:
    errors: Sequence[problems.Problem]
    warnings: Sequence[problems.Problem]
    digest: str | None
    memory: memory.Memory
    saw_difference: bool

    @property
    def error(self) -> problems.Problem | None:
        return problems.summarize(self.errors)


@dataclasses.dataclass
class Claim:
    """A lease, and all that was read together with it."""

    agent: agent_reads.Agent
    token: str
    revision: int
    trigger: Trigger
    # Nothing was requested: this only looks, until it finds a difference.
    quiet: bool
    memory: memory.Memory
    # The hypervisors that would be looked under again after a crash.
    on_record: set[str]
    # How the attempt before this one ended.
    digest: str | None
    attempts: int
    error: problems.Problem | None
    warnings: list[dict[str, str]]

    @property
    def key(self) -> dict[str, Any]:
        return {'agent': self.agent.id, 'token': self.token}

    def learnt_nothing(self, result: Result) -> bool:
        """Tell whether a recheck failed before it could find a difference."""
        codes = {error.code for error in result.errors}
        if not (self.quiet and codes) or result.saw_difference:
            return False
        return codes.isdisjoint(_CONCLUSIVE)


@engine.transaction
def request(
    connection: sa.Connection,
    agent_id: str,
    trigger: Trigger,
    leads: Iterable[str] = (),
) -> Owed | None:
    """Store that an agent must be synced.

    :param leads: hypervisors to look under, besides the usual ones.
    :returns: the work that is owed; None if there is none after all.
    """
    key = {'agent': agent_id}
    agent = connection.execute(_LOCK_AGENT, key).first()
    if agent is None:
        return None
    row = connection.execute(_READ, key).first()
    if trigger is Trigger.RETRY:
        if agent.resources_synced:
            return None  # It succeeded since the heartbeat read the agent.
        if row and row.requested_revision > row.finished_revision:
            return _owed(agent_id, row)
    values = _requested(row.requested_revision if row else 0, trigger)
    if trigger in (Trigger.NEW_AGENT, Trigger.RESTART):
        now = (
            row.now_ms if row else connection.scalar(sa.select(engine.Clock()))
        )
        values['started_ms'] = now
    _store(connection, agent_id, row, values, leads)
    if agent.resources_synced:
        connection.execute(_SET_SYNCED, {**key, 'resources_synced': None})
    manual = trigger is Trigger.MANUAL
    return Owed(agent_id, Priority.OPERATOR if manual else Priority.REQUEST)


@engine.transaction
def recheck(
    connection: sa.Connection, agent_id: str, leads: Iterable[str] = ()
) -> Owed | None:
    """Store that an agent must be compared, though it may well be right."""
    key = {'agent': agent_id}
    if connection.execute(_LOCK_AGENT, key).first() is None:
        return None
    row = connection.execute(_READ, key).first()
    values: dict[str, Any] = {'recheck': True}
    if row is None:
        values['trigger'] = Trigger.AUDIT.value
    _store(connection, agent_id, row, values, leads)
    return Owed(agent_id, Priority.RECHECK)


@engine.transaction
def unattended(connection: sa.Connection, grace: float) -> list[Owed]:
    """List the work that is owed and that nobody is doing, oldest first.

    :param grace: seconds for which a request is left to the process that
        stored it, and has it queued.
    """
    now = timeutils.utcnow()
    just_queued = sa.and_(
        syncs.c.lease_token.is_(None),
        sa.not_(syncs.c.recheck),
        # Bounded above, so that a server whose clock is ahead delays nothing.
        syncs.c.requested_at.between(
            now - datetime.timedelta(seconds=grace), now
        ),
    )
    rows = connection.execute(
        sa.select(
            syncs.c.agent_id,
            syncs.c.requested_revision,
            syncs.c.finished_revision,
            syncs.c.trigger,
        )
        .where(agent_reads.OWED, _LEASE_IS_FREE, ~just_queued)
        .order_by(syncs.c.requested_at)
    )
    return [_owed(row.agent_id, row) for row in rows]


@engine.transaction
def claim(
    connection: sa.Connection, agent_id: str, seconds: int
) -> Claim | None:
    """Take the lease, unless nothing is owed or another worker has it."""
    token = uuidutils.generate_uuid()
    key = {'agent': agent_id, 'token': token, 'lease_ms': seconds * 1000}
    if not connection.execute(_CLAIM, key).rowcount:
        return None
    row = connection.execute(_READ_CLAIMED, key).one()
    remembered = memory.load(row.memory)
    for hypervisor in row.leads or ():
        remembered.setdefault(hypervisor, memory.Branch())
    if row.full_revision > row.finished_revision:
        memory.distrust(remembered)
    quiet = row.requested_revision == row.finished_revision
    error = None
    if row.error_code:
        error = problems.Problem(ErrorCode(row.error_code), row.error_message)
    return Claim(
        agent_reads.Agent.of(row),
        token,
        row.requested_revision,
        Trigger.AUDIT if quiet else Trigger(row.trigger),
        quiet,
        remembered,
        set(remembered),
        row.report_digest,
        row.attempts,
        error,
        row.warnings or [],
    )


@engine.transaction
def renew(connection: sa.Connection, claim: Claim, seconds: int) -> None:
    lease = {**claim.key, 'lease_ms': seconds * 1000}
    if not connection.execute(_RENEW, lease).rowcount:
        raise LeaseLost


def renew_to_write(claim: Claim, seconds: int, hypervisor: str) -> None:
    """Renew, and first store what a crash among the writes must not hide."""
    if hypervisor in claim.on_record and not claim.quiet:
        renew(claim, seconds)
        return
    claim.revision = _announce_write(claim, seconds, hypervisor)
    claim.on_record.add(hypervisor)
    claim.quiet = False


@engine.transaction
def _announce_write(
    connection: sa.Connection, claim: Claim, seconds: int, hypervisor: str
) -> int:
    agent, row = _lock_both(connection, claim)
    revision = claim.revision
    values: dict[str, Any] = {'lease_expires_ms': row.now_ms + seconds * 1000}
    if claim.quiet and row.requested_revision == revision:
        # The recheck has found a real difference, and becomes a sync.
        values.update(_requested(revision, Trigger.AUDIT))
        revision += 1
        if agent.resources_synced:
            _set_synced(connection, claim, None)
    _store(connection, claim.agent.id, row, values, [hypervisor])
    return revision


@engine.transaction
def finish(
    connection: sa.Connection,
    claim: Claim,
    result: Result | None,
    drivers: Drivers,
) -> Owed | None:
    """Store a result and give up the lease. Return what is still owed.

    :param result: None if the agent no longer takes part.
    """
    agent, row = _lock_both(connection, claim)
    values: dict[str, Any] = {
        'lease_token': None,
        'finished_revision': claim.revision,
    }
    overtaken = row.requested_revision != claim.revision
    owed = _owed(claim.agent.id, row) if overtaken or row.recheck else None
    if owed and not overtaken:
        owed = owed._replace(priority=Priority.RECHECK)
    if result is None:
        # What was owed, a full comparison included, must outlive the silence.
        memory.distrust(claim.memory)
        values['memory'] = memory.dump(claim.memory)
    elif not claim.learnt_nothing(result):
        synced: bool | None = None if overtaken else True
        newest = dataclasses.replace(
            claim.agent, configurations=agent.configurations
        )
        beat = heartbeat.of(drivers, newest.fields)
        if not overtaken and beat and result.digest not in (None, beat.digest):
            # A heartbeat is committed, and its request is late or lost.
            values.update(_requested(claim.revision, Trigger.CHANGED))
            synced, owed = None, Owed(claim.agent.id, Priority.REQUEST)
        values.update(_outcome(claim, result, current=bool(synced)))
        if result.errors:
            synced = False
        if synced != agent.resources_synced:
            _set_synced(connection, claim, synced)
        if row.leads and not owed:
            values['leads'] = None  # They are all in the memory now.
    connection.execute(_UPDATE, {'agent': claim.agent.id, **values})
    return owed


def _outcome(claim: Claim, result: Result, current: bool) -> dict[str, Any]:
    error, now = result.error, timeutils.utcnow()
    values = {
        'last_attempt_at': now,
        'attempts': claim.attempts + 1 if error else 0,
        'error_code': error.code.value if error else None,
        'error_message': error.message if error else None,
        'warnings': [warning.to_dict() for warning in result.warnings],
        'report_digest': result.digest,
        'memory': memory.dump(result.memory),
    }
    if current and not error:
        values['last_synced_at'] = now
    if current and error and claim.quiet:
        values['trigger'] = Trigger.AUDIT.value
    return values


def _requested(revision: int, trigger: Trigger) -> dict[str, Any]:
    values = {
        'requested_revision': revision + 1,
        'trigger': trigger.value,
        'requested_at': timeutils.utcnow(),
    }
    if trigger in (Trigger.NEW_AGENT, Trigger.MANUAL):
        values['full_revision'] = revision + 1
    return values


def _owed(agent_id: str, row: _Row) -> Owed:
    if row.requested_revision == row.finished_revision:
        return Owed(agent_id, Priority.RECHECK)
    manual = row.trigger == Trigger.MANUAL.value
    return Owed(agent_id, Priority.OPERATOR if manual else Priority.REQUEST)


def _lock_both(connection: sa.Connection, claim: Claim) -> tuple[_Row, _Row]:
    agent = connection.execute(_LOCK_AGENT, claim.key).first()
    row = agent and connection.execute(_READ_IF_OURS, claim.key).first()
    if not (agent and row):
        raise LeaseLost
    return agent, row


def _set_synced(
    connection: sa.Connection, claim: Claim, synced: bool | None
) -> None:
    connection.execute(
        _SET_SYNCED, {'agent': claim.agent.id, 'resources_synced': synced}
    )


def _store(
    connection: sa.Connection,
    agent_id: str,
    row: _Row | None,
    values: dict[str, Any],
    leads: Iterable[str],
) -> None:
    if leads := set(leads):
        values['leads'] = sorted(leads.union((row and row.leads) or ()))
    if row is None:
        connection.execute(syncs.insert(), {'agent_id': agent_id, **values})
    else:
        connection.execute(_UPDATE, {'agent': agent_id, **values})

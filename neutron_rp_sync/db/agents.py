"""Read the agents, and so their newest reports, from Neutron's own table."""

import dataclasses
import datetime
import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa
from neutron_lib import constants

from neutron_rp_sync.db import engine
from neutron_rp_sync.db.models import agents, syncs
from neutron_rp_sync.model import cache as memory
from neutron_rp_sync.model import raw_report as heartbeat
from neutron_rp_sync.model import report, tree
from neutron_rp_sync.model.drivers import Drivers, Position

WITH_SYNCS = agents.outerjoin(syncs)
COLUMNS = (
    agents.c.id,
    agents.c.agent_type,
    agents.c.host,
    agents.c.binary,
    agents.c.topic,
    agents.c.configurations,
    agents.c.resources_synced,
    agents.c.started_at,
    syncs.c.started_ms,
)


def _has_string(text: str) -> sa.ColumnElement[bool]:
    """Search the heartbeat's JSON as bytes: LIKE would collate each one."""
    as_bytes = sa.cast(agents.c.configurations, sa.LargeBinary)
    return sa.func.instr(as_bytes, json.dumps(text).encode()) > 0


# Only a first sieve: the key might be nested in another.
MAY_TAKE_PART = _has_string(constants.RP_BANDWIDTHS)
OWED = sa.or_(
    syncs.c.requested_revision > syncs.c.finished_revision,
    syncs.c.recheck,
    # The holder of a lease that has run out died at work.
    syncs.c.lease_token.is_not(None),
)
_SELECT = sa.select(*COLUMNS).select_from(WITH_SYNCS)


@dataclasses.dataclass(frozen=True)
class Agent:
    id: str
    agent_type: str
    host: str
    binary: str
    topic: str
    configurations: str
    resources_synced: bool | None
    started_at: datetime.datetime
    started_ms: int | None

    @classmethod
    def of(cls, row: Sequence[Any]) -> 'Agent':
        """Take the agent from a row that begins with COLUMNS."""
        return cls(*row[: len(COLUMNS)])

    @property
    def fields(self) -> dict[str, Any]:
        """Give the agent as a mechanism driver expects it."""
        try:
            configurations = json.loads(self.configurations)
        except (ValueError, RecursionError):
            configurations = {}  # As Neutron's own API reads it.
        return {**vars(self), 'configurations': configurations}

    @property
    def start_order(self) -> tuple[datetime.datetime, int, str]:
        return self.started_at, self.started_ms or 0, self.id

    def report(self, drivers: Drivers) -> report.Report | None:
        beat = heartbeat.of(drivers, self.fields)
        return report.parse(beat) if beat else None


class Standing(NamedTuple):
    """What the audit needs of an agent's sync."""

    owed: bool
    failed: bool
    digest: str | None
    memory: memory.Memory


@engine.transaction
def _fetch(connection: sa.Connection, query: sa.Executable) -> list[Any]:
    return list(connection.execute(query))


def get(agent_id: str) -> Agent | None:
    rows = _fetch(_SELECT.where(agents.c.id == agent_id))
    return Agent.of(rows[0]) if rows else None


def known_hypervisors(agent_id: str) -> tuple[memory.Memory, list[str]]:
    """Return what an agent's syncs remember, and their leads."""
    rows = _fetch(
        sa.select(syncs.c.memory, syncs.c.leads).where(
            syncs.c.agent_id == agent_id
        )
    )
    stored, leads = rows[0] if rows else (None, None)
    return memory.load(stored), leads or []


def with_syncs(drivers: Drivers) -> Iterator[tuple[Agent, Standing]]:
    query = _SELECT.add_columns(
        OWED,
        syncs.c.error_code.is_not(None),
        syncs.c.report_digest,
        # As text, to be decoded one agent at a time.
        sa.type_coerce(syncs.c.memory, sa.Text),
    ).where(agents.c.agent_type.in_(drivers))
    rows = _fetch(query)
    while rows:
        row = rows.pop()
        owed, failed, digest, stored = row[len(COLUMNS) :]
        remembered = memory.load(stored and json.loads(stored))
        yield Agent.of(row), Standing(owed, failed, digest, remembered)


def claimants(
    drivers: Drivers, mentioning: str | None = None
) -> list[tree.Claimant]:
    """List the agents that may have providers, in the order they started.

    :param mentioning: spares most agents that have no such host or
        hypervisor, in any letter case.
    """
    sieve = None
    if mentioning is not None:
        # LIKE ignores letter case, in SQLite and in Neutron's collations.
        quoted = json.dumps(mentioning)
        sieve = agents.c.configurations.contains(quoted, autoescape=True)
        if engine.comparable(mentioning):
            sieve |= sa.func.lower(agents.c.host) == sa.func.lower(mentioning)
    return [claimant for _, claimant in _claimants(drivers, sieve)]


def peers(
    drivers: Drivers, agent: Agent, hypervisor: str
) -> list[tree.Claimant]:
    """Find the other agents of a type that have a say under a hypervisor."""
    same_type = {agent.agent_type: drivers[agent.agent_type]}
    sieve = _has_string(hypervisor)
    if engine.comparable(hypervisor):
        sieve |= agents.c.host == hypervisor
    sieve &= agents.c.id != agent.id
    return [
        dataclasses.replace(
            claimant, started_later=other.start_order > agent.start_order
        )
        for other, claimant in _claimants(same_type, sieve)
        if other.id != agent.id and hypervisor in claimant.hypervisors
    ]


def _claimants(
    drivers: Drivers, sieve: sa.ColumnElement[bool] | None
) -> Iterator[tuple[Agent, tree.Claimant]]:
    # By their heartbeats, not by our rows: an agent that the in-tree plugin
    # synced has no row of ours yet, and its capacity must stay.
    fell_silent = sa.and_(syncs.c.memory.is_not(None), sa.not_(MAY_TAKE_PART))
    query = _SELECT.where(agents.c.agent_type.in_(drivers))
    if sieve is None:
        # Of a whole fleet's memories, only those that decide anything.
        query = query.add_columns(sa.case((fell_silent, syncs.c.memory)))
    else:
        query = query.add_columns(syncs.c.memory).where(sieve | fell_silent)
    found = [(Agent.of(row), row[-1]) for row in _fetch(query)]
    for agent, stored in sorted(found, key=lambda each: each[0].start_order):
        last_offered = frozenset(
            Position(hypervisor, record.device)
            for hypervisor, branch in memory.load(stored).items()
            for record in branch.records.values()
            if record.has_capacity
        )
        claimant = tree.Claimant(
            agent.id,
            agent.agent_type,
            agent.host,
            agent.report(drivers),
            last_offered,
        )
        yield agent, claimant

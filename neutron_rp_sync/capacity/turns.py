"""Ration fits, for the whole deployment.

A fit reads the whole cloud, and holds an API thread while Placement answers.
So only a few run at once, and only one for each project.
"""

import contextlib
from collections.abc import Iterator, Sequence

import sqlalchemy as sa
from oslo_utils import uuidutils

from neutron_rp_sync.db import engine
from neutron_rp_sync.db.models import fit_turns
from neutron_rp_sync.model.stored import make_digest
from neutron_rp_sync.reporters import host_index

# Projects cannot take turn 0, so they cannot shut an administrator out.
_FOR_PROJECTS: Sequence[int] = (1, 2)
_FOR_ADMINS: Sequence[int] = (0, 1, 2)
# A project keeps its turn for (agents / this) seconds after its fit. A fit
# takes a fraction of that pause, so members cannot keep Placement busy.
_AGENTS_PER_SECOND = 50
_COLUMNS = fit_turns.c


@contextlib.contextmanager
def taking(project_id: str | None, lease: int) -> Iterator[bool]:
    """Yield whether the caller may run a fit now.

    :param project_id: None for an administrator.
    :param lease: seconds after which the turn of a dead process is free.
    """
    holder, turns, pause = uuidutils.generate_uuid(), _FOR_ADMINS, 0
    if project_id is not None:
        holder, turns = make_digest(project_id), _FOR_PROJECTS
        pause = host_index.count_reporters() // _AGENTS_PER_SECOND
    has_turn = _take(holder, turns, lease)
    try:
        yield has_turn
    finally:
        if has_turn:
            _give_back(holder, pause)


@engine.transaction
def _take(
    connection: sa.Connection, holder: str, turns: Sequence[int], seconds: int
) -> bool:
    is_over = _COLUMNS.expires_ms <= engine.Clock()
    connection.execute(fit_turns.delete().where(is_over))
    rows = connection.execute(sa.select(fit_turns))
    taken = {row.id: row.holder for row in rows}
    free = [turn for turn in turns if turn not in taken]
    if holder in taken.values() or not free:
        return False
    # If a rival inserts first, we get a duplicate key, and the retried
    # transaction sees the rival's row.
    connection.execute(
        fit_turns.insert().values(
            id=free[0],
            holder=holder,
            expires_ms=engine.Clock() + 1000 * seconds,
        )
    )
    return True


@engine.transaction
def _give_back(connection: sa.Connection, holder: str, seconds: int) -> None:
    connection.execute(
        fit_turns.update()
        .filter_by(holder=holder)
        .values(expires_ms=engine.Clock() + 1000 * seconds)
    )

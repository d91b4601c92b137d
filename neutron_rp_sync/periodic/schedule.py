"""Run a task once in an interval, however many servers ask."""

import sqlalchemy as sa

from neutron_rp_sync.db import engine
from neutron_rp_sync.db.models import schedules

AUDIT, CLOSING, OWNERS_FIT = 1, 2, 3


@engine.transaction
def claim(connection: sa.Connection, task: int, interval: int) -> bool:
    row = connection.execute(
        sa.select(schedules.c.started_ms, engine.Clock()).where(
            schedules.c.id == task
        )
    ).first()
    if row is None:
        # The loser of this race meets a duplicate key, and tries again.
        connection.execute(
            schedules.insert().values(id=task, started_ms=engine.Clock())
        )
        return True
    started, now = row
    period = interval * 1000
    # A start that lies ahead means that the clock was set back.
    if abs(now - started) < period:
        return False
    # Keep to the grid, so that a late start does not delay all that follow.
    claimed = connection.execute(
        schedules.update()
        .where(schedules.c.id == task, schedules.c.started_ms == started)
        .values(started_ms=now - (now - started) % period)
    )
    return claimed.rowcount == 1

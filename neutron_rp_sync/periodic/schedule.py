"""Run a task once in an interval, however many servers ask."""

import sqlalchemy as sa

from neutron_rp_sync.db import engine
from neutron_rp_sync.db.models import schedules

# Release 2.0 used 3.
AUDIT, CLOSING, PING, PROBE, NETWORKS, NETWORK_CHECK = 1, 2, 4, 5, 6, 7


@engine.transaction
def claim(connection: sa.Connection, task: int, interval: int) -> bool:
    """Return True to the one caller that may run ``task`` in this interval."""
    row = connection.execute(
        sa.select(schedules.c.started_ms, engine.Clock()).where(
            schedules.c.id == task
        )
    ).first()
    if row is None:
        # If another server inserts the row first, we get a duplicate key, and
        # the retried transaction finds that server's claim.
        connection.execute(
            schedules.insert().values(id=task, started_ms=engine.Clock())
        )
        return True
    started, now = row
    period = interval * 1000
    # abs(): if the clock was set back, ``started`` is in the future, and the
    # task must not wait until then.
    if abs(now - started) < period:
        return False
    # Store the time at which the run was due, not ``now``, so that one late
    # start does not delay all later runs.
    claimed = connection.execute(
        schedules.update()
        .where(schedules.c.id == task, schedules.c.started_ms == started)
        .values(started_ms=now - (now - started) % period)
    )
    return claimed.rowcount == 1

"""One audit per interval, however many servers ask."""

import sqlalchemy as sa

from neutron_rp_sync.db import engine
from neutron_rp_sync.db.models import audits


@engine.transaction
def claim_audit(connection: sa.Connection, interval: int) -> bool:
    row = connection.execute(
        sa.select(audits.c.started_ms, engine.Clock())
    ).first()
    if row is None:
        # The loser of this race meets a duplicate key, and tries again.
        connection.execute(
            audits.insert().values(id=1, started_ms=engine.Clock())
        )
        return True
    started, now = row
    period = interval * 1000
    # A start that lies ahead means that the clock was set back.
    if abs(now - started) < period:
        return False
    # Keep to the grid, so that a late start does not delay all that follow.
    claimed = connection.execute(
        audits.update()
        .where(audits.c.started_ms == started)
        .values(started_ms=now - (now - started) % period)
    )
    return claimed.rowcount == 1

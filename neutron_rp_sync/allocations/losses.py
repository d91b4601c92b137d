"""Remember the servers whose guaranteed port was deleted in Neutron.

Such a leak has a known cause, so it does not count toward the audit's brake.
Otherwise a member could apply the brake by deleting eleven ports.
"""

from collections.abc import Collection

import sqlalchemy as sa

from neutron_rp_sync.db import engine
from neutron_rp_sync.db.models import port_losses

_ID = port_losses.c.server_id


def note(server_id: str) -> None:
    engine.transaction(engine.upsert)(_ID, server_id, {_ID.key: server_id})


def list_servers() -> set[str]:
    return {row.server_id for row in engine.fetch(sa.select(_ID))}


@engine.transaction
def forget(connection: sa.Connection, server_ids: Collection[str]) -> None:
    connection.execute(port_losses.delete().where(_ID.in_(server_ids)))

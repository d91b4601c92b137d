"""The providers that an operator has drained."""

import sqlalchemy as sa

from neutron_rp_sync.db import engine
from neutron_rp_sync.db.models import disabled_providers

_IDS = sa.select(disabled_providers.c.provider_id)
# Lets a query of something else tell whether read_ids is worth a statement.
ANY = _IDS.exists()


def read_ids(connection: sa.Connection) -> frozenset[str]:
    return frozenset(connection.scalars(_IDS))


list_ids = engine.transaction(read_ids)

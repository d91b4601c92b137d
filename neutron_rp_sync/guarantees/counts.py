"""Order the admissions on one provider, by a counter that each raises.

A project that has a quota gets a counter too, under a digest of its ID.
"""

from collections.abc import Collection, Container, Mapping

import sqlalchemy as sa
from oslo_db import exception as db_exc

from neutron_rp_sync.db import engine
from neutron_rp_sync.db.models import admission_counts
from neutron_rp_sync.model.consumers import is_uuid

_COLUMNS = admission_counts.c


def read(providers: Collection[str]) -> dict[str, int]:
    """Read how many admissions this transaction can see on each provider."""
    query = sa.select(admission_counts).where(
        _COLUMNS.provider_id.in_(providers)
    )
    return dict.fromkeys(providers, 0) | dict(engine.fetch(query))


@engine.transaction
def add_one(connection: sa.Connection, counts: Mapping[str, int]) -> None:
    """Raise the counts, or have Neutron retry if one of them has moved.

    A lock would not do: the transaction would go on reading its old snapshot,
    and Galera has no cluster-wide lock. Two writes of one row always conflict.
    """
    for uuid, seen in sorted(counts.items()):
        statement: sa.Executable = (
            admission_counts.update()
            .filter_by(provider_id=uuid, admitted=seen)
            .values(admitted=seen + 1)
            if seen
            else admission_counts.insert().values(provider_id=uuid, admitted=1)
        )
        if not connection.execute(statement).rowcount:
            lost = RuntimeError(f'Another guarantee was admitted on {uuid}')
            raise db_exc.RetryRequest(lost)


@engine.transaction
def purge(connection: sa.Connection, existing: Container[str]) -> None:
    """Delete the counters of providers that are gone."""
    ids = connection.scalars(sa.select(_COLUMNS.provider_id))
    if gone := [
        uuid for uuid in ids if is_uuid(uuid) and uuid not in existing
    ][:1000]:
        is_gone = _COLUMNS.provider_id.in_(gone)
        connection.execute(admission_counts.delete().where(is_gone))

"""Order the admissions on one provider."""

from collections.abc import Collection, Mapping

import sqlalchemy as sa
from oslo_db import exception as db_exc

from neutron_rp_sync.db.models import admission_counts


def read_counts(
    connection: sa.Connection, providers: Collection[str]
) -> dict[str, int]:
    """Read how many admissions this transaction can see on each provider."""
    query = sa.select(admission_counts).where(
        admission_counts.c.provider_id.in_(providers)
    )
    found = {
        row.provider_id: row.admitted for row in connection.execute(query)
    }
    return {uuid: found.get(uuid, 0) for uuid in providers}


def count_one_more(
    connection: sa.Connection, counts: Mapping[str, int]
) -> None:
    """Raise the counts, or have Neutron retry if one of them has moved.

    A lock would not do: the transaction would go on reading its old snapshot,
    and Galera has no cluster-wide lock. Two writes of one row always conflict.
    """
    columns = admission_counts.c
    for uuid, seen in sorted(counts.items()):
        statement: sa.Executable = (
            admission_counts.update()
            .where(columns.provider_id == uuid, columns.admitted == seen)
            .values(admitted=seen + 1)
            if seen
            else admission_counts.insert().values(provider_id=uuid, admitted=1)
        )
        if not connection.execute(statement).rowcount:
            lost = RuntimeError(f'Another guarantee was admitted on {uuid}')
            raise db_exc.RetryRequest(lost)

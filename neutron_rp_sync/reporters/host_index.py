"""An index from host and hypervisor names to reporters (agents and chassis).

Hypervisor names are inside each report's JSON, so without the index a lookup
would have to read every agent. Entries are removed only after their reporter
is deleted. ``find`` may therefore return a reporter that no longer uses the
name, and callers must check.
"""

from collections.abc import Collection, Iterable

import sqlalchemy as sa

from neutron_rp_sync.db import engine
from neutron_rp_sync.db.models import host_index
from neutron_rp_sync.model.stored import make_digest
from neutron_rp_sync.reporters.reporter import Reporter
from neutron_rp_sync.reporters.sync_state import ReporterKey

_COLUMNS = host_index.c
_KEYS = sa.select(_COLUMNS.source, _COLUMNS.reporter_id).distinct()
# Rows per transaction. A larger one would hold up a Galera cluster.
_BATCH = 500


def find(connection: sa.Connection, names: Iterable[str]) -> list[ReporterKey]:
    query = _KEYS.where(_COLUMNS.digest.in_(list(map(_digest, names))))
    return list(map(ReporterKey._make, connection.execute(query)))


def list_keys() -> set[ReporterKey]:
    return set(map(ReporterKey._make, engine.fetch(_KEYS)))


def count_reporters() -> int:
    query = sa.select(sa.func.count(_COLUMNS.reporter_id.distinct()))
    return int(engine.fetch(query)[0][0])


def add(reporters: Collection[Reporter]) -> None:
    rows = [
        (_digest(name), *each.key) for each in reporters for name in each.names
    ]
    for start in range(0, len(rows), _BATCH):
        _insert_missing(set(rows[start : start + _BATCH]))


def add_host(connection: sa.Connection, key: ReporterKey, host: str) -> None:
    with engine.joining(connection):
        _insert_missing({(_digest(host), *key)})


@engine.transaction
def _insert_missing(
    connection: sa.Connection, rows: set[tuple[str, str, str]]
) -> None:
    query = sa.select(host_index).where(
        _COLUMNS.reporter_id.in_({row[2] for row in rows})
    )
    if missing := rows - set(map(tuple, connection.execute(query))):
        connection.execute(host_index.insert().values(sorted(missing)))


@engine.transaction
def remove(connection: sa.Connection, key: ReporterKey) -> None:
    connection.execute(
        host_index.delete().filter_by(source=key.source, reporter_id=key.id)
    )


def _digest(name: str) -> str:
    return make_digest(name.casefold())

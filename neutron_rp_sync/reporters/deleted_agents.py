"""Where a deleted agent had capacity, for the day that it comes back.

Its new report may no longer say, and what it last wrote went with its row.
"""

from collections.abc import Container

import sqlalchemy as sa

from neutron_rp_sync.db import engine
from neutron_rp_sync.db.models import deleted_agents
from neutron_rp_sync.model import stored
from neutron_rp_sync.model.stored import make_digest
from neutron_rp_sync.reporters.reporter import Reporter


@engine.transaction
def remember(connection: sa.Connection, reporter: Reporter) -> None:
    agent_type, host = reporter.agent_type, reporter.host
    hypervisors = reporter.hypervisors_written_to
    if names := sorted({*hypervisors, *take(connection, agent_type, host)}):
        connection.execute(
            deleted_agents.insert(),
            {
                'id': _make_id(agent_type, host),
                'hypervisors': stored.dump(names),
            },
        )


def take(connection: sa.Connection, agent_type: str, host: str) -> list[str]:
    is_agent = deleted_agents.c.id == _make_id(agent_type, host)
    query = sa.select(deleted_agents.c.hypervisors).where(is_agent)
    found = connection.execute(query).first()
    if found is None:
        return []
    connection.execute(deleted_agents.delete().where(is_agent))
    return stored.load(list[str], found.hypervisors) or []


@engine.transaction
def purge(connection: sa.Connection, in_placement: Container[str]) -> None:
    """Forget those under whose hypervisors no provider of ours is left."""
    for key, text in connection.execute(sa.select(deleted_agents)).all():
        names = stored.load(list[str], text) or ()
        if not any(name in in_placement for name in names):
            connection.execute(deleted_agents.delete().filter_by(id=key))


def _make_id(agent_type: str, host: str) -> str:
    # Neutron finds an agent by its host in any letter case.
    return make_digest(agent_type, host.casefold())

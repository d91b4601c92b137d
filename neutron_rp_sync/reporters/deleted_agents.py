"""Remember the hypervisors under which a deleted agent had capacity.

Deleting an agent also deletes the record of what its syncs wrote. If the agent
comes back and reports another hypervisor, its first sync needs the old names
to find the old capacity and remove it.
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
    """Return the hypervisors remembered for an agent, and forget them."""
    is_agent = deleted_agents.c.id == _make_id(agent_type, host)
    query = sa.select(deleted_agents.c.hypervisors).where(is_agent)
    found = connection.execute(query).first()
    if found is None:
        return []
    connection.execute(deleted_agents.delete().where(is_agent))
    return stored.load(list[str], found.hypervisors) or []


@engine.transaction
def purge(connection: sa.Connection, in_placement: Container[str]) -> None:
    """Forget each agent whose hypervisors have none of our providers left.

    :param in_placement: the hypervisors that still have a provider of ours.
    """
    for key, text in connection.execute(sa.select(deleted_agents)).all():
        names = stored.load(list[str], text) or ()
        if not any(name in in_placement for name in names):
            connection.execute(deleted_agents.delete().filter_by(id=key))


def _make_id(agent_type: str, host: str) -> str:
    # Neutron finds an agent by its host in any letter case.
    return make_digest(agent_type, host.casefold())

"""Count the agents by state, and name the hosts of those in trouble."""

import collections

import sqlalchemy as sa

from neutron_rp_sync.codes import State
from neutron_rp_sync.db import engine
from neutron_rp_sync.db.models import TABLES
from neutron_rp_sync.health.rules import Counts
from neutron_rp_sync.reporters import listing
from neutron_rp_sync.reporters.rows import AgentTypes

# For an agent whose resources_synced the in-tree plugin left False.
NO_CAUSE = 'no_recorded_cause'


@engine.transaction
def count(connection: sa.Connection, agent_types: AgentTypes) -> Counts:
    found = Counts(
        dict.fromkeys(map(str, State), 0),
        collections.defaultdict(list),
        collections.defaultdict(list),
        [],
        collections.Counter(),
    )
    for source, types in agent_types.items():
        fields = listing.fields_of(TABLES[source])
        agents = listing.select_taking_part(TABLES[source], types)
        state = sa.case(
            (fields['failed'], State.FAILED.value), else_=fields['state']
        )
        in_trouble = sa.or_(
            fields['failed'],
            fields['stuck'],
            ~fields['alive'],
            fields['closed'],
            # Longer than '[]'.
            sa.func.length(fields['warnings']) > 2,
        )
        by_state = agents.add_columns(
            state.label('counted_as'),
            sa.func.count(),
            sa.func.count(sa.case((in_trouble, 1))),
        ).group_by('counted_as')
        troubled = 0
        for name, size, of_those in connection.execute(by_state):
            found.states[name] += size
            troubled += of_those
        if troubled:
            columns = (column.label(name) for name, column in fields.items())
            query = agents.add_columns(*columns).where(in_trouble)
            for row in connection.execute(query).mappings():
                _note(found, listing.to_sync(row))
    return found


def _note(counts: Counts, sync: listing.Sync) -> None:
    host = sync['host']
    if sync['failed']:
        counts.errors[sync['error_code'] or NO_CAUSE].append(host)
    if sync['closed']:
        counts.closed[sync['closed_reason']] += 1
    if sync['stuck']:
        counts.stuck.append(host)
    for code in {warning['code'] for warning in sync['warnings']}:
        counts.warnings[code].append(host)

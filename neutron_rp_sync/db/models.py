"""Our tables."""

import json
from typing import Any

import sqlalchemy as sa
from neutron.db.models import agent as agent_models
from neutron_lib.db import model_base
from sqlalchemy.dialects import mysql

from neutron_rp_sync.db import engine


class Json(sa.TypeDecorator[Any]):
    """JSON in ASCII, which fits whatever character set the database has."""

    impl = sa.Text().with_variant(mysql.MEDIUMTEXT(), 'mysql', 'mariadb')
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> Any:
        if value is None:
            return None
        return json.dumps(value, separators=(',', ':'))

    def process_result_value(self, value: Any, dialect: sa.Dialect) -> Any:
        return None if value is None else json.loads(value)


def _counter(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.BigInteger, nullable=False, server_default='0')


agents: sa.Table = agent_models.Agent.__table__

syncs = sa.Table(
    'rp_sync_agents',
    model_base.BASEV2.metadata,
    sa.Column(
        'agent_id',
        sa.String(36),
        sa.ForeignKey('agents.id', ondelete='CASCADE'),
        primary_key=True,
    ),
    # What is owed.
    _counter('requested_revision'),
    _counter('finished_revision'),
    # The newest request that wants nothing stored to be trusted.
    _counter('full_revision'),
    sa.Column(
        'recheck', sa.Boolean, nullable=False, server_default=sa.false()
    ),
    sa.Column('trigger', sa.String(32)),
    sa.Column('requested_at', sa.DateTime),
    # Hypervisors to look under, besides those reported and remembered.
    sa.Column('leads', Json),
    # On engine.Clock; orders agents whose started_at is the same second.
    _counter('started_ms'),
    # Who is working on it, and until when on engine.Clock.
    sa.Column('lease_token', sa.String(36)),
    _counter('lease_expires_ms'),
    # How the last attempt ended.
    _counter('attempts'),
    sa.Column('error_code', sa.String(32)),
    sa.Column('error_message', Json),
    sa.Column('warnings', Json),
    sa.Column('last_attempt_at', sa.DateTime),
    sa.Column('last_synced_at', sa.DateTime),
    sa.Column('report_digest', sa.String(64)),
    sa.Column('memory', Json),
    mysql_engine='InnoDB',
)

audits = sa.Table(
    'rp_sync_audit',
    model_base.BASEV2.metadata,
    sa.Column('id', sa.Integer, primary_key=True, autoincrement=False),
    _counter('started_ms'),
    mysql_engine='InnoDB',
)


@engine.transaction
def missing_from_database(connection: sa.Connection) -> list[str]:
    inspector = sa.inspect(connection)
    missing = []
    for table in (syncs, audits):
        if not inspector.has_table(table.name):
            missing.append(f'the table {table.name}')
            continue
        found = {each['name'] for each in inspector.get_columns(table.name)}
        missing.extend(
            f'the column {table.name}.{column.name}'
            for column in table.columns
            if column.name not in found
        )
    return missing

"""Add the queue of servers, and what is kept of ports, networks and fits."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

revision = '5e71c3a9d2b8'
down_revision = '9c52e8b04d7a'

_LONG_TEXT = sa.Text().with_variant(mysql.MEDIUMTEXT(), 'mysql', 'mariadb')


def _counter(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.BigInteger, nullable=False, server_default='0')


def upgrade() -> None:
    for table in ('agents', 'chassis_syncs', 'orphan_syncs'):
        op.add_column(f'rp_sync_{table}', sa.Column('strays', _LONG_TEXT))
    op.create_table(
        'rp_sync_servers',
        sa.Column('id', sa.String(255), primary_key=True),
        sa.Column('host', sa.String(255), nullable=False, index=True),
        sa.Column('request', _LONG_TEXT, nullable=False),
        _counter('revision'),
        _counter('requested_ms'),
        _counter('due_ms'),
        _counter('attempts'),
        sa.Column('reason', _LONG_TEXT),
        sa.Column('lease_token', sa.String(36)),
        _counter('lease_expires_ms'),
        mysql_engine='InnoDB',
        mysql_charset='utf8mb4',
        mysql_collate='utf8mb4_bin',
    )
    _create_for_ports(
        'rp_sync_edited_ports',
        sa.Column('device_id', sa.String(36), nullable=False, index=True),
    )
    _create_for_ports(
        'rp_sync_port_standings',
        _counter('unchecked_ms'),
        _counter('idle_audits'),
    )
    op.create_table(
        'rp_sync_port_losses',
        sa.Column('server_id', sa.String(36), primary_key=True),
        mysql_engine='InnoDB',
    )
    op.create_table(
        'rp_sync_networks',
        sa.Column('id', sa.String(36), primary_key=True),
        sa.Column('physnets', _LONG_TEXT, nullable=False),
        sa.Column('is_ready', sa.Boolean, nullable=False),
        _counter('pending_ms'),
        mysql_engine='InnoDB',
        **_like_ports(),
    )
    op.create_table(
        'rp_sync_fit_turns',
        sa.Column('id', sa.Integer, primary_key=True, autoincrement=False),
        sa.Column('holder', sa.String(36), nullable=False, unique=True),
        _counter('expires_ms'),
        mysql_engine='InnoDB',
    )


def _create_for_ports(name: str, *columns: sa.Column[Any]) -> None:
    key = sa.ForeignKey('ports.id', ondelete='CASCADE')
    op.create_table(
        name,
        sa.Column('port_id', sa.String(36), key, primary_key=True),
        *columns,
        mysql_engine='InnoDB',
        **_like_ports(),
    )


def _like_ports() -> dict[str, Any]:
    """Match Neutron's IDs, or MySQL refuses a foreign key or a join."""
    if op.get_context().as_sql or op.get_bind().dialect.name == 'sqlite':
        return {}
    query = sa.text(
        'SELECT character_set_name, collation_name '
        'FROM information_schema.columns WHERE table_schema = DATABASE() '
        "AND table_name = 'ports' AND column_name = 'id'"
    )
    charset, collation = op.get_bind().execute(query).one()
    return {'mysql_charset': charset, 'mysql_collate': collation}

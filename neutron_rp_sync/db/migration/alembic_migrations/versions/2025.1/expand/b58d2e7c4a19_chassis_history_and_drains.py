"""Add chassis, deleted agents, disabled providers, history and status."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

revision = 'b58d2e7c4a19'
down_revision = '3f9a52c8b61e'

_JSON = sa.Text().with_variant(mysql.MEDIUMTEXT(), 'mysql', 'mariadb')
_BINARY: dict[str, Any] = {
    'mysql_engine': 'InnoDB',
    'mysql_charset': 'utf8mb4',
    'mysql_collate': 'utf8mb4_bin',
}


def _counter(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.BigInteger, nullable=False, server_default='0')


def _new_sync_columns() -> list[sa.Column[Any]]:
    return [
        sa.Column('thorough_revision', sa.BigInteger),
        sa.Column('requested_by', _JSON),
        sa.Column('recheck_all', sa.Boolean),
    ]


def _create_chassis() -> None:
    op.create_table(
        'rp_sync_chassis',
        sa.Column('id', sa.String(255), primary_key=True),
        sa.Column('agent_type', sa.String(255), nullable=False),
        sa.Column('host', sa.String(255), nullable=False, index=True),
        sa.Column('configurations', _JSON, nullable=False),
        sa.Column('resources_synced', sa.Boolean),
        sa.Column('started_at', sa.DateTime, nullable=False),
        sa.Column('heartbeat_timestamp', sa.DateTime, nullable=False),
        sa.Column('alive', sa.Boolean, nullable=False),
        sa.Column('vanished_at', sa.DateTime),
        _counter('revision'),
        sa.Column('sb_cluster', sa.String(36)),
        sa.Column('sb_index', sa.BigInteger),
        **_BINARY,
    )
    op.create_table(
        'rp_sync_chassis_syncs',
        sa.Column(
            'agent_id',
            sa.String(255),
            sa.ForeignKey('rp_sync_chassis.id', ondelete='CASCADE'),
            primary_key=True,
        ),
        _counter('requested_revision'),
        _counter('finished_revision'),
        _counter('full_revision'),
        sa.Column(
            'recheck', sa.Boolean, nullable=False, server_default=sa.false()
        ),
        sa.Column('trigger', sa.String(32)),
        sa.Column('requested_at', sa.DateTime),
        sa.Column('leads', _JSON),
        _counter('started_ms'),
        sa.Column('lease_token', sa.String(36)),
        _counter('lease_expires_ms'),
        _counter('attempts'),
        sa.Column('error_code', sa.String(32)),
        sa.Column('error_message', _JSON),
        sa.Column('warnings', _JSON),
        sa.Column('last_attempt_at', sa.DateTime),
        sa.Column('last_synced_at', sa.DateTime),
        sa.Column('report_digest', sa.String(64)),
        sa.Column('memory', _JSON),
        *_new_sync_columns(),
        **_BINARY,
    )


def upgrade() -> None:
    for column in _new_sync_columns():
        op.add_column('rp_sync_agents', column)
    _create_chassis()
    op.create_table(
        'rp_sync_deleted_agents',
        sa.Column('id', sa.String(32), primary_key=True),
        sa.Column('hypervisors', _JSON, nullable=False),
        mysql_engine='InnoDB',
    )
    op.create_table(
        'rp_sync_disabled_providers',
        sa.Column('provider_id', sa.String(36), primary_key=True),
        sa.Column('provider_name', _JSON, nullable=False),
        sa.Column('reason', _JSON),
        sa.Column('user_id', sa.String(255)),
        sa.Column('disabled_at', sa.DateTime, nullable=False),
        mysql_engine='InnoDB',
    )
    op.create_table(
        'rp_sync_history',
        sa.Column(
            'id',
            sa.BigInteger().with_variant(sa.Integer, 'sqlite'),
            primary_key=True,
        ),
        sa.Column('created_at', sa.DateTime, nullable=False, index=True),
        sa.Column('action', sa.String(32), nullable=False),
        sa.Column('agent_id', sa.String(255), index=True),
        sa.Column('agent_type', sa.String(255)),
        sa.Column('host', sa.String(255)),
        sa.Column('hypervisor', sa.String(255)),
        sa.Column('provider_id', sa.String(36)),
        sa.Column('provider_name', _JSON),
        sa.Column('before', _JSON),
        sa.Column('after', _JSON),
        sa.Column('message', _JSON),
        sa.Column('trigger', sa.String(32)),
        sa.Column('user_id', sa.String(255)),
        sa.Column('request_id', sa.String(255)),
        **_BINARY,
    )
    op.create_table(
        'rp_sync_status',
        sa.Column('name', sa.String(64), primary_key=True),
        sa.Column('value', _JSON),
        _counter('updated_ms'),
        mysql_engine='InnoDB',
    )

"""Add the syncs of orphans, the index of hosts, and closing."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

revision = 'd41c7a90f3e2'
down_revision = 'b58d2e7c4a19'

_JSON = sa.Text().with_variant(mysql.MEDIUMTEXT(), 'mysql', 'mariadb')
_BINARY: dict[str, Any] = {
    'mysql_engine': 'InnoDB',
    'mysql_charset': 'utf8mb4',
    'mysql_collate': 'utf8mb4_bin',
}
_COUNTERS = (
    'requested_revision',
    'finished_revision',
    'full_revision',
    'started_ms',
    'lease_expires_ms',
    'attempts',
)
_JSON_COLUMNS = 'requested_by', 'leads', 'error_message', 'warnings', 'memory'
_TIMES = 'requested_at', 'last_attempt_at', 'last_synced_at'


def upgrade() -> None:
    op.create_table(
        'rp_sync_orphans',
        sa.Column('id', sa.String(36), primary_key=True),
        sa.Column('agent_type', sa.String(255), nullable=False),
        sa.Column('host', sa.String(255), nullable=False),
        sa.Column('configurations', _JSON, nullable=False),
        sa.Column('resources_synced', sa.Boolean),
        sa.Column('started_at', sa.DateTime, nullable=False),
        **_BINARY,
    )
    op.create_table(
        'rp_sync_orphan_syncs',
        sa.Column(
            'agent_id',
            sa.String(36),
            sa.ForeignKey('rp_sync_orphans.id', ondelete='CASCADE'),
            primary_key=True,
        ),
        *(
            sa.Column(name, sa.BigInteger, nullable=False, server_default='0')
            for name in _COUNTERS
        ),
        *(sa.Column(name, _JSON) for name in _JSON_COLUMNS),
        *(sa.Column(name, sa.DateTime) for name in _TIMES),
        sa.Column('thorough_revision', sa.BigInteger),
        sa.Column(
            'recheck', sa.Boolean, nullable=False, server_default=sa.false()
        ),
        sa.Column('recheck_all', sa.Boolean),
        sa.Column('trigger', sa.String(32)),
        sa.Column('lease_token', sa.String(36)),
        sa.Column('error_code', sa.String(32)),
        sa.Column('report_digest', sa.String(64)),
        **_BINARY,
    )
    for name in ('agents', 'chassis_syncs', 'orphan_syncs'):
        op.add_column(f'rp_sync_{name}', sa.Column('closed', sa.String(32)))
        op.add_column(f'rp_sync_{name}', sa.Column('watched', sa.Boolean))
    op.create_table(
        'rp_sync_host_index',
        sa.Column('digest', sa.String(32), primary_key=True),
        sa.Column('source', sa.String(16), primary_key=True),
        sa.Column('reporter_id', sa.String(255), primary_key=True, index=True),
        **_BINARY,
    )

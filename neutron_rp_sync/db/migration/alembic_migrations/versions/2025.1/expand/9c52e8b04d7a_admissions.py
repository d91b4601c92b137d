"""Add the tables of admission."""

import sqlalchemy as sa
from alembic import op

revision = '9c52e8b04d7a'
down_revision = '6a3e9d17c5f2'


def upgrade() -> None:
    op.create_table(
        'rp_sync_admissions',
        sa.Column('port_id', sa.String(36), primary_key=True),
        sa.Column('due_ms', sa.BigInteger, nullable=False, server_default='0'),
        sa.Column('is_reserved', sa.Boolean, nullable=False),
        mysql_engine='InnoDB',
    )
    op.create_table(
        'rp_sync_admission_counts',
        sa.Column('provider_id', sa.String(36), primary_key=True),
        sa.Column(
            'admitted', sa.BigInteger, nullable=False, server_default='0'
        ),
        mysql_engine='InnoDB',
    )

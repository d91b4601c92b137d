"""Let a request name the providers that its sync must look for."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

revision = '5e71c3a9d2b8'
down_revision = '9c52e8b04d7a'


def upgrade() -> None:
    text = sa.Text().with_variant(mysql.MEDIUMTEXT(), 'mysql', 'mariadb')
    for table in ('agents', 'chassis_syncs', 'orphan_syncs'):
        op.add_column(f'rp_sync_{table}', sa.Column('strays', text))

"""Add the sync state of agents, and the schedule of the audit."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

revision = '3f9a52c8b61e'
down_revision = '7c1d0a5e93b4'
branch_labels = ('expand',)

_JSON = sa.Text().with_variant(mysql.MEDIUMTEXT(), 'mysql', 'mariadb')


def _counter(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.BigInteger, nullable=False, server_default='0')


def _like_agents() -> dict[str, str]:
    """Match agents.id, or MySQL refuses the foreign key.

    In an old cloud the database's default may have changed since that table
    was made.
    """
    context = op.get_context()
    if context.as_sql or context.dialect.name not in ('mysql', 'mariadb'):
        return {}
    found = (
        op.get_bind()
        .exec_driver_sql(
            'SELECT character_set_name, collation_name '
            'FROM information_schema.columns WHERE table_schema = DATABASE() '
            "AND table_name = 'agents' AND column_name = 'id'"
        )
        .first()
    )
    if found is None:
        return {}
    return {'mysql_charset': found[0], 'mysql_collate': found[1]}


def upgrade() -> None:
    op.create_table(
        'rp_sync_agents',
        sa.Column(
            'agent_id',
            sa.String(36),
            sa.ForeignKey('agents.id', ondelete='CASCADE'),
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
        mysql_engine='InnoDB',
        **_like_agents(),  # type: ignore[arg-type]
    )
    op.create_table(
        'rp_sync_audit',
        sa.Column('id', sa.Integer, primary_key=True, autoincrement=False),
        _counter('started_ms'),
        mysql_engine='InnoDB',
    )

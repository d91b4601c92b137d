"""Index ML2's port bindings by host, which Neutron does not."""

from alembic import op

revision = '6a3e9d17c5f2'
down_revision = 'd41c7a90f3e2'


def upgrade() -> None:
    op.create_index('ix_rp_sync_binding_host', 'ml2_port_bindings', ['host'])

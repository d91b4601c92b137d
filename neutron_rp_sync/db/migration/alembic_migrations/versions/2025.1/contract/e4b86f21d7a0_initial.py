"""Start the contract branch, which neutron-db-manage needs even if empty."""

revision = 'e4b86f21d7a0'
down_revision = '7c1d0a5e93b4'
branch_labels = ('contract',)


def upgrade() -> None:
    pass

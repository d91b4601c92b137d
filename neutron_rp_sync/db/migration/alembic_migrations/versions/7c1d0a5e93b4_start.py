"""Start the history, from which the expand and contract branches grow."""

revision = '7c1d0a5e93b4'
down_revision = None


def upgrade() -> None:
    pass

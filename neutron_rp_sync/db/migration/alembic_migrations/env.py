"""Alembic's environment, as neutron-db-manage runs it."""

from alembic import context
from oslo_db.sqlalchemy import engines

VERSION_TABLE = 'alembic_version_rp_sync'


def _migrate(**options: object) -> None:
    context.configure(version_table=VERSION_TABLE, **options)  # type: ignore[arg-type]
    with context.begin_transaction():
        context.run_migrations()


def _main() -> None:
    database = context.config.neutron_config.database  # type: ignore[attr-defined]
    if context.is_offline_mode():
        if database.connection:
            _migrate(url=database.connection)
        else:
            _migrate(dialect_name=database.engine)
        return
    engine = engines.create_engine(database.connection)
    try:
        with engine.begin() as connection:
            _migrate(connection=connection)
    finally:
        engine.dispose()


_main()

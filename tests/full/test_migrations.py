"""neutron-db-manage, on MariaDB."""

import pytest
import sqlalchemy as sa
from alembic import autogenerate, migration

from neutron_rp_sync.db import models
from tests.harness.cloud import BR_A, IN_TREE, TEN_G, both, cmp1

OURS = '--subproject', 'neutron-rp-sync'


def differences(cloud):
    def is_ours(thing, name, kind, *rest):
        return kind != 'table' or name.startswith('rp_sync_')

    # Neutron's metadata is whole only if all its models were imported.
    metadata = sa.MetaData()
    sa.Table('ports', metadata, sa.Column('id', sa.String(36)))
    for name, table in models.agents.metadata.tables.items():
        if name == 'agents' or name.startswith('rp_sync_'):
            table.to_metadata(metadata)
    with cloud.plane.neutron_db.connect() as connection:
        context = migration.MigrationContext.configure(
            connection,
            opts={'include_object': is_ours, 'compare_type': True},
        )
        return autogenerate.compare_metadata(context, metadata)


@pytest.mark.neutron(IN_TREE)
@pytest.mark.series
def test_an_upgrade_of_a_database_that_has_agents(full_cloud):
    cloud = full_cloud
    cloud.add_hypervisor('cmp1')
    assert cloud.report_in_tree(cmp1())
    cloud.kill()
    agents = cloud.sql('SELECT * FROM agents')

    def manage(*arguments):
        return cloud.plane.db_manage('neutron', *arguments)

    cloud.drop_our_tables()
    # An old cloud: the default has changed since the agents table was made.
    cloud.sql('ALTER DATABASE neutron CHARACTER SET utf8mb4')
    try:
        cloud.plane.reconfigure(
            'neutron-periodic',
            {'DEFAULT': {'service_plugins': 'rp_sync'}},
            wait=False,
        )
        assert cloud.plane.processes.running['neutron-periodic'].wait(120) == 1
        said = cloud.log().splitlines()[-1]
        assert 'the table rp_sync_agents' in said
        assert 'neutron-db-manage upgrade heads' in said
        assert differences(cloud)
    finally:
        manage('upgrade', '--expand')
        cloud.sql('ALTER DATABASE neutron CHARACTER SET utf8mb3')
    assert differences(cloud) == []
    indexes = sa.inspect(cloud.plane.neutron_db).get_indexes(
        'ml2_port_bindings'
    )
    assert ['host'] in [each['column_names'] for each in indexes]
    manage('upgrade', '--contract')
    (key,) = sa.inspect(cloud.plane.neutron_db).get_foreign_keys(
        'rp_sync_agents'
    )
    assert key['options'] == {'ondelete': 'CASCADE'}
    assert cloud.sql('SELECT * FROM agents') == agents

    cloud.restart()
    assert cloud.report(cmp1(b=None))['state'] == 'synced'
    assert cloud.capacity() == {BR_A: both(TEN_G)}


@pytest.mark.long
@pytest.mark.series
def test_the_other_commands_of_neutron_db_manage(full_plane):
    def manage(*arguments):
        return full_plane.plane.db_manage('neutron', *arguments)

    manage('has_offline_migrations')
    manage(*OURS, 'check_migration')
    assert 'CREATE TABLE rp_sync_agents' in manage(
        *OURS, 'upgrade', 'heads', '--sql'
    )

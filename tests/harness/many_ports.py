"""Bound ports by the thousand, written straight into Neutron's tables."""

import collections
import json
import uuid

import sqlalchemy as sa

from tests.harness import allocations

PORTS_A_HOST = 100


def insert(engine, table, rows):
    table = sa.table(table, *map(sa.column, rows[0]))
    with engine.begin() as connection:
        connection.execute(table.insert(), rows)


def insert_ports(cloud, providers, kinds, each=PORTS_A_HOST):
    """Return the server, the host and the amount of each new port.

    :param providers: by host, the UUID that its ports name, or None.
    :param kinds: for each, a network, a policy and its amount.
    """
    ((last,),) = cloud.sql('SELECT MAX(id) FROM standardattributes')
    segments = dict(cloud.sql('SELECT network_id, id FROM networksegments'))
    tables, made = collections.defaultdict(list), []
    for number, host in enumerate(each * list(providers), last + 1):
        network, policy, kbps = kinds[number % len(kinds)]
        port, server = str(uuid.uuid4()), str(uuid.uuid4())
        named = {'allocation': {port: providers[host]}}
        rows = {
            'standardattributes': {'id': number, 'resource_type': 'ports'},
            'ports': {
                'id': port,
                'standard_attr_id': number,
                'project_id': 'tenant',
                'network_id': network,
                'mac_address': f'fa:16:{number.to_bytes(4, "big").hex(":")}',
                'admin_state_up': True,
                'status': 'ACTIVE',
                'device_id': server,
                'device_owner': 'compute:nova',
            },
            'ml2_port_bindings': {
                'port_id': port,
                'host': host,
                'vif_type': 'ovs',
                'profile': json.dumps(named if providers[host] else {}),
            },
            'ml2_port_binding_levels': {
                'port_id': port,
                'host': host,
                'level': 0,
                'driver': 'openvswitch',
                'segment_id': segments[network],
            },
            'qos_port_policy_bindings': {'port_id': port, 'policy_id': policy},
        }
        for table, row in rows.items():
            if policy or 'qos' not in table:
                tables[table].append(row)
        made.append((server, host, kbps))
    for table, rows in tables.items():
        insert(cloud.plane.neutron_db, table, rows)
    return made


def delete_ports(cloud, network):
    cloud.sql(
        'DELETE FROM standardattributes WHERE id IN '
        '(SELECT standard_attr_id FROM ports WHERE network_id = :network)',
        network=network,
    )
    # The tests' own connection to SQLite follows no foreign key.
    of_network = 'FROM ports WHERE network_id = :network'
    for table in (
        'ml2_port_bindings',
        'ml2_port_binding_levels',
        'qos_port_policy_bindings',
    ):
        cloud.sql(
            f'DELETE FROM {table} WHERE port_id IN (SELECT id {of_network})',
            network=network,
        )
    cloud.sql(f'DELETE {of_network}', network=network)


def rows_of_a_look(cloud, server):
    """Count the rows that MariaDB reads for a repair's first look."""
    cloud.sql('ANALYZE TABLE ports, ml2_port_bindings')
    before = cloud.plane.mariadb.rows_read('neutron')
    assert allocations.look(cloud, server)['steps']
    return cloud.plane.mariadb.rows_read('neutron') - before

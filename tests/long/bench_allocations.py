"""Measure ``allocation list`` on two clouds, one ten times the other.

Ten real servers have a fault each. The sound ports and their allocations are
written into the tables, a hundred to a host.
"""

import argparse
import json
import statistics
import sys
import time
import uuid

import sqlalchemy as sa

from neutron_rp_sync.sandbox import agents
from tests.harness import allocations, backends, fleet, full, planes, servers
from tests.harness.cloud import EGRESS, PACKETS, REAL_TIMEOUTS
from tests.harness.compute import Nova
from tests.harness.shell import Shell
from tests.harness.tenant import Tenant

PORTS_A_HOST = 100
POLICIES = 10

# In a process of its own, where Python can count exactly what a list takes.
_COUNT = """
import sys, tracemalloc
import sqlalchemy as sa
from neutron import manager, policy
from neutron.common import config
from neutron_lib import context
from neutron_lib.plugins import constants, directory
config.register_common_config_options()
config.init(['--config-file', sys.argv[1]])
manager.init()
policy.init()
plugin = directory.get_plugin(constants.PLACEMENT_REPORT)
plugin.get_agent_resource_allocations(context.get_admin_context())
statements = []
sa.event.listen(
    sa.Engine, 'before_cursor_execute', lambda *_: statements.append(None)
)
tracemalloc.start()
found = plugin.get_agent_resource_allocations(context.get_admin_context())
assert len(found) == 10, found
print(len(statements), tracemalloc.get_traced_memory()[1])
"""


def make_faults(cloud, compute, tenant):
    """Give each a provider of its own, which takes the most requests."""
    faults = set()
    for host in servers.HOSTS:
        cloud.report(servers.agent(host))
        for finding, physnet, provider, amounts in (
            ('missing', 'physnet0', servers.bridge(host), {EGRESS: 1}),
            (
                'missing',
                None,
                servers.bridge(host, 'rp_tunnelled'),
                {EGRESS: 1},
            ),
            ('leaked', 'physnet0', servers.bridge(host, 'br-b'), {EGRESS: 1}),
            ('leaked', 'physnet0', f'{host}:{agents.OVS}', {PACKETS: 1}),
        ):
            server = compute.boot(tenant.port(physnet, egress=100), host=host)
            allocations.edit(cloud, server, provider, amounts)
            faults.add((finding, server))
        port = tenant.port()
        faults.add(('unplaced', compute.boot(port, host=host)))
        tenant.update(port, qos_policy_id=tenant.policy(egress=100))
    return faults


def insert(engine, table, rows):
    table = sa.table(table, *map(sa.column, rows[0]))
    with engine.begin() as connection:
        connection.execute(table.insert(), rows)


def add_ports(cloud, hosts, kinds):
    """:param kinds: for each, a network, a policy and its amount."""
    for name in hosts:
        cloud.add_hypervisor(name)
        cloud.add_memory(name)
        cloud.heartbeat(fleet.host(name)[0])
    cloud.settle(1800)
    with cloud.plane.placement_db.connect() as connection:
        select = connection.exec_driver_sql
        providers = {
            row.name: row for row in select('SELECT * FROM resource_providers')
        }
        classes = dict(select('SELECT name, id FROM resource_classes').all())
        owner = select('SELECT project_id, user_id FROM consumers').first()
    ((last,),) = cloud.sql('SELECT MAX(id) FROM standardattributes')

    ports = [
        (last + 1 + n, str(uuid.uuid4()), str(uuid.uuid4()), host)
        for n, host in enumerate(hosts * PORTS_A_HOST)
    ]
    in_neutron = {
        'standardattributes': [],
        'ports': [],
        'ml2_port_bindings': [],
        'qos_port_policy_bindings': [],
    }
    in_placement = {'consumers': [], 'allocations': []}
    for number, port, server, host in ports:
        network, policy, kbps = kinds[number % len(kinds)]
        bridge = providers[servers.bridge(host)]
        in_neutron['standardattributes'].append(
            {'id': number, 'resource_type': 'ports'}
        )
        in_neutron['ports'].append(
            {
                'id': port,
                'standard_attr_id': number,
                'project_id': 'tenant',
                'network_id': network,
                'mac_address': f'fa:16:{number.to_bytes(4, "big").hex(":")}',
                'admin_state_up': True,
                'status': 'ACTIVE',
                'device_id': server,
                'device_owner': 'compute:nova',
            }
        )
        in_neutron['ml2_port_bindings'].append(
            {
                'port_id': port,
                'host': host,
                'vif_type': 'ovs',
                'profile': json.dumps({'allocation': {port: bridge.uuid}}),
            }
        )
        in_neutron['qos_port_policy_bindings'].append(
            {'port_id': port, 'policy_id': policy}
        )
        in_placement['consumers'].append({'uuid': server, **owner._asdict()})
        in_placement['allocations'].append(
            {
                'consumer_id': server,
                'resource_provider_id': bridge.id,
                'resource_class_id': classes[EGRESS],
                'used': kbps,
            }
        )
    for table, rows in in_neutron.items():
        insert(cloud.plane.neutron_db, table, rows)
    for table, rows in in_placement.items():
        insert(cloud.plane.placement_db, table, rows)


def measure(cloud, faults):
    seconds = []
    for _ in range(7):
        start = time.monotonic()
        allocations.findings(cloud)
        seconds.append(time.monotonic() - start)

    before = cloud.plane.mariadb.statements('neutron')
    with cloud.proxy.recording() as requests:
        rows = Shell(cloud).json('allocation list')
    statements = cloud.plane.mariadb.statements('neutron') - before
    found = sorted((row['Finding'], row['Consumer ID']) for row in rows)
    assert found == sorted(faults), rows
    assert all(row['Verified'] for row in rows), rows

    folder = cloud.plane.folder
    counted = backends.run(
        sys.executable,
        '-c',
        _COUNT,
        folder / 'neutron-api.conf',
        env={'PYTHONPATH': f'{folder}:{backends.STAY_ON_LOOPBACK}'},
    )
    ours, peak = map(int, counted.split()[-2:])
    return {
        'findings': len(rows),
        'requests to Placement': len(requests),
        'SQL statements': ours,
        # Nova asks Neutron for the security groups of each server it shows.
        'SQL, with those for Nova': statements,
        'seconds': statistics.median(seconds),
        'MB at the peak': peak / 1e6,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--ports', type=int, default=10_000)
    names = fleet.names(parser.parse_args().ports // PORTS_A_HOST)
    few = len(names) // 10
    if not few:
        parser.error(f'--ports must be at least {10 * PORTS_A_HOST}')
    with planes.running(full.Full) as cloud:
        cloud.reset(
            {
                'nova': cloud.plane.keystone.credentials('neutron'),
                'rp_sync': REAL_TIMEOUTS,
            }
        )
        nova = Nova(cloud.plane)
        nova.start(servers.HOSTS)
        compute = servers.Servers(cloud, nova)
        tenant = Tenant(cloud, compute.project_id, subnets=True)
        faults = make_faults(cloud, compute, tenant)
        kinds = [
            (tenant.network(), tenant.policy(egress=kbps), kbps)
            for kbps in range(1000, 1000 + POLICIES)
        ]
        add_ports(cloud, names[:few], kinds)
        small = measure(cloud, faults)
        add_ports(cloud, names[few:], kinds)
        large = measure(cloud, faults)
    sizes = few * PORTS_A_HOST, len(names) * PORTS_A_HOST
    print(f'{"ports":24}{sizes[0]:8}{sizes[1]:8}   ratio')
    for what, value in small.items():
        ratio = large[what] / value
        print(f'{what:24}{value:8.3g}{large[what]:8.3g}{ratio:8.1f}')


if __name__ == '__main__':
    main()

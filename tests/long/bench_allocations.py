"""Measure ``allocation list`` and ``repair`` on a small cloud and a large one.

Ten real servers have a fault each. The sound ports and their allocations are
written into the tables, a hundred to a host.
"""

import argparse
import statistics
import sys
import time

from neutron_rp_sync.sandbox import agents
from tests.harness import (
    allocations,
    backends,
    fleet,
    full,
    many_ports,
    planes,
    servers,
)
from tests.harness.cloud import EGRESS, PACKETS, REAL_TIMEOUTS
from tests.harness.compute import Nova
from tests.harness.many_ports import PORTS_A_HOST
from tests.harness.shell import Shell
from tests.harness.tenant import Tenant

POLICIES = 10
LEAKS = 10, 40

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
        # With no word to the plugin, which would place it.
        port = tenant.port()
        faults.add(('unplaced', compute.boot(port, host=host)))
        cloud.sql(
            'INSERT INTO qos_port_policy_bindings (port_id, policy_id) '
            'VALUES (:port, :policy)',
            port=port,
            policy=tenant.policy(egress=100),
        )
    return faults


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
    in_placement = {'consumers': [], 'allocations': []}
    bridges = {host: providers[servers.bridge(host)] for host in hosts}
    for server, host, kbps in many_ports.insert_ports(
        cloud, {host: each.uuid for host, each in bridges.items()}, kinds
    ):
        in_placement['consumers'].append({'uuid': server, **owner._asdict()})
        in_placement['allocations'].append(
            {
                'consumer_id': server,
                'resource_provider_id': bridges[host].id,
                'resource_class_id': classes[EGRESS],
                'used': kbps,
            }
        )
    for table, rows in in_placement.items():
        many_ports.insert(cloud.plane.placement_db, table, rows)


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
    server = min(server for finding, server in faults if finding == 'missing')
    return {
        'findings': len(rows),
        'requests to Placement': len(requests),
        'SQL statements': ours,
        # Nova asks Neutron for the security groups of each server it shows.
        'SQL, with those for Nova': statements,
        'seconds': statistics.median(seconds),
        'MB at the peak': peak / 1e6,
        'rows for one repair': many_ports.rows_of_a_look(cloud, server),
    }


def measure_repair(cloud, nova, leaking):
    """Have each of these servers leak on one bridge, and repair them all."""
    for server in leaking:
        allocations.edit(cloud, server, servers.bridge('cmp1'), {EGRESS: 1})
    with nova.proxy.recording() as for_one:
        allocations.look(cloud, leaking[0])
    start = time.monotonic()
    with (
        cloud.proxy.recording() as to_placement,
        nova.proxy.recording() as to_nova,
    ):
        results = Shell(cloud).column('Result', 'allocation repair --all')
    assert results == len(leaking) * ['repaired'], results
    return {
        'one look: to Nova': len(for_one),
        '--all: to Nova': len(to_nova),
        '--all: to Placement': len(to_placement),
        '--all: seconds': time.monotonic() - start,
    }


def count_audit(cloud):
    cloud.audit(seconds=600)
    with cloud.proxy.recording() as requests:
        cloud.audit(seconds=600)
    return len(requests)


def count_rebuild(cloud, hosts):
    """Have Placement lose everything, and count until the trees are back."""
    # Or the audit would go on to verify what the last one saw.
    cloud.sql("DELETE FROM rp_sync_status WHERE name = 'allocations'")
    cloud.wipe_placement()
    for name in hosts:
        cloud.add_hypervisor(name)
        cloud.add_memory(name)
    with cloud.proxy.recording() as requests:
        cloud.audit(seconds=1800)
    return {'to Placement: rebuild': len(requests)}


def print_table(what, sizes, small, large):
    print(f'{what:26}{sizes[0]:8}{sizes[1]:8}   ratio')
    for name, value in small.items():
        ratio = large[name] / value
        print(f'{name:26}{value:8.4g}{large[name]:8.4g}{ratio:8.1f}')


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
        for host in servers.HOSTS:
            cloud.report(servers.agent(host))
        leaking = [compute.begin_boot() for _ in range(max(LEAKS))]
        for server in leaking:
            compute.wait(server)
        repairs = [measure_repair(cloud, nova, leaking[:n]) for n in LEAKS]
        print_table('leaks', LEAKS, *repairs)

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
        print_table('ports', sizes, small, large)

        compute.delete(*compute.all())
        print(
            f'a quiet audit of {sizes[1]} ports: {count_audit(cloud)} requests'
        )
        nova.stop_computes(*servers.HOSTS)
        hosts = [*names, *servers.HOSTS]
        full_hosts = count_rebuild(cloud, hosts)
        # Leave each host a tenth of its ports, or so.
        cloud.sql("DELETE FROM qos_port_policy_bindings WHERE port_id >= '1a'")
        ((left,),) = cloud.sql('SELECT COUNT(*) FROM qos_port_policy_bindings')
        print_table(
            'ports, on the same hosts',
            (left, sizes[1]),
            count_rebuild(cloud, hosts),
            full_hosts,
        )


if __name__ == '__main__':
    main()

"""Time changes of guarantees, with the in-tree plugin and with ours.

One port's updates run on the real Nova. It cannot boot a thousand servers
here, so a network's run on the stand-in, which answers faster.
"""

import argparse
import contextlib
import itertools
import json
import statistics
import time

from tests.harness import (
    fleet,
    full,
    many_ports,
    nova_stand_in,
    planes,
    servers,
)
from tests.harness.cloud import EGRESS, REAL_TIMEOUTS, eventually
from tests.harness.compute import Nova
from tests.harness.tenant import Tenant

PLUGINS = 'placement', 'rp_sync'
ROUNDS, UPDATES = 3, 10
PORTS_A_HOST = 25


def switch(cloud, plugin, nova):
    options = {'service_plugins': f'qos,{plugin}', 'pagination_max_limit': -1}
    cloud.restart({'DEFAULT': options, 'nova': nova, 'rp_sync': REAL_TIMEOUTS})


def timed(call, *arguments, **fields):
    start = time.monotonic()
    call(*arguments, **fields)
    return time.monotonic() - start


def measure_port(cloud):
    nova, user = Nova(cloud.plane), cloud.plane.keystone.credentials('neutron')
    switch(cloud, 'rp_sync', user)
    nova.start(servers.HOSTS[:1])
    compute = servers.Servers(cloud, nova)
    tenant = Tenant(cloud, compute.project_id, subnets=True)
    cloud.report(servers.agent('cmp1'))
    tiers = [tenant.policy(egress=kbps) for kbps in (1000, 2000)]
    port, plain = (
        tenant.port(fields={'qos_policy_id': tiers[0]}),
        tenant.port(),
    )
    server = compute.boot(port, plain)
    updates = {
        'a swap': (port, 'qos_policy_id', itertools.cycle(tiers[::-1])),
        'a new name': (port, 'name', map(str, itertools.count())),
        'a policy with no guarantee': (
            plain,
            'qos_policy_id',
            itertools.cycle([tenant.policy(), tenant.policy()]),
        ),
    }
    seconds = {name: {plugin: [] for plugin in PLUGINS} for name in updates}
    for plugin in ROUNDS * PLUGINS:
        switch(cloud, plugin, user)
        for name, (id, field, values) in updates.items():
            times = []
            for _ in range(2 + UPDATES):
                times.append(timed(tenant.update, id, **{field: next(values)}))
                # Nova refreshes the server's ports after each update.
                time.sleep(0.4)
            seconds[name][plugin] += times[2:]
        assert compute.held(server) == {servers.bridge('cmp1'): {EGRESS: 1000}}
    nova.stop()
    return {
        f'{name}, ms': [1000 * statistics.median(t) for t in times.values()]
        for name, times in seconds.items()
    }


@contextlib.contextmanager
def network_of(cloud, nova, tenant, hosts):
    """Bind servers' ports, each with 10 kbit/s from its network's policy."""
    network = tenant.network(qos_policy_id=tenant.policy(egress=10))
    bridges = {h: cloud.provider(servers.bridge(h))['uuid'] for h in hosts}
    made = many_ports.insert_ports(
        cloud, bridges, [(network, None, 10)], PORTS_A_HOST
    )
    roots = {host: cloud.provider(host)['uuid'] for host in hosts}
    for server, host, kbps in made:
        nova.add_server(host, id=server)
        held = {roots[host]: {'MEMORY_MB': 1}, bridges[host]: {EGRESS: kbps}}
        body = {
            'allocations': {k: {'resources': v} for k, v in held.items()},
            'consumer_generation': None,
            'project_id': 'tenant',
            'user_id': 'user',
        }
        cloud.placement.call('PUT', f'/allocations/{server}', json=body)
    # The in-tree plugin finds a port's provider by its group's ID.
    listed = cloud.neutron.call('GET', f'/v2.0/ports?network_id={network}')
    assert len(listed['ports']) == len(made)
    for port in listed['ports']:
        (group,) = port['resource_request']['request_groups']
        named = {group['id']: bridges[port['binding:host_id']]}
        cloud.sql(
            'UPDATE ml2_port_bindings SET profile = :it WHERE port_id = :id',
            it=json.dumps({'allocation': named}),
            id=port['id'],
        )
    yield network
    many_ports.delete_ports(cloud, network)
    with cloud.plane.placement_db.begin() as connection:
        for table in ('allocations', 'consumers'):
            connection.exec_driver_sql(f'DELETE FROM {table}')


def count_raised(cloud):
    time.sleep(0.2)
    with cloud.plane.placement_db.connect() as connection:
        raised = 'SELECT COUNT(*) FROM allocations WHERE used = 20'
        return connection.exec_driver_sql(raised).scalar()


def measure_network(cloud, nova, plugin, hosts):
    switch(cloud, plugin, nova.options)
    tenant, count = Tenant(cloud), len(hosts) * PORTS_A_HOST
    with (
        network_of(cloud, nova, tenant, hosts) as network,
        cloud.proxy.recording() as to_placement,
        nova.proxy.recording() as to_nova,
    ):
        body = {'network': {'qos_policy_id': tenant.policy(egress=20)}}
        start = time.monotonic()
        path = f'/v2.0/networks/{network}'
        reply = cloud.neutron.http.put(cloud.neutron.url + path, json=body)
        reply.raise_for_status()
        answered = time.monotonic() - start
        eventually(lambda: count_raised(cloud) == count, 900)
        allocated = time.monotonic() - start
        cloud.settle(900)
    return {
        f'{count} ports: answered, s': answered,
        f'{count} ports: allocated, s': allocated,
        f'{count} ports: to Placement': len(to_placement),
        f'{count} ports: to Nova': len(to_nova),
    }


def measure_networks(cloud):
    hosts, rows = fleet.names(1000 // PORTS_A_HOST), {}
    with nova_stand_in.running(time.time) as nova:
        cloud.reset()
        for host in hosts:
            cloud.add_hypervisor(host)
            cloud.add_memory(host)
            cloud.report(servers.agent(host))
        for plugin in PLUGINS:
            for some in (hosts[: len(hosts) // 10], hosts):
                for name, value in measure_network(
                    cloud, nova, plugin, some
                ).items():
                    rows.setdefault(name, []).append(value)
    return rows


def main():
    parts = {'port': measure_port, 'network': measure_networks}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--parts', nargs='+', choices=parts, default=parts)
    chosen = parser.parse_args().parts
    print(f'{"":34}{"in-tree":>9}{"rp_sync":>9}{"ratio":>7}')
    with planes.running(full.Full) as cloud:
        cloud.reset()
        for part in chosen:
            for name, (theirs, ours) in parts[part](cloud).items():
                ratio = f'{ours / theirs:7.2f}' if theirs else ''
                print(f'{name:34}{theirs:9.4g}{ours:9.4g}{ratio}', flush=True)


if __name__ == '__main__':
    main()

"""Time what the quota and the resource_request add to Neutron's ports."""

import statistics
import time

from tests.harness import full, many_ports, planes, racks
from tests.harness.cloud import REAL_TIMEOUTS
from tests.harness.tenant import Tenant

ROUNDS = 3
QUOTA = '/v2.0/quotas/tenant'


def switch(cloud, plugins):
    options = {
        'service_plugins': f'qos,segments{plugins}',
        'pagination_max_limit': -1,
    }
    cloud.restart({'DEFAULT': options, 'rp_sync': REAL_TIMEOUTS})


def time_calls(times, call):
    """Return the ms of each call, after two to warm up."""
    found = []
    for _ in range(2 + times):
        start = time.monotonic()
        call()
        found.append(1000 * (time.monotonic() - start))
    return found[2:]


def fill(cloud, network, policy, count):
    kinds = [(network, policy, 1)]
    many_ports.insert_ports(cloud, {'cmp1': None}, kinds, count)


def measure_creates(cloud, tenant, policy):
    switch(cloud, ',rp_sync')
    fields = {'network_id': tenant.network(), 'qos_policy_id': policy}
    for size in 100, 10_000:
        others, times = tenant.network(), {-1: [], 2**31 - 1: []}
        fill(cloud, others, policy, size)
        for limit in ROUNDS * [*times]:
            limits = {'port': -1, 'guaranteed_egress_kbps': limit}
            cloud.neutron.call('PUT', QUOTA, json={'quota': limits})
            times[limit] += time_calls(8, lambda: tenant.port(fields=fields))
        many_ports.delete_ports(cloud, others)
        without, limited = map(statistics.median, times.values())
        print(
            f'a port among {size}: {without:.0f} ms with no limit, '
            f'{limited:.0f} ms with one; ratio {limited / without:.2f}'
        )


def measure_lists(cloud, tenant, policy):
    networks, times, statements = {}, {'': [], ',rp_sync': []}, {}
    for size in 10, 1000:
        networks[size], *_ = racks.make_network(cloud, tenant, routed=False)
        fill(cloud, networks[size], policy, size)

    def list_ports(size=1000):
        path = f'/v2.0/ports?network_id={networks[size]}'
        assert len(cloud.neutron.call('GET', path)['ports']) == size

    for plugins in ROUNDS * [*times]:
        switch(cloud, plugins)
        times[plugins] += time_calls(3, list_ports)
        for size in networks:
            before = cloud.plane.mariadb.statements('neutron')
            list_ports(size)
            after = cloud.plane.mariadb.statements('neutron')
            statements[bool(plugins), size] = after - before
    for is_ours, name in enumerate(('no plugin', 'rp_sync')):
        print(
            f'{name}: {statements[is_ours, 10]} statements for a list of 10 '
            f'ports, and {statements[is_ours, 1000]} for 1000'
        )
    without, ours = map(statistics.median, times.values())
    print(
        f'a list of 1000 ports: {without:.0f} ms with no plugin, '
        f'{ours:.0f} ms with ours; ratio {ours / without:.2f}'
    )


def main():
    with planes.running(full.Full) as cloud:
        cloud.reset()
        tenant = Tenant(cloud)
        policy = tenant.policy(egress=1)
        measure_creates(cloud, tenant, policy)
        measure_lists(cloud, tenant, policy)


if __name__ == '__main__':
    main()

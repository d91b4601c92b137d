"""Measure ``usage list`` at two sizes, the second ten times the first."""

import argparse
import statistics

from tests.harness import full, many_ports, planes
from tests.harness.cloud import REAL_TIMEOUTS
from tests.harness.tenant import Tenant
from tests.long.bench_scale import timed

_PATH = '/v2.0/agent-resource-usages?all_pages=True'
_ROUNDS = 9


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--ports', type=int, default=10_000)
    most = parser.parse_args().ports
    with planes.running(full.Full) as cloud:
        cloud.reset({'rp_sync': REAL_TIMEOUTS})
        tenant, made, medians = Tenant(cloud), [], []
        kinds = [
            (tenant.network(f'physnet{n}'), tenant.policy(egress=n + 5), n + 5)
            for n in range(4)
        ]
        for size in (most // 10, most):
            hosts = range(len(made), size, many_ports.PORTS_A_HOST)
            providers = dict.fromkeys(f'host{n}' for n in hosts)
            made += many_ports.insert_ports(cloud, providers, kinds)
            with cloud.proxy.recording() as requests:
                rows = cloud.neutron.call('GET', _PATH)[
                    'agent_resource_usages'
                ]
                times = [
                    timed(cloud.neutron, _PATH)[0] for _ in range(_ROUNDS)
                ]
            assert sum(row['guaranteed'] for row in rows) == sum(
                kbps for *_, kbps in made
            )
            medians.append(statistics.median(times))
            print(
                f'usage list, {len(made)} ports: {medians[-1]:.3f} s, '
                f'{len(requests)} requests to Placement',
                flush=True,
            )
    print(f'ratio {medians[1] / medians[0]:.1f}')


if __name__ == '__main__':
    main()

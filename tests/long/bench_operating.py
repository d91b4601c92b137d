"""Measure the status, the metrics, and the lists of a large cloud."""

import argparse
import os
import statistics

from tests.harness import full, planes
from tests.harness.cloud import PROVIDERS, SNAPSHOT
from tests.harness.shell import Shell
from tests.long import big_fleet
from tests.long.bench_scale import OPTIONS, timed

_BASE = '/v2.0/agent-resource'
# The calls that the commands make.
FROM_THE_DATABASE = {
    'sync status': f'{_BASE}-status-reports/cloud',
    'sync metrics': f'{_BASE}-metrics?all_pages=True',
}
FROM_THE_SNAPSHOT = {
    'capacity list': f'{_BASE}-capacities?all_pages=True',
    'provider list': f'{PROVIDERS}?all_pages=True&sort_key=name&sort_dir=asc',
    # As much work for us, and few items for Neutron to check its policy on.
    'provider list --physnet physnet0': (
        f'{PROVIDERS}?all_pages=True&physnet=physnet0'
    ),
}


def compare(cloud, commands, baseline, measure_baseline, rounds):
    """Take turns, so that a change in the machine's load meets all alike."""
    times = {name: [] for name in (baseline, *commands)}
    for _ in range(rounds):
        times[baseline].append(measure_baseline())
        for name, path in commands.items():
            times[name].append(timed(cloud.neutron, path)[0])
    base = statistics.median(times[baseline])
    for name in commands:
        seconds = statistics.median(times[name])
        print(
            f'{name}: {seconds:.3f} s; {baseline}: {base:.3f} s; '
            f'ratio {seconds / base:.2f}',
            flush=True,
        )


def count_requests(cloud, commands):
    """Run the real commands, against a server that pages by the hundred."""
    for name in commands:
        form = '' if name == 'sync metrics' else '-f value'
        with cloud.proxy.recording() as requests:
            lines = Shell(cloud)(f'{name} {form}').stdout.splitlines()
        print(
            f'{name}: {len(lines)} lines, {len(requests)} requests to '
            'Placement',
            flush=True,
        )


def measure_lists(cloud, hosts):
    def fetch_snapshot():
        return sum(timed(cloud.placement, path)[0] for path in SNAPSHOT[:2])

    big_fleet.populate(cloud, hosts)
    cloud.audit(seconds=900)
    compare(cloud, FROM_THE_SNAPSHOT, 'the snapshot', fetch_snapshot, 3)
    count_requests(cloud, FROM_THE_SNAPSHOT)


def measure_status(cloud, hosts):
    def fetch_agents():
        return timed(cloud.neutron, '/v2.0/agents?limit=100')[0]

    # What an audit stores does not grow with the fleet, so keep the last one.
    stored = cloud.sql('SELECT name, value, updated_ms FROM rp_sync_status')
    big_fleet.populate(cloud, hosts)
    for row in stored:
        cloud.sql(
            'REPLACE INTO rp_sync_status VALUES (:name, :value, :updated_ms)',
            **row._asdict(),
        )
    compare(cloud, FROM_THE_DATABASE, '100 agents', fetch_agents, 15)
    count_requests(cloud, FROM_THE_DATABASE)
    print('With every agent failed:')
    cloud.sql('UPDATE agents SET resources_synced = 0')
    compare(cloud, FROM_THE_DATABASE, '100 agents', fetch_agents, 5)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--list-hosts', type=int, default=500)
    parser.add_argument('--status-hosts', type=int, default=5000)
    args = parser.parse_args()
    with planes.running(full.Full) as cloud:
        cloud.reset(OPTIONS)
        measure_lists(cloud, args.list_hosts)
        measure_status(cloud, args.status_hosts)
    print(f'load average: {os.getloadavg()[1]:.1f}')


if __name__ == '__main__':
    main()

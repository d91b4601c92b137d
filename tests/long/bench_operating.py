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


def count_requests(cloud):
    """Run the real commands, against a server that pages by the hundred."""
    for name in (*FROM_THE_DATABASE, *FROM_THE_SNAPSHOT):
        form = '' if name == 'sync metrics' else '-f value'
        with cloud.proxy.recording() as requests:
            lines = Shell(cloud)(f'{name} {form}').stdout.splitlines()
        print(
            f'{name}: {len(lines)} lines, {len(requests)} requests to '
            'Placement',
            flush=True,
        )


def measure(cloud, rounds):
    """:param cloud: with a big fleet, which an audit has seen."""
    cloud.postpone_audit()
    compare(
        cloud,
        FROM_THE_DATABASE,
        '100 agents',
        lambda: timed(cloud.neutron, '/v2.0/agents?limit=100')[0],
        15,
    )
    compare(
        cloud,
        FROM_THE_SNAPSHOT,
        'fetching the snapshot',
        lambda: sum(timed(cloud.placement, path)[0] for path in SNAPSHOT[:2]),
        rounds,
    )
    count_requests(cloud)
    print(f'load average: {os.getloadavg()[1]:.1f}')


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--hosts', type=int, default=5000)
    parser.add_argument('--rounds', type=int, default=3)
    args = parser.parse_args()
    with planes.running(full.Full) as cloud:
        cloud.reset(OPTIONS)
        big_fleet.populate(cloud, args.hosts)
        cloud.audit(seconds=900)
        measure(cloud, args.rounds)


if __name__ == '__main__':
    main()

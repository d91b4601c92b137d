"""Measure an audit and a page of syncs, on a fleet written into the tables."""

import argparse
import re
import statistics
import time

from neutron_rp_sync.sandbox import agents
from tests.harness import full, planes
from tests.harness.cloud import REAL_TIMEOUTS, SNAPSHOT, SYNCS
from tests.long import bench_agents, big_fleet

# A snapshot of this many providers may outlast the default.
OPTIONS = {'rp_sync': {**REAL_TIMEOUTS, 'request_timeout': 300}}


def timed(service, path):
    start = time.monotonic()
    reply = service.request('GET', path)
    reply.raise_for_status()
    return time.monotonic() - start, len(reply.content)


def rows_of_a_first_sync(cloud, hosts):
    """Count the rows that Neutron reads for one new agent among so many."""
    cloud.reset(OPTIONS)
    big_fleet.populate(cloud, hosts)
    cloud.sql('ANALYZE TABLE agents, rp_sync_agents, rp_sync_host_index')
    cloud.add_hypervisor('newcomer')
    before = cloud.plane.mariadb.rows_read('neutron')
    cloud.heartbeat(agents.ovs('newcomer', {'br-a': 1000}))
    cloud.settle()
    return cloud.plane.mariadb.rows_read('neutron') - before


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--hosts', type=int, default=5000)
    args = parser.parse_args()
    with planes.running(full.Full) as cloud:
        few, many = (rows_of_a_first_sync(cloud, n) for n in (150, 1500))
        print(
            f'rows for a first sync: {few} among 300 agents, {many} among 3000'
        )
        cloud.reset(OPTIONS)
        big_fleet.populate(cloud, args.hosts)
        resident = cloud.plane.memory('neutron-periodic', 'VmRSS')
        fetches, audits = [], []
        for _ in range(3):
            parts = [timed(cloud.placement, path) for path in SNAPSHOT[:2]]
            seconds, size = map(sum, zip(*parts, strict=True))
            fetches.append(seconds)
            counts = bench_agents.audit(cloud)
            # It matches only an audit that found nothing.
            done = r'audit is done in (\S+) s: 0 agents differ .* and 0 more'
            (taken,) = re.findall(done, cloud.log())
            audits.append(float(taken))
        added = cloud.plane.memory('neutron-periodic', 'VmHWM') - resident
        pages = [
            [
                timed(cloud.neutron, f'{path}?limit=100')[0]
                for path in (SYNCS, '/v2.0/agents')
            ]
            for _ in range(15)
        ]
    ours, neutrons = (
        1000 * statistics.median(each) for each in zip(*pages, strict=True)
    )
    print(f'a quiet audit: {counts}')
    for what, value, other, base, unit in (
        (
            'audit',
            statistics.median(audits),
            'fetching the snapshot',
            statistics.median(fetches),
            's',
        ),
        ('memory added', added / 1e6, 'the snapshot', size / 1e6, 'MB'),
        ('100 syncs', ours, '100 agents', neutrons, 'ms'),
    ):
        print(
            f'{what}: {value:.1f} {unit}; {other}: {base:.1f} {unit}; '
            f'ratio {value / base:.2f}'
        )


if __name__ == '__main__':
    main()

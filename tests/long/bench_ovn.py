"""Measure chassis under ML2/OVN's own code and under this plugin."""

import argparse
import collections
import json
import os
import statistics
import time

import psutil

from neutron_rp_sync.sources.ovn import watcher
from tests.harness import full, ovn, planes
from tests.harness.cloud import IN_TREE, REAL_TIMEOUTS, both, eventually
from tests.harness.ovn import cms_options
from tests.harness.proxy import writes

CHANGES = 11
IDLE_SECONDS = 30
PROCESSES = {'worker': 'neutron-periodic', 'API': 'neutron-api'}


def grow(cloud, central, start, end):
    hosts = [f'cmp{number}' for number in range(start, end)]
    for host in hosts:
        cloud.add_hypervisor(host)
    with cloud.proxy.recording() as requests:
        started = time.monotonic()
        for host in hosts:
            central.add(host, cms_options(host, a=1000, b=2000), host=host)
        eventually(lambda: inventories(cloud) == 4 * end, 1800)
        cloud.proxy.wait_until_idle(3)
    return {
        'seconds': cloud.proxy.last_reply_at - started,
        'requests a chassis': len(requests) / len(hosts),
    }


def inventories(cloud):
    time.sleep(0.5)
    with cloud.plane.placement_db.connect() as connection:
        query = 'SELECT COUNT(*) FROM inventories'
        return connection.exec_driver_sql(query).scalar()


def has_read_all(cloud):
    """The watcher reports that all is well only after it has."""
    time.sleep(0.5)
    entry = cloud.sql("SELECT value FROM rp_sync_status WHERE name = 'ovn'")
    return entry and json.loads(entry[0][0])['error'] is None


def restart(cloud, options, size):
    cloud.kill()
    cloud.sql('DELETE FROM rp_sync_status')
    with cloud.proxy.recording() as requests:
        cloud.restart(options)
        eventually(lambda: requests or has_read_all(cloud), 300)
        cloud.proxy.wait_until_idle(10)
    return {
        'requests a chassis': len(requests) / size,
        'writes a chassis': len(writes(requests)) / size,
    }


def processor_seconds(pid):
    # The clock of clock_getcpuclockid(3). psutil counts in steps of 10 ms.
    return time.clock_gettime(~pid << 3 | 2)


def used_seconds(cloud):
    """Give the processor time that each of Neutron's processes has used."""
    used = {}
    for label, name in PROCESSES.items():
        parent = psutil.Process(cloud.plane.processes.running[name].pid)
        used[label] = sum(
            processor_seconds(process.pid)
            for process in (parent, *parent.children(recursive=True))
        )
    return collections.Counter(used)


def change(cloud, central, total):
    """Change one value. Time runs until Placement has answered the write."""
    name = ovn.provider('br-a', 'cmp0')
    path = f'/resource_providers/{cloud.provider(name)["uuid"]}/inventories'
    with cloud.proxy.recording() as requests:
        before, started = used_seconds(cloud), time.monotonic()
        central.set('cmp0', cms_options('cmp0', a=total, b=2000))
        eventually(
            lambda: any(
                (r.path, r.method, r.status) == (path, 'PUT', 200)
                for r in requests
            )
        )
        seconds = time.monotonic() - started
        cloud.proxy.wait_until_idle(0.7)
    used = used_seconds(cloud) - before
    assert cloud.totals(name) == both(total)
    return {
        'seconds': seconds,
        'requests': len(requests),
        'writes': len(writes(requests)),
        **{f'{label} ms': 1000 * used[label] for label in PROCESSES},
    }


def changes(cloud, central):
    # Each series ends on the same value, so a restart finds no change.
    runs = [change(cloud, central, 1001 + n) for n in range(CHANGES)]
    medians = {k: statistics.median(run[k] for run in runs) for k in runs[0]}
    return {**medians, 'slowest': max(run['seconds'] for run in runs)}


def idle(cloud, central):
    """Add up one read of every chassis, and the quiet time until the next."""
    start = used_seconds(cloud)
    with central.stopped():  # It reads them all when it connects again.
        cloud.sql('DELETE FROM rp_sync_status')
    eventually(lambda: has_read_all(cloud), 300)
    middle = used_seconds(cloud)
    time.sleep(IDLE_SECONDS)
    reading = (middle - start)['worker']
    quiet = (used_seconds(cloud) - middle)['worker'] / IDLE_SECONDS
    share = quiet + reading / watcher.FULL_READ_INTERVAL
    return {'s to read all': reading, '% of a core': 100 * share}


def show(plugin, size, phase, figures):
    figures = {**figures, 'load': os.getloadavg()[0]}
    text = ', '.join(f'{value:.3g} {name}' for name, value in figures.items())
    print(f'{plugin:8} {size:5} chassis  {phase:11} {text}', flush=True)


def measure(cloud, central, size, large):
    ours = central.neutron('ovn', rp_sync=REAL_TIMEOUTS)
    cloud.reset(ours)
    grow(cloud, central, 0, 10)
    show('rp_sync', 10, 'one change', changes(cloud, central))
    show('rp_sync', size, 'first sync', grow(cloud, central, 10, size))
    for plugin, options in (
        ('in-tree', central.neutron('ovn', **IN_TREE)),
        ('rp_sync', ours),
    ):
        show(plugin, size, 'restart', restart(cloud, options, size))
        show(plugin, size, 'one change', changes(cloud, central))
    if large > size:
        show('rp_sync', large, 'first sync', grow(cloud, central, size, large))
        show('rp_sync', large, 'one change', changes(cloud, central))
        show('rp_sync', large, 'idle', idle(cloud, central))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--chassis', type=int, default=200)
    parser.add_argument(
        '--large', type=int, default=1000, help='for this plugin alone'
    )
    arguments = parser.parse_args()
    with ovn.running() as central, planes.running(full.Full) as cloud:
        measure(cloud, central, arguments.chassis, arguments.large)


if __name__ == '__main__':
    main()

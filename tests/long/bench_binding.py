"""Time the choice of a guaranteed port's driver, as the chassis grow."""

import argparse
import os
import pathlib
import shutil
import statistics
import time

from tests.harness import full, ovn, planes
from tests.harness.cloud import REAL_TIMEOUTS, eventually
from tests.harness.tenant import Tenant

SMALL = 10
# For each answer: what the port's profile gains, and how often it is timed.
ANSWERS = {'rp_sync': ({}, 60), 'ML2/OVN': ({'ask_ovn': True}, 10)}


def grow(cloud, central, start, end):
    def all_synced():
        time.sleep(2)
        query = 'SELECT COUNT(*) FROM rp_sync_chassis WHERE resources_synced'
        return cloud.sql(query) == [(end,)]

    for host in (f'cmp{number}' for number in range(start, end)):
        cloud.add_hypervisor(host)
        central.add(host, ovn.cms_options(host, a=1000), host=host)
    eventually(all_synced, 3600)


def measure(cloud, tenant, port, extra, times):
    path = cloud.plane.folder / 'binding-times'
    path.write_text('')
    provider = cloud.provider(ovn.provider('br-a'))['uuid']
    updates = []
    with cloud.proxy.recording() as requests:
        for number in range(times):
            # A new group id makes ML2 bind again.
            profile = {'allocation': {f'group{number}': provider}, **extra}
            started = time.perf_counter()
            bound = tenant.update(port, host_id='cmp1', profile=profile)
            updates.append(time.perf_counter() - started)
            assert bound['binding:vif_type'] == 'ovs'
    lines = [
        map(float, each.split()) for each in path.read_text().splitlines()
    ]
    wall, processor = zip(*lines, strict=True)
    return {
        'answer ms': 1000 * statistics.median(wall),
        'processor ms': 1000 * statistics.median(processor),
        'port update ms': 1000 * statistics.median(updates),
        'requests': len(requests) / len(wall),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--chassis', type=int, default=1000)
    large = parser.parse_args().chassis
    results = {}
    with planes.running(full.Full) as cloud, ovn.running() as central:
        timer = pathlib.Path(__file__).with_name('binding_timer.py')
        shutil.copy(timer, cloud.plane.folder)
        plugins = {'service_plugins': 'qos,rp_sync,binding_timer.Timer'}
        cloud.reset(central.neutron(DEFAULT=plugins, rp_sync=REAL_TIMEOUTS))
        tenant = Tenant(cloud)
        port = tenant.port(fields={'device_owner': 'compute:nova'})
        for start, size in ((0, SMALL), (SMALL, large)):
            grow(cloud, central, start, size)
            for name, answer in ANSWERS.items():
                found = measure(cloud, tenant, port, *answer)
                results[name, size] = found
                text = ', '.join(f'{v:.4g} {k}' for k, v in found.items())
                load = f'load {os.getloadavg()[0]:.1f}'
                print(f'{name:8}{size:5} chassis: {text}; {load}', flush=True)
    for name in ANSWERS:
        before, after = results[name, SMALL], results[name, large]
        text = ', '.join(
            f'{after[k] / before[k]:.2f} times the {k}'
            for k in ('answer ms', 'processor ms')
        )
        print(f'{name:8}{large:5} chassis against {SMALL}: {text}')


if __name__ == '__main__':
    main()

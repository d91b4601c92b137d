"""Measure no plugin, the in-tree plugin and ours, turn and turn about."""

import argparse
import collections
import compileall
import concurrent.futures
import statistics
import subprocess
import sys
import time

import neutron_rp_sync
from neutron_rp_sync.sandbox.agents import restarted
from tests.harness import fleet, full, planes
from tests.harness.cloud import REAL_TIMEOUTS
from tests.harness.proxy import writes

THREADS = 8
PLUGINS = {'none': '', 'in-tree': 'placement', 'rp_sync': 'rp_sync'}
# The in-tree plugin pauses for two seconds between its batches.
IDLE = {'none': 0, 'in-tree': 3.5, 'rp_sync': 0.5}

_IMPORT = """
import importlib.metadata, time
import openstackclient.shell, openstackclient.network.v2.network_agent
ours = importlib.metadata.distribution('neutron-rp-sync').entry_points
ours = [entry for entry in ours if entry.group.startswith('openstack.')]
start = time.perf_counter()
for entry in ours:
    entry.load()
print(time.perf_counter() - start)
"""


def phase(cloud, plugin, states, delay=0):
    def answer_time(state):
        sent = time.monotonic()
        cloud.heartbeat(state, timeout=600)
        return time.monotonic() - sent

    statements = cloud.plane.mariadb.statements('neutron')
    with cloud.proxy.recording() as requests:
        started = time.monotonic()
        with (
            cloud.proxy.injecting(lambda request: time.sleep(delay)),
            concurrent.futures.ThreadPoolExecutor(THREADS) as pool,
        ):
            answers = list(pool.map(answer_time, states))
        answered = time.monotonic()
        cloud.proxy.wait_until_idle(IDLE[plugin])
        if plugin == 'rp_sync':
            cloud.settle(600)
    statements = cloud.plane.mariadb.statements('neutron') - statements
    if plugin != 'none':
        assert cloud.sql('SELECT DISTINCT resources_synced FROM agents') == [
            (1,)
        ]
    return {
        'seconds': max(answered, cloud.proxy.last_reply_at) - started,
        'requests': len(requests) / len(states),
        'writes': len(writes(requests)) / len(states),
        'SQL': statements / len(states),
        'answer ms': 1000 * statistics.median(answers),
    }


def audit(cloud):
    """Count for the whole fleet. The statements include one or two ticks."""
    statements = cloud.plane.mariadb.statements('periodic')
    with cloud.proxy.recording() as requests:
        cloud.audit(seconds=600)
    return {
        'requests': len(requests),
        'SQL': cloud.plane.mariadb.statements('periodic') - statements,
    }


def one_run(cloud, plugin, hosts, workers):
    cloud.kill()
    cloud.reset(
        {
            'DEFAULT': {'service_plugins': PLUGINS[plugin]},
            'ml2': {'extension_drivers': ''},
            'rp_sync': {**REAL_TIMEOUTS, 'workers': workers},
        }
    )
    # Tokens, connections and traits are not what is measured.
    for name in ('warm0', 'warm1', 'warm2', 'warm3'):
        cloud.add_hypervisor(name)
        cloud.add_memory(name)
        phase(cloud, plugin, fleet.host(name))
    states = fleet.create(cloud, hosts)
    for name in fleet.names(hosts):
        cloud.add_memory(name)
    raised = fleet.heartbeats(hosts, raised_by=1)
    results = {
        'first sync': phase(cloud, plugin, list(map(restarted, states))),
        'restart, nothing changed': phase(
            cloud, plugin, list(map(restarted, states))
        ),
        'restart, one bandwidth raised': phase(
            cloud, plugin, list(map(restarted, raised))
        ),
        'plain heartbeats': phase(cloud, plugin, raised),
        'restart, Placement takes 1 s': {
            'answer ms': phase(cloud, plugin, list(map(restarted, raised)), 1)[
                'answer ms'
            ]
        },
        'RPC server, its workers summed': {
            'peak MB': cloud.plane.memory('neutron-rpc-0', 'VmHWM') / 1e6
        },
    }
    if plugin == 'rp_sync':
        results['quiet audit, whole fleet'] = audit(cloud)
    return results


def import_time():
    # An installed package has its bytecode; a checkout may not.
    compileall.compile_dir(neutron_rp_sync.__path__[0], quiet=1)
    return statistics.median(
        float(subprocess.check_output([sys.executable, '-c', _IMPORT]))
        for _ in range(5)
    )


def print_table(samples, plugins):
    print(
        f'{"":12}' + ''.join(f'{name:>10}' for name in plugins) + '     ratio'
    )
    for name, measures in samples.items():
        print(name)
        for measure, by_plugin in measures.items():
            medians = {k: statistics.median(v) for k, v in by_plugin.items()}
            cells = [
                f'{medians[p]:.2f}' if p in medians else '-' for p in plugins
            ]
            if medians.get('in-tree') and 'rp_sync' in medians:
                cells.append(f'{medians["rp_sync"] / medians["in-tree"]:.3f}')
            print(f'  {measure:10}' + ''.join(f'{cell:>10}' for cell in cells))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--hosts', type=int, default=50)
    parser.add_argument('--runs', type=int, default=3)
    parser.add_argument('--workers', type=int)
    parser.add_argument(
        '--plugins', nargs='+', choices=PLUGINS, default=list(PLUGINS)
    )
    args = parser.parse_args()
    samples = collections.defaultdict(
        lambda: collections.defaultdict(lambda: collections.defaultdict(list))
    )
    with planes.running(full.Full) as cloud:
        for run in range(args.runs):
            for plugin in args.plugins:
                results = one_run(cloud, plugin, args.hosts, args.workers)
                # The medians hide how far the runs are apart.
                first = results['first sync']['seconds']
                print(
                    f'run {run + 1}: {plugin}, first sync {first:.1f} s',
                    file=sys.stderr,
                )
                for name, measures in results.items():
                    for measure, value in measures.items():
                        samples[name][measure][plugin].append(value)
    print(
        f'{args.hosts} hosts, median of {args.runs} runs. Counts are per '
        'agent; the ratio is rp_sync to in-tree.'
    )
    print_table(samples, args.plugins)
    print(f'importing our commands: {1000 * import_time():.1f} ms')


if __name__ == '__main__':
    main()

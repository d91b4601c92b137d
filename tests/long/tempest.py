"""Run upstream Tempest's QoS placement scenarios, with the real Nova."""

import argparse
import collections
import contextlib
import pathlib
import re
import subprocess
import sys
import threading

import oslo_messaging
from oslo_config import cfg

from neutron_rp_sync.sandbox import agents, config, processes
from tests.harness import backends, full, keystone, ovn, planes
from tests.harness.cloud import REAL_TIMEOUTS, TEN_G, eventually
from tests.harness.compute import Nova
from tests.harness.tenant import Tenant

SCENARIOS = 'tempest.scenario.test_network_qos_placement'
HOSTS = ('cmp1', 'cmp2')
PLUGINS = ('placement', 'rp_sync')
EXCLUDED = (
    pathlib.Path(__file__).parents[2]
    / 'doc/source/examples/tempest-exclude.txt'
)
CHECKS = ('allocation list --check', 'sync status --check')
# A test, or a class that is skipped whole, in the output of unittest.
_RESULT = re.compile(
    r'^(\w+) \(([\w.]+)\).*? \.\.\. (ok|FAIL|ERROR|skipped [^\n]*)$',
    re.MULTILINE | re.DOTALL,
)


def _options(cloud, plugin):
    return {
        'DEFAULT': {'service_plugins': f'qos,{plugin}'},
        'nova': cloud.plane.keystone.credentials('neutron'),
        'rp_sync': REAL_TIMEOUTS,
    }


@contextlib.contextmanager
def on_ovs(cloud, plugin):
    """Simulate an agent on each host, which reports its ports up."""
    cloud.restart(_options(cloud, plugin))
    for host in HOSTS:
        state = agents.ovs(host, {'br-a': TEN_G}, packet_rate=5000)
        cloud.heartbeat(agents.restarted(state))
    eventually(lambda: len(cloud.capacity()) == 2 * len(HOSTS))
    with _in_a_thread(_report_ports_up, cloud):
        yield


@contextlib.contextmanager
def _in_a_thread(plug, argument):
    stop = threading.Event()
    plugger = threading.Thread(target=plug, args=(argument, stop))
    plugger.start()
    try:
        yield
    finally:
        stop.set()
        plugger.join()


def _report_ports_up(cloud, stop):
    client = oslo_messaging.get_rpc_client(
        oslo_messaging.get_rpc_transport(cfg.CONF, cloud.plane.rabbitmq.url),
        oslo_messaging.Target('neutron', 'q-plugin', version='1.5'),
    )
    while not stop.wait(1):
        for port, host in cloud.sql(
            'SELECT id, host FROM ports JOIN ml2_port_bindings b '
            "ON port_id = id WHERE ports.status != 'ACTIVE' "
            "AND b.status = 'ACTIVE' AND vif_type = 'ovs'"
        ):
            client.call(
                {'is_admin': True},
                'update_device_list',
                devices_up=[port],
                devices_down=[],
                agent_id=f'ovs-agent-{host}',
                host=host,
            )
    client.transport.cleanup()


@contextlib.contextmanager
def on_ovn(cloud, plugin):
    with ovn.running() as central:
        cloud.restart(central.neutron('ovn', **_options(cloud, plugin)))
        for host in HOSTS:
            options = f'{ovn.cms_options(host, a=TEN_G)},{ovn.RATE}=:5000'
            central.add(host, options, host=host)
        each = 2 if plugin == 'rp_sync' else 1
        eventually(lambda: len(cloud.capacity()) == each * len(HOSTS))
        with _in_a_thread(_claim_ports, central):
            yield
        cloud.kill()


def _claim_ports(central, stop):
    while not stop.wait(1):
        central.claim_ports()


BACKENDS = {'ovs': on_ovs, 'ovn': on_ovn}


def _forget_backend(cloud):
    """Leave Nova's providers, and nothing of the run before."""
    cloud.kill()
    for name in sorted(cloud.tree(), reverse=True):
        cloud.delete_provider(name)
    for table in ('agents', *cloud.our_tables()):
        cloud.sql(f'DELETE FROM {table}')


def _configure(cloud, nova, flavor, has_rates):
    folder = cloud.plane.folder
    # Nothing downloads these, and their defaults are outside.
    images = dict.fromkeys(('http_image', 'http_qcow2_image'), nova.glance.url)
    return config.write(
        folder / 'tempest.conf',
        {
            'DEFAULT': {'log_file': folder / 'tempest.log'},
            'oslo_concurrency': {'lock_path': folder},
            'identity': {'uri_v3': f'{cloud.plane.keystone.url}/v3'},
            'auth': {
                'admin_username': 'admin',
                'admin_password': keystone.PASSWORD,
                'admin_project_name': 'admin',
                'create_isolated_networks': False,
            },
            'service_available': {
                'neutron': True,
                **dict.fromkeys(('cinder', 'swift', 'horizon'), False),
            },
            'compute': {
                'image_ref': nova.image,
                'flavor_ref': flavor,
                'fixed_network_name': 'shared',
                'min_compute_nodes': len(HOSTS),
                'max_microversion': 'latest',
            },
            'compute-feature-enabled': {'resize': True},
            'placement': {'max_microversion': 'latest'},
            'image': images,
            # No router, and no guest to log in to.
            'network': {'shared_physical_network': True},
            'validation': {'run_validation': False},
            'network-feature-enabled': {
                'qos_placement_physnet': 'physnet0',
                'qos_min_bw_and_pps': has_rates,
            },
        },
    )


def run(cloud, nova, flavor, python, backend, plugin):
    """Print how the scenarios ended, and tell whether all is well."""
    _forget_backend(cloud)
    with (
        BACKENDS[backend](cloud, plugin),
        Tenant(cloud, subnets=True) as tenant,
    ):
        tenant.network(name='shared', shared=True)
        # Nova has cached the providers of the run before.
        nova.restart_computes(*HOSTS)
        has_rates = backend == 'ovs' or plugin == 'rp_sync'
        path = _configure(cloud, nova, flavor, has_rates)
        done = subprocess.run(
            [python, '-W', 'ignore', '-m', 'unittest', '-v', SCENARIOS],
            env=processes.environment(
                TEMPEST_CONFIG_DIR=str(path.parent), TEMPEST_CONFIG=path.name
            ),
            cwd=path.parent,
            capture_output=True,
            text=True,
        )
        results = _count(done.stderr, plugin)
        has_failed = any('FAIL' in r or 'ERROR' in r for r in results)
        for result, count in results.items():
            print(f'{backend} with {plugin}: {count} {result}', flush=True)
        if has_failed or not results:
            print(done.stderr, flush=True)
        if plugin != 'rp_sync':
            # It is there for comparison, and its faults are not ours.
            return results['ok'] > 0
        is_sound = _check(cloud, backend)
    return not has_failed and results['ok'] > 0 and is_sound


def _count(output, plugin):
    """Count the results. An excluded scenario runs too, and must fail."""
    lines = EXCLUDED.read_text().splitlines() if plugin == 'rp_sync' else ()
    excluded = [line for line in lines if not line.startswith('#')]
    results = collections.Counter()
    for name, path, result in _RESULT.findall(output):
        if name == 'setUpClass':
            result = f'class {result}'
        elif any(re.search(each, f'{path}.{name}') for each in excluded):
            result = 'excluded' if result == 'FAIL' else 'ERROR: not needed'
        results[result] += 1
    return results


def _check(cloud, backend):
    cloud.audit()
    statuses = []
    for command in CHECKS:
        done = cloud.plane.openstack('network', 'agent', *command.split())
        print(f'{backend}: {command} exits {done.returncode}', flush=True)
        if done.returncode:
            print(done.stdout, done.stderr, flush=True)
        statuses.append(done.returncode)
    return not any(statuses)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        'environment', type=pathlib.Path, help='a venv that has Tempest'
    )
    parser.add_argument(
        '--backends', nargs='+', choices=BACKENDS, default=list(BACKENDS)
    )
    parser.add_argument(
        '--plugins', nargs='+', choices=PLUGINS, default=list(PLUGINS)
    )
    args = parser.parse_args()
    backends.collect_garbage_rarely()
    python = args.environment.absolute() / 'bin/python'
    with planes.running(full.Full) as cloud:
        nova = Nova(cloud.plane)
        try:
            nova.start(HOSTS)
            size = {'name': 'small', 'ram': 64, 'vcpus': 1, 'disk': 1}
            flavor = nova.call('POST', '/flavors', json={'flavor': size})
            passed = [
                run(cloud, nova, flavor['flavor']['id'], python, each, plugin)
                for each in args.backends
                for plugin in args.plugins
            ]
        finally:
            nova.stop()
    return not all(passed)


if __name__ == '__main__':
    sys.exit(main())

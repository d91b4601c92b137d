"""Nova and Glance, added to a full plane that is running."""

import concurrent.futures
import json
import pathlib
import sys

from neutron_rp_sync.sandbox import config, processes
from neutron_rp_sync.sandbox.plane import Service
from neutron_rp_sync.sandbox.processes import LOOPBACK
from tests.harness import backends, uwsgi
from tests.harness.backends import SERVER_ENV
from tests.harness.proxy import Proxy

_HARNESS = pathlib.Path(__file__).parent
_ETC = f'{sys.prefix}/etc'
_IMAGE_STORES = ('file', 'os_glance_staging_store', 'os_glance_tasks_store')
# Those that nova_compute.py makes up.
_VIRTUAL_FUNCTIONS = {
    'vendor_id': '8086',
    'product_id': '154c',
    'physical_network': 'physnet2',
}


class Nova(Service):
    def __init__(self, plane):
        super().__init__(
            processes.free_port(), {'OpenStack-API-Version': 'compute 2.96'}
        )
        self.glance = Service(processes.free_port(), {})
        # In front of Nova, for Neutron and the client.
        self.proxy = Proxy(self.port)
        # Nova's own way to Placement, so that its requests count apart.
        self.placement_proxy = Proxy(plane.placement.port)
        self._plane = plane
        self._processes = plane.processes
        self._folder = plane.folder
        self._conf = plane.folder / '.nova' / 'nova.conf'
        self._hypervisors = {}
        # What nova-manage needs, to be run with no option.
        self.environment = {**SERVER_ENV, 'HOME': str(plane.folder)}

    def start(self, hosts):
        keystone = self._plane.keystone
        self.proxy.start()
        self.placement_proxy.start()
        for database in ('glance', 'nova', 'nova_api', 'nova_cell0'):
            self._plane.mariadb.create(database)
        keystone.register('image', self.glance.url)
        keystone.register('compute', f'{self.proxy.url}/v2.1')
        for service in (self, self.glance):
            service.http.headers['X-Auth-Token'] = keystone.token('admin')
        with concurrent.futures.ThreadPoolExecutor() as pool:
            image = pool.submit(self._start_glance)
            self._start_controller()
            self.image = image.result()
        self.start_computes({host: host for host in hosts})

    def stop(self):
        self._processes.kill(
            *(
                name
                for name in self._processes.running
                if name.startswith(('nova-', 'glance-'))
            )
        )
        self.proxy.stop()
        self.placement_proxy.stop()

    def call(self, method, path, **options):
        return super().call(method, f'/v2.1{path}', **options)

    def manage(self, *arguments):
        manage = processes.script('nova-manage')
        return backends.run(manage, *arguments, env=self.environment)

    def read_compute_logs(self):
        """The API says that a build failed, and only these say why."""
        return [
            (name, self._processes.log(name).read_text()[-6000:])
            for name in (f'nova-{host}' for host in self._hypervisors)
        ]

    def _credentials(self):
        return self._plane.keystone.credentials('neutron')

    def _authtoken(self):
        credentials = self._credentials()
        return {
            **credentials,
            'www_authenticate_uri': credentials['auth_url'],
            'interface': 'public',
        }

    def _start_glance(self):
        """Start Glance, and return the ID of an image."""
        path = config.write(
            self._folder / 'glance-api.conf',
            {
                'DEFAULT': {'enabled_backends': 'file:file'},
                'database': {'connection': self._plane.mariadb.url('glance')},
                'keystone_authtoken': self._authtoken(),
                'paste_deploy': {
                    'flavor': 'keystone',
                    'config_file': f'{_ETC}/glance/glance-api-paste.ini',
                },
                'glance_store': {'default_backend': 'file'},
                'oslo_concurrency': {'lock_path': self._folder},
                **{
                    store: {'filesystem_store_datadir': self._folder / store}
                    for store in _IMAGE_STORES
                },
            },
        )
        manage = processes.script('glance-manage'), f'--config-file={path}'
        backends.run(*manage, 'db', 'sync', env=SERVER_ENV)
        self._processes.start(
            'glance-api',
            uwsgi.command('glance.wsgi.api', self.glance.port),
            {**SERVER_ENV, 'OS_GLANCE_CONFIG_DIR': str(self._folder)},
        )
        self._processes.wait_until('glance-api', self.glance.answers)
        image = self.glance.call(
            'POST',
            '/v2/images',
            json={
                'name': 'zeros',
                'disk_format': 'raw',
                'container_format': 'bare',
                'visibility': 'public',
            },
        )['id']
        self.glance.call(
            'PUT',
            f'/v2/images/{image}/file',
            data=bytes(1 << 20),
            headers={'Content-Type': 'application/octet-stream'},
        )
        return image

    def _configuration(self):
        mariadb = self._plane.mariadb
        return {
            'DEFAULT': {
                'host': 'controller',
                'my_ip': LOOPBACK,
                'state_path': self._folder,
                'transport_url': self._plane.rabbitmq.url,
                'compute_driver': 'fake.NamedDriver',
                # No agent plugs a port.
                'vif_plugging_is_fatal': False,
                'vif_plugging_timeout': 0,
                # A loaded machine must not take a host for dead.
                'service_down_time': 3600,
                'report_interval': 600,
                # The fake driver forgets its servers when it restarts.
                'sync_power_state_interval': -1,
            },
            'api_database': {'connection': mariadb.url('nova_api')},
            'database': {'connection': mariadb.url('nova')},
            'keystone_authtoken': self._authtoken(),
            'neutron': self._credentials(),
            'placement': {
                **self._credentials(),
                'endpoint_override': self.placement_proxy.url,
            },
            'compute': {'live_migration_wait_for_vif_plug': False},
            'conductor': {'workers': 1},
            'scheduler': {'workers': 1},
            'notifications': {'notification_format': 'unversioned'},
            'oslo_concurrency': {'lock_path': self._folder},
            'oslo_policy': {'policy_file': self._folder / 'nova-policy.yaml'},
            'pci': {'device_spec': json.dumps(_VIRTUAL_FUNCTIONS)},
            'quota': {'driver': 'nova.quota.NoopQuotaDriver'},
            'vnc': {'enabled': False},
        }

    def _start_controller(self):
        self._conf.parent.mkdir()
        # So that a test can choose where a member's server boots.
        (self._folder / 'nova-policy.yaml').write_text(
            'compute:servers:create:requested_destination: "@"'
        )
        config.write(self._conf, self._configuration())
        self.manage('api_db', 'sync')
        cell0 = self._plane.mariadb.url('nova_cell0')
        self.manage('cell_v2', 'map_cell0', '--database_connection', cell0)
        self.manage('cell_v2', 'create_cell')
        self.manage('db', 'sync')
        files = f'{_ETC}/nova/api-paste.ini;{self._conf}'
        self._processes.start(
            'nova-api',
            uwsgi.command('nova.wsgi.osapi_compute', self.port, threads=8),
            {**SERVER_ENV, 'OS_NOVA_CONFIG_FILES': files},
        )
        for name in ('nova-conductor', 'nova-scheduler'):
            self._processes.start(
                name,
                [processes.script(name), f'--config-file={self._conf}'],
                SERVER_ENV,
            )

    def start_computes(self, hypervisors):
        """:param hypervisors: the name of each host's hypervisor."""
        for host, hypervisor in hypervisors.items():
            state = self._folder / host
            state.mkdir(exist_ok=True)
            path = config.write(
                state / 'nova.conf',
                self._configuration(),
                {'DEFAULT': {'host': host, 'state_path': state}},
            )
            self._processes.log(f'nova-{host}').write_text('')
            self._processes.start(
                f'nova-{host}',
                [
                    sys.executable,
                    _HARNESS / 'nova_compute.py',
                    f'--config-file={path}',
                ],
                {**SERVER_ENV, 'HYPERVISOR': hypervisor},
            )
        self._processes.wait_until('nova-api', self.answers)
        for host, hypervisor in hypervisors.items():
            self._processes.wait_until(
                f'nova-{host}', lambda name=hypervisor: self._offers(name)
            )
        if hypervisors.keys() - self._hypervisors.keys():
            self.manage('cell_v2', 'discover_hosts')
        self._hypervisors.update(hypervisors)

    def stop_computes(self, *hosts):
        self._processes.kill(*(f'nova-{host}' for host in hosts))

    def restart_computes(self, *hosts):
        self.stop_computes(*hosts)
        self.start_computes({host: self._hypervisors[host] for host in hosts})

    def retire(self, host):
        """Keep a host that one test added out of the tests that follow."""
        (service,) = self.call('GET', f'/os-services?host={host}')['services']
        self.call(
            'PUT', f'/os-services/{service["id"]}', json={'status': 'disabled'}
        )
        self.stop_computes(host)

    def _offers(self, hypervisor):
        return self._plane.placement.call(
            'GET',
            '/resource_providers',
            params={'name': hypervisor, 'resources': 'VCPU:1'},
        )['resource_providers']

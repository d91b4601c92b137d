"""The full form: MariaDB, RabbitMQ, Keystone, Neutron's processes apart."""

import concurrent.futures
import datetime
import pathlib
import sys

import kombu
import oslo_messaging
import psutil
from oslo_config import cfg

from neutron_rp_sync.sandbox import config, plane, processes
from tests.harness import backends, inline_client, uwsgi
from tests.harness.keystone import Keystone
from tests.harness.proxy import Proxy

PROGRAMS = ('mariadbd', 'mariadb-install-db', 'rabbitmq-server', 'epmd')


class Full(plane.Plane):
    form = 'full'

    def __init__(self, folder, rpc_servers=1):
        super().__init__(folder)
        self.proxy = Proxy(self.placement.port)
        self.mariadb = self.make_mariadb()
        self.rabbitmq = backends.RabbitMQ(self.processes)
        self.keystone = Keystone(self.processes)
        self.neutron_db = self.mariadb.engine('neutron')
        self.placement_db = self.mariadb.engine('placement')
        self.rpc_servers = rpc_servers
        # By process, the folder of an earlier release for it to run.
        self.releases = {}
        self._started = set()
        self._reports = None

    def make_mariadb(self):
        return backends.MariaDB(self.processes)

    def mariadb_of(self, name):
        """Give the database server that a Neutron process uses."""
        return self.mariadb

    @property
    def neutron_processes(self):
        rpc = [f'neutron-rpc-{n}' for n in range(self.rpc_servers)]
        return ['neutron-api', 'neutron-periodic', *rpc]

    def start_backends(self):
        self.proxy.start()
        self.rabbitmq.launch()
        self.mariadb.install()
        self.mariadb.start()
        self.mariadb.create('keystone')
        self.mariadb.create('placement')
        # A user of its own, so that MariaDB counts its statements apart.
        self.mariadb.create('neutron', 'periodic')
        with concurrent.futures.ThreadPoolExecutor() as pool:
            schema = pool.submit(self.db_manage, 'neutron', 'upgrade', 'heads')
            self.keystone.start(self.mariadb.url('keystone'))
            self.keystone.register('network', self.neutron.url)
            self.keystone.register('placement', self.proxy.url)
            self.start_placement()
            schema.result()
        for service in (self.neutron, self.placement):
            service.http.headers['X-Auth-Token'] = self.keystone.token(
                'neutron'
            )
        self.rabbitmq.wait()
        self._connect_as_an_agent()
        self.processes.wait_until('placement', self.placement.answers)

    def db_manage(self, database, *arguments, release=None):
        path = config.write(
            self.folder / f'db-manage-{database}.conf',
            {'database': {'connection': self.mariadb.url(database)}},
        )
        manage = processes.script('neutron-db-manage')
        return backends.run(
            manage,
            '--config-file',
            path,
            *arguments,
            env={'PYTHONPATH': self.python_path(release)},
        )

    def python_path(self, release):
        folders = release, self.folder, backends.STAY_ON_LOOPBACK
        return ':'.join(str(folder) for folder in folders if folder)

    def _authtoken(self):
        credentials = self.keystone.credentials('neutron')
        return {**credentials, 'www_authenticate_uri': credentials['auth_url']}

    def start_placement(self, release=None, **database_options):
        """:param release: a folder with another release of Placement."""
        config.write(
            self.folder / 'placement.conf',
            {
                'keystone_authtoken': self._authtoken(),
                'placement_database': {
                    'connection': self.mariadb.url('placement'),
                    **database_options,
                },
            },
        )
        env = {
            'PYTHONPATH': self.python_path(release),
            'OS_PLACEMENT_CONFIG_DIR': str(self.folder),
        }
        # The process that fills Placement's table of resource classes leaves
        # strict SQL mode for good, so it must not be one that serves.
        backends.run(
            sys.executable,
            '-c',
            'import placement.wsgi.api',
            env={**env, 'OS_PLACEMENT_DATABASE__SYNC_ON_STARTUP': 'true'},
        )
        self.processes.start(
            'placement',
            uwsgi.command('placement.wsgi.api', self.placement.port, 2, 1),
            env,
        )

    def restart_placement(self, **database_options):
        self.processes.kill('placement')
        self.start_placement(**database_options)
        self.processes.wait_until('placement', self.placement.answers)

    def start_neutron(self, overrides):
        layers = (
            config.neutron(self.folder),
            {
                'DEFAULT': {
                    'auth_strategy': 'keystone',
                    'transport_url': self.rabbitmq.url,
                    'rpc_workers': 1,
                    'rpc_state_report_workers': 1,
                },
                'database': {'connection': self.mariadb.url('neutron')},
                'keystone_authtoken': self._authtoken(),
                'placement': self.keystone.credentials('neutron'),
            },
            overrides,
        )
        for name in self.neutron_processes:
            self.configure(name, *layers)
        self._layers = layers
        # ML2 fills its VLAN table as it loads, and two processes would race.
        first = not self._started
        for name in self.neutron_processes:
            self.launch(name)
            if first and name == 'neutron-api':
                self.processes.wait_until(name, self.neutron.answers)
        self.wait_for_neutron()

    def configure(self, name, *layers):
        user = 'periodic' if name == 'neutron-periodic' else 'neutron'
        url = self.mariadb_of(name).url('neutron', user)
        database = {'database': {'connection': url}}
        config.write(self.folder / f'{name}.conf', *layers, database)

    def reconfigure(self, name, overrides, wait=True):
        """Restart one Neutron process with other options than the rest."""
        self.processes.kill(name)
        self.configure(name, *self._layers, overrides)
        self.launch(name)
        if wait:
            self.wait_for_neutron()

    def launch(self, name, copy=''):
        path = self.folder / f'{name}.conf'
        env = {
            'PYTHONPATH': self.python_path(self.releases.get(name)),
            'TMPDIR': str(self.folder),
        }
        if name == 'neutron-api':
            command = uwsgi.command('neutron.wsgi.api', self.neutron.port)
            env['OS_NEUTRON_CONFIG_FILES'] = str(path)
        else:
            kind = 'periodic-workers' if 'periodic' in name else 'rpc-server'
            command = [
                processes.script(f'neutron-{kind}'),
                f'--config-file={path}',
            ]
        self._started.add(name + copy)
        self.processes.start(name + copy, command, env)

    def wait_for_neutron(self):
        self.processes.wait_until('neutron-api', self.neutron.answers)
        # Each server has two kinds of worker that take heartbeats.
        self.processes.wait_until(
            'neutron-rpc-0', lambda: self._listeners() >= 2 * self.rpc_servers
        )

    def _listeners(self):
        url = self.rabbitmq.url.replace('rabbit://', 'amqp://') + '/'
        with kombu.Connection(url) as connection:
            try:
                return connection.channel().queue_declare(
                    'q-reports-plugin', passive=True
                )[2]
            except connection.channel_errors:
                return 0

    def kill_neutron(self):
        self.processes.kill(*self._started)

    def memory(self, name, field):
        """Sum a field of /proc/PID/status over the workers, in bytes."""
        server = psutil.Process(self.processes.running[name].pid)
        return sum(
            1024 * int(line.split()[1])
            for worker in server.children(recursive=True) or [server]
            for line in pathlib.Path(f'/proc/{worker.pid}/status')
            .read_text()
            .splitlines()
            if line.startswith(f'{field}:')
        )

    def neutron_logs(self):
        return [self.processes.log(name) for name in sorted(self._started)]

    def _connect_as_an_agent(self):
        # Older releases register their metrics options on this one alone.
        self._reports = oslo_messaging.get_rpc_client(
            oslo_messaging.get_rpc_transport(cfg.CONF, self.rabbitmq.url),
            oslo_messaging.Target(
                'neutron', 'q-reports-plugin', version='1.1'
            ),
        )

    def heartbeat(self, state, timeout=60):
        now = datetime.datetime.now(datetime.timezone.utc)
        return self._reports.prepare(timeout=timeout).call(
            {'is_admin': True},
            'report_state',
            agent_state={'agent_state': state},
            time=now.strftime('%Y-%m-%dT%H:%M:%S.%f'),
        )

    def client_environment(self, user='admin'):
        credentials = self.keystone.credentials(user)
        return {f'OS_{k.upper()}': v for k, v in credentials.items()}

    def openstack(self, *arguments, **variables):
        """Run the shell in this process, which saves seconds each time."""
        if 'PYTHONPATH' in variables:
            return super().openstack(*arguments, **variables)
        return inline_client.run(
            arguments, self.client_environment() | variables
        )

    def stop(self):
        if self._reports:
            self._reports.transport.cleanup()
        super().stop()
        self.proxy.stop()
